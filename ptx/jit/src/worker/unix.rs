//! The worker's process on Linux: a program, with one socket to us.
//!
//! The program knows nothing of it, and may do anything: ignore SIGCHLD, reap every child, die of
//! SIGPIPE, fork, or close all descriptors. So the socket alone says whether the worker lives, its
//! exit status only improves a message, and no signal goes to a process ID that may have been reused.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::protocol;

pub const FILE: &str = "zluda_worker";
pub const HOW_TO_INSTALL: &str =
    "keep the whole zluda folder together, on a file system that lets programs run";

pub struct Process {
    /// The worker's process ID and process group, until it has been reaped.
    group: Option<libc::pid_t>,
    parent: u32,
    /// Absent only while being dropped.
    socket: Option<UnixStream>,
    socket_file: Option<(libc::dev_t, libc::ino_t)>,
}

impl Process {
    pub fn start(path: &Path) -> io::Result<Self> {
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
        Ok(Self {
            group: Some(child.id().cast_signed()),
            parent: process::id(),
            socket_file: file_of(&ours),
            socket: Some(ours),
        })
    }

    /// The connection, for one exchange that must end within `time_limit`.
    pub fn stream(&self, time_limit: Duration) -> Option<impl Read + Write> {
        Some(Timed { socket: self.socket.as_ref()?, started: Instant::now(), time_limit })
    }

    /// Ends a worker that was connected a moment ago.
    pub fn kill(&self) {
        if let Some(group) = self.group {
            // SAFETY: `kill` touches no memory. The socket was open a moment ago, so the group is
            // still the worker's.
            unsafe { libc::kill(-group, libc::SIGKILL) };
        }
    }

    /// False if the program has closed our descriptor.
    pub fn is_connected(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| file_of(socket) == self.socket_file)
    }

    /// Waits briefly for a worker that is ending. Gives nothing if the program reaped it first.
    pub fn reap(&mut self) -> Option<ExitStatus> {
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

impl Drop for Process {
    /// The worker exits when its socket closes.
    fn drop(&mut self) {
        if self.is_connected() {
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

/// A socket with one deadline for all its reads and writes, however often signals interrupt them.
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
