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
pub struct Registry<T>([Shelf<T>; SHELVES]);

/// Handles are dealt over this many locks, so threads that use different objects seldom share one.
const SHELVES: usize = 64;

/// On a cache line of its own.
#[repr(align(64))]
struct Shelf<T>(RwLock<Objects<T>>);

struct Objects<T> {
    /// Most programs have no more than this one on a shelf, and it needs no search.
    first: Option<(usize, Arc<T>)>,
    rest: BTreeMap<usize, Arc<T>>,
}

impl<T> Registry<T> {
    /// An empty registry, for a `static`.
    pub const fn new() -> Self {
        Registry(
            [const { Shelf(RwLock::new(Objects { first: None, rest: BTreeMap::new() })) }; SHELVES],
        )
    }

    fn shelf(&self, handle: usize) -> &RwLock<Objects<T>> {
        &self.0[handle / STEP % SHELVES].0
    }

    fn add(&self, handle: usize, object: Arc<T>) {
        match &mut *self.shelf(handle).write() {
            Objects { first: first @ None, .. } => *first = Some((handle, object)),
            Objects { rest, .. } => drop(rest.insert(handle, object)),
        }
    }

    /// Registers `object` under a new handle.
    pub fn insert<H>(&self, object: impl Into<Arc<T>>) -> *mut H {
        let handle = next_handle();
        self.add(handle, object.into());
        std::ptr::without_provenance_mut(handle)
    }

    /// Registers an object that knows its own handle, which `make` is given as a number.
    pub fn insert_with(&self, make: impl FnOnce(usize) -> T) -> Arc<T> {
        let handle = next_handle();
        let object = Arc::new(make(handle));
        self.add(handle, object.clone());
        object
    }

    /// The object behind `handle`, if it is live.
    #[inline(always)]
    pub fn get<H>(&self, handle: *mut H) -> Option<Arc<T>> {
        match &*self.shelf(handle.addr()).read() {
            Objects { first: Some((own, object)), .. } if *own == handle.addr() => {
                Some(object.clone())
            }
            Objects { rest, .. } => rest.get(&handle.addr()).cloned(),
        }
    }

    /// Ends `handle`. Calls that hold the object keep it until they return.
    pub fn remove<H>(&self, handle: *mut H) -> Option<Arc<T>> {
        let Objects { first, rest } = &mut *self.shelf(handle.addr()).write();
        first
            .take_if(|it| it.0 == handle.addr())
            .map(|it| it.1)
            .or_else(|| rest.remove(&handle.addr()))
    }

    /// Ends the handle of every object that `doomed` picks. They are dropped with no lock held.
    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let mut removed = BTreeMap::new();
        for shelf in &self.0 {
            let Objects { first, rest } = &mut *shelf.0.write();
            removed.extend(first.take_if(|it| doomed(&it.1)));
            removed.extend(rest.extract_if(.., |_, object| doomed(object)));
        }
        removed.into_values().collect()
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
    fn objects_that_share_a_shelf_are_kept_apart() {
        let numbers = Registry::<usize>::new();
        let handles = Vec::from_iter((0..300).map(|it| numbers.insert::<()>(it)));
        let removed = numbers.remove_where(|it| it % 3 == 0);
        assert!(removed.iter().map(|it| **it).eq((0..300).step_by(3)));
        for (number, handle) in handles.into_iter().enumerate() {
            let expected = (number % 3 != 0).then(|| Arc::new(number));
            assert_eq!(
                [numbers.get(handle), numbers.remove(handle), numbers.get(handle)],
                [expected.clone(), expected, None]
            );
        }
    }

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
