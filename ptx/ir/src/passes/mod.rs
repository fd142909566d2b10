//! The passes over a decoded program, in the order in which they run.

mod early_exits;
mod explicit_widths;
mod flush_mode;
mod global_addresses;
mod matrix;
mod threads;

use crate::program::Program;

pub(crate) const PASSES: &[fn(&mut Program)] = &[
    explicit_widths::run,
    global_addresses::run,
    flush_mode::run,
    matrix::run,
    threads::run,
    early_exits::run,
];
