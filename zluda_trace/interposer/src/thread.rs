//! What the tracer knows of the calling thread. It has no destructor, so exit handlers can use it.

use std::cell::Cell;

use zluda_trace::channel::{Head, Kind};
use zluda_trace::process;

use crate::platform;

pub struct Thread {
    /// 0 until it is needed.
    id: Cell<u32>,
    /// The addresses of its stack; empty until they are needed.
    stack: Cell<(usize, usize)>,
    /// How many recorded calls it is in.
    pub depth: Cell<u16>,
    /// Whether it is in the tracer's own code. A call from there, or from a signal handler that
    /// interrupts it, is forwarded and not recorded.
    pub is_inside: Cell<bool>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { id: Cell::new(0), stack: Cell::new((0, 0)), depth: Cell::new(0), is_inside: Cell::new(false) }
    };
}

#[inline]
pub fn with<R>(body: impl FnOnce(&Thread) -> R) -> R {
    THREAD.with(body)
}

impl Thread {
    /// The head of a record of something that happens now, in this thread.
    #[inline]
    pub fn head(&self, kind: Kind) -> Head {
        if self.id.get() == 0 {
            self.id.set(platform::thread_id());
        }
        Head { kind, depth: self.depth.get(), thread: self.id.get(), time: process::now() }
    }

    pub fn has_forked(&self) {
        self.id.set(0);
    }

    /// Whether the bytes lie in the part of the thread's stack that is in use.
    #[inline]
    pub fn stack_holds(&self, address: usize, length: usize) -> bool {
        if self.stack.get().1 == 0 {
            self.stack.set(platform::stack_bounds());
        }
        let (bottom, top) = self.stack.get();
        let here = (&raw const top).addr();
        // A coroutine runs on another stack.
        bottom <= here && here <= address && address.saturating_add(length) <= top
    }
}

/// Gives a cell a value, and the old one back at the end of the scope, however that ends.
pub struct Scoped<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Scoped<'a, T> {
    #[inline]
    pub fn set(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Scoped<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
