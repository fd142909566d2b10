//! Arrays and mipmapped arrays: device memory, row after row and level after level.

use std::ptr;
use std::sync::Arc;

use cuda_abi::driver::*;
use ptx_jit::texture::ROW_ALIGNMENT;
use zluda_common::handles::Registry;

use super::{Format, limits};
use crate::context::Life;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::memory::{self, Kind};
use crate::transfer::{End, Extent};

static ARRAYS: Registry<Array> = Registry::new();
static MIPMAPS: Registry<Mipmap> = Registry::new();

/// The size and the format of an array.
#[derive(Clone, Copy)]
pub struct Layout {
    pub declared: CUDA_ARRAY3D_DESCRIPTOR,
    pub format: Format,
}

impl Layout {
    fn new(declared: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<Self> {
        const KNOWN: u32 = CUDA_ARRAY3D_LAYERED
            | CUDA_ARRAY3D_SURFACE_LDST
            | CUDA_ARRAY3D_CUBEMAP
            | CUDA_ARRAY3D_TEXTURE_GATHER;
        if declared.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) != 0 {
            return Err(Error::unsupported("an array whose memory is mapped later"));
        }
        let this = Self {
            declared: *declared,
            format: Format::new(declared.Format, declared.NumChannels)?,
        };
        require(declared.Flags & !KNOWN == 0 && declared.Width > 0 && this.is_possible())
            .map(|()| this)
    }

    fn is_possible(&self) -> bool {
        let size @ [width, height, depth] =
            [self.declared.Width, self.declared.Height, self.declared.Depth];
        let within = |limit: [usize; 3]| size.iter().zip(limit).all(|(&size, limit)| size <= limit);
        let (is_surface, side) = (self.has(CUDA_ARRAY3D_SURFACE_LDST), limits::SIDE);
        if self.has(CUDA_ARRAY3D_TEXTURE_GATHER) {
            return height > 0 && !self.has_layers() && within([side, side, 0]);
        }
        if self.has(CUDA_ARRAY3D_CUBEMAP) {
            let faces = if self.has(CUDA_ARRAY3D_LAYERED) { limits::CUBE_LAYERS } else { 6 };
            return width == height && depth > 0 && depth % 6 == 0 && within([side, side, faces]);
        }
        match (height, depth) {
            _ if self.has_layers() => depth > 0 && within([side, side, limits::LAYERS]),
            (0, _) => within([if is_surface { side } else { limits::PLANE[0] }, 0, 0]),
            (_, 0) => within([limits::PLANE[0], limits::PLANE[1], 0]),
            _ => within(limits::VOLUME) || !is_surface && within(limits::DEEP_VOLUME),
        }
    }

    pub fn has(&self, flag: c_uint) -> bool {
        self.declared.Flags & flag != 0
    }

    /// Whether its depth counts layers or faces.
    pub fn has_layers(&self) -> bool {
        self.has(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)
    }

    /// Its texels along each axis, at least one.
    pub fn size(&self) -> [usize; 3] {
        [self.declared.Width, self.declared.Height, self.declared.Depth].map(|size| size.max(1))
    }

    pub fn pitch(&self) -> usize {
        (self.declared.Width * self.format.texel_bytes()).next_multiple_of(ROW_ALIGNMENT as usize)
    }

    pub fn slice_bytes(&self) -> usize {
        self.pitch() * self.size()[1]
    }

    fn bytes(&self) -> usize {
        self.slice_bytes() * self.size()[2]
    }

    /// The next level of a mipmap, unless this is a single texel.
    fn halved(&self) -> Option<Self> {
        let (mut next, half) = (*self, |size: usize| (size / 2).max(size.min(1)));
        let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, .. } = &mut next.declared;
        (*Width, *Height) = (half(*Width), half(*Height));
        *Depth = if self.has_layers() { *Depth } else { half(*Depth) };
        (next.size() != self.size()).then_some(next)
    }
}

pub struct Array {
    handle: usize,
    life: Arc<Life>,
    pub layout: Layout,
    pub address: u64,
    /// Whether its memory and its handle belong to a mipmap.
    is_level: bool,
}

impl Array {
    pub fn create(life: Arc<Life>, declared: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<CUarray> {
        let layout = Layout::new(declared)?;
        let address = memory::allocate(&life, Kind::Device, layout.bytes(), true)?;
        Ok(ARRAYS
            .insert_with(|handle| Array { handle, life, layout, address, is_level: false })
            .handle())
    }

    pub fn get(handle: CUarray) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        ARRAYS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle(&self) -> CUarray {
        ptr::without_provenance_mut(self.handle)
    }

    pub fn destroy(&self) -> Result {
        if self.is_level {
            return Ok(());
        }
        ARRAYS.remove(self.handle()).ok_or(Error::INVALID_HANDLE)?;
        memory::free(self.address, |_| true)
    }

    /// The end of a copy of `extent` that begins at byte `x` of row `y` of slice `z`.
    pub fn corner(&self, [x, y, z]: [usize; 3], extent: Extent) -> Result<End> {
        let [width, height, depth] = self.layout.size();
        let fits = |start: usize, length, size| start.saturating_add(length) <= size;
        require(fits(x, extent.width, width * self.layout.format.texel_bytes()))?;
        require(fits(y, extent.height, height) && fits(z, extent.depth, depth))?;
        let (row_pitch, slice_pitch) = (self.layout.pitch(), self.layout.slice_bytes());
        let offset = z * slice_pitch + y * row_pitch + x;
        Ok(End { row_pitch, slice_pitch, ..End::device(self.address + offset as u64) })
    }
}

pub struct Mipmap {
    handle: usize,
    /// At least one.
    pub levels: Vec<Arc<Array>>,
}

impl Mipmap {
    /// With as many of the `wanted` levels as its size has.
    pub fn create(
        life: Arc<Life>,
        declared: &CUDA_ARRAY3D_DESCRIPTOR,
        wanted: c_uint,
    ) -> Result<CUmipmappedArray> {
        let first = Layout::new(declared)?;
        require(first.size().iter().all(|&size| size <= limits::SIDE))?;
        let layouts =
            std::iter::successors(Some(first), Layout::halved).take(wanted.max(1) as usize);
        let bytes = layouts.clone().map(|layout| layout.bytes()).sum();
        let mut end = memory::allocate(&life, Kind::Device, bytes, true)?;
        let level = |layout: Layout| {
            let (life, address) = (life.clone(), end);
            end += layout.bytes() as u64;
            ARRAYS.insert_with(|handle| Array { handle, life, layout, address, is_level: true })
        };
        let levels = layouts.map(level).collect();
        Ok(MIPMAPS.insert_with(|handle| Mipmap { handle, levels }).handle())
    }

    pub fn get(handle: CUmipmappedArray) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        MIPMAPS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle(&self) -> CUmipmappedArray {
        ptr::without_provenance_mut(self.handle)
    }

    pub fn destroy(&self) -> Result {
        MIPMAPS.remove(self.handle()).ok_or(Error::INVALID_HANDLE)?;
        for level in &self.levels {
            ARRAYS.remove(level.handle());
        }
        memory::free(self.levels[0].address, |_| true)
    }
}

/// Ends the handles. The memory goes with the context's other allocations.
pub fn release_owned_by(life: &Life) {
    MIPMAPS.remove_where(|mipmap| mipmap.levels[0].life.id == life.id);
    ARRAYS.remove_where(|array| array.life.id == life.id);
}
