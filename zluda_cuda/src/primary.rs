//! A device's primary context, which is active from its first retain to its last release or a reset.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use parking_lot::ReentrantMutex;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Primary {
    context: OnceLock<Arc<Context>>,
    /// The lock is held while the context ends, when the runtime's destructors may call back.
    retains: ReentrantMutex<Cell<u32>>,
}

impl Device {
    /// The primary context, active or not.
    pub fn primary_context(&'static self) -> &'static Context {
        self.primary.context.get_or_init(|| Context::new(self, true, 0))
    }

    pub fn retain_primary(&'static self) -> Result<&'static Context> {
        let retains = self.primary.retains.lock();
        self.primary_context().activate()?;
        retains.update(|count| count + 1);
        Ok(self.primary_context())
    }

    pub fn release_primary(&'static self) -> Result {
        let retains = self.primary.retains.lock();
        retains.set(retains.get().checked_sub(1).ok_or(Error::INVALID_CONTEXT)?);
        if retains.get() == 0 { self.reset_primary() } else { Ok(()) }
    }

    /// Ends the context's life. Its retains stay.
    pub fn reset_primary(&'static self) -> Result {
        let _retains = self.primary.retains.lock();
        self.primary_context().flags.store(0, Ordering::Relaxed);
        self.primary_context().deactivate()
    }
}
