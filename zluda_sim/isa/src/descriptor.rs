//! The kernel descriptor: what a kernel needs, and what its waves expect in their first registers.

use crate::mode::Mode;
use crate::ops::buffer::Resource;
use crate::wave::{LANES, sgpr};
use crate::{Dispatch, FaultKind, Generation, Gpu};

/// The fields of an AMDHSA kernel descriptor that affect execution.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    /// The address of the first instruction.
    pub entry: u64,
    /// 32 or 64.
    pub wave_size: u32,
    pub vgprs: u32,
    pub mode: Mode,
    /// Whether a workgroup may spread over both compute units of a workgroup processor.
    pub workgroup_processor_mode: bool,
    generation: Generation,
    rsrc2: u32,
    properties: u32,
}

impl Descriptor {
    pub fn parse(generation: Generation, address: u64, words: &[u32; 16]) -> Self {
        let (rsrc1, rsrc2, properties) = (words[12], words[13], words[14]);
        let wave_size = if properties >> 10 & 1 != 0 { 32 } else { 64 };
        Descriptor {
            entry: address.wrapping_add(crate::wave::join(words[4], words[5])),
            wave_size,
            vgprs: (((rsrc1 & 63) + 1) * (256 / wave_size)).min(256),
            mode: Mode::initial(generation, rsrc1),
            workgroup_processor_mode: rsrc1 >> 29 & 1 != 0,
            generation,
            rsrc2,
            properties,
        }
    }

    /// Rows per vector register: 1 for wave32, 2 for wave64.
    pub fn banks(&self) -> u8 {
        (self.wave_size / LANES as u32) as u8
    }

    /// How many of a work-item's ids, x, y and z, the kernel asks for.
    pub fn work_item_ids(&self) -> usize {
        (self.rsrc2 as usize >> 11 & 3).min(2) + 1
    }

    /// Whether each has a register of its own, and not ten bits of v0.
    pub fn spreads_ids(&self) -> bool {
        self.generation == Generation::Rdna2
    }

    /// Writes the initial SGPRs of wave `index` of `waves`, in the order of the AMDHSA ABI.
    pub fn initialize(
        &self,
        sgprs: &mut [u32],
        dispatch: &Dispatch,
        ids: [u32; 3],
        [index, waves]: [u32; 2],
    ) {
        // After gfx10 scratch needs no set-up, so its resource and its base are zeros.
        let (scratch, wave_offset) = match self.generation {
            Generation::Rdna2 => Resource::for_scratch(self.wave_size),
            _ => (0, 0),
        };
        let user: [(u128, usize); 7] = [
            (scratch, 4),
            (dispatch.packet_address.into(), 2),
            (dispatch.queue_address.into(), 2),
            (dispatch.kernarg_address.into(), 2),
            (dispatch.id.into(), 2),
            (0, 2),
            (dispatch.private_segment_size.next_multiple_of(4).into(), 1),
        ];
        let user = enabled(user, self.properties)
            .flat_map(|(value, words)| (0..words).map(move |word| (value >> (32 * word)) as u32));
        let mut flags = self.rsrc2 >> 7 & 15 | (self.rsrc2 & 1 & u32::from(wave_offset != 0)) << 4;
        if self.generation == Generation::Rdna4 {
            let z = if flags & 4 != 0 { ids[2] } else { 0 };
            sgprs[usize::from(sgpr::TTMP) + 7..][..3].copy_from_slice(&[
                z << 16 | ids[1],
                index << 25,
                ids[0],
            ]);
            flags &= !7;
        }
        let info = u32::from(index == 0) << 31 | index << 20 | waves;
        let (user_sgprs, system_sgprs) = sgprs.split_at_mut((self.rsrc2 >> 1 & 31) as usize);
        let system = enabled([ids[0], ids[1], ids[2], info, wave_offset], flags);
        for (sgpr, value) in
            user_sgprs.iter_mut().zip(user).chain(system_sgprs.iter_mut().zip(system))
        {
            *sgpr = value;
        }
    }

    /// How many of the dispatch's workgroups the GPU holds at once, or why it holds none.
    pub fn occupancy(&self, gpu: &Gpu, dispatch: &Dispatch) -> Result<u64, FaultKind> {
        let work_items: u64 = dispatch.workgroup.iter().map(|&size| u64::from(size)).product();
        if work_items == 0 {
            return Err(FaultKind::InvalidDispatch("the workgroup is empty"));
        }
        let units = if self.workgroup_processor_mode { 2 } else { 1 };
        let simds = u64::from(units * gpu.simds_per_compute_unit);
        let waves = work_items.div_ceil(self.wave_size.into());
        let rows =
            u64::from((self.vgprs * u32::from(self.banks())).next_multiple_of(gpu.vgpr_block));
        let lds = u64::from(dispatch.group_segment_size);
        let scratch = u64::from(dispatch.private_segment_size) * u64::from(self.wave_size);
        for (resource, needed, limit) in [
            ("work-items", work_items, gpu.max_workgroup_size),
            ("bytes of LDS", lds, gpu.lds_bytes),
            ("bytes of scratch per wave", scratch, gpu.max_scratch_bytes_per_wave),
            ("vector registers per SIMD", waves.div_ceil(simds) * rows, gpu.vgprs_per_simd),
        ] {
            if needed > limit.into() {
                return Err(FaultKind::DoesNotFit { resource, needed, limit: limit.into() });
            }
        }
        let waves_per_simd = (u64::from(gpu.vgprs_per_simd) / rows).min(gpu.waves_per_simd.into());
        // LDS is shared by a whole workgroup processor, whichever the mode.
        let by_waves = waves_per_simd * simds / waves * u64::from(2 / units);
        let by_lds = 2 * u64::from(gpu.lds_bytes) / lds.max(1);
        Ok(by_waves.min(by_lds) * u64::from(gpu.compute_units / 2))
    }
}

/// The items whose bit is set in `flags`.
fn enabled<T>(items: impl IntoIterator<Item = T>, flags: u32) -> impl Iterator<Item = T> {
    items
        .into_iter()
        .enumerate()
        .filter(move |(bit, _)| flags >> bit & 1 != 0)
        .map(|(_, item)| item)
}
