//! Checked handles. A handle is a number that is never reused and never dereferenced, so a stale,
//! foreign or made-up one is simply not found.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

/// Handles look like aligned pointers, well clear of the small numbers that APIs give a meaning.
const FIRST: usize = 0x5a1d_0000_0000;
const STEP: usize = 64;

fn next_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(FIRST);
    NEXT.fetch_add(STEP, Ordering::Relaxed)
}

/// Whether `handle` could be from a registry of another of our libraries.
pub fn may_be_one(handle: usize) -> bool {
    (FIRST..FIRST + (STEP << 32)).contains(&handle) && handle.is_multiple_of(STEP)
}

/// The live objects of one kind, by handle. `H` in its methods is the C API's opaque struct.
pub struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

impl<T> Registry<T> {
    /// An empty registry, for a `static`.
    pub const fn new() -> Self {
        Registry(RwLock::new(BTreeMap::new()))
    }

    /// Registers `object` under a new handle.
    pub fn insert<H>(&self, object: impl Into<Arc<T>>) -> *mut H {
        let handle = next_handle();
        self.0.write().insert(handle, object.into());
        std::ptr::without_provenance_mut(handle)
    }

    /// Registers an object that knows its own handle, which `make` is given as a number.
    pub fn insert_with(&self, make: impl FnOnce(usize) -> T) -> Arc<T> {
        let handle = next_handle();
        let object = Arc::new(make(handle));
        self.0.write().insert(handle, object.clone());
        object
    }

    /// The object behind `handle`, if it is live.
    pub fn get<H>(&self, handle: *mut H) -> Option<Arc<T>> {
        self.0.read().get(&handle.addr()).cloned()
    }

    /// Ends `handle`. Calls that hold the object keep it until they return.
    pub fn remove<H>(&self, handle: *mut H) -> Option<Arc<T>> {
        self.0.write().remove(&handle.addr())
    }

    /// Ends the handle of every object that `doomed` picks. They are dropped with no lock held.
    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.0
            .write()
            .extract_if(.., |_, object| doomed(object))
            .map(|(_, object)| object)
            .collect()
    }
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_and_foreign_handles_are_not_found() {
        let (numbers, others) = (Registry::<u32>::new(), Registry::<u32>::new());
        let first = numbers.insert::<()>(1);
        let foreign = others.insert::<()>(2);
        assert_eq!(numbers.remove(first).as_deref(), Some(&1));
        let second = numbers.insert::<()>(3);
        assert_eq!(numbers.get(second).as_deref(), Some(&3));
        for handle in [first, foreign, std::ptr::null_mut()] {
            assert_eq!(numbers.get(handle), None);
        }
    }
}
