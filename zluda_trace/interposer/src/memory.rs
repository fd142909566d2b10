//! Reads what the program's pointers point to, without the crash that a bad one would bring.

use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zluda_trace::api::{Count, Pointee, Type};

use crate::platform::is_readable;
use crate::thread::Thread;

pub const PAGE: usize = 4096;
/// The most that is recorded of a list, and of text.
const LIST_LIMIT: usize = 32;
const TEXT_LIMIT: usize = 64 << 10;

/// Some pages, of which it may forget any.
pub struct Pages([AtomicUsize; 4096]);

impl Pages {
    pub const fn new() -> Self {
        Self([const { AtomicUsize::new(usize::MAX) }; _])
    }

    #[inline]
    fn slot(&self, address: usize) -> &AtomicUsize {
        &self.0[(address / PAGE).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52]
    }

    #[inline]
    pub fn has(&self, address: usize) -> bool {
        self.slot(address).load(Relaxed) == address / PAGE
    }

    pub fn add(&self, address: usize) {
        self.slot(address).store(address / PAGE, Relaxed);
    }
}

/// The memory of the program, for the length of one call.
#[derive(Clone, Copy)]
pub struct Memory<'a>(pub &'a Thread);

impl<'a> Memory<'a> {
    /// Bytes that the function itself will read or write. A page that was readable once is trusted
    /// to be so still: if the program has unmapped it, the function would crash as well.
    #[inline]
    pub fn bytes(self, address: usize, length: usize) -> Option<&'a [u8]> {
        static READABLE: Pages = Pages::new();
        self.checked(address, length, |page| {
            READABLE.has(page) || is_readable(page).then(|| READABLE.add(page)).is_some()
        })
    }

    #[inline]
    fn checked(
        self,
        address: usize,
        length: usize,
        is_readable: impl Fn(usize) -> bool,
    ) -> Option<&'a [u8]> {
        let pages = (address & !(PAGE - 1)..address.checked_add(length)?).step_by(PAGE);
        let is_safe = self.0.stack_holds(address, length) || pages.into_iter().all(is_readable);
        // SAFETY: every page can be read, and the program keeps its arguments alive during the call.
        (address != 0 && is_safe)
            .then(|| unsafe { slice::from_raw_parts(address as *const u8, length) })
    }

    pub fn word(self, address: usize) -> Option<usize> {
        Some(usize::from_ne_bytes(self.bytes(address, 8)?.try_into().ok()?))
    }

    pub fn integer(self, address: usize) -> Option<u32> {
        Some(u32::from_ne_bytes(self.bytes(address, 4)?.try_into().ok()?))
    }

    /// The text up to a NUL.
    pub fn text(self, address: usize) -> Option<&'a [u8]> {
        let mut length = 0;
        while length < TEXT_LIMIT {
            let at = address.checked_add(length)?;
            let rest_of_page = self.bytes(at, PAGE - at % PAGE)?;
            match rest_of_page.iter().position(|&byte| byte == 0) {
                Some(end) => return self.bytes(address, length + end),
                None => length += rest_of_page.len(),
            }
        }
        self.bytes(address, length)
    }

    /// What is recorded of the memory at `address`. `argument` gives a parameter's value.
    #[inline]
    pub fn pointee(
        self,
        pointee: &Pointee,
        address: usize,
        argument: impl Fn(usize) -> usize,
    ) -> Option<&'a [u8]> {
        match pointee.count {
            Count::Terminated => self.text(address),
            _ if matches!(pointee.ty, Type::Text) => self.text(self.word(address)?),
            Count::One if pointee.may_be_on_device => {
                self.checked(address, pointee.size, is_readable)
            }
            Count::One => self.bytes(address, pointee.size),
            Count::Many { given, returned } => {
                let returned = returned
                    .filter(|_| pointee.is_output)
                    .and_then(|it| self.integer(argument(it)));
                let count = (argument(given) as u32).min(returned.unwrap_or(u32::MAX)) as usize;
                self.checked_list(address, count.min(LIST_LIMIT) * pointee.size)
            }
        }
    }

    /// A count may be wrong, in which case the function refuses it and reads nothing.
    fn checked_list(self, address: usize, length: usize) -> Option<&'a [u8]> {
        let last = address.checked_add(length.max(1) - 1)?;
        if last / PAGE == address / PAGE {
            self.bytes(address, length)
        } else {
            self.checked(address, length, is_readable)
        }
    }
}
