//! A seat for a worker on each core, so that threads compile side by side without starting one each.
//!
//! A forked child gets seats of its own. It never touches its parent's: their workers answer the
//! parent, and their locks may be held by threads that the child does not have.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const LEAST_SEATS: usize = 4;

pub struct Pool<T> {
    process: u32,
    seats: Vec<Mutex<Option<T>>>,
    turn: AtomicUsize,
    /// The pool of a forked child. The parent never sets it.
    after_fork: OnceLock<Box<Self>>,
}

impl<T> Pool<T> {
    pub fn new() -> Self {
        let seats = std::thread::available_parallelism().map_or(0, usize::from).max(LEAST_SEATS);
        Self {
            process: std::process::id(),
            seats: (0..seats).map(|_| Mutex::new(None)).collect(),
            turn: AtomicUsize::new(0),
            after_fork: OnceLock::new(),
        }
    }

    /// The first free seat. Waits if all are taken.
    pub fn seat(&self) -> MutexGuard<'_, Option<T>> {
        if self.process != std::process::id() {
            return self.after_fork.get_or_init(|| Box::new(Self::new())).seat();
        }
        self.seats.iter().find_map(|seat| seat.try_lock().ok()).unwrap_or_else(|| {
            let seat = &self.seats[self.turn.fetch_add(1, Ordering::Relaxed) % self.seats.len()];
            seat.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }
}
