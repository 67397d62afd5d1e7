use soundward_core::Warning;

/// A warning that is given once in a stream.
#[derive(Clone, Default)]
pub(crate) struct Once {
    pub was_raised: bool,
    pub pending: Option<Warning>,
}

impl Once {
    pub fn raise(&mut self, warning: impl FnOnce() -> Option<Warning>) {
        if let Some(warning) = (!self.was_raised).then(warning).flatten() {
            *self = Self { was_raised: true, pending: Some(warning) };
        }
    }
}
