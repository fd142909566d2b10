//! The core's tests. They sit inside the crate so that they can run on every host tier.
//!
//! LLVM builds all the code that they run, and no expected value comes from the simulator.

mod approximate;
mod cases;
mod compiled;
mod decoding;
mod dialect;
mod dispatch;
mod faults;
mod harness;
mod lanes;
mod matrix;
mod memory;
mod ordering;
mod waits;
