//! A pipe in shared memory. Sending needs no system call and no descriptor, which the program
//! might close, and what was sent stays readable when the sender dies.

use std::arch::x86_64::{_MM_HINT_ET0, _mm_prefetch};
use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;
use std::{io, thread};

use memmap2::MmapRaw;

use crate::process;

const HEADER_SIZE: usize = 4096;
const SIZE: u64 = 16 << 20;
/// The most that is received at once. It keeps the writer's work within the processor's cache.
const BATCH: u64 = 64 << 10;

/// A counter of bytes, on a cache line of its own.
#[repr(C, align(128))]
struct Counter(AtomicU64);

#[repr(C)]
struct Header {
    sent: Counter,
    received: Counter,
    /// How much of the stream is in the files.
    stored: Counter,
    receiver: AtomicU32,
    closed: AtomicBool,
}

/// The mapping, which is never undone.
struct Ring {
    header: &'static Header,
    data: *mut u8,
    capacity: usize,
}

// SAFETY: the memory belongs to no thread.
unsafe impl Send for Ring {}

impl Ring {
    fn map(file: &File) -> io::Result<Self> {
        let size = file.metadata()?.len() as usize;
        if size <= HEADER_SIZE {
            return Err(io::Error::other("there is no room for a buffer"));
        }
        let start = Box::leak(Box::new(MmapRaw::map_raw(file)?)).as_mut_ptr();
        // SAFETY: the mapping is longer than the header, whose atomics may have any value.
        let (header, data) = unsafe { (&*start.cast(), start.add(HEADER_SIZE)) };
        Ok(Self { header, data, capacity: size - HEADER_SIZE })
    }
}

/// The traced process's end.
pub struct Sender {
    ring: Ring,
    sent: u64,
    /// Where in the ring the next byte goes, and how many fit there in one piece.
    offset: usize,
    room: usize,
}

impl Sender {
    /// Joins the ring that a [`Receiver`] has made in `file`.
    pub fn open(file: &File) -> io::Result<Self> {
        Ok(Self { ring: Ring::map(file)?, sent: 0, offset: 0, room: 0 })
    }

    /// Sends `bytes`, waiting for room if it must. False if the receiver takes no more.
    #[inline]
    pub fn send(&mut self, mut bytes: &[u8]) -> bool {
        while !bytes.is_empty() {
            if self.room == 0 && !self.make_room() {
                return false;
            }
            let (now, later) = bytes.split_at(bytes.len().min(self.room));
            // SAFETY: `room` bytes from `offset` on lie in the ring, and have been received.
            unsafe {
                self.ring.data.add(self.offset).copy_from_nonoverlapping(now.as_ptr(), now.len())
            };
            self.offset += now.len();
            self.room -= now.len();
            self.sent += now.len() as u64;
            self.ring.header.sent.0.store(self.sent, Release);
            // The receiver's processor has the lines ahead, and the sender's next lock would wait for them.
            // SAFETY: a prefetch only hints.
            unsafe {
                _mm_prefetch::<_MM_HINT_ET0>(self.ring.data.wrapping_add(self.offset + 512).cast())
            };
            bytes = later;
        }
        true
    }

    #[cold]
    fn make_room(&mut self) -> bool {
        let (header, capacity) = (self.ring.header, self.ring.capacity);
        let unread = || (self.sent - header.received.0.load(Acquire)) as usize;
        if !self.wait_until(|| unread() < capacity) {
            return false;
        }
        let free = capacity - unread();
        self.offset %= capacity;
        self.room = free.min(capacity - self.offset);
        true
    }

    /// Waits until all that was sent is in the files. False if the receiver takes no more.
    pub fn flush(&self) -> bool {
        self.wait_until(|| self.ring.header.stored.0.load(Acquire) >= self.sent)
    }

    /// Whether the receiver gave up by its own choice, in which case it has said why.
    pub fn was_closed(&self) -> bool {
        self.ring.header.closed.load(Relaxed)
    }

    fn wait_until(&self, done: impl Fn() -> bool) -> bool {
        // The receiver may not have named itself yet.
        let has_died = || {
            let receiver = self.ring.header.receiver.load(Relaxed);
            receiver != 0 && !process::is_running(receiver)
        };
        for round in 1_u64.. {
            if self.was_closed() || (round % 256 == 0 && has_died()) {
                break;
            }
            if done() {
                return true;
            }
            thread::sleep(Duration::from_micros(100));
        }
        false
    }
}

/// The writer's end.
pub struct Receiver {
    ring: Ring,
    received: u64,
}

impl Receiver {
    /// Makes a ring in an empty memory `file`, of at most `size_limit` bytes.
    pub fn create(file: &File, size_limit: u64) -> io::Result<Self> {
        file.set_len(SIZE.min(size_limit))?;
        let ring = Ring::map(file).inspect_err(|_| drop(file.set_len(0)))?;
        Ok(Self { ring, received: 0 })
    }

    /// Tells the sender which process to watch.
    pub fn served_by(&self, pid: u32) {
        self.ring.header.receiver.store(pid, Relaxed);
    }

    /// Appends some of what has been sent. False if that was all.
    pub fn receive(&mut self, buffer: &mut Vec<u8>) -> bool {
        let Ring { header, data, capacity } = self.ring;
        let offset = (self.received % capacity as u64) as usize;
        let waiting = header.sent.0.load(Acquire).saturating_sub(self.received);
        let length = (waiting.min(BATCH) as usize).min(capacity - offset);
        // SAFETY: the bytes lie in the ring, and the sender leaves them alone until they are received.
        buffer.extend(unsafe { std::slice::from_raw_parts(data.add(offset), length) });
        self.received += length as u64;
        header.received.0.store(self.received, Release);
        waiting > length as u64
    }

    /// Notes that all that was received is in the files.
    pub fn stored(&self) {
        self.ring.header.stored.0.store(self.received, Release);
    }

    /// Tells the sender to stop.
    pub fn close(&self) {
        self.ring.header.closed.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (Sender, Receiver) {
        let file = tempfile::tempfile().unwrap();
        let receiver = Receiver::create(&file, HEADER_SIZE as u64 + 1000).unwrap();
        receiver.served_by(std::process::id());
        (Sender::open(&file).unwrap(), receiver)
    }

    #[test]
    fn a_stream_longer_than_the_ring_arrives_whole() {
        let (mut sender, mut receiver) = pair();
        let stream: Vec<u8> = (0..50_000_u32).map(|n| (n % 251) as u8).collect();
        let mut arrived = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| assert!(stream.chunks(1777).all(|chunk| sender.send(chunk))));
            while arrived.len() < stream.len() {
                receiver.receive(&mut arrived);
            }
        });
        assert_eq!(arrived, stream);
    }

    #[test]
    fn a_sender_does_not_wait_for_a_dead_receiver() {
        let (mut sender, receiver) = pair();
        let mut ended = std::process::Command::new("true").spawn().unwrap();
        receiver.served_by(ended.id());
        assert!(!sender.send(&[0; 2000]) && !sender.was_closed());
        ended.wait().unwrap();
    }
}
