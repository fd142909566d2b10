//! The writer: one process for each traced one, which turns its records into files.
//!
//! It leaves the program's session and ignores the signals that end programs, so that it can
//! finish the trace of one that is killed. It ends when the program has.

mod calls;
mod files;
mod lines;
mod modules;
mod objects;
mod values;

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use calls::Calls;
use files::Files;

use crate::channel::{Receiver, Record};
use crate::process;

/// How often the writer looks for calls that take long.
const TICK_NS: u64 = 250_000_000;
const SHORTEST_NAP: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(8);

/// Writes the trace of the parent process into `folder`. The process that the parent waits for
/// returns once the files exist, and its child goes on. A failure is a warning on stderr.
///
/// # Safety
/// The process must have one thread, and own no descriptor above 2.
pub unsafe fn serve(folder: &Path) {
    // SAFETY: the contract is the same.
    if let Err(error) = unsafe { start(folder) } {
        let folder = folder.display();
        tracing::warn!(
            "cannot write the trace in {folder}: {error}; the program goes on without it"
        );
    }
}

unsafe fn start(folder: &Path) -> io::Result<()> {
    // SAFETY: by the contract of `serve`.
    let size_limit = unsafe { leave_the_program() };
    let program = std::os::unix::process::parent_id();
    let mut files = Files::create(folder, program)?;
    let mut calls = Calls::new(folder, program);
    files.append(&mut calls.lines)?;
    let memory = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut ring = Receiver::create(&memory, size_limit)?;
    // SAFETY: the process has one thread.
    let result = match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => write(&mut ring, &mut calls, &mut files, program),
        child => {
            ring.served_by(child as u32);
            return Ok(());
        }
    };
    result.inspect_err(|_| ring.close())
}

/// Drops what this process has from the program. Gives the limit on the size of files.
unsafe fn leave_the_program() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: no descriptor above 2 is owned, and `limit` is valid for the write.
    unsafe {
        libc::setsid();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXFSZ] {
            libc::signal(signal, libc::SIG_IGN);
        }
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for descriptor in 3..1024 {
                libc::close(descriptor);
            }
        }
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
    }
    limit.rlim_cur
}

fn write(
    ring: &mut Receiver,
    calls: &mut Calls,
    files: &mut Files,
    program: u32,
) -> io::Result<()> {
    let mut stream = Vec::new();
    let (mut nap, mut next_tick, mut running) = (SHORTEST_NAP, 0, true);
    loop {
        let known = stream.len();
        let busy = ring.receive(&mut stream);
        if stream.len() > known {
            nap = SHORTEST_NAP;
        }
        let mut rest = &stream[..];
        while let Some((head, record)) = Record::take(&mut rest) {
            calls.add(head, record)?;
        }
        stream.drain(..stream.len() - rest.len());
        // While records wait, a call that seems to run may long have ended.
        if !busy && process::now() >= next_tick {
            calls.note_slow_calls(process::now());
            next_tick = process::now() + TICK_NS;
        }
        files.append(&mut calls.lines)?;
        ring.stored();
        if !busy {
            if !running {
                break;
            }
            // Even with more to come: following closely would take each cache line from the program.
            thread::sleep(nap);
            running = nap < LONGEST_NAP || process::is_running(program);
            nap = (nap * 2).min(LONGEST_NAP);
        }
    }
    calls.end();
    files.append(&mut calls.lines)?;
    calls.modules.finish()
}
