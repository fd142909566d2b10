//! Starting and stopping the runtime, and what it says about itself.

use super::{Answer, UserData};
use crate::error::{self, Error, Result};
use crate::host;
use crate::runtime::Runtime;
use hsa_abi::*;
use std::sync::Arc;
use zluda_common::border::{Out, Returns, report_missing};

/// The version of HSA that is implemented.
pub(super) const VERSION: [u16; 2] = [1, 1];

const LOADER_EXTENSION: u16 = hsa_extension_t::HSA_EXTENSION_AMD_LOADER.0 as u16;

pub fn hsa_init() -> Result<()> {
    Runtime::acquire()
}

pub fn hsa_shut_down() -> Result<()> {
    Runtime::release()
}

pub fn hsa_status_string(status: hsa_status_t, text: Out<*const c_char>) -> Result<()> {
    Ok(text.set(error::status_name(status).ok_or(Error::InvalidArgument)?.as_ptr())?)
}

pub fn hsa_system_get_info(attribute: hsa_system_info_t, answer: Answer) -> Result<()> {
    use hsa_system_info_t as Info;
    Runtime::get()?;
    match attribute {
        Info::HSA_SYSTEM_INFO_VERSION_MAJOR => answer.give(VERSION[0]),
        Info::HSA_SYSTEM_INFO_VERSION_MINOR => answer.give(VERSION[1]),
        Info::HSA_SYSTEM_INFO_TIMESTAMP => answer.give(host::timestamp()),
        Info::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY => answer.give(host::TICKS_PER_SECOND),
        Info::HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT => answer.give(u64::MAX),
        Info::HSA_SYSTEM_INFO_ENDIANNESS => answer.give(hsa_endianness_t::HSA_ENDIANNESS_LITTLE),
        Info::HSA_SYSTEM_INFO_MACHINE_MODEL => {
            answer.give(hsa_machine_model_t::HSA_MACHINE_MODEL_LARGE)
        }
        Info::HSA_SYSTEM_INFO_EXTENSIONS => answer.give([0u8; 128]),
        Info::HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED => answer.give(true),
        Info::HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED
        | Info::HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
        | Info::HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED
        | Info::HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED
        | Info::HSA_AMD_SYSTEM_INFO_XNACK_ENABLED => answer.give(false),
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}

/// HIP does not start without the loader's table, though only its debugging aids call into it.
pub fn hsa_system_get_major_extension_table(
    extension: u16,
    version: u16,
    bytes: usize,
    table: Answer,
) -> Result<()> {
    extern "C" fn missing() -> hsa_status_t {
        report_missing("the hsa_ven_amd_loader extension");
        error::Hsa::NOT_SUPPORTED
    }
    Runtime::get()?;
    if (extension, version) != (LOADER_EXTENSION, 1) {
        return Err(Error::InvalidArgument);
    }
    let entries = bytes.min(size_of::<hsa_ven_amd_loader_1_03_pfn_t>()) / size_of::<usize>();
    table.give_slice(&vec![missing as extern "C" fn() -> hsa_status_t; entries])
}

pub unsafe fn hsa_amd_register_system_event_handler(
    callback: hsa_amd_system_event_callback_t,
    data: UserData,
) -> Result<()> {
    let callback = callback.ok_or(Error::InvalidArgument)?;
    Runtime::get()?.faults.listen(Arc::new(move |event| {
        // SAFETY: the callback takes its own data, on any thread.
        unsafe { callback(event, data.pointer()) == hsa_status_t::HSA_STATUS_SUCCESS }
    }));
    Ok(())
}
