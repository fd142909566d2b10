//! Fixed slots for the structures whose handle is their address: signals and queues.
//!
//! Kernels read these structures, and the calls that use them are frequent and cannot report an
//! error. A slab is never unmapped, so a handle is checked without a lock, and a stale one does
//! no harm to the process.

use crate::error::{Error, Result};
use crate::memory::Pages;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

/// A type that can live in a [`Slab`].
///
/// # Safety
/// It must consist of atomic integers alone: a slot starts as zeroes, and kernels may write to it.
pub unsafe trait Slot: Sync + 'static {
    /// How many can exist at once.
    const CAPACITY: usize;
}

pub struct Slab<T> {
    pages: OnceLock<Option<Pages>>,
    vacancies: Mutex<Vacancies>,
    slots: PhantomData<T>,
}

/// While there are unused slots, so many released ones rest, as a packet may still name them.
const RESTING: usize = 1024;

struct Vacancies {
    never_used: usize,
    /// Oldest first, so that a stale handle stays invalid for as long as possible.
    released: VecDeque<u64>,
}

impl<T: Slot> Slab<T> {
    pub const fn new() -> Self {
        let vacancies = Mutex::new(Vacancies { never_used: 0, released: VecDeque::new() });
        Slab { pages: OnceLock::new(), vacancies, slots: PhantomData }
    }

    /// The addresses of all slots, which stay readable and writable for good.
    pub fn range(&'static self) -> Result<Range<u64>> {
        let pages = self.pages.get_or_init(|| Pages::zeroed(T::CAPACITY * size_of::<T>()).ok());
        pages.as_ref().map(Pages::range).ok_or(Error::OutOfResources)
    }

    /// A vacant slot, as its last user left it.
    pub fn take(&'static self) -> Result<&'static T> {
        let start = self.range()?.start;
        let mut vacancies = self.vacancies.lock();
        let address = if vacancies.released.len() <= RESTING && vacancies.never_used < T::CAPACITY {
            vacancies.never_used += 1;
            Some(start + ((vacancies.never_used - 1) * size_of::<T>()) as u64)
        } else {
            vacancies.released.pop_front()
        };
        address.and_then(|address| self.get(address)).ok_or(Error::OutOfResources)
    }

    pub fn release(&self, slot: &'static T) {
        self.vacancies.lock().released.push_back(address_of(slot));
    }

    /// The slot at `address`, whether or not it is in use.
    pub fn get(&'static self, address: u64) -> Option<&'static T> {
        let range = self.pages.get()?.as_ref()?.range();
        let offset = address.checked_sub(range.start)? as usize;
        let valid = offset.is_multiple_of(size_of::<T>()) && offset / size_of::<T>() < T::CAPACITY;
        // SAFETY: the address is a slot's, the pages are never unmapped, and any bytes are a `T`.
        valid.then(|| unsafe { &*(address as *const T) })
    }
}

/// The handle of a slot.
pub fn address_of<T: Slot>(slot: &T) -> u64 {
    std::ptr::from_ref(slot) as u64
}
