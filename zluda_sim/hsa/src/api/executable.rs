//! Code object readers, executables and their symbols.

use super::{Answer, UserData, array, go_on, gpu_of, handle_of};
use crate::error::{Error, Result};
use crate::loader::{LoadedKernel, Symbol};
use crate::runtime::Runtime;
use crate::topology::Agent;
use hsa_abi::*;
use std::ffi::CStr;
use zluda_common::border::Out;
use zluda_common::handles::Registry;

type Reader = hsa_code_object_reader_t;

/// HSA obliges the program to keep a code object for as long as its reader exists.
static READERS: Registry<&'static [u8]> = Registry::new();

/// The least alignment of a kernel's arguments.
const KERNARG_ALIGNMENT: u32 = 16;

pub unsafe fn hsa_code_object_reader_create_from_memory(
    start: *const c_void,
    bytes: usize,
    reader: Out<Reader>,
) -> Result<()> {
    Runtime::get()?;
    reader.require()?;
    // SAFETY: the program passes that many bytes, and keeps them until it destroys the reader.
    match unsafe { array(start.cast::<u8>(), bytes) }? {
        [] => Err(Error::InvalidArgument),
        contents => Ok(reader.set(Reader { handle: READERS.insert::<()>(contents) as u64 })?),
    }
}

pub fn hsa_code_object_reader_destroy(reader: Reader) -> Result<()> {
    Runtime::get()?;
    READERS.remove(reader.handle as *mut ()).map(drop).ok_or(Error::InvalidReader)
}

pub fn hsa_executable_create_alt(
    profile: hsa_profile_t,
    rounding: hsa_default_float_rounding_mode_t,
    _options: *const c_char,
    executable: Out<hsa_executable_t>,
) -> Result<()> {
    profile.name().and(rounding.name()).ok_or(Error::InvalidArgument)?;
    executable.require()?;
    Ok(executable.set(hsa_executable_t { handle: Runtime::get()?.loader.create() })?)
}

pub fn hsa_executable_destroy(executable: hsa_executable_t) -> Result<()> {
    Runtime::get()?.loader.destroy(executable.handle)
}

pub fn hsa_executable_agent_global_variable_define(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    name: Option<&CStr>,
    address: *mut c_void,
) -> Result<()> {
    let name = name.ok_or(Error::InvalidArgument)?.to_string_lossy();
    Runtime::get()?.loader.define(executable.handle, gpu_of(agent)?, &name, address as u64)
}

pub fn hsa_executable_load_agent_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    reader: Reader,
    _options: *const c_char,
    loaded: Out<hsa_loaded_code_object_t>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    let bytes = READERS.get(reader.handle as *mut ()).ok_or(Error::InvalidReader)?;
    let handle = runtime.loader.load(executable.handle, gpu_of(agent)?, &bytes, &runtime.memory)?;
    loaded.set_if_wanted(hsa_loaded_code_object_t { handle });
    Ok(())
}

pub fn hsa_executable_freeze(executable: hsa_executable_t, _options: *const c_char) -> Result<()> {
    Runtime::get()?.loader.freeze(executable.handle)
}

pub fn hsa_executable_get_info(
    executable: hsa_executable_t,
    attribute: hsa_executable_info_t,
    answer: Answer,
) -> Result<()> {
    use hsa_executable_state_t as State;
    match (attribute, Runtime::get()?.loader.is_frozen(executable.handle)?) {
        (hsa_executable_info_t::HSA_EXECUTABLE_INFO_STATE, frozen) => answer.give(match frozen {
            true => State::HSA_EXECUTABLE_STATE_FROZEN,
            false => State::HSA_EXECUTABLE_STATE_UNFROZEN,
        }),
        (other, _) => Err(Error::UnknownAttribute(other.0)),
    }
}

pub fn hsa_executable_get_symbol_by_name(
    executable: hsa_executable_t,
    name: Option<&CStr>,
    agent: Option<&hsa_agent_t>,
    symbol: Out<hsa_executable_symbol_t>,
) -> Result<()> {
    let name = name.ok_or(Error::InvalidArgument)?.to_string_lossy();
    // No agent asks for a symbol of the whole program, which AMD's code objects do not have.
    let gpu = gpu_of(*agent.ok_or(Error::InvalidSymbolName)?)?;
    let handle = Runtime::get()?.loader.find(executable.handle, gpu, &name)?;
    Ok(symbol.set(hsa_executable_symbol_t { handle })?)
}

pub unsafe fn hsa_executable_iterate_symbols(
    executable: hsa_executable_t,
    callback: Option<
        unsafe extern "C" fn(
            hsa_executable_t,
            hsa_executable_symbol_t,
            *mut c_void,
        ) -> hsa_status_t,
    >,
    data: UserData,
) -> Result<()> {
    let callback = callback.ok_or(Error::InvalidArgument)?;
    Runtime::get()?.loader.symbols(executable.handle)?.into_iter().try_for_each(|handle| {
        // SAFETY: the callback takes its own data.
        go_on(unsafe { callback(executable, hsa_executable_symbol_t { handle }, data.pointer()) })
    })
}

type Info = hsa_executable_symbol_info_t;

pub fn hsa_executable_symbol_get_info(
    symbol: hsa_executable_symbol_t,
    attribute: Info,
    answer: Answer,
) -> Result<()> {
    let symbol = Runtime::get()?.loader.symbol(symbol.handle)?;
    match (attribute, &symbol.kernel) {
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, _) => answer.give(symbol.name.len() as u32),
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_NAME, _) => answer.give_slice(symbol.name.as_bytes()),
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_AGENT, _) => {
            answer.give(handle_of(Agent::Gpu(symbol.gpu)))
        }
        // HIP 6 asks this of kernels too.
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, kernel) => {
            answer.give(symbol.read_only && kernel.is_none())
        }
        (_, Some(kernel)) => kernel_info(&symbol, kernel, attribute, answer),
        (_, None) => variable_info(&symbol, attribute, answer),
    }
}

fn kernel_info(
    symbol: &Symbol,
    kernel: &LoadedKernel,
    attribute: Info,
    answer: Answer,
) -> Result<()> {
    let descriptor = kernel.descriptor;
    match attribute {
        Info::HSA_EXECUTABLE_SYMBOL_INFO_TYPE => {
            answer.give(hsa_symbol_kind_t::HSA_SYMBOL_KIND_KERNEL)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT => answer.give(symbol.address),
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE => {
            answer.give(descriptor.kernarg_bytes())
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT => {
            answer.give(KERNARG_ALIGNMENT)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE => {
            answer.give(descriptor.lds_bytes())
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE => {
            answer.give(descriptor.scratch_bytes())
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK => {
            answer.give(descriptor.uses_dynamic_stack())
        }
        other => Err(Error::UnknownAttribute(other.0)),
    }
}

fn variable_info(symbol: &Symbol, attribute: Info, answer: Answer) -> Result<()> {
    match attribute {
        Info::HSA_EXECUTABLE_SYMBOL_INFO_TYPE => {
            answer.give(hsa_symbol_kind_t::HSA_SYMBOL_KIND_VARIABLE)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS => answer.give(symbol.address),
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE => answer.give(symbol.size as u32),
        other => Err(Error::UnknownAttribute(other.0)),
    }
}
