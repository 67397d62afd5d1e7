//! The command, as a user runs it. One test program, since each takes long to link.

mod common;
mod data;
mod docs;
mod fetch;
mod heads;
mod import;
mod live;
mod locate;
mod outputs;
mod sets;
mod stored;
mod train;
