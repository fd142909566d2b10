//! `libzluda_trace.so` or `zluda_trace.dll`, through which the stand-in libraries forward every call.
//!
//! A stand-in has the name, symbols and symbol versions of a CUDA library. Each of its functions is
//! a jump to [`trampoline`] with its own number; `xtask/src/stand_in.rs` writes them. All logic is
//! here, once for the process, so that calls nest across libraries.
//!
//! The program must not notice. So arguments and results pass through untouched, memory is read only
//! where it is known to be readable, no lock is held across a forwarded call, and a failure of our
//! own only ends the recording.

mod call;
mod callers;
mod code;
mod look_up;
mod memory;
#[cfg_attr(unix, path = "platform/unix.rs")]
#[cfg_attr(windows, path = "platform/windows.rs")]
mod platform;
#[cfg_attr(unix, path = "real/unix.rs")]
#[cfg_attr(windows, path = "real/windows.rs")]
mod real;
mod session;
mod site;
mod stand_in;
mod tables;
mod thread;
mod trampoline;
