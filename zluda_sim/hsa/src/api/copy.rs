//! Copies, and the choice of an engine for them.

use super::{agent_of, array, gpu_of};
use crate::copy::{Engine, Side, Transfer};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::signal::Signal;
use hsa_abi::*;
use zluda_common::border::Out;
use zluda_sim_isa::hidden::host_pointer;

/// The engines of the GPU that copies between two agents. The first GPU serves the host.
fn engines_between(to: hsa_agent_t, from: hsa_agent_t) -> Result<&'static [Engine]> {
    let runtime = Runtime::get()?;
    let gpu = agent_of(from)?.gpu().or(agent_of(to)?.gpu());
    Ok(runtime.engines(gpu.unwrap_or(&runtime.gpus[0])))
}

/// Keeps the two directions apart, so that neither waits for the other.
fn default_engine(engines: &[Engine], to_host: bool) -> &Engine {
    &engines[usize::from(to_host) % engines.len()]
}

fn mask_of(engines: &[Engine], wanted: fn(&Engine) -> bool) -> u32 {
    engines.iter().enumerate().map(|(index, engine)| u32::from(wanted(engine)) << index).sum()
}

unsafe fn transfer(
    [to, from]: [Side; 2],
    extent: [u64; 3],
    (after, count): (*const hsa_signal_t, u32),
    completion: hsa_signal_t,
) -> Result<Transfer> {
    if to.address == 0 || from.address == 0 {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: the program passes that many signals.
    let after = unsafe { array(after, count) }?.iter();
    let after = after.map(|signal| Signal::from_handle(signal.handle)).collect::<Result<_>>()?;
    Ok(Transfer { to, from, extent, after, completion: Signal::from_handle(completion.handle)? })
}

pub unsafe fn hsa_memory_copy(to: *mut c_void, from: *const c_void, bytes: usize) -> Result<()> {
    Runtime::get()?;
    if to.is_null() || from.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: the program passes two buffers of that size, and device memory is host memory.
    unsafe { host_pointer(to as u64).copy_from(host_pointer(from as u64), bytes) };
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "HSA's signature")]
pub unsafe fn hsa_amd_memory_async_copy(
    to: *mut c_void,
    to_agent: hsa_agent_t,
    from: *const c_void,
    from_agent: hsa_agent_t,
    bytes: usize,
    count: u32,
    after: *const hsa_signal_t,
    completion: hsa_signal_t,
) -> Result<()> {
    let to_host = agent_of(to_agent)?.gpu().is_none();
    let engine = default_engine(engines_between(to_agent, from_agent)?, to_host);
    let sides = [to as u64, from as u64].map(Side::linear);
    // SAFETY: passed on from the program.
    engine.submit(unsafe { transfer(sides, [bytes as u64, 1, 1], (after, count), completion) }?);
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "HSA's signature")]
pub unsafe fn hsa_amd_memory_async_copy_on_engine(
    to: *mut c_void,
    to_agent: hsa_agent_t,
    from: *const c_void,
    from_agent: hsa_agent_t,
    bytes: usize,
    count: u32,
    after: *const hsa_signal_t,
    completion: hsa_signal_t,
    engine_bit: hsa_amd_sdma_engine_id_t,
    _force_engine: bool,
) -> Result<()> {
    let engine = engines_between(to_agent, from_agent)?.get(engine_bit.0.trailing_zeros() as usize);
    let engine = engine.filter(|_| engine_bit.0.is_power_of_two()).ok_or(Error::InvalidArgument)?;
    let sides = [to as u64, from as u64].map(Side::linear);
    // SAFETY: passed on from the program.
    engine.submit(unsafe { transfer(sides, [bytes as u64, 1, 1], (after, count), completion) }?);
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "HSA's signature")]
pub unsafe fn hsa_amd_memory_async_copy_rect(
    to: Option<&hsa_pitched_ptr_t>,
    to_offset: Option<&hsa_dim3_t>,
    from: Option<&hsa_pitched_ptr_t>,
    from_offset: Option<&hsa_dim3_t>,
    extent: Option<&hsa_dim3_t>,
    agent: hsa_agent_t,
    direction: hsa_amd_copy_direction_t,
    count: u32,
    after: *const hsa_signal_t,
    completion: hsa_signal_t,
) -> Result<()> {
    let triple = |triple: Option<&hsa_dim3_t>| {
        triple.map(|&hsa_dim3_t { x, y, z }| [x, y, z].map(u64::from)).ok_or(Error::InvalidArgument)
    };
    let side = |pitched: Option<&hsa_pitched_ptr_t>, offset| {
        let &hsa_pitched_ptr_t { base, pitch, slice } = pitched.ok_or(Error::InvalidArgument)?;
        let whole = Side { address: base as u64, pitch: pitch as u64, slice: slice as u64 };
        // The hardware's engines address a box in 32-bit words.
        if base.is_null() || !(whole.address | whole.pitch | whole.slice).is_multiple_of(4) {
            return Err(Error::InvalidArgument);
        }
        Ok(Side { address: whole.at(triple(offset)?), ..whole })
    };
    let to_host = direction == hsa_amd_copy_direction_t::hsaDeviceToHost;
    let engine = default_engine(Runtime::get()?.engines(gpu_of(agent)?), to_host);
    let sides = [side(to, to_offset)?, side(from, from_offset)?];
    // SAFETY: passed on from the program.
    engine.submit(unsafe { transfer(sides, triple(extent)?, (after, count), completion) }?);
    Ok(())
}

/// The idle engines, or all of them if none is idle.
pub fn hsa_amd_memory_copy_engine_status(
    to: hsa_agent_t,
    from: hsa_agent_t,
    mask: Out<u32>,
) -> Result<()> {
    match mask_of(engines_between(to, from)?, Engine::is_idle) {
        0 => hsa_amd_memory_get_preferred_copy_engine(to, from, mask),
        idle => Ok(mask.set(idle)?),
    }
}

pub fn hsa_amd_memory_get_preferred_copy_engine(
    to: hsa_agent_t,
    from: hsa_agent_t,
    mask: Out<u32>,
) -> Result<()> {
    Ok(mask.set(mask_of(engines_between(to, from)?, |_| true))?)
}

/// Times are always recorded.
pub fn hsa_amd_profiling_async_copy_enable(_enable: bool) -> Result<()> {
    Runtime::get().map(drop)
}

pub fn hsa_amd_profiling_get_async_copy_time(
    signal: hsa_signal_t,
    time: Out<hsa_amd_profiling_async_copy_time_t>,
) -> Result<()> {
    let times = Signal::from_handle(signal.handle)?.times();
    Ok(time.set(hsa_amd_profiling_async_copy_time_t { start: times.start, end: times.end })?)
}
