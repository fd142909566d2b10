//! cuBLASLt's descriptors are lists of attributes, in memory that a program may own and copy.
//!
//! Each starts with a byte for its kind, and one for its size in words. The values follow, packed.

use std::ffi::c_void;
use std::ptr;

use zluda_common::border::Out;

use crate::error::{Error, Result, require};

const HEADER: usize = 2;
/// No descriptor needs more bytes.
pub const LARGEST: usize = 184;

/// An attribute's number, its size in bytes, and its first value.
pub type Field = (u32, usize, u64);

/// The opaque struct of one kind of descriptor.
pub trait Kind {
    const TAG: u8;
    const FIELDS: &[Field];
}

/// A descriptor's bytes, copied.
pub struct Attributes {
    fields: &'static [Field],
    bytes: [u8; LARGEST],
}

impl Attributes {
    /// A new one for `size` bytes of room, which has those of the attributes that fit.
    pub fn new<K: Kind>(size: usize, given: &[u64]) -> Attributes {
        let mut made = Attributes { fields: K::FIELDS, bytes: [0; LARGEST] };
        made.bytes[..HEADER].copy_from_slice(&[K::TAG, (size.min(LARGEST) / 8) as u8]);
        for (index, &(attribute, size, default)) in K::FIELDS.iter().enumerate() {
            if let Some(place) = made.place(attribute) {
                made.bytes[place]
                    .copy_from_slice(&given.get(index).unwrap_or(&default).to_le_bytes()[..size]);
            }
        }
        made
    }

    /// # Safety
    /// `descriptor` must be null, or be as large as it says if it starts with its kind's tag.
    pub unsafe fn read<K: Kind>(descriptor: *const K, name: &'static str) -> Result<Attributes> {
        require(!descriptor.is_null(), name)?;
        // SAFETY: every opaque struct has room for a header.
        let [tag, words] = unsafe { descriptor.cast::<[u8; HEADER]>().read() };
        let (mut bytes, size) = ([0; LARGEST], usize::from(words) * 8);
        require(tag == K::TAG && (HEADER..=LARGEST).contains(&size), name)?;
        // SAFETY: by this function's contract.
        unsafe { ptr::copy_nonoverlapping(descriptor.cast(), bytes.as_mut_ptr(), size) };
        Ok(Attributes { fields: K::FIELDS, bytes })
    }

    /// # Safety
    /// `descriptor` must have the room that this was made for.
    pub unsafe fn write<K: Kind>(&self, descriptor: *mut K) {
        // SAFETY: by this function's contract.
        unsafe { ptr::copy_nonoverlapping(self.bytes.as_ptr(), descriptor.cast(), self.size()) };
    }

    fn size(&self) -> usize {
        usize::from(self.bytes[1]) * 8
    }

    fn place(&self, attribute: u32) -> Option<std::ops::Range<usize>> {
        let index = self.fields.iter().position(|it| it.0 == attribute)?;
        let start = HEADER + self.fields[..index].iter().map(|it| it.1).sum::<usize>();
        Some(start..start + self.fields[index].1).filter(|it| it.end <= self.size())
    }

    /// An attribute's value, without its sign.
    pub fn get(&self, attribute: u32) -> u64 {
        let bytes = self.place(attribute).map_or(&[][..], |it| &self.bytes[it]);
        bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
    }
}

/// # Safety
/// `descriptor` as for [`Attributes::read`]; `value` must be null or have `size` bytes.
pub unsafe fn set<K: Kind>(
    descriptor: *mut K,
    attribute: u32,
    value: *const c_void,
    size: usize,
) -> Result {
    // SAFETY: by this function's contract.
    let mut held = unsafe { Attributes::read(descriptor, "the descriptor") }?;
    let place = held.place(attribute).ok_or(Error::Invalid("attr"))?;
    require(!value.is_null(), "buf")?;
    require(size == place.len(), "sizeInBytes")?;
    // SAFETY: by this function's contract.
    unsafe {
        ptr::copy_nonoverlapping(value.cast(), held.bytes[place].as_mut_ptr(), size);
        held.write(descriptor);
    }
    Ok(())
}

/// # Safety
/// As for [`set`].
pub unsafe fn get<K: Kind>(
    descriptor: *const K,
    attribute: u32,
    value: *mut c_void,
    size: usize,
    written: Out<usize>,
) -> Result {
    // SAFETY: by this function's contract.
    let held = unsafe { Attributes::read(descriptor, "the descriptor") }?;
    // SAFETY: by this function's contract.
    unsafe {
        give(
            &held.bytes[held.place(attribute).ok_or(Error::Invalid("attr"))?],
            value,
            size,
            written,
        )
    }
}

/// Answers a query with `bytes`, or with only their number if the caller offers no room.
///
/// # Safety
/// `value` must be null or have `size` bytes.
pub unsafe fn give(bytes: &[u8], value: *mut c_void, size: usize, written: Out<usize>) -> Result {
    if size == 0 {
        return Ok(written.set(bytes.len())?);
    }
    require(!value.is_null(), "buf")?;
    require(size == bytes.len() || bytes.is_empty(), "sizeInBytes")?;
    // SAFETY: by this function's contract.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), value.cast(), bytes.len()) };
    written.set_if_wanted(bytes.len());
    Ok(())
}

/// Defines a [`Kind`]. An attribute's name lacks the `prefix`, and its first value is 0 unless given.
macro_rules! kind {
    ($opaque:ty = $tag:literal, $names:ident::$prefix:ident { $($name:ident: $type:ty $(= $default:expr)?),* $(,)? }) => { pastey::paste! {
        impl $crate::api::lt::attributes::Kind for $opaque {
            const TAG: u8 = $tag;
            const FIELDS: &[$crate::api::lt::attributes::Field] =
                &[$(($names::[<$prefix $name>].0, size_of::<$type>(), [$($default as u64,)? 0][0])),*];
        }
    }};
}
pub(super) use kind;
