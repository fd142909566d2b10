//! The shell's part in strict mode, which `ZLUDA_SIM_STRICT` turns on: queues and copy engines
//! that start late, and device memory that the host cannot touch.

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::Duration;
use zluda_sim_isa::Random;
use zluda_sim_isa::hidden::{self, WINDOW};

const SEED: &str = "ZLUDA_SIM_STRICT";

/// Long enough for the program to submit to another queue, or to read a result too early.
const LONGEST_DELAY_MICROSECONDS: u64 = 2000;

#[derive(Debug, thiserror::Error)]
#[error("{SEED} is `{0}`; give a whole number as the seed for strict mode, or 0 to turn it off")]
pub struct BadSeed(String);

/// The seed, if the environment asks for strict mode.
pub fn chosen() -> Result<Option<u64>, BadSeed> {
    let text = std::env::var_os(SEED).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(None),
        text => Ok(Some(text.parse().map_err(|_| BadSeed(text.into()))?).filter(|&it| it != 0)),
    }
}

/// Holds back the work of one queue or engine, so that others can overtake it.
pub struct Delays(Option<Random>);

impl Delays {
    /// Each that a process makes has its own stream of the seed.
    pub fn new(seed: Option<u64>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Delays(seed.map(|seed| Random::new(seed, MADE.fetch_add(1, Relaxed))))
    }

    /// Call this when work arrives after a time without any.
    pub fn start_late(&mut self) {
        if let Some(random) = &mut self.0
            && random.below(2) == 0
        {
            std::thread::sleep(Duration::from_micros(random.below(LONGEST_DELAY_MICROSECONDS)));
        }
    }
}

/// What the program had for SIGSEGV.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// Makes the host crash on the device memory that is allocated from now on, and say why.
pub fn hide_device_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let (start, length) = (WINDOW.start as *mut c_void, (WINDOW.end - WINDOW.start) as usize);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: no existing mapping is affected.
        if unsafe { libc::mmap(start, length, libc::PROT_NONE, flags, -1, 0) } != start {
            return tracing::warn!(
                "strict mode cannot detect the host's accesses to device memory, as it cannot \
                 reserve the addresses {WINDOW:x?}; check `ulimit -v` and `ulimit -s`"
            );
        }
        // SAFETY: the window is reserved for good, the structures are plain data, and the library
        // is never unloaded.
        unsafe {
            hidden::open();
            let [mut ours, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = on_crash as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGSEGV, &ours, &mut previous);
            _ = PREVIOUS.set(previous);
        }
    });
}

/// Handles one signal only: the instruction then faults again, under the program's handler.
unsafe extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(previous) = PREVIOUS.get() else { return };
    // SAFETY: the kernel passes the structure.
    let (address, was_sent) = unsafe { ((*info).si_addr() as u64, (*info).si_code <= 0) };
    let mut line = Cursor::new([0; 200]);
    if WINDOW.contains(&address) && !was_sent {
        _ = writeln!(
            line,
            "zluda: error: the host touched the device memory at {address:#x}; copy the data, or \
             use managed or pinned memory"
        );
    }
    // SAFETY: the buffer has that many bytes, and these calls may be made in a handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::sigaction(signal, previous, std::ptr::null_mut());
        if was_sent {
            libc::raise(signal);
        }
    }
}
