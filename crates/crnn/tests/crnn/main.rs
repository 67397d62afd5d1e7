//! The crate through its public interface.

mod bands;
mod streams;
