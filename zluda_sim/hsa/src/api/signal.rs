//! Signals. Every operation is sequentially consistent, which satisfies each of HSA's memory orders.
//!
//! Most of these functions have no status to return. Given a bad handle they log it and do nothing.

use super::{UserData, array};
use crate::error::{Error, Result};
use crate::handlers::Handler;
use crate::host;
use crate::queue::Header;
use crate::runtime::Runtime;
use crate::signal::{Alarm, Condition, Signal};
use hsa_abi::*;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use zluda_common::border::Out;

pub use self::{
    signal_add as hsa_signal_add_relaxed, signal_add as hsa_signal_add_scacquire,
    signal_add as hsa_signal_add_screlease, signal_add as hsa_signal_add_scacq_screl,
    signal_add as hsa_signal_add_acquire, signal_add as hsa_signal_add_release,
    signal_add as hsa_signal_add_acq_rel,
};
pub use self::{
    signal_and as hsa_signal_and_relaxed, signal_and as hsa_signal_and_scacquire,
    signal_and as hsa_signal_and_screlease, signal_and as hsa_signal_and_scacq_screl,
    signal_and as hsa_signal_and_acquire, signal_and as hsa_signal_and_release,
    signal_and as hsa_signal_and_acq_rel,
};
pub use self::{
    signal_cas as hsa_signal_cas_relaxed, signal_cas as hsa_signal_cas_scacquire,
    signal_cas as hsa_signal_cas_screlease, signal_cas as hsa_signal_cas_scacq_screl,
    signal_cas as hsa_signal_cas_acquire, signal_cas as hsa_signal_cas_release,
    signal_cas as hsa_signal_cas_acq_rel,
};
pub use self::{
    signal_exchange as hsa_signal_exchange_relaxed,
    signal_exchange as hsa_signal_exchange_scacquire,
    signal_exchange as hsa_signal_exchange_screlease,
    signal_exchange as hsa_signal_exchange_scacq_screl,
    signal_exchange as hsa_signal_exchange_acquire, signal_exchange as hsa_signal_exchange_release,
    signal_exchange as hsa_signal_exchange_acq_rel,
};
pub use self::{
    signal_load as hsa_signal_load_relaxed, signal_load as hsa_signal_load_scacquire,
    signal_load as hsa_signal_load_acquire,
};
pub use self::{
    signal_or as hsa_signal_or_relaxed, signal_or as hsa_signal_or_scacquire,
    signal_or as hsa_signal_or_screlease, signal_or as hsa_signal_or_scacq_screl,
    signal_or as hsa_signal_or_acquire, signal_or as hsa_signal_or_release,
    signal_or as hsa_signal_or_acq_rel,
};
pub use self::{
    signal_silent_store as hsa_signal_silent_store_relaxed,
    signal_silent_store as hsa_signal_silent_store_screlease,
};
pub use self::{
    signal_store as hsa_signal_store_relaxed, signal_store as hsa_signal_store_screlease,
    signal_store as hsa_signal_store_release,
};
pub use self::{
    signal_subtract as hsa_signal_subtract_relaxed,
    signal_subtract as hsa_signal_subtract_scacquire,
    signal_subtract as hsa_signal_subtract_screlease,
    signal_subtract as hsa_signal_subtract_scacq_screl,
    signal_subtract as hsa_signal_subtract_acquire, signal_subtract as hsa_signal_subtract_release,
    signal_subtract as hsa_signal_subtract_acq_rel,
};
pub use self::{
    signal_wait as hsa_signal_wait_relaxed, signal_wait as hsa_signal_wait_scacquire,
    signal_wait as hsa_signal_wait_acquire,
};
pub use self::{
    signal_xor as hsa_signal_xor_relaxed, signal_xor as hsa_signal_xor_scacquire,
    signal_xor as hsa_signal_xor_screlease, signal_xor as hsa_signal_xor_scacq_screl,
    signal_xor as hsa_signal_xor_acquire, signal_xor as hsa_signal_xor_release,
    signal_xor as hsa_signal_xor_acq_rel,
};

/// What the functions that wait for several signals return when they fail or time out.
const NO_SIGNAL: u32 = u32::MAX;

pub fn hsa_signal_create(
    value: i64,
    consumer_count: u32,
    consumers: *const hsa_agent_t,
    signal: Out<hsa_signal_t>,
) -> Result<()> {
    hsa_amd_signal_create(value, consumer_count, consumers, 0, signal)
}

/// Any agent can wait on any signal, so neither the consumers nor the attributes matter.
pub fn hsa_amd_signal_create(
    value: i64,
    consumer_count: u32,
    consumers: *const hsa_agent_t,
    _attributes: u64,
    signal: Out<hsa_signal_t>,
) -> Result<()> {
    Runtime::get()?;
    signal.require()?;
    if consumer_count != 0 && consumers.is_null() {
        return Err(Error::InvalidArgument);
    }
    Ok(signal.set(hsa_signal_t { handle: Signal::create(value)?.handle() })?)
}

pub fn hsa_signal_destroy(signal: hsa_signal_t) -> Result<()> {
    Runtime::get()?;
    Signal::from_handle(signal.handle).map(Signal::destroy)
}

pub fn hsa_amd_signal_value_pointer(signal: hsa_signal_t, pointer: Out<*mut i64>) -> Result<()> {
    Ok(pointer.set(Signal::from_handle(signal.handle)?.cell().as_ptr())?)
}

fn with_signal<T: Default>(
    signal: hsa_signal_t,
    operation: impl FnOnce(&'static Signal) -> T,
) -> T {
    Signal::from_handle(signal.handle).map(operation).unwrap_or_else(|_| {
        tracing::warn!("{:#x} is used as a signal, but is none", signal.handle);
        T::default()
    })
}

fn update(signal: hsa_signal_t, change: impl FnOnce(&AtomicI64) -> i64) -> i64 {
    with_signal(signal, |signal| signal.update(change))
}

pub fn signal_load(signal: hsa_signal_t) -> i64 {
    with_signal(signal, Signal::load)
}

pub fn signal_store(signal: hsa_signal_t, value: i64) {
    signal_exchange(signal, value);
    if host::is_forked() {
        _ = refuse_dispatch_after_fork(signal, value as u64);
    }
}

/// Barriers pass, because HIP submits one as the child exits.
fn refuse_dispatch_after_fork(doorbell: hsa_signal_t, packet: u64) -> Option<()> {
    let queue = Signal::from_handle(doorbell.handle).ok()?.queue()?;
    let (runtime, header) = (Runtime::inherited().ok()?, Header::from_handle(queue).ok()?);
    // SAFETY: a forked child cannot destroy queues.
    if unsafe { header.holds_dispatch(packet) } {
        runtime.faults.dispatched_after_fork(&runtime.gpus[0], queue);
    }
    Some(())
}

pub fn signal_silent_store(signal: hsa_signal_t, value: i64) {
    with_signal(signal, |signal| signal.cell().store(value, SeqCst));
}

pub fn signal_add(signal: hsa_signal_t, value: i64) {
    update(signal, |cell| cell.fetch_add(value, SeqCst));
}

pub fn signal_subtract(signal: hsa_signal_t, value: i64) {
    update(signal, |cell| cell.fetch_sub(value, SeqCst));
}

pub fn signal_and(signal: hsa_signal_t, value: i64) {
    update(signal, |cell| cell.fetch_and(value, SeqCst));
}

pub fn signal_or(signal: hsa_signal_t, value: i64) {
    update(signal, |cell| cell.fetch_or(value, SeqCst));
}

pub fn signal_xor(signal: hsa_signal_t, value: i64) {
    update(signal, |cell| cell.fetch_xor(value, SeqCst));
}

pub fn signal_exchange(signal: hsa_signal_t, value: i64) -> i64 {
    update(signal, |cell| cell.swap(value, SeqCst))
}

pub fn signal_cas(signal: hsa_signal_t, expected: i64, value: i64) -> i64 {
    update(signal, |cell| {
        cell.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
    })
}

/// Sleeps even when asked to spin: the core that it would burn is the one that runs the kernel.
pub fn signal_wait(
    signal: hsa_signal_t,
    condition: hsa_signal_condition_t,
    operand: i64,
    timeout: u64,
    _spin: hsa_wait_state_t,
) -> i64 {
    with_signal(signal, |signal| match Condition::new(condition.0, operand) {
        // Nothing will change the signal, and HIP's exit handler would wait for it for ever.
        Ok(condition) if host::is_forked() => condition.example(),
        Ok(condition) => signal.wait(condition, host::deadline(timeout)),
        Err(_) => signal.load(),
    })
}

unsafe fn wishes(
    count: u32,
    signals: *const hsa_signal_t,
    conditions: *const hsa_signal_condition_t,
    operands: *const i64,
) -> Result<(Vec<&'static Signal>, Vec<Condition>)> {
    Runtime::get()?;
    // SAFETY: the program passes that many of each.
    let (signals, conditions, operands) =
        unsafe { (array(signals, count)?, array(conditions, count)?, array(operands, count)?) };
    let wish = |index: usize| {
        let condition = Condition::new(conditions[index].0, operands[index])?;
        Ok((Signal::from_handle(signals[index].handle)?, condition))
    };
    (0..signals.len()).map(wish).collect()
}

pub unsafe fn hsa_amd_signal_wait_any(
    count: u32,
    signals: *mut hsa_signal_t,
    conditions: *mut hsa_signal_condition_t,
    operands: *mut i64,
    timeout: u64,
    _spin: hsa_wait_state_t,
    satisfying: Out<i64>,
) -> u32 {
    // SAFETY: passed on from the program.
    let Ok((signals, conditions)) = (unsafe { wishes(count, signals, conditions, operands) })
    else {
        return NO_SIGNAL;
    };
    let first_met = Alarm::new().wait(&signals, host::deadline(timeout), || {
        let mut values = signals.iter().map(|signal| signal.load()).enumerate();
        values.find(|&(index, value)| conditions[index].holds(value))
    });
    first_met.map_or(NO_SIGNAL, |(index, value)| {
        satisfying.set_if_wanted(value);
        index as u32
    })
}

pub unsafe fn hsa_amd_signal_wait_all(
    count: u32,
    signals: *mut hsa_signal_t,
    conditions: *mut hsa_signal_condition_t,
    operands: *mut i64,
    timeout: u64,
    _spin: hsa_wait_state_t,
    satisfying: *mut i64,
) -> u32 {
    // SAFETY: passed on from the program.
    let Ok((signals, conditions)) = (unsafe { wishes(count, signals, conditions, operands) })
    else {
        return NO_SIGNAL;
    };
    let deadline = host::deadline(timeout);
    let values = signals.iter().zip(conditions).map(|(signal, condition)| {
        Some(signal.wait(condition, deadline)).filter(|&value| condition.holds(value))
    });
    values.collect::<Option<Vec<_>>>().map_or(NO_SIGNAL, |values| {
        // The program may decline the values with a null pointer.
        _ = super::Answer(satisfying.cast()).give_slice(&values);
        0
    })
}

pub unsafe fn hsa_amd_signal_async_handler(
    signal: hsa_signal_t,
    condition: hsa_signal_condition_t,
    operand: i64,
    handler: hsa_amd_signal_handler,
    data: UserData,
) -> Result<()> {
    let handler = handler.ok_or(Error::InvalidArgument)?;
    Runtime::get()?.handlers.add(Handler {
        signal: Signal::from_handle(signal.handle)?,
        condition: Condition::new(condition.0, operand)?,
        // SAFETY: the handler takes its own data, on any thread.
        call: Box::new(move |value| unsafe { handler(value, data.pointer()) }),
    });
    Ok(())
}
