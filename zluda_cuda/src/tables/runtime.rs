//! The small tables that the CUDA runtime asks for as it starts.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use cuda_abi::driver::{CUcontext, CUdevice, CUmodule, CUresult};
use zluda_common::border::Out;

use super::{Table, slot, table};
use crate::api;
use crate::context::Context;
use crate::device::Device;

pub static CORE: Table = table(
    13,
    &[
        (2, primary_context as _),
        (6, load_module as _),
        (7, nothing_to_do as _),
        (12, nothing_to_do as _),
    ],
);

pub static HOOKS: Table = table(7, &[(2, api_switches as _), (6, domain_switches as _)]);

pub static THREAD: Table = table(3, &[(2, current_context as _)]);

pub static GREEN: Table = table(15, &[(2, is_green as _), (3, nothing_to_do as _)]);

/// Runtimes from 13.4 on need it to exist, and call nothing in it.
pub static TOOLS: Table = table(4, &[]);

/// Notices that ask nothing of us: that a fatbin is unregistered, and that NVIDIA's compilers or
/// green contexts may soon be needed.
extern "C" fn nothing_to_do() -> CUresult {
    CUresult::CUDA_SUCCESS
}

/// The primary context's handle, neither retained nor activated.
extern "C" fn primary_context(context: Out<CUcontext>, device: CUdevice) -> CUresult {
    slot("the runtime's primary context query", &|| {
        Ok(context.set(Device::get(device)?.primary_context().handle())?)
    })
}

/// How CUDA 11's runtime loads a fatbin. Three more arguments follow, which it leaves zero.
unsafe extern "C" fn load_module(module: *mut CUmodule, wrapper: *const c_void) -> CUresult {
    // SAFETY: the runtime passes what `cuModuleLoadData` takes.
    unsafe { crate::exports::cuModuleLoadData(module, wrapper) }
}

extern "C" fn current_context(context: Out<CUcontext>) -> CUresult {
    slot("the runtime's current context query", &|| api::cuCtxGetCurrent(context))
}

/// We have no green contexts.
extern "C" fn is_green(context: CUcontext, answer: Out<u32>) -> CUresult {
    slot("the runtime's green context query", &|| {
        Context::get(context)?;
        Ok(answer.set(0)?)
    })
}

/// The runtime reads a profiler's switch for each of its functions here. All stay off.
extern "C" fn api_switches(switches: Out<*const AtomicU32>, count: Out<usize>) {
    static SWITCHES: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; 1024];
    switches.set_if_wanted(SWITCHES.as_ptr());
    count.set_if_wanted(SWITCHES.len());
}

/// As [`api_switches`], for whole groups of events.
extern "C" fn domain_switches(switches: Out<*const AtomicU32>, count: Out<usize>) {
    static SWITCHES: [AtomicU32; 14] = [const { AtomicU32::new(0) }; 14];
    switches.set_if_wanted(SWITCHES.as_ptr());
    count.set_if_wanted(SWITCHES.len());
}
