//! Contexts. A [`Context`] is what a `CUcontext` names; all that it owns belongs to its [`Life`].
//!
//! A primary context keeps its handle through resets, with a new life each time. Ending a life
//! frees only what that life owns: `hipDeviceReset` would purge the other contexts too.

use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cuda_abi::driver::CUcontext;
use parking_lot::{Mutex, RwLock};
use zluda_common::handles::Registry;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::stream::Streams;
use crate::tables::Store;
use crate::{driver, event, hip, memory, module, stream, thread};

static CONTEXTS: Registry<Context> = Registry::new();

pub struct Context {
    handle: usize,
    pub device: &'static Device,
    pub is_primary: bool,
    pub flags: AtomicU32,
    life: RwLock<Option<Arc<Life>>>,
}

impl Context {
    /// A context that is not yet active.
    pub fn new(device: &'static Device, is_primary: bool, flags: u32) -> Arc<Self> {
        CONTEXTS.insert_with(|handle| Context {
            handle,
            device,
            is_primary,
            flags: AtomicU32::new(flags),
            life: RwLock::default(),
        })
    }

    /// The context `handle`, or the thread's if that is null.
    pub fn get(handle: CUcontext) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        if !handle.is_null() {
            return CONTEXTS.get(handle).ok_or(Error::INVALID_CONTEXT);
        }
        match thread::current() {
            none if none.is_null() => Err(Error::INVALID_CONTEXT),
            current => CONTEXTS.get(current).ok_or(Error::CONTEXT_IS_DESTROYED),
        }
    }

    pub fn current() -> Result<Arc<Self>> {
        Self::get(ptr::null_mut())
    }

    pub fn handle(&self) -> CUcontext {
        ptr::without_provenance_mut(self.handle)
    }

    /// Its present life, if it is active.
    pub fn life(&self) -> Option<Arc<Life>> {
        self.life.read().clone()
    }

    /// Its present life, ready for work on this thread.
    pub fn enter(&self) -> Result<Arc<Life>> {
        let life = self.life().ok_or(Error::CONTEXT_IS_DESTROYED)?;
        life.enter()?;
        Ok(life)
    }

    /// Begins a life, unless one is under way.
    pub fn activate(&self) -> Result {
        let mut life = self.life.write();
        if life.is_none() {
            self.device.bind()?;
            *life = Some(Arc::new(Life {
                id: unique_id(),
                context: self.handle,
                device: self.device,
                streams: Streams::new()?,
                store: Store::default(),
                cache_preference: AtomicU32::new(0),
                trap_flag: OnceLock::new(),
                library_modules: Mutex::default(),
            }));
        }
        Ok(())
    }

    /// Ends the present life, if there is one.
    pub fn deactivate(&self) -> Result {
        let Some(life) = self.life() else { return Ok(()) };
        self.device.bind()?;
        // The runtime's destructors may call the driver, so the context is whole while they run.
        life.store.destroy_all(self.handle());
        self.life.write().take();
        // A fault that is left in the context ends with it.
        let _ = life.streams.synchronize();
        life.library_modules.lock().clear();
        module::release_owned_by(&life);
        event::release_owned_by(&life);
        stream::release_owned_by(&life);
        memory::release_owned_by(&life);
        Ok(())
    }

    /// Ends the context and its handle.
    pub fn destroy(&self) -> Result {
        self.deactivate()?;
        CONTEXTS.remove(self.handle());
        Ok(())
    }
}

/// A number that no other context, stream or allocation of the process has.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A context from its creation or first retain to its destruction or reset.
pub struct Life {
    pub id: u64,
    context: usize,
    pub device: &'static Device,
    pub streams: Streams,
    pub store: Store,
    /// A `CUfunc_cache`. It is only a hint, and a Radeon's shared memory is apart from its cache.
    pub cache_preference: AtomicU32,
    trap_flag: OnceLock<Result<hip::Memory>>,
    /// The module of each library that has been used here, by the library's id.
    pub library_modules: Mutex<std::collections::HashMap<u64, Arc<module::Module>>>,
}

impl Life {
    /// The life of the thread's context, ready for work.
    pub fn current() -> Result<Arc<Self>> {
        Context::current()?.enter()
    }

    pub fn context(&self) -> CUcontext {
        ptr::without_provenance_mut(self.context)
    }

    /// Readies this thread for work in the context.
    pub fn enter(&self) -> Result {
        self.ensure_healthy()?;
        self.device.bind()
    }

    /// Waits for all of the context's work.
    pub fn synchronize(&self) -> Result {
        self.streams.synchronize()?;
        self.ensure_healthy()
    }

    /// Once a kernel has trapped, every call in the context fails.
    pub fn ensure_healthy(&self) -> Result {
        match self.trap_flag.get() {
            Some(Ok(flag)) if trap_word(flag).load(Ordering::Relaxed) != 0 => {
                Err(Error::LAUNCH_FAILED)
            }
            _ => Ok(()),
        }
    }

    /// The address of the word that a kernel sets when it traps. ROCm would abort on a real trap.
    pub fn trap_flag(&self) -> Result<u64> {
        let allocate = || {
            let flag = hip::Memory::pinned(size_of::<u32>())?;
            trap_word(&flag).store(0, Ordering::Relaxed);
            Ok(flag)
        };
        self.trap_flag
            .get_or_init(allocate)
            .as_ref()
            .map(hip::Memory::address)
            .map_err(|error| *error)
    }
}

fn trap_word(flag: &hip::Memory) -> &AtomicU32 {
    // SAFETY: `flag` is page-aligned host memory of at least one word, which the GPU only stores to.
    unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(flag.address() as usize)) }
}
