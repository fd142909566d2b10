//! cuBLASLt's handles, which hold nothing.
//!
//! A program may pass one of cuBLAS's in their place, and that is another library, whose handles we
//! cannot look up. So what a product needs belongs to the thread's context.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_abi::cublas::*;
use parking_lot::Mutex;
use zluda_common::backend;
use zluda_common::border::Out;
use zluda_common::driver::{Context, Work};
use zluda_common::handles::{self, Registry};
use zluda_gemm::{MOST_PLANS, Multiplier};

use crate::error::{Error, Result};

static HANDLES: Registry<()> = Registry::new();
/// What is added to our own handles, to tell them from cuBLAS's.
const MARK: usize = 16;

static MULTIPLIERS: Mutex<Vec<(Context, Arc<Mutex<Multiplier>>)>> = Mutex::new(Vec::new());
static CAPACITY: AtomicUsize = AtomicUsize::new(MOST_PLANS);

pub(super) fn check(handle: cublasLtHandle_t) -> Result {
    let is_ours = HANDLES.get(handle.wrapping_byte_sub(MARK)).is_some();
    if is_ours || handles::may_be_one(handle.addr()) { Ok(()) } else { Err(Error::Handle) }
}

/// Has `queue` put work on `stream`.
pub(super) fn on_stream(
    stream: cudaStream_t,
    queue: impl FnOnce(&mut Multiplier, &Work) -> Result<(), backend::Error>,
) -> Result {
    let context = Context::current()?;
    let mut all = MULTIPLIERS.lock();
    if !all.iter().any(|it| it.0 == context) {
        all.retain(|it| it.0.bind().is_ok());
        all.push((context.clone(), Arc::new(Mutex::new(Multiplier::new(&context)?))));
    }
    let multiplier = all.iter().find(|it| it.0 == context).ok_or(Error::Handle)?.1.clone();
    drop(all);
    let multiplier = &mut *multiplier.lock();
    multiplier.most_plans = CAPACITY.load(Ordering::Relaxed);
    Ok(queue(multiplier, &context.work_on(stream)?)?)
}

pub fn cublasLtCreate(handle: Out<cublasLtHandle_t>) -> Result {
    handle.require()?;
    Context::current()?;
    Ok(handle.set(HANDLES.insert::<cublasLtContext>(()).wrapping_byte_add(MARK))?)
}

pub fn cublasLtDestroy(handle: cublasLtHandle_t) -> Result {
    HANDLES.remove(handle.wrapping_byte_sub(MARK)).map(drop).ok_or(Error::Handle)
}

/// It bounds the plans that a context keeps. NVIDIA's library rounds it up so too.
pub fn cublasLtHeuristicsCacheSetCapacity(capacity: usize) -> Result {
    CAPACITY.store(capacity.checked_next_multiple_of(32).unwrap_or(capacity), Ordering::Relaxed);
    Ok(())
}

pub fn cublasLtHeuristicsCacheGetCapacity(capacity: Out<usize>) -> Result {
    Ok(capacity.set(CAPACITY.load(Ordering::Relaxed))?)
}
