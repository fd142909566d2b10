//! Address spaces: from a memory instruction's operands to host memory.
//!
//! Each space answers in two ways. [`Space::locate`] defines it, lane by lane, and finds the faults.
//! [`Space::window`] is the quick way for the usual case that all lanes fall into one allocation.

use crate::FaultKind;
use crate::hidden::host_pointer;
use crate::host::{Simd, lanes_where};
use crate::memory::{PRIVATE_APERTURE, Region, SHARED_APERTURE, Segment, View};
use crate::step::{Context, Operands};
use crate::wave::{Row, Wave, each_lane, join};

/// A run of accessible host memory, and where the lanes point in it.
pub struct Window {
    pub base: *mut u8,
    /// How many bytes may be accessed at `base`. Less than 2^31.
    pub length: u32,
    /// Not checked against `length`.
    pub offsets: Row,
    /// The active lanes, less those that a buffer's range check drops.
    pub lanes: u32,
}

/// Where one lane's access goes.
pub struct Target {
    /// Valid for `bytes`.
    pub pointer: *mut u8,
    /// The access's size, less what a buffer's range check drops.
    pub bytes: u32,
    /// The address, as the kernel sees it.
    pub address: u64,
    pub region: Region,
}

/// A memory instruction, as one bank of a wave runs it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub on: &'a Operands,
    pub write: bool,
    pub bytes: u32,
}

/// # Safety
/// What the methods return must be valid, for writing if the request says so, until the wave or the
/// context next changes its allocations.
pub unsafe trait Space {
    /// Whether its traffic counts in [`crate::Statistics`].
    const COUNTED: bool = true;
    /// Where its accesses go, unless their addresses decide.
    const REGION: Option<Region> = Some(Region::Global);

    /// Needs at least one active lane.
    fn window<Host: Simd>(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
    ) -> Option<Window>;

    fn locate(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind>;
}

/// The window around the first of `lanes`, which must not be empty.
#[inline(always)]
pub(super) fn global_window(
    memory: &mut View,
    write: bool,
    lanes: u32,
    address: impl Fn(usize) -> u64,
) -> Option<Window> {
    const REACH: u64 = (1 << 30) - 1;
    let anchor = address(lanes.trailing_zeros() as usize % 32);
    let range = memory.around(anchor, write)?;
    let start = range.start.max(anchor.saturating_sub(REACH));
    let length = (range.end.min(anchor + REACH) - start) as u32;
    let offsets = each_lane(|lane| address(lane).wrapping_sub(start).min(u32::MAX.into()) as u32);
    Some(Window { base: host_pointer(start), length, offsets, lanes })
}

pub(super) fn global_target(
    memory: &mut View,
    address: u64,
    bytes: u32,
    write: bool,
) -> Result<Target, FaultKind> {
    Ok(Target {
        pointer: memory.pointer(address, bytes, write)?,
        bytes,
        address,
        region: Region::Global,
    })
}

/// An access to one share of a segment, unless it goes beyond it.
fn segment_target(
    region: Region,
    segment: &mut Segment,
    share: usize,
    address: u32,
    request: Request,
) -> Option<Target> {
    let bytes = request.bytes;
    let pointer = segment.share(share).wrapping_add(address as usize);
    let inside = address.checked_add(bytes)? <= segment.limit(request.write);
    inside.then_some(Target { pointer, bytes, address: address.into(), region })
}

/// `global_*`: a scalar base, plus a vector address of one or two words.
pub struct Global;

impl Global {
    #[inline(always)]
    fn addresses<'a>(wave: &'a Wave, on: &Operands) -> impl Fn(usize) -> u64 + use<'a> {
        let base = wave.sgpr_pair(on.transfer.base).wrapping_add_signed(on.transfer.offset.into());
        let (low, high) = (wave.row(on.src[0]), wave.row(on.transfer.upper));
        move |lane| base.wrapping_add(join(low[lane], high[lane]))
    }
}

// SAFETY: the pointers come from the view of mapped memory.
unsafe impl Space for Global {
    #[inline(always)]
    fn window<Host: Simd>(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
    ) -> Option<Window> {
        let Request { on, write, .. } = request;
        global_window(context.memory, write, wave.sgpr(on.exec), Self::addresses(wave, on))
    }

    fn locate(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        let address = Self::addresses(wave, request.on)(lane);
        global_target(context.memory, address, request.bytes, request.write)
    }
}

/// The 32-bit addresses of LDS and scratch.
#[inline(always)]
fn segment_addresses<'a>(wave: &'a Wave, on: &Operands) -> impl Fn(usize) -> u32 + use<'a> {
    let base = wave.sgpr(on.transfer.scalar_offset).wrapping_add_signed(on.transfer.offset);
    let addresses = wave.row(on.src[0]);
    move |lane| base.wrapping_add(addresses[lane])
}

/// `ds_*`.
pub struct Lds;

impl Lds {
    fn target(context: &mut Context, address: u32, request: Request) -> Result<Target, FaultKind> {
        let size = context.lds.size();
        segment_target(Region::Lds, context.lds, 0, address, request)
            .ok_or(FaultKind::Lds { address, size })
    }
}

// SAFETY: the pointers are within the limit of the workgroup's one share.
unsafe impl Space for Lds {
    const COUNTED: bool = false;
    const REGION: Option<Region> = Some(Region::Lds);

    #[inline(always)]
    fn window<Host: Simd>(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
    ) -> Option<Window> {
        Some(Window {
            base: context.lds.share(0),
            length: context.lds.limit(request.write),
            offsets: each_lane(segment_addresses(wave, request.on)),
            lanes: wave.sgpr(request.on.exec),
        })
    }

    fn locate(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        Self::target(context, segment_addresses(wave, request.on)(lane), request)
    }
}

/// `scratch_*`.
pub struct Scratch;

impl Scratch {
    #[inline(always)]
    pub(super) fn window_of(wave: &mut Wave, addresses: Row, request: Request) -> Option<Window> {
        let stride = wave.scratch.stride();
        let last = wave.scratch.limit(request.write).checked_sub(request.bytes)?;
        Some(Window {
            base: wave.scratch.share(request.on.first_lane.into()),
            length: 32 * stride,
            offsets: each_lane(|lane| {
                if addresses[lane] <= last {
                    lane as u32 * stride + addresses[lane]
                } else {
                    u32::MAX
                }
            }),
            lanes: wave.sgpr(request.on.exec),
        })
    }

    pub(super) fn target(
        wave: &mut Wave,
        address: u32,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        let (size, share) = (wave.scratch.size(), usize::from(request.on.first_lane) + lane);
        segment_target(Region::Scratch, &mut wave.scratch, share, address, request)
            .ok_or(FaultKind::Scratch { address, size })
    }
}

// SAFETY: a wave has a share for each lane, and the pointers are within those of this bank.
unsafe impl Space for Scratch {
    const REGION: Option<Region> = Some(Region::Scratch);

    #[inline(always)]
    fn window<Host: Simd>(wave: &mut Wave, _: &mut Context, request: Request) -> Option<Window> {
        Self::window_of(wave, each_lane(segment_addresses(wave, request.on)), request)
    }

    fn locate(
        wave: &mut Wave,
        _: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        let address = segment_addresses(wave, request.on)(lane);
        Self::target(wave, address, request, lane)
    }
}

/// `flat_*`: global memory, but for the apertures. The instruction's offset has no say in which.
pub struct Flat;

// SAFETY: every pointer comes from one of the other spaces.
unsafe impl Space for Flat {
    const REGION: Option<Region> = None;

    #[inline(always)]
    fn window<Host: Simd>(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
    ) -> Option<Window> {
        let (exec, upper) = (wave.sgpr(request.on.exec), wave.row(request.on.transfer.upper));
        let aperture = upper[exec.trailing_zeros() as usize % 32];
        if lanes_where::<Host>(|lane| upper[lane] != aperture) & exec != 0 {
            return None;
        }
        match join(0, aperture) {
            SHARED_APERTURE => Lds::window::<Host>(wave, context, request),
            PRIVATE_APERTURE => Scratch::window::<Host>(wave, context, request),
            _ => Global::window::<Host>(wave, context, request),
        }
    }

    fn locate(
        wave: &mut Wave,
        context: &mut Context,
        request: Request,
        lane: usize,
    ) -> Result<Target, FaultKind> {
        match join(0, wave.row(request.on.transfer.upper)[lane]) {
            SHARED_APERTURE => Lds::locate(wave, context, request, lane),
            PRIVATE_APERTURE => Scratch::locate(wave, context, request, lane),
            _ => Global::locate(wave, context, request, lane),
        }
    }
}
