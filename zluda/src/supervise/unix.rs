//! On Linux, by `exec`, or by passing signals on.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

const PASSED_ON: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// The command that starts `program` as our caller would have.
pub fn command(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    // SAFETY: `signal` is safe to call at any time, and the disposition is one that we started with.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, INHERITED_SIGPIPE.load(Ordering::Relaxed));
            Ok(())
        })
    };
    command
}

/// Becomes the program. Returns only if that cannot be started.
pub fn hand_over(command: &mut Command) -> io::Error {
    command.exec()
}

/// The kernel ties a child to us, so there is nothing to hold.
pub struct Tie;

/// Starts a child that dies when the calling thread does.
pub fn spawn_tied(command: &mut Command) -> io::Result<(Child, Tie)> {
    // SAFETY: the child only makes a system call before it executes the program.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    Ok((command.spawn()?, Tie))
}

/// Waits for the program, passing on the signals that are sent to us. It dies if we are killed.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: the sets are plain data that the calls fill. This process has one thread, and the
    // child only makes system calls before it executes the program.
    unsafe {
        let [mut awaited, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        for signal in PASSED_ON.into_iter().chain([SIGCHLD]) {
            libc::sigaddset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut mask);
        let on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
            Ok(())
        });
        let (mut child, Tie) = spawn_tied(command)?;
        loop {
            if let Some(status) = child.try_wait()? {
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
                return Ok(status);
            }
            let mut info = std::mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // The terminal sends its signals to the program itself.
            if PASSED_ON.contains(&signal) && info.si_code != libc::SI_KERNEL {
                libc::kill(child.id().cast_signed(), signal);
            }
        }
    }
}

/// Dies of the signal that the program died of, or gives its exit code.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return (status.code().unwrap_or(1) as u8).into() };
    // SAFETY: none of these calls touches our memory. A core file of ours would replace the program's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    (128 + signal as u8).into()
}

/// Rust ignores SIGPIPE before `main` and resets it before `exec`. The program must get what our
/// caller chose, so that is noted earlier still.
static INHERITED_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: ignoring a signal is always sound, and is what Rust's runtime does next.
        let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        INHERITED_SIGPIPE.store(inherited, Ordering::Relaxed);
    }
    note
};
