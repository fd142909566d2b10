//! Queues. Their indices are sequentially consistent, which satisfies each of HSA's memory orders.

use super::{UserData, gpu_of};
use crate::error::{Error, Result};
use crate::fault::QueueCallback;
use crate::queue::Header;
use crate::runtime::Runtime;
use crate::signal::Signal;
use hsa_abi::*;
use std::sync::atomic::Ordering::SeqCst;
use zluda_common::border::Out;

pub use self::{
    add_write_index as hsa_queue_add_write_index_relaxed,
    add_write_index as hsa_queue_add_write_index_scacquire,
    add_write_index as hsa_queue_add_write_index_screlease,
    add_write_index as hsa_queue_add_write_index_scacq_screl,
    add_write_index as hsa_queue_add_write_index_acquire,
    add_write_index as hsa_queue_add_write_index_release,
    add_write_index as hsa_queue_add_write_index_acq_rel,
};
pub use self::{
    cas_write_index as hsa_queue_cas_write_index_relaxed,
    cas_write_index as hsa_queue_cas_write_index_scacquire,
    cas_write_index as hsa_queue_cas_write_index_screlease,
    cas_write_index as hsa_queue_cas_write_index_scacq_screl,
    cas_write_index as hsa_queue_cas_write_index_acquire,
    cas_write_index as hsa_queue_cas_write_index_release,
    cas_write_index as hsa_queue_cas_write_index_acq_rel,
};
pub use self::{
    load_read_index as hsa_queue_load_read_index_relaxed,
    load_read_index as hsa_queue_load_read_index_scacquire,
    load_read_index as hsa_queue_load_read_index_acquire,
};
pub use self::{
    load_write_index as hsa_queue_load_write_index_relaxed,
    load_write_index as hsa_queue_load_write_index_scacquire,
    load_write_index as hsa_queue_load_write_index_acquire,
};
pub use self::{
    store_write_index as hsa_queue_store_write_index_relaxed,
    store_write_index as hsa_queue_store_write_index_screlease,
    store_write_index as hsa_queue_store_write_index_release,
};

/// The two sizes are hints about the scratch and LDS that kernels will need.
#[expect(clippy::too_many_arguments, reason = "HSA's signature")]
pub unsafe fn hsa_queue_create(
    agent: hsa_agent_t,
    packets: u32,
    kind: u32,
    callback: Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>,
    data: UserData,
    _scratch_bytes: u32,
    _lds_bytes: u32,
    queue: Out<*mut hsa_queue_t>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    queue.require()?;
    let callback = callback.map(|callback| -> QueueCallback {
        // SAFETY: the callback takes its own data, on any thread.
        Box::new(move |status, queue| unsafe { callback(status, queue as *mut _, data.pointer()) })
    });
    let handle = runtime.queues.create(runtime, gpu_of(agent)?, packets, kind, callback)?;
    Ok(queue.set(handle as *mut hsa_queue_t)?)
}

pub fn hsa_queue_destroy(queue: *mut hsa_queue_t) -> Result<()> {
    Runtime::get()?.queues.destroy(queue as u64)
}

/// Queues never compete for hardware here, so every priority is honoured.
pub fn hsa_amd_queue_set_priority(
    queue: *mut hsa_queue_t,
    priority: hsa_amd_queue_priority_t,
) -> Result<()> {
    Header::from_handle(queue as u64)?;
    priority.name().map(drop).ok_or(Error::InvalidArgument)
}

/// Times are always recorded.
pub fn hsa_amd_profiling_set_profiler_enabled(
    queue: *mut hsa_queue_t,
    _enable: c_int,
) -> Result<()> {
    Header::from_handle(queue as u64).map(drop)
}

pub fn hsa_amd_profiling_get_dispatch_time(
    agent: hsa_agent_t,
    signal: hsa_signal_t,
    time: Out<hsa_amd_profiling_dispatch_time_t>,
) -> Result<()> {
    gpu_of(agent)?;
    let times = Signal::from_handle(signal.handle)?.times();
    Ok(time.set(hsa_amd_profiling_dispatch_time_t { start: times.start, end: times.end })?)
}

/// These functions have no status to return, so a bad handle is logged.
fn with_header<T: Default>(queue: *const hsa_queue_t, operation: impl FnOnce(&Header) -> T) -> T {
    Header::from_handle(queue as u64).map(operation).unwrap_or_else(|_| {
        tracing::warn!("{queue:p} is used as a queue, but is none");
        T::default()
    })
}

pub fn load_read_index(queue: *const hsa_queue_t) -> u64 {
    with_header(queue, |header| header.read_index.load(SeqCst))
}

pub fn load_write_index(queue: *const hsa_queue_t) -> u64 {
    with_header(queue, |header| header.write_index.load(SeqCst))
}

pub fn store_write_index(queue: *const hsa_queue_t, index: u64) {
    with_header(queue, |header| header.write_index.store(index, SeqCst));
}

pub fn add_write_index(queue: *const hsa_queue_t, count: u64) -> u64 {
    with_header(queue, |header| header.write_index.fetch_add(count, SeqCst))
}

pub fn cas_write_index(queue: *const hsa_queue_t, expected: u64, index: u64) -> u64 {
    with_header(queue, |header| {
        let result = header.write_index.compare_exchange(expected, index, SeqCst, SeqCst);
        result.unwrap_or_else(|found| found)
    })
}
