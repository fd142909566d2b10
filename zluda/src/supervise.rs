//! Runs a program such that whoever runs us sees little difference from running it.

#[cfg_attr(unix, path = "supervise/unix.rs")]
#[cfg_attr(windows, path = "supervise/windows.rs")]
mod platform;

pub use platform::{Tie, command, end_like, hand_over, run, spawn_tied};
