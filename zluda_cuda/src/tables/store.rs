//! The store in which each copy of the CUDA runtime keeps its state for a context.

use std::ptr;
use std::sync::Arc;

use cuda_abi::driver::{CUcontext, CUresult};
use parking_lot::RwLock;
use zluda_common::border::Out;

use super::slot;
use crate::context::{Context, Life};
use crate::error::{Error, Result};
use crate::exports::Address;

pub static TABLE: [Address; 4] =
    [Address(insert as _), Address(remove as _), Address(fetch as _), Address(ptr::null())];

type Destructor = Option<unsafe extern "C" fn(CUcontext, key: usize, value: usize)>;

struct Entry {
    key: usize,
    value: usize,
    destructor: Destructor,
}

/// One context's entries: as few as the process has runtimes.
#[derive(Default)]
pub struct Store(RwLock<Vec<Entry>>);

impl Store {
    /// Empties the store, calling each destructor with no lock held.
    pub fn destroy_all(&self, context: CUcontext) {
        let entries = std::mem::take(&mut *self.0.write());
        for Entry { key, value, destructor } in entries {
            if let Some(destructor) = destructor {
                // SAFETY: the runtime gave this function for this key and value.
                unsafe { destructor(context, key, value) }
            }
        }
    }
}

fn life_of(context: CUcontext) -> Result<Arc<Life>> {
    crate::driver::ensure_running()?;
    Context::get(context).ok().and_then(|context| context.life()).ok_or(Error::INVALID_CONTEXT)
}

unsafe extern "C" fn insert(
    context: CUcontext,
    key: usize,
    value: usize,
    destructor: Destructor,
) -> CUresult {
    slot("the runtime's store insertion", &|| {
        let life = life_of(context)?;
        let mut entries = life.store.0.write();
        if entries.iter().any(|entry| entry.key == key) {
            return Err(Error::INVALID_HANDLE);
        }
        entries.push(Entry { key, value, destructor });
        Ok(())
    })
}

/// Removes an entry without calling its destructor.
extern "C" fn remove(context: CUcontext, key: usize) -> CUresult {
    slot("the runtime's store removal", &|| {
        let removed =
            life_of(context)?.store.0.write().extract_if(.., |entry| entry.key == key).next();
        removed.map(drop).ok_or(Error::INVALID_HANDLE)
    })
}

extern "C" fn fetch(value: Out<usize>, context: CUcontext, key: usize) -> CUresult {
    slot("the runtime's store query", &|| {
        let found = life_of(context)?
            .store
            .0
            .read()
            .iter()
            .find(|entry| entry.key == key)
            .map(|it| it.value);
        Ok(value.set(found.ok_or(Error::INVALID_HANDLE)?)?)
    })
}
