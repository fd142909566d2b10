//! Living in another program's process: our threads, our clock, and what `fork` does to them.

use crate::error::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

/// Timestamps and timeouts count nanoseconds.
pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// The rate of the clock that kernels read as real time.
pub const WALL_CLOCK_HERTZ: u64 = 100_000_000;

/// The time since the first call. Never zero, which HIP takes for "not recorded".
pub fn timestamp() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    START.get_or_init(Instant::now).elapsed().as_nanos() as u64 + 1
}

/// The moment `ticks` from now, if the clock can name it.
pub fn deadline(ticks: u64) -> Option<Instant> {
    (ticks != u64::MAX).then(|| Instant::now().checked_add(Duration::from_nanos(ticks)))?
}

static FORKED: AtomicBool = AtomicBool::new(false);

/// From now on, [`is_forked`] holds in every child that `fork` makes.
pub fn watch_for_fork() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
    REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Whether this process is a copy of the one that started the runtime. A copy has none of our
/// threads and may have inherited any lock in its locked state, so it must neither wait nor lock.
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Has `exit` call `handler`, before every handler that was registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// Starts a thread that leaves the program's signals to the program's threads, and that does not
/// inherit the caller's rounding or flush-to-zero modes.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let run = move || {
        reset_floating_point();
        body();
    };
    let spawned = with_signals_blocked(|| std::thread::Builder::new().name(name.into()).spawn(run));
    spawned.map(drop).map_err(|_| Error::OutOfResources)
}

fn reset_floating_point() {
    unsafe extern "C" {
        fn fesetenv(environment: *const libc::c_void) -> libc::c_int;
    }
    const FE_DFL_ENV: *const libc::c_void = std::ptr::without_provenance(usize::MAX);
    // SAFETY: this selects the default environment, which Rust assumes anyway.
    unsafe { fesetenv(FE_DFL_ENV) };
}

fn with_signals_blocked<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data that outlive the calls, which affect this thread alone.
    unsafe {
        let (mut blocked, mut previous) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        // A thread raises these on itself; blocked, they would bypass the program's crash handler.
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        let result = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
        result
    }
}
