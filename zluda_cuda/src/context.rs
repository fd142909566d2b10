//! Contexts. A [`Context`] is what a `CUcontext` names; all that it owns belongs to its [`Life`].
//!
//! A primary context keeps its handle through resets, with a new life each time. Ending a life
//! frees only what that life owns: `hipDeviceReset` would purge the other contexts too.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuda_abi::driver::CUcontext;
use parking_lot::{Mutex, RwLock};
use zluda_common::handles::Registry;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::graph::capture;
use crate::stream::Streams;
use crate::system::System;
use crate::tables::Store;
use crate::texture::{Objects, array};
use crate::{driver, event, memory, module, stream, thread};

static CONTEXTS: Registry<Context> = Registry::new();

pub struct Context {
    handle: usize,
    pub device: &'static Device,
    pub is_primary: bool,
    pub flags: AtomicU32,
    /// How often `cuCtxAttach` has been called beyond `cuCtxDetach`.
    pub attachments: AtomicU32,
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
            attachments: AtomicU32::new(0),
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
                peers: Mutex::default(),
                recorders: Mutex::default(),
                system: System::default(),
                objects: Objects::default(),
                library_modules: Mutex::default(),
                values_module: Mutex::default(),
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
        let _ = life.synchronize();
        life.library_modules.lock().clear();
        life.values_module.lock().take();
        module::release_owned_by(&life);
        array::release_owned_by(&life);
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
    /// The ids of the contexts that it has been given access to.
    pub peers: Mutex<std::collections::BTreeSet<u64>>,
    /// Idle streams on which HIP can record a library's work for a capture.
    pub recorders: Mutex<Vec<crate::hip::Stream>>,
    pub system: System,
    pub objects: Objects,
    /// The module of each library that has been used here, by the library's id.
    pub library_modules: Mutex<std::collections::HashMap<u64, Arc<module::Module>>>,
    /// The module with which streams write values and wait for them, once one has.
    pub values_module: Mutex<Option<Arc<module::Module>>>,
}

impl Life {
    /// The life of the thread's context, ready for work.
    pub fn current() -> Result<Arc<Self>> {
        Context::current()?.enter()
    }

    /// The same, for a call that a capture may forbid.
    pub fn for_unsafe_call() -> Result<Arc<Self>> {
        let life = Self::current()?;
        capture::refuse_unsafe_call().map(|()| life)
    }

    pub fn context(&self) -> CUcontext {
        ptr::without_provenance_mut(self.context)
    }

    pub fn has_ended(&self) -> bool {
        CONTEXTS.get(self.context()).and_then(|it| it.life()).is_none_or(|it| it.id != self.id)
    }

    /// Readies this thread for work in the context. A kernel that has failed is first let finish, so
    /// that all it has to say comes before the status.
    #[inline(always)]
    pub fn enter(&self) -> Result {
        self.device.bind()?;
        if self.system.failure().is_some() { self.synchronize() } else { Ok(()) }
    }

    /// Waits for all of the context's work.
    pub fn synchronize(&self) -> Result {
        self.after_wait(self.streams.synchronize())
    }

    /// Prints what kernels have printed, and gives the outcome of a wait for them. Once one has
    /// failed, that is the outcome of every call in the context.
    pub fn after_wait(&self, outcome: Result) -> Result {
        let failure = self.system.failure();
        self.system.console.flush();
        failure.map_or(outcome, Err)
    }
}
