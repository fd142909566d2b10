//! The child process in which calls are replayed. A kernel's fault costs one call, and the child.
//!
//! It is sent a call's index, and answers with a line of JSON. What the libraries print comes
//! through the same pipe, and so is known to belong to that call.

use std::ffi::CString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use zluda_capture::{Captures, Outcome, Replayer};
use zluda_common::loader;

use crate::supervise::{self, Tie};
use crate::support::dll_name;

pub const COMMAND: &str = "replay-worker";
const START_TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
enum Message {
    Ready { gpu: String },
    Done { outcome: Box<Outcome>, is_sound: bool },
}

pub enum Answer {
    /// With whether the worker can go on.
    Done(Box<Outcome>, bool),
    /// With its exit status.
    Died(String),
    Hung,
}

pub struct Worker {
    pub gpu: String,
    child: Child,
    _tie: Tie,
    lines: Receiver<String>,
}

impl Worker {
    pub fn start(mut command: Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        // A hung kernel must not outlive the command.
        let spawned = supervise::spawn_tied(&mut command);
        let (child, _tie) = spawned.context("cannot start the process that replays")?;
        drop(command);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into()))
        });
        let mut worker = Self { gpu: String::new(), child, _tie, lines };
        match worker.receive(START_TIME_LIMIT) {
            (Ok(Message::Ready { gpu }), _) => worker.gpu = gpu,
            (_, log) => {
                let causes: Vec<_> =
                    log.iter().filter_map(|it| it.splitn(3, ": ").last()).collect();
                bail!("the GPU does not start, and --sim needs none: {}", causes.join("; "));
            }
        }
        Ok(worker)
    }

    /// Replays one call. Gives the lines that the libraries printed, too.
    pub fn replay(&mut self, index: usize, timeout: Duration) -> (Answer, Vec<String>) {
        // If the child has gone, the end of its output says so.
        let _ = self.child.stdin.as_mut().map(|stdin| writeln!(stdin, "{index}"));
        let (message, log) = self.receive(timeout);
        let answer = match message {
            Ok(Message::Done { outcome, is_sound }) => Answer::Done(outcome, is_sound),
            Ok(Message::Ready { .. }) | Err(RecvTimeoutError::Timeout) => Answer::Hung,
            Err(RecvTimeoutError::Disconnected) => Answer::Died(
                self.child.wait().map_or_else(|error| error.to_string(), |it| it.to_string()),
            ),
        };
        (answer, log)
    }

    fn receive(&self, timeout: Duration) -> (Result<Message, RecvTimeoutError>, Vec<String>) {
        let (deadline, mut log) = (Instant::now() + timeout, Vec::new());
        loop {
            match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => match serde_json::from_str(&line) {
                    Ok(message) => return (Ok(message), log),
                    Err(_) => log.extend(Some(line).filter(|line| !line.is_empty())),
                },
                Err(error) => return (Err(error), log),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child's side.
pub fn serve(folder: &Path) -> Result<ExitCode> {
    fn resolve(soname: &str, symbol: &str) -> Option<usize> {
        // Windows looks first beside this command, and so finds ours.
        let file = if cfg!(windows) { dll_name(soname) } else { soname.into() };
        let library =
            loader::open(file).inspect_err(|why| eprintln!("zluda: error: {why}")).ok()?;
        loader::address(&library, &CString::new(symbol).ok()?)
    }
    let tell = |message: Message| -> Result<()> {
        Ok(writeln!(io::stdout(), "\n{}", serde_json::to_string(&message)?)?)
    };
    let (captures, mut replayer) = (Captures::read(folder)?, Replayer::new(resolve)?);
    tell(Message::Ready { gpu: replayer.gpu() })?;
    for line in io::stdin().lines() {
        let capture = captures.calls.get(line?.parse::<usize>()?);
        let outcome = replayer.replay(capture.context("the captures have changed")?).into();
        tell(Message::Done { outcome, is_sound: replayer.is_sound() })?;
    }
    Ok(ExitCode::SUCCESS)
}
