//! The driver's side of [`zluda_common::driver`], through which cuBLAS and cuDNN queue their work.

use cuda_abi::driver::{CUcontext, CUresult, CUstream};
use hip_sys::hipStream_t;
use zluda_common::border::{FromRaw, Out};
use zluda_common::driver::{ContextInfo, Table, VERSION};

use super::slot;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::stream::Stream;
use crate::{driver, thread};

pub static TABLE: Table = Table {
    size: size_of::<Table>(),
    version: VERSION,
    current_context,
    bind,
    begin_work,
    end_work,
};

unsafe extern "C" fn current_context(info: *mut ContextInfo) -> CUresult {
    // SAFETY: the table's contract has it valid for the write.
    let info: Out<ContextInfo> = unsafe { FromRaw::from_raw(info) };
    slot("a library's context query", &|| {
        driver::initialize()?;
        if thread::current().is_null() {
            thread::replace(Device::get(0)?.primary_context().handle());
        }
        let context = Context::current()?;
        // Like the runtime inside NVIDIA's libraries, this holds its retain until the process ends.
        if context.is_primary && context.life().is_none() {
            context.device.retain_primary()?;
        }
        context.enter()?;
        let mut gfx = [0; 32];
        gfx.iter_mut().take(31).zip(context.device.gfx.bytes()).for_each(|(to, byte)| *to = byte);
        Ok(info.set(ContextInfo { context: context.handle(), gfx })?)
    })
}

extern "C" fn bind(context: CUcontext) -> CUresult {
    slot("a library's context binding", &|| Context::get(context)?.enter().map(drop))
}

fn resolve(context: CUcontext, stream: CUstream) -> Result<Stream> {
    Stream::resolve(stream, || Context::get(context)?.enter())
}

unsafe extern "C" fn begin_work(
    context: CUcontext,
    stream: CUstream,
    hip_stream: *mut hipStream_t,
) -> CUresult {
    // SAFETY: the table's contract has it valid for the write.
    let hip_stream: Out<hipStream_t> = unsafe { FromRaw::from_raw(hip_stream) };
    slot("a library's work", &|| Ok(hip_stream.set(resolve(context, stream)?.begin_work()?.raw())?))
}

extern "C" fn end_work(context: CUcontext, stream: CUstream) -> CUresult {
    slot("the end of a library's work", &|| {
        resolve(context, stream).map(|stream| stream.end_work())
    })
}
