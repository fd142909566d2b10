//! The driver's side of [`zluda_common::driver`], through which cuBLAS and cuDNN queue their work.
//!
//! For a stream that is in a capture, they get another on which HIP records that work.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cuda_abi::driver::{CUcontext, CUresult, CUstream};
use hip_sys::hipStream_t;
use zluda_common::border::{FromRaw, Out};
use zluda_common::driver::{ContextInfo, Table, VERSION};

use super::slot;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::graph::capture;
use crate::graph::operation::Operation;
use crate::stream::Stream;
use crate::{driver, hip, thread};

thread_local! {
    /// Set from `begin_work` to `end_work`. It has no destructor, so that exit handlers can use it.
    static RECORDER: Cell<Option<ManuallyDrop<hip::Stream>>> = const { Cell::new(None) };
}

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
    slot("a library's work", &|| {
        let stream = resolve(context, stream)?;
        if !capture::is_on(&stream)? {
            return Ok(hip_stream.set(stream.begin_work()?.raw())?);
        }
        let idle = stream.life.recorders.lock().pop();
        let recorder = idle.map_or_else(|| hip::Stream::new(0), Ok)?;
        hip_stream.set(recorder.raw())?;
        recorder.begin_recording()?;
        RECORDER.set(Some(ManuallyDrop::new(recorder)));
        Ok(())
    })
}

extern "C" fn end_work(context: CUcontext, stream: CUstream) -> CUresult {
    slot("the end of a library's work", &|| {
        let recorder = RECORDER.take().map(ManuallyDrop::into_inner);
        let (recording, stream) =
            (recorder.as_ref().map(hip::Stream::end_recording), resolve(context, stream)?);
        let Some(recording) = recording else {
            stream.end_work();
            return Ok(());
        };
        // A stream whose recording has failed is not used again.
        stream.life.recorders.lock().extend(recorder.filter(|_| recording.is_ok()));
        capture::divert(&stream, || {
            Ok(Operation::Library(stream.life.clone(), Arc::new(recording?)))
        })
        .map(drop)
    })
}
