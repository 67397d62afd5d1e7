/// What a long call tells its caller on the way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// Something that was decided or done.
    Note(String),
    /// Something that may make a result other than was meant.
    Warning(String),
    /// One file failed. The others go on, and the call fails at its end.
    Failure(String),
    /// How far a batch of files has come.
    Progress {
        /// The files that are finished.
        done: usize,
        /// All of them.
        total: usize,
    },
}

/// Takes a call's notices, from any thread. `&drop` ignores them.
pub type Notify<'a> = &'a (dyn Fn(Notice) + Sync);
