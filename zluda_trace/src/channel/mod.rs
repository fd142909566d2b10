//! From a traced process to its writer: records in a ring of shared memory.
//!
//! Both ends come from one build, and nothing here is stored, so the encoding has no version.

mod record;
mod ring;

pub use record::{Builder, Head, Kind, Record};
pub use ring::{Receiver, Sender};
