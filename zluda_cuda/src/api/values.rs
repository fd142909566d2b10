//! Streams that write values and wait for them.

use cuda_abi::driver::{
    CUstreamBatchMemOpType as Operation, CUstreamWaitValue_flags as Condition, *,
};

use super::array;
use crate::error::{Error, Result, require};
use crate::stream::Stream;
use crate::values::{self, Action, Step};

const LONGEST_BATCH: c_uint = 255;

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

/// Defines a function that queues one step.
macro_rules! single {
    ($($name:ident, $old_name:ident: $step:ident, $type:ty;)*) => {$(
        pub fn $name(stream: CUstream, address: CUdeviceptr, value: $type, flags: c_uint) -> Result {
            values::queue(&Stream::get(stream)?, &[$step(address, <$type>::BITS / 8, value.into(), flags)?])
        }

        pub use $name as $old_name;
    )*};
}

single! {
    cuStreamWaitValue32_v2, cuStreamWaitValue32: wait, u32;
    cuStreamWaitValue64_v2, cuStreamWaitValue64: wait, u64;
    cuStreamWriteValue32_v2, cuStreamWriteValue32: write, u32;
    cuStreamWriteValue64_v2, cuStreamWriteValue64: write, u64;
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

pub unsafe fn cuStreamBatchMemOp_v2(
    stream: CUstream,
    count: c_uint,
    steps: *mut CUstreamBatchMemOpParams,
    flags: c_uint,
) -> Result {
    let stream = Stream::get(stream)?;
    require(flags == 0 && count <= LONGEST_BATCH)?;
    // SAFETY: the program passes as many as it says.
    let steps = unsafe { array(steps, count as usize) }?;
    values::queue(&stream, &steps.iter().map(step).collect::<Result<Vec<_>>>()?)
}

pub use cuStreamBatchMemOp_v2 as cuStreamBatchMemOp;
