//! The writer: one process for each traced one, which turns its records into files.
//!
//! The signals that end the program do not reach it, so it can finish the trace of one that is
//! killed. It ends when the program has.

mod calls;
mod files;
mod lines;
mod modules;
mod objects;
mod values;

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use calls::Calls;
use files::Files;

use crate::channel::{Receiver, Record};
use crate::process::{self, Start};

/// How often the writer looks for calls that take long.
const TICK_NS: u64 = 250_000_000;
const SHORTEST_NAP: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(8);

/// Writes the trace of the parent process into `folder`. A failure is a warning on stderr.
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
    let Start { program, memory, size_limit } = unsafe { process::leave_the_program() }?;
    let mut files = Files::create(folder, &program)?;
    let mut calls = Calls::new(folder, &program);
    files.append(&mut calls.lines)?;
    let mut ring = Receiver::create(&memory, size_limit)?;
    // SAFETY: as above.
    let result = match unsafe { process::release_the_program(&ring) } {
        Ok(true) => write(&mut ring, &mut calls, &mut files, program.pid),
        other => other.map(drop),
    };
    result.inspect_err(|_| ring.close())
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
