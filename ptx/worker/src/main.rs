//! The compile worker: the only program of the project that links LLVM.
//!
//! `ptx-jit` starts it with a socket as its standard input. One thread compiles; the other ends
//! the process as soon as nobody waits for it, however deep in LLVM the first may be.

mod process;

use std::process::ExitCode;
use std::{env, io, panic, thread};

use zluda_worker::STACK_SIZE;

fn main() -> ExitCode {
    if env::args_os().nth(1).is_none_or(|mode| mode != ptx_jit::protocol::SERVE) {
        eprintln!(
            "zluda_worker is started by the libcuda.so.1 of the same release; \
             to compile by hand, use `zluda compile`"
        );
        return ExitCode::from(2);
    }
    let program = process::detach();
    process::keep_freed_memory();
    let started =
        thread::Builder::new().name("compiler".into()).stack_size(STACK_SIZE).spawn(|| {
            match panic::catch_unwind(serve) {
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

fn serve() -> io::Result<()> {
    let socket = process::socket()?;
    zluda_worker::serve(&socket, "/proc/self/exe".as_ref(), |limit| socket.set_read_timeout(limit))
}
