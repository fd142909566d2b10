//! What CUDA keeps for each thread: its stack of contexts, and which stream is its default.
//!
//! Exit handlers call the driver after the main thread's destructors have run, so the current
//! context lives in a variable that has none.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use cuda_abi::driver::CUcontext;

thread_local! {
    static CURRENT: Cell<CUcontext> = const { Cell::new(std::ptr::null_mut()) };
    static BELOW: RefCell<Vec<CUcontext>> = const { RefCell::new(Vec::new()) };
    static PER_THREAD_DEFAULT: Cell<bool> = const { Cell::new(false) };
    static IDENTITY: Arc<()> = Arc::new(());
}

/// The top of the stack, or null. The context may have been destroyed by another thread.
pub fn current() -> CUcontext {
    CURRENT.get()
}

/// Replaces the top of the stack.
pub fn replace(context: CUcontext) {
    CURRENT.set(context);
}

pub fn push(context: CUcontext) {
    let previous = CURRENT.replace(context);
    if !previous.is_null() {
        let _ = BELOW.try_with(|below| below.borrow_mut().push(previous));
    }
}

/// Removes the top of the stack and gives it, or null.
pub fn pop() -> CUcontext {
    let below = BELOW.try_with(|below| below.borrow_mut().pop()).ok().flatten();
    CURRENT.replace(below.unwrap_or_default())
}

/// Stands for the calling thread, and dies with it. `None` once the thread is ending.
pub fn identity() -> Option<Weak<()>> {
    IDENTITY.try_with(Arc::downgrade).ok()
}

/// While this lives, a null stream means the thread's own. The `_ptds` and `_ptsz` exports hold one.
pub struct PerThreadDefault(bool);

impl PerThreadDefault {
    pub fn enter() -> Self {
        Self(PER_THREAD_DEFAULT.replace(true))
    }

    pub fn is_entered() -> bool {
        PER_THREAD_DEFAULT.get()
    }
}

impl Drop for PerThreadDefault {
    fn drop(&mut self) {
        PER_THREAD_DEFAULT.set(self.0);
    }
}
