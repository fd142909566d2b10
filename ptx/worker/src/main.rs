//! The compile worker: the only program of the project that links LLVM.
//!
//! `ptx-jit` starts it with a socket as its standard input. One thread compiles; the other ends
//! the process as soon as nobody waits for it, however deep in LLVM the first may be.

mod process;
mod serve;

use std::process::ExitCode;
use std::{env, panic, thread};

/// LLVM recurses over long chains of instructions. Only the part in use takes memory.
const STACK_SIZE: usize = 256 << 20;

fn main() -> ExitCode {
    if env::args_os().nth(1).is_none_or(|mode| mode != ptx_jit::protocol::SERVE) {
        eprintln!(
            "zluda_worker is started by the libcuda.so.1 of the same release; \
             to compile by hand, use `zluda compile`"
        );
        return ExitCode::from(2);
    }
    let program = process::detach();
    let started =
        thread::Builder::new().name("compiler".into()).stack_size(STACK_SIZE).spawn(|| {
            match panic::catch_unwind(|| serve::serve(process::socket()?)) {
                Ok(Ok(())) => process::exit(0),
                Ok(Err(error)) => eprintln!("{error}"),
                Err(_already_printed) => {}
            }
            process::exit(1)
        });
    if let Err(error) = started {
        eprintln!("no thread to compile on: {error}");
        return ExitCode::FAILURE;
    }
    process::wait_until_abandoned(program);
    process::exit(0)
}
