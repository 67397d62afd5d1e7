use crate::Direction;

/// One source in one time step, as a locator is judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truth {
    /// Where it is.
    pub direction: Direction,
    /// If not, it is faint, has only just stopped or is about to start in noise, and may be reported or not.
    pub is_required: bool,
}
