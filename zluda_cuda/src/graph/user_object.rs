//! The program's own resources, which graphs keep alive.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cuda_abi::driver::CUuserObject;
use zluda_common::handles::Registry;

use super::Graph;
use crate::driver;
use crate::error::{Error, Result};
use crate::host_function::HostFunction;

static OBJECTS: Registry<UserObject> = Registry::new();

pub struct UserObject {
    handle: usize,
    references: AtomicU64,
    destructor: HostFunction,
}

impl UserObject {
    pub fn create(destructor: HostFunction, references: u64) -> CUuserObject {
        let references = AtomicU64::new(references);
        OBJECTS.insert_with(|handle| UserObject { handle, references, destructor }).handle()
    }

    pub fn get(handle: CUuserObject) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        OBJECTS.get(handle).ok_or(Error::INVALID_VALUE)
    }

    fn handle(&self) -> CUuserObject {
        std::ptr::without_provenance_mut(self.handle)
    }

    pub fn retain(&self, count: u64) {
        self.references.fetch_add(count, Ordering::Relaxed);
    }

    pub fn release(&self, count: u64) -> Result {
        let before = self
            .references
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |it| it.checked_sub(count));
        if before.map_err(|_| Error::INVALID_VALUE)? == count
            && OBJECTS.remove(self.handle()).is_some()
        {
            self.destructor.call();
        }
        Ok(())
    }
}

/// Some of an object's references, which are released with this.
pub struct References {
    object: Arc<UserObject>,
    count: u64,
}

impl Clone for References {
    fn clone(&self) -> Self {
        self.object.retain(self.count);
        References { object: self.object.clone(), count: self.count }
    }
}

impl Drop for References {
    fn drop(&mut self) {
        // It fails only if the program has released references that were not its own.
        let _ = self.object.release(self.count);
    }
}

impl Graph {
    /// Takes over `count` of the object's references.
    pub fn adopt(&self, object: Arc<UserObject>, count: u64) {
        let objects = &mut self.body.lock().objects;
        match objects.iter_mut().find(|it| it.object.handle == object.handle) {
            Some(held) => held.count += count,
            None => objects.push(References { object, count }),
        }
    }

    pub fn let_go(&self, object: &UserObject, count: u64) -> Result {
        let mut body = self.body.lock();
        let held = body
            .objects
            .iter_mut()
            .find(|it| it.object.handle == object.handle && it.count >= count);
        held.ok_or(Error::INVALID_VALUE)?.count -= count;
        body.objects.retain(|it| it.count > 0);
        drop(body);
        object.release(count)
    }
}
