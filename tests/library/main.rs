//! The crates together. One test program, since each takes long to link.

mod binaural;
mod built_in;
mod common;
mod conventions;
mod damaged_files;
mod learning;
mod method;
mod real_files;
mod reference;
mod tracker;
mod tracker_adapts;
mod tracker_real;
