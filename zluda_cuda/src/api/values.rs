//! Streams that write values and wait for them.

use std::sync::Arc;

use cuda_abi::driver::{
    CUstreamBatchMemOpType as Operation, CUstreamWaitValue_flags as Condition, *,
};

use super::array;
use crate::error::{Error, Result, require};
use crate::graph::operation::Declared;
use crate::stream::Stream;
use crate::values::{Action, Batch, Step};

const LONGEST_BATCH: usize = 255;

fn no_flush() -> Error {
    Error::unsupported("flushing remote writes")
}

fn wait(address: CUdeviceptr, bytes: u32, value: u64, flags: c_uint) -> Result<Step> {
    let action = match Condition(flags) {
        Condition::CU_STREAM_WAIT_VALUE_GEQ => Action::WaitAtLeast,
        Condition::CU_STREAM_WAIT_VALUE_EQ => Action::WaitEqual,
        Condition::CU_STREAM_WAIT_VALUE_AND => Action::WaitAnd,
        Condition::CU_STREAM_WAIT_VALUE_NOR => Action::WaitNor,
        _ if flags & Condition::CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 => return Err(no_flush()),
        _ => return Err(Error::INVALID_VALUE),
    };
    Step::new(action, address, bytes, value)
}

fn write(address: CUdeviceptr, bytes: u32, value: u64, flags: c_uint) -> Result<Step> {
    require(flags == 0)?;
    Step::new(Action::Write, address, bytes, value)
}

fn queue_one(
    stream: &Stream,
    operation: Operation,
    address: CUdeviceptr,
    value: u64,
    flags: c_uint,
) -> Result {
    let mut step = CUstreamBatchMemOpParams::default();
    // A write has the same fields as a wait.
    (step.waitValue.operation, step.waitValue.address, step.waitValue.flags) =
        (operation, address, flags);
    step.waitValue.__bindgen_anon_1.value64 = value;
    batch(&[step], 0)?.queue(stream)
}

/// Defines a function that queues one step.
macro_rules! single {
    ($($name:ident, $old_name:ident: $operation:ident, $type:ty;)*) => {$(
        pub fn $name(stream: CUstream, address: CUdeviceptr, value: $type, flags: c_uint) -> Result {
            queue_one(&Stream::get(stream)?, Operation::$operation, address, value.into(), flags)
        }

        pub use $name as $old_name;
    )*};
}

single! {
    cuStreamWaitValue32_v2, cuStreamWaitValue32: CU_STREAM_MEM_OP_WAIT_VALUE_32, u32;
    cuStreamWaitValue64_v2, cuStreamWaitValue64: CU_STREAM_MEM_OP_WAIT_VALUE_64, u64;
    cuStreamWriteValue32_v2, cuStreamWriteValue32: CU_STREAM_MEM_OP_WRITE_VALUE_32, u32;
    cuStreamWriteValue64_v2, cuStreamWriteValue64: CU_STREAM_MEM_OP_WRITE_VALUE_64, u64;
}

fn step(parameters: &CUstreamBatchMemOpParams) -> Result<Step> {
    // SAFETY: the union is plain numbers, and a write has the same fields as a wait.
    let (it, value) =
        unsafe { (parameters.waitValue, parameters.waitValue.__bindgen_anon_1.value64) };
    match it.operation {
        Operation::CU_STREAM_MEM_OP_WAIT_VALUE_32 => wait(it.address, 4, value, it.flags),
        Operation::CU_STREAM_MEM_OP_WAIT_VALUE_64 => wait(it.address, 8, value, it.flags),
        Operation::CU_STREAM_MEM_OP_WRITE_VALUE_32 => write(it.address, 4, value, it.flags),
        Operation::CU_STREAM_MEM_OP_WRITE_VALUE_64 => write(it.address, 8, value, it.flags),
        Operation::CU_STREAM_MEM_OP_BARRIER => Ok(Step::FENCE),
        Operation::CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => Err(no_flush()),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub(super) fn batch(declared: &[CUstreamBatchMemOpParams], flags: c_uint) -> Result<Arc<Batch>> {
    require(flags == 0 && declared.len() <= LONGEST_BATCH)?;
    let steps = declared.iter().map(step).collect::<Result<_>>()?;
    Ok(Arc::new(Batch { steps, declared: declared.iter().copied().map(Declared).collect() }))
}

pub unsafe fn cuStreamBatchMemOp_v2(
    stream: CUstream,
    count: c_uint,
    steps: *mut CUstreamBatchMemOpParams,
    flags: c_uint,
) -> Result {
    let stream = Stream::get(stream)?;
    // SAFETY: the program passes as many as it says.
    batch(unsafe { array(steps, count as usize) }?, flags)?.queue(&stream)
}

pub use cuStreamBatchMemOp_v2 as cuStreamBatchMemOp;
