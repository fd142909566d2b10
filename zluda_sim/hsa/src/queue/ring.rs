//! The part of a queue that the program sees: its header, its doorbell and its ring of packets.

use super::packet::{INVALID, KERNEL_DISPATCH, PACKET_BYTES};
use crate::error::{Error, Result};
use crate::memory::{Exposure, Pages};
use crate::signal::Signal;
use crate::slab::{Slab, Slot, address_of};
use crate::topology::Gpu;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use zluda_sim_isa::Grain;

/// AMD's `amd_queue_t`, which begins with `hsa_queue_t`.
#[repr(C, align(64))]
#[derive(Debug)]
pub struct Header {
    kind: AtomicU32,
    features: AtomicU32,
    ring: AtomicU64,
    doorbell: AtomicU64,
    /// Zero while the slot is vacant.
    packets: AtomicU32,
    id: AtomicU64,
    _capabilities: [AtomicU64; 2],
    pub write_index: AtomicU64,
    _apertures_and_limits: [AtomicU64; 8],
    pub read_index: AtomicU64,
    _scratch: [AtomicU64; 15],
}

// SAFETY: every field is an atomic integer.
unsafe impl Slot for Header {
    const CAPACITY: usize = super::MAX_QUEUES as usize;
}

const FEATURE_KERNEL_DISPATCH: u32 = 1;

static HEADERS: Slab<Header> = Slab::new();

impl Header {
    /// Where all headers live.
    pub fn addresses() -> Result<Range<u64>> {
        HEADERS.range()
    }

    pub fn from_handle(handle: u64) -> Result<&'static Header> {
        let header = HEADERS.get(handle).filter(|header| header.packets.load(Relaxed) != 0);
        header.ok_or(Error::InvalidQueue)
    }

    /// Whether the packet with this index is a dispatch. This takes no lock.
    ///
    /// # Safety
    /// The queue must not be destroyed meanwhile.
    pub unsafe fn holds_dispatch(&self, index: u64) -> bool {
        let slot = index % u64::from(self.packets.load(Relaxed)) * PACKET_BYTES as u64;
        // SAFETY: the slot lies in the ring, which the caller keeps alive.
        unsafe {
            ((self.ring.load(Relaxed) + slot) as *const u8).read_volatile() == KERNEL_DISPATCH
        }
    }
}

#[derive(Debug)]
pub struct Ring {
    /// Kernels read their own packet.
    _exposure: Exposure,
    pages: Pages,
    packets: u32,
    header: &'static Header,
    doorbell: &'static Signal,
}

impl Ring {
    pub fn new(gpu: &'static Gpu, packets: u32, kind: u32) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let pages = Pages::zeroed(packets as usize * PACKET_BYTES)?;
        // SAFETY: a ring drops its exposure before its pages, and so does an early return.
        let mut exposure = unsafe { Exposure::new(pages.range(), Grain::Fine) };
        exposure.open_to([gpu]);
        let header = HEADERS.take()?;
        let doorbell =
            Signal::create_doorbell(address_of(header)).inspect_err(|_| HEADERS.release(header))?;
        header.kind.store(kind, Relaxed);
        header.features.store(FEATURE_KERNEL_DISPATCH, Relaxed);
        header.ring.store(pages.range().start, Relaxed);
        header.doorbell.store(doorbell.handle(), Relaxed);
        header.id.store(NEXT_ID.fetch_add(1, Relaxed), Relaxed);
        header.write_index.store(0, Relaxed);
        header.read_index.store(0, Relaxed);
        header.packets.store(packets, SeqCst);
        let ring = Ring { _exposure: exposure, pages, packets, header, doorbell };
        (0..packets)
            .for_each(|index| ring.packet_header(index.into()).store(INVALID.into(), Relaxed));
        Ok(ring)
    }

    /// The program's `hsa_queue_t *`.
    pub fn handle(&self) -> u64 {
        address_of(self.header)
    }

    pub fn doorbell(&self) -> &'static Signal {
        self.doorbell
    }

    pub fn packet_address(&self, index: u64) -> u64 {
        self.pages.range().start + index % u64::from(self.packets) * PACKET_BYTES as u64
    }

    /// The packet with this index, once the program has finished writing it.
    pub fn peek(&self, index: u64) -> Option<[u8; PACKET_BYTES]> {
        let published = index < self.header.write_index.load(SeqCst)
            && self.packet_header(index).load(SeqCst) as u8 != INVALID;
        // SAFETY: the slot lies in the ring, and a published packet is ours until `retire`.
        published
            .then(|| unsafe { (self.packet_address(index) as *const [u8; PACKET_BYTES]).read() })
    }

    /// Gives the packet's slot back to the program.
    pub fn retire(&self, index: u64) {
        self.packet_header(index).store(INVALID.into(), SeqCst);
        self.header.read_index.store(index + 1, SeqCst);
    }

    fn packet_header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot lies in the ring and is aligned; programs store to it atomically.
        unsafe { AtomicU16::from_ptr(self.packet_address(index) as *mut u16) }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.doorbell.destroy();
        self.header.packets.store(0, SeqCst);
        HEADERS.release(self.header);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;

    #[test]
    fn the_header_has_the_layout_of_amd_queue_t() {
        assert_eq!(offset_of!(Header, id), offset_of!(hsa_abi::hsa_queue_t, id));
        assert_eq!(offset_of!(Header, packets), offset_of!(hsa_abi::hsa_queue_t, size));
        assert_eq!((offset_of!(Header, write_index), offset_of!(Header, read_index)), (56, 128));
        assert_eq!(size_of::<Header>(), 256);
    }
}
