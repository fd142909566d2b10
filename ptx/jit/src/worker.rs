//! One worker process, seen from the program that it serves.
//!
//! The program knows nothing of it, and may do anything: ignore SIGCHLD, reap every child, die of
//! SIGPIPE, fork, or close all descriptors. So the socket alone says whether the worker lives, its
//! exit status only improves a message, and no signal goes to a process ID that may have been reused.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::Digest;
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
    /// The worker's process ID and process group, until it has been reaped.
    group: Option<libc::pid_t>,
    parent: u32,
    /// Absent only while being dropped.
    socket: Option<UnixStream>,
    socket_file: Option<(libc::dev_t, libc::ino_t)>,
    identity: Digest,
}

impl Worker {
    pub fn start(path: &Path, time_limit: Duration) -> Result<Self, Failure> {
        // Copies never get descriptors 0 to 2, to which a program without them may still write.
        let (ours, theirs) =
            UnixStream::pair().and_then(|(a, b)| Ok((a.try_clone()?, b.try_clone()?)))?;
        // With these settings `Command` uses `posix_spawn`, which copies no page tables and runs no
        // fork handlers. The worker itself closes the descriptors that it inherits.
        let child = Command::new(path)
            .arg(protocol::SERVE)
            .env_clear()
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(Stdio::null())
            .stderr(OwnedFd::from(theirs))
            .spawn()?;
        tracing::debug!("started {} as process {}", path.display(), child.id());
        let mut worker = Self {
            group: Some(child.id().cast_signed()),
            parent: process::id(),
            socket_file: file_of(&ours),
            socket: Some(ours),
            identity: Digest::default(),
        };
        worker.identity = worker.exchange::<Hello>(None, time_limit)?.identity();
        Ok(worker)
    }

    pub fn identity(&self) -> Digest {
        self.identity
    }

    /// The worker, unless the program has closed our descriptor since.
    pub fn if_still_ours(self) -> Option<Self> {
        self.holds_its_socket().then_some(self)
    }

    /// After a failure the worker is gone.
    pub fn ask(&mut self, request: &Request, time_limit: Duration) -> Result<Reply, Failure> {
        self.exchange(Some(request), time_limit)
    }

    fn exchange<T: serde::de::DeserializeOwned>(
        &mut self,
        request: Option<&Request>,
        time_limit: Duration,
    ) -> Result<T, Failure> {
        let socket = self.socket.as_ref().ok_or(Failure::Garbled)?;
        let mut stream = Timed { socket, started: Instant::now(), time_limit };
        let mut chatter = Vec::new();
        // A worker that has died cannot be written to, but its last words can still be read.
        let answer = match request.map_or(Ok(()), |request| protocol::send(&mut stream, request)) {
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(error),
            _ => protocol::receive(&mut BufReader::new(stream), &mut chatter),
        };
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
            _ => return Err(Failure::Ended(obituary(self.reap(), &chatter))),
        };
        if let Some(group) = self.group {
            // SAFETY: `kill` touches no memory. The socket was open a moment ago, so the group is
            // still the worker's.
            unsafe { libc::kill(-group, libc::SIGKILL) };
        }
        Err(failure)
    }

    fn holds_its_socket(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| file_of(socket) == self.socket_file)
    }

    /// Waits briefly for a worker that is ending. Gives nothing if the program reaped it first.
    fn reap(&mut self) -> Option<ExitStatus> {
        let group = self.group.take().filter(|_| self.parent == process::id())?;
        for _ in 0..1000 {
            let mut status = 0;
            // SAFETY: `status` is writable. Naming the group keeps us from the program's children.
            match unsafe { libc::waitpid(-group, &mut status, libc::WNOHANG) } {
                0 => thread::sleep(Duration::from_millis(2)),
                -1 => return None,
                _ => return Some(ExitStatus::from_raw(status)),
            }
        }
        None
    }
}

impl Drop for Worker {
    /// The worker exits when its socket closes.
    fn drop(&mut self) {
        if self.holds_its_socket() {
            // A forked child may hold a copy, so closing would not be enough.
            if let Some(socket) = self.socket.take().filter(|_| self.parent == process::id()) {
                let _ = socket.shutdown(std::net::Shutdown::Both);
            }
        } else {
            // The number may now be a file of the program's.
            mem::forget(self.socket.take());
        }
        self.reap();
    }
}

/// Which file a descriptor refers to.
fn file_of(socket: &UnixStream) -> Option<(libc::dev_t, libc::ino_t)> {
    // SAFETY: `stat` is plain data, which `fstat` fills. A closed descriptor gives an error.
    unsafe {
        let mut stat: libc::stat = mem::zeroed();
        (libc::fstat(socket.as_raw_fd(), &mut stat) == 0).then_some((stat.st_dev, stat.st_ino))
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

/// A socket with one deadline for all its reads and writes, however often signals interrupt them.
#[derive(Clone, Copy)]
struct Timed<'a> {
    socket: &'a UnixStream,
    started: Instant,
    time_limit: Duration,
}

impl Timed<'_> {
    /// The time left. Never zero, so an answer that came while the program was suspended is read.
    fn left(&self) -> Option<Duration> {
        Some(self.time_limit.saturating_sub(self.started.elapsed()).max(Duration::from_micros(1)))
    }
}

fn timed_out(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(self.left())?;
        self.socket.read(buffer).map_err(timed_out)
    }
}

impl Write for Timed<'_> {
    /// `UnixStream` sends with `MSG_NOSIGNAL`, so a dead worker raises no SIGPIPE.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(self.left())?;
        self.socket.write(bytes).map_err(timed_out)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
