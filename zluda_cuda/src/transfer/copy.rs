//! Copies.

use std::sync::Arc;

use cuda_abi::driver::{CUDA_MEMCPY3D, CUmemorytype};

use super::part::Part;
use super::{End, Extent, Mode, Side};
use crate::context::Life;
use crate::error::{Result, require};
use crate::graph::capture;
use crate::graph::operation::{Declared, Operation};
use crate::stream::Stream;
use crate::{hip, memory};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: End,
    pub from: End,
    pub extent: Extent,
}

impl Transfer {
    pub fn bytes(to: End, from: End, size: usize) -> Self {
        Transfer { to, from, extent: Extent::bytes(size) }
    }

    pub fn check(&self) -> Result {
        require(!self.extent.is_empty())?;
        self.to.check(self.extent).and(self.from.check(self.extent)).map(drop)
    }

    /// # Safety
    /// An end that is pageable memory must be valid for the extent.
    pub unsafe fn queue(&self, stream: &Stream, mode: Mode) -> Result {
        let Transfer { to, from, extent } = *self;
        let as_node = || self.into_operation(stream.life.clone(), self.describe());
        if extent.is_empty() || mode == Mode::Asynchronous && capture::divert(stream, as_node)? {
            return Ok(());
        }
        let found = [to.check(extent)?, from.check(extent)?];
        let work = stream.work()?;
        for slice in 0..extent.depth {
            let (ends, whole) =
                ([to.slice(slice), from.slice(slice)], Part::whole(extent.width, extent.height));
            // SAFETY: our allocations were checked above and are freed only after their context's work.
            // Pageable memory is valid by this function's contract, and we wait below.
            let mut copy = |it: Part| unsafe {
                work.copy(it.within(ends[0]), it.within(ends[1]), it.width, it.height)
            };
            if found.iter().any(|it| it.is_in_pieces) {
                whole.divide(&ends, &mut copy)
            } else {
                copy(whole)
            }?;
        }
        drop(work);
        // The program may use pageable memory as soon as we return, even from an `Async` call.
        let sides = found.map(|it| it.side);
        let waits = match mode {
            Mode::Synchronous => sides != [Side::Device; 2],
            Mode::Asynchronous => sides.contains(&Side::Pageable),
        };
        if waits { stream.finish_own_work() } else { Ok(()) }
    }

    /// As a node. Memory of ours that is freed later must not then pass for pageable.
    pub fn into_operation(mut self, life: Arc<Life>, declared: CUDA_MEMCPY3D) -> Result<Operation> {
        self.check()?;
        for end in [&mut self.to, &mut self.from] {
            end.may_be_pageable = memory::find(end.address).is_none();
        }
        Ok(Operation::Copy(life, self, Arc::new(Declared(declared))))
    }

    /// As the program could have written it.
    fn describe(&self) -> CUDA_MEMCPY3D {
        let describe = |end: End| {
            let rows = end.slice_pitch.checked_div(end.row_pitch).unwrap_or(0);
            match memory::find(end.address).is_none_or(|it| it.allocation.is_host_memory()) {
                true => (CUmemorytype::CU_MEMORYTYPE_HOST, hip::pointer(end.address), 0, rows),
                false => {
                    (CUmemorytype::CU_MEMORYTYPE_DEVICE, std::ptr::null_mut(), end.address, rows)
                }
            }
        };
        let (to, from) = (describe(self.to), describe(self.from));
        CUDA_MEMCPY3D {
            srcMemoryType: from.0,
            srcHost: from.1,
            srcDevice: from.2,
            srcHeight: from.3,
            srcPitch: self.from.row_pitch,
            dstMemoryType: to.0,
            dstHost: to.1,
            dstDevice: to.2,
            dstHeight: to.3,
            dstPitch: self.to.row_pitch,
            WidthInBytes: self.extent.width,
            Height: self.extent.height,
            Depth: self.extent.depth,
            ..Default::default()
        }
    }
}
