//! Fatbins as they lie in a program's file, for a tool that has no pointer to start from.

use crate::{Error, WRAPPER_MAGIC, container};

/// How every fatbin begins: the magic number, version 1, and the size of its header.
pub const SIGNATURE: [u8; 8] = join(container::MAGIC, [1, 0, container::HEADER_SIZE as u8, 0]);
/// How the wrapper of a fatbin that `nvcc -rdc` linked begins. The pointer to that fatbin follows.
pub const LINKED_WRAPPER_SIGNATURE: [u8; 8] = join(WRAPPER_MAGIC, 2_u32.to_le_bytes());
/// The size of a fatbin without entries.
pub const EMPTY_SIZE: usize = container::HEADER_SIZE;

const fn join([a, b, c, d]: [u8; 4], [e, f, g, h]: [u8; 4]) -> [u8; 8] {
    [a, b, c, d, e, f, g, h]
}

/// The size of the fatbin with which `bytes` begin.
pub fn size_of_first(bytes: &[u8]) -> Result<usize, Error> {
    Ok(bytes.len() - container::split_first(bytes)?.1.len())
}

/// One cubin of `fatbin`, if it has one that unpacks to no more than `limit` bytes.
pub fn machine_code(fatbin: &[u8], limit: usize) -> Option<Vec<u8>> {
    container::machine_code(container::split_first(fatbin).ok()?.0, limit)
}
