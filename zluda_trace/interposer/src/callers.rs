//! Tells the writer whose code a return address is in.

use std::ops::Range;
use std::path::PathBuf;

use zluda_trace::channel::Kind;

use crate::platform;
use crate::session::Session;
use crate::thread::Thread;

/// Enough to get out of the tracer and the CUDA runtime, and some way into the program.
const FRAMES: usize = 32;

/// The return addresses of the calling thread, from `first` on.
#[cold]
pub fn stack(session: &Session, thread: &Thread, first: usize) -> Vec<u8> {
    let mut frames = [std::ptr::null_mut(); FRAMES];
    let count = platform::backtrace(&mut frames);
    let frames = frames.iter().take(count).map(|it| it.addr()).skip_while(|&it| it != first);
    frames.inspect(|&it| announce(session, thread, it)).flat_map(usize::to_ne_bytes).collect()
}

#[inline]
pub fn announce(session: &Session, thread: &Thread, address: usize) {
    if !session.known_code.has(address) {
        announce_anew(session, thread, address);
    }
}

/// Code that is mapped from a file.
pub struct Object {
    /// What is added to the addresses in the file.
    pub base: u64,
    pub addresses: Range<u64>,
    pub path: PathBuf,
}

#[cold]
fn announce_anew(session: &Session, thread: &Thread, address: usize) {
    if let Some(Object { base, addresses, path }) = platform::object_at(address) {
        session.send(thread.head(Kind::Object), |it| {
            it.word(base)
                .word(addresses.start)
                .word(addresses.end)
                .bytes(path.as_os_str().as_encoded_bytes())
        });
    }
    session.known_code.add(address);
}
