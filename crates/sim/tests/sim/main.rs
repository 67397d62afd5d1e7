//! The crate through its public interface.

mod scenes;
mod varied;
