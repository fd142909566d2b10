//! The allocations that a thread has found last, so that a copy or a launch takes no lock to find them again.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::{Allocation, Place};

const KEPT: usize = 8;

/// Counts the times that something has left the address space.
static REMOVALS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Recent {
    removals: u64,
    /// Starts and sizes. A thread that ends must not be the one to free an allocation.
    found: [(u64, u64, Weak<Allocation>); KEPT],
    next: usize,
}

thread_local! {
    static RECENT: RefCell<Recent> = RefCell::default();
}

/// To be called with the address space locked for writing.
pub fn forget_all() {
    REMOVALS.fetch_add(1, Ordering::Release);
}

#[inline(always)]
pub fn find(address: u64) -> Option<Place> {
    let search = |recent: &RefCell<Recent>| {
        let recent = recent
            .try_borrow()
            .ok()
            .filter(|it| it.removals == REMOVALS.load(Ordering::Acquire))?;
        let (start, _, allocation) =
            recent.found.iter().find(|it| address.wrapping_sub(it.0) < it.1)?;
        Some(Place { allocation: allocation.upgrade()?, offset: address - start })
    };
    RECENT.try_with(search).ok().flatten()
}

/// To be called with the address space locked for reading.
pub fn note(start: u64, allocation: &Arc<Allocation>) {
    let _ = RECENT.try_with(|recent| {
        let (recent, removals) = (&mut *recent.borrow_mut(), REMOVALS.load(Ordering::Acquire));
        if recent.removals != removals {
            *recent = Recent { removals, ..Recent::default() };
        }
        recent.found[recent.next] = (start, allocation.size as u64, Arc::downgrade(allocation));
        recent.next = (recent.next + 1) % KEPT;
    });
}
