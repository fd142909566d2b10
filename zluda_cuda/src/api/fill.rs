//! Fills. Each synchronous form is its `Async` twin on the default stream.

use std::ptr;

use cuda_abi::driver::{CUdeviceptr, CUstream};

use crate::error::Result;
use crate::hip::Pattern;
use crate::stream::Stream;
use crate::transfer::{Fill, Mode};

/// Defines the four forms of a fill with one type of element.
macro_rules! fills {
    ($($type:ty, $pattern:path: $row:ident, $row_async:ident, $rows:ident, $rows_async:ident;)*) => {$(
        pub fn $row(address: CUdeviceptr, value: $type, count: usize) -> Result {
            $rows(address, 0, value, count, 1)
        }

        pub fn $row_async(address: CUdeviceptr, value: $type, count: usize, stream: CUstream) -> Result {
            $rows_async(address, 0, value, count, 1, stream)
        }

        pub fn $rows(address: CUdeviceptr, pitch: usize, value: $type, count: usize, height: usize) -> Result {
            Fill { address, pitch, pattern: $pattern(value), count, height }.queue(&Stream::get(ptr::null_mut())?, Mode::Synchronous)
        }

        pub fn $rows_async(
            address: CUdeviceptr, pitch: usize, value: $type, count: usize, height: usize, stream: CUstream,
        ) -> Result {
            Fill { address, pitch, pattern: $pattern(value), count, height }.queue(&Stream::get(stream)?, Mode::Asynchronous)
        }
    )*};
}

fills! {
    u8, Pattern::Byte: cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async;
    u16, Pattern::Short: cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16_v2, cuMemsetD2D16Async;
    u32, Pattern::Word: cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32_v2, cuMemsetD2D32Async;
}
