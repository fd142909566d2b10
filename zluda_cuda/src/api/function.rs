//! The attributes and occupancy of functions.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use super::check_cache_preference;
use crate::context::Life;
use crate::device::WARP_SIZE;
use crate::error::{Error, Result, require};
use crate::function::Function;

pub fn cuFuncGetAttribute(
    value: Out<c_int>,
    attribute: CUfunction_attribute,
    function: CUfunction,
) -> Result {
    Ok(value.set(Function::get(function)?.attribute(attribute)?)?)
}

pub fn cuFuncSetAttribute(
    function: CUfunction,
    attribute: CUfunction_attribute,
    value: c_int,
) -> Result {
    Function::get(function)?.set_attribute(attribute, value)
}

/// Only a hint: a Radeon's shared memory is apart from its cache.
pub fn cuFuncSetCacheConfig(function: CUfunction, preference: CUfunc_cache) -> Result {
    Function::get(function)?;
    check_cache_preference(preference)
}

/// As for the context, it changes nothing.
pub fn cuFuncSetSharedMemConfig(function: CUfunction, banks: CUsharedconfig) -> Result {
    Function::get(function).and(require(banks.name().is_some()))
}

pub fn cuFuncIsLoaded(state: Out<CUfunctionLoadingState>, function: CUfunction) -> Result {
    Ok(state.set(CUfunctionLoadingState(Function::get(function)?.is_loaded().into()))?)
}

pub fn cuFuncLoad(function: CUfunction) -> Result {
    Function::get(function)?.loaded().map(drop)
}

pub fn cuFuncGetModule(module: Out<CUmodule>, function: CUfunction) -> Result {
    Ok(module.set(Function::get(function)?.module.handle())?)
}

pub fn cuFuncGetName(name: Out<*const c_char>, function: CUfunction) -> Result {
    Ok(name.set(Function::get(function)?.name.as_ptr())?)
}

pub(super) fn parameter_info(
    kernel: &ptx_jit::Kernel,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    let parameter = kernel.parameters.get(index).ok_or(Error::INVALID_VALUE)?;
    offset.set(parameter.offset as usize)?;
    size.set_if_wanted(parameter.size as usize);
    Ok(())
}

pub fn cuFuncGetParamInfo(
    function: CUfunction,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    parameter_info(Function::get(function)?.signature(), index, offset, size)
}

/// The one flag concerns NVIDIA's cache, and changes nothing here.
fn for_occupancy(function: CUfunction, flags: c_uint) -> Result<std::sync::Arc<Function>> {
    let function = Function::get_or_kernel(function, &Life::current()?)?;
    require(CUoccupancy_flags(flags).name().is_some())?;
    Ok(function)
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    function: CUfunction,
    threads: c_int,
    dynamic_shared: usize,
) -> Result {
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks,
        function,
        threads,
        dynamic_shared,
        0,
    )
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<c_int>,
    function: CUfunction,
    threads: c_int,
    dynamic_shared: usize,
    flags: c_uint,
) -> Result {
    Ok(blocks.set(for_occupancy(function, flags)?.occupancy(threads, dynamic_shared)?)?)
}

pub fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: CUfunction,
    blocks: c_int,
    threads: c_int,
) -> Result {
    let function = for_occupancy(function, 0)?;
    require(blocks > 0 && function.occupancy(threads, 0)? >= blocks)?;
    let (mut fits, mut too_much) = (0, function.max_dynamic_shared()? as usize + 1);
    while too_much - fits > 1 {
        let middle = fits.midpoint(too_much);
        *(if function.occupancy(threads, middle)? >= blocks { &mut fits } else { &mut too_much }) =
            middle;
    }
    Ok(bytes.set(fits)?)
}

pub unsafe fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<c_int>,
    threads: Out<c_int>,
    function: CUfunction,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: c_int,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe {
        cuOccupancyMaxPotentialBlockSizeWithFlags(
            grid,
            threads,
            function,
            shared_for,
            dynamic_shared,
            limit,
            0,
        )
    }
}

/// The largest of the block sizes that put the most threads on a multiprocessor.
pub unsafe fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<c_int>,
    threads: Out<c_int>,
    function: CUfunction,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: c_int,
    flags: c_uint,
) -> Result {
    let function = for_occupancy(function, flags)?;
    require(limit >= 0)?;
    let largest =
        (function.max_threads()? as c_int).min(if limit == 0 { c_int::MAX } else { limit });
    let (mut best_size, mut best_blocks) = (0, 0);
    for size in (WARP_SIZE..largest).step_by(WARP_SIZE as usize).chain([largest]) {
        // SAFETY: the program gave this function to be called with a block size.
        let shared = shared_for.map_or(dynamic_shared, |shared_for| unsafe { shared_for(size) });
        let blocks = function.occupancy(size, shared)?;
        if blocks > 0 && size * blocks >= best_size * best_blocks {
            (best_size, best_blocks) = (size, blocks);
        }
    }
    grid.set(best_blocks * function.module.life.device.properties.multiProcessorCount)?;
    Ok(threads.set(best_size)?)
}
