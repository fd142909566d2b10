//! Buffers: the address space that a resource descriptor lays over global memory or scratch.

use super::space::{Request, Scratch, Space, Target, Window, global_target, global_window};
use crate::FaultKind;
use crate::host::{Simd, lanes_where};
use crate::memory::Region;
use crate::step::{Context, Operands};
use crate::wave::{Row, Wave, each_lane, join};

/// A buffer resource descriptor.
pub struct Resource {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    /// The size of the elements that are interleaved between records, if they are.
    swizzle: Option<u64>,
    /// How many records are interleaved.
    index_stride: u64,
    adds_lane: bool,
    range_check: u32,
}

/// Where a wave's scratch lies for gfx10, which reaches it as a swizzled buffer. No memory is there.
const SCRATCH_BASE: u64 = 0xffff << 32;

impl Resource {
    /// The descriptor of all waves' scratch, and the offset that a wave must add to its base.
    pub fn for_scratch(wave_size: u32) -> (u128, u32) {
        const WAVE_OFFSET: u32 = 1 << 30;
        let address = (SCRATCH_BASE - u64::from(WAVE_OFFSET)) | 1 << 63;
        let flags = 2 << 28 | 1 << 24 | 1 << 23 | (wave_size / 8).ilog2() << 21;
        (u128::from(join(u32::MAX, flags)) << 64 | u128::from(address), WAVE_OFFSET)
    }

    /// If it is that, each lane's address in its own scratch. A scalar offset counts all lanes' bytes.
    #[inline(always)]
    fn scratch_addresses(&self, wave: &Wave, on: &Operands) -> Option<Row> {
        let start = self.base.checked_sub(SCRATCH_BASE).filter(|_| self.adds_lane)?;
        let start = (start + u64::from(wave.sgpr(on.transfer.scalar_offset))) / self.index_stride;
        let (start, offsets) =
            ((start as u32).wrapping_add_signed(on.transfer.offset), wave.row(on.src[0]));
        Some(each_lane(|lane| start.wrapping_add(offsets[lane])))
    }

    /// The descriptor in four SGPRs.
    #[inline(always)]
    pub fn at(wave: &Wave, first: u8) -> Self {
        let (address, flags) = (wave.sgpr_pair(first), wave.sgpr(first + 3));
        Resource {
            base: address & ((1 << 48) - 1),
            stride: address >> 48 & 0x3fff,
            records: wave.sgpr(first + 2).into(),
            // gfx10 has only the upper bit, for words. Later GPUs reserve that value.
            swizzle: [None, Some(4), Some(4), Some(16)][(address >> 62) as usize],
            index_stride: 8 << (flags >> 21 & 3),
            adds_lane: flags >> 23 & 1 != 0,
            range_check: flags >> 28 & 3,
        }
    }

    /// How many bytes from `offset` in record `index` pass the range check.
    fn room(&self, index: u64, offset: u64, scalar_offset: u64) -> u64 {
        let structured = self.range_check == 0 || self.swizzle.is_some() && self.stride != 0;
        match self.range_check {
            1 if index < self.records => u64::MAX,
            2 if self.records != 0 => u64::MAX,
            0 | 3 if structured && index < self.records => self.stride.saturating_sub(offset),
            3 if !structured => self.records.saturating_sub(offset + scalar_offset),
            _ => 0,
        }
    }

    fn position(&self, index: u64, offset: u64) -> u64 {
        let Some(element) = self.swizzle else { return index * self.stride + offset };
        let group = index / self.index_stride * self.stride + offset / element * element;
        group * self.index_stride + index % self.index_stride * element + offset % element
    }
}

/// `buffer_*`. What fails the range check loads as zero and is not stored, word by word.
pub struct Buffer;

// SAFETY: the pointers come from the view of mapped memory, or from scratch.
unsafe impl Space for Buffer {
    const REGION: Option<Region> = None;

    #[inline(always)]
    fn window<Host: Simd>(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
    ) -> Option<Window> {
        let Request { on, write, .. } = request;
        let resource = Resource::at(wave, on.transfer.base);
        if resource.range_check != 3 || resource.stride != 0 || resource.swizzle.is_some() {
            let addresses = resource.scratch_addresses(wave, on).filter(|_| request.bytes <= 4)?;
            return Scratch::window_of(wave, addresses, request);
        }
        let start = u64::from(wave.sgpr(on.transfer.scalar_offset)) + on.transfer.offset as u64;
        let room = resource.records.saturating_sub(start) as u32;
        let (exec, offsets) = (wave.sgpr(on.exec), wave.row(on.src[0]));
        let whole_limit = room.saturating_sub(request.bytes - 1);
        let partly_limit = room.saturating_sub(request.bytes.min(4) - 1);
        let whole = exec & lanes_where::<Host>(|lane| offsets[lane] < whole_limit);
        if whole != exec & lanes_where::<Host>(|lane| offsets[lane] < partly_limit) {
            return None;
        }
        if whole == 0 {
            return Some(Window {
                base: std::ptr::null_mut(),
                length: 0,
                offsets: *offsets,
                lanes: 0,
            });
        }
        let address = |lane: usize| resource.base + start + u64::from(offsets[lane]);
        global_window(context.memory, write, whole, address)
    }

    fn locate(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        let Request { on, write, .. } = request;
        let resource = Resource::at(wave, on.transfer.base);
        let own = if resource.adds_lane { u64::from(on.first_lane) + lane as u64 } else { 0 };
        let index = u64::from(wave.row(on.transfer.upper)[lane]) + own;
        let offset = u64::from(wave.row(on.src[0])[lane]) + on.transfer.offset as u64;
        let scalar_offset = wave.sgpr(on.transfer.scalar_offset).into();
        let address = resource.base + scalar_offset + resource.position(index, offset);
        let wanted = u64::from(request.bytes);
        if resource.swizzle.is_some_and(|element| offset % element + wanted > element) {
            return Err(FaultKind::IllegalInstruction(
                "the access spans a swizzled buffer's elements",
            ));
        }
        if let Some(addresses) = resource.scratch_addresses(wave, on) {
            return Scratch::target(wave, addresses[lane], request, lane);
        }
        match resource.room(index, offset, scalar_offset) {
            room if room >= wanted => global_target(context.memory, address, wanted as u32, write),
            room if room >= 4 => global_target(context.memory, address, room as u32 & !3, write),
            _ => Ok(Target {
                pointer: std::ptr::null_mut(),
                bytes: 0,
                address,
                region: Region::Global,
            }),
        }
    }
}
