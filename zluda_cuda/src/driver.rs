//! The life of the driver in a process: `cuInit`, exit and `fork`.
//!
//! Every path to HIP passes [`devices`] first. That keeps us away from a HIP that has been torn
//! down, or whose threads stayed behind in a parent process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::{self, Device};
use crate::error::{Error, Result};
use crate::{platform, stream, system};

/// The CUDA version that we report. Every runtime up to this major version accepts it.
pub const VERSION: i32 = 13000;

static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
static EXITING: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Starts HIP and finds the GPUs. The first outcome stands for the process.
pub fn initialize() -> Result {
    extern "C" fn exiting() {
        let was_running = ensure_alive().is_ok();
        EXITING.store(true, Ordering::Relaxed);
        if was_running {
            stream::stop_keeping();
            system::flush_at_exit();
        }
    }
    extern "C" fn forked() {
        FORKED.store(true, Ordering::Relaxed);
    }

    ensure_alive()?;
    let found = DEVICES.get_or_init(|| {
        let devices = device::discover()?;
        // Registered after HIP has started, so that it runs before HIP's own teardown.
        platform::at_exit(exiting);
        platform::in_forked_child(forked);
        Ok(devices)
    });
    found.as_ref().map(drop).map_err(|error| *error)
}

#[inline(always)]
fn ensure_alive() -> Result {
    if EXITING.load(Ordering::Relaxed) || platform::is_past_exit() {
        Err(Error::DEINITIALIZED)
    } else if FORKED.load(Ordering::Relaxed) {
        Err(Error::NOT_INITIALIZED)
    } else {
        Ok(())
    }
}

/// The GPUs, if the driver is running.
#[inline(always)]
pub fn devices() -> Result<&'static [Device]> {
    ensure_alive()?;
    DEVICES.get().and_then(|found| found.as_deref().ok()).ok_or(Error::NOT_INITIALIZED)
}

/// Fails unless the driver is running.
#[inline(always)]
pub fn ensure_running() -> Result {
    devices().map(drop)
}

/// Whether the user asked for modules to be loaded at start-up.
pub fn loads_eagerly() -> bool {
    static EAGER: OnceLock<bool> = OnceLock::new();
    *EAGER.get_or_init(|| std::env::var_os("CUDA_MODULE_LOADING").is_some_and(|it| it == "EAGER"))
}
