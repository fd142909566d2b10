//! One worker process, seen from the program that it serves.

#[cfg_attr(unix, path = "worker/unix.rs")]
#[cfg_attr(windows, path = "worker/windows.rs")]
mod platform;

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use self::platform::Process;
pub use self::platform::{FILE, HOW_TO_INSTALL};
use crate::Digest;
use crate::notice::Notice;
use crate::protocol::{self, Hello, Reply, Request};

/// The most of a dead worker's last words that a message quotes, in characters.
const QUOTE_LIMIT: usize = 400;

/// Why a worker gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Spawn(#[from] io::Error),
    #[error("the worker ended{0}")]
    Ended(String),
    #[error("the worker was stopped after {0:?}")]
    Overdue(Duration),
    #[error("the worker's answer makes no sense")]
    Garbled,
}

pub struct Worker {
    process: Process,
    identity: Digest,
}

impl Worker {
    pub fn start(path: &Path, time_limit: Duration, notice: &Notice) -> Result<Self, Failure> {
        let mut worker = Self { process: Process::start(path)?, identity: Digest::default() };
        worker.identity = worker.exchange::<Hello>(None, time_limit, notice)?.identity();
        Ok(worker)
    }

    pub fn identity(&self) -> Digest {
        self.identity
    }

    /// The worker, unless the program has closed our descriptor since.
    pub fn if_still_ours(self) -> Option<Self> {
        self.process.is_connected().then_some(self)
    }

    /// After a failure the worker is gone.
    pub fn ask(
        &mut self,
        request: &Request,
        time_limit: Duration,
        notice: &Notice,
    ) -> Result<Reply, Failure> {
        self.exchange(Some(request), time_limit, notice)
    }

    fn exchange<T: serde::de::DeserializeOwned>(
        &mut self,
        request: Option<&Request>,
        time_limit: Duration,
        notice: &Notice,
    ) -> Result<T, Failure> {
        let end = Instant::now().checked_add(time_limit);
        let mut stream = self.process.stream(time_limit).ok_or(Failure::Garbled)?;
        let mut chatter = Vec::new();
        // A worker that has died cannot be written to, but its last words can still be read.
        let answer = match request.map_or(Ok(()), |request| protocol::send(&mut stream, request)) {
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(error),
            _ => protocol::receive(
                &mut BufReader::new(Waiting {
                    process: &self.process,
                    rest: &mut stream,
                    end,
                    notice,
                }),
                &mut chatter,
            ),
        };
        drop(stream);
        let error = match answer.and_then(|body| protocol::decode(&body)) {
            Ok(answer) => {
                if !chatter.is_empty() {
                    tracing::debug!("the worker said: {}", String::from_utf8_lossy(&chatter));
                }
                return Ok(answer);
            }
            Err(error) => error,
        };
        let failure = match error.kind() {
            ErrorKind::TimedOut => Failure::Overdue(time_limit),
            ErrorKind::InvalidData => Failure::Garbled,
            _ => return Err(Failure::Ended(obituary(self.process.reap(), &chatter))),
        };
        self.process.kill();
        Err(failure)
    }
}

/// Reads from a worker, and gives the notice if that takes long.
struct Waiting<'a, R> {
    process: &'a Process,
    /// The connection with the whole time limit, which runs out at `end`.
    rest: R,
    end: Option<Instant>,
    notice: &'a Notice,
}

impl<R: Read> Read for Waiting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(due) = self.notice.due().filter(|&due| self.end.is_none_or(|end| due < end))
            && let Some(mut stream) =
                self.process.stream(due.saturating_duration_since(Instant::now()))
        {
            match stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::TimedOut => self.notice.give(),
                outcome => return outcome,
            }
        }
        self.rest.read(buffer)
    }
}

fn obituary(status: Option<ExitStatus>, last_words: &[u8]) -> String {
    let mut text = status.map(|status| format!(" ({status})")).unwrap_or_default();
    let last_words = String::from_utf8_lossy(last_words).replace(char::is_control, " ");
    let last_words = last_words.split_whitespace().collect::<Vec<_>>().join(" ");
    if !last_words.is_empty() {
        text += ": ";
        text.extend(last_words.chars().take(QUOTE_LIMIT));
    }
    text
}
