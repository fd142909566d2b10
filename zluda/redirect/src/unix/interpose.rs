//! Puts the tracer's stand-ins in front of NVIDIA's libraries, wherever the program finds those.
//!
//! The loader searches as it would without us. When it comes to a file that has a stand-in, it gets
//! that; and when the stand-in asks for `next/NAME`, it gets the file.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, PoisonError};

use super::{AS_IT_IS, file_name};

const INTERPOSER: &[u8] = b"libzluda_trace.so";

pub struct StandIn {
    pub path: CString,
    real: Mutex<Real>,
}

struct Real {
    /// A C string that has [`AS_IT_IS`] in it, or zeros.
    path: [u8; libc::PATH_MAX as usize],
    /// The device and inode.
    file: (u64, u64),
    /// Whether the stand-in has been loaded in front of it.
    is_bound: bool,
}

impl StandIn {
    pub fn new(path: CString) -> Self {
        Self { path, real: Mutex::new(Real { path: [0; _], file: (0, 0), is_bound: false }) }
    }

    /// What the loader gets for `wanted`, which is this stand-in's library by its name.
    pub fn answer(&self, wanted: &CStr) -> Option<*const std::ffi::c_char> {
        if file_name(self.path.to_bytes()) == INTERPOSER {
            return Some(self.path.as_ptr());
        }
        let mut real = self.real.lock().unwrap_or_else(PoisonError::into_inner);
        let (folder, name) =
            wanted.to_bytes().split_at(wanted.count_bytes() - file_name(wanted.to_bytes()).len());
        if super::is_marked(folder) {
            let is_next = folder.windows(6).any(|part| part == b"/next/") && real.path[0] != 0;
            real.is_bound |= is_next;
            // The buffer lives as long as the process, and no longer changes.
            return is_next.then(|| real.path.as_ptr().cast());
        }
        let file = library_at(wanted).filter(|_| !folder.is_empty())?;
        if Some(file) == library_at(&self.path) {
            return None;
        }
        if real.is_bound {
            // A second copy of the library stays a second copy, though an untraced one.
            return (file == real.file).then(|| self.path.as_ptr());
        }
        let pieces = [folder, &AS_IT_IS[1..], name, b"\0"];
        let room = real.path.get_mut(..pieces.iter().map(|it| it.len()).sum())?;
        room.iter_mut().zip(pieces.into_iter().flatten()).for_each(|(to, from)| *to = *from);
        real.file = file;
        Some(self.path.as_ptr())
    }
}

/// The identity of the file at `path`, unless the loader would pass over it.
fn library_at(path: &CStr) -> Option<(u64, u64)> {
    let mut file = File::open(std::ffi::OsStr::from_bytes(path.to_bytes())).ok()?;
    let mut start = [0; 5];
    file.read_exact(&mut start).ok().filter(|()| &start == b"\x7fELF\x02")?;
    file.metadata().ok().map(|it| (it.dev(), it.ino()))
}
