//! Which launches get a form of their kernel that is compiled for just their block and arguments.
//!
//! A kernel's first compile is for its first launch, as most kernels never see another kind. Other
//! kinds take such a form if it is in the cache, and else the general one until they have run long.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

use ptx_jit::{Kernel, Launch};

use crate::device::Device;
use crate::memory::{self, Kind};

/// The most kinds of launch that one function has a form for.
const MOST_KINDS: usize = 4;
/// After this many threads, a kind is worth a compile of its own.
const HOT_THREADS: u64 = 1 << 28;

pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("ZLUDA_SPECIALIZE").is_none_or(|it| it != "0"));
    *IS_ON
}

/// When a kind's form is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    First,
    Hot,
}

struct Kept<Form> {
    facts: Launch,
    threads: AtomicU64,
    form: OnceLock<Form>,
}

pub struct Forms<Form>([OnceLock<Kept<Form>>; MOST_KINDS]);

impl<Form> Default for Forms<Form> {
    fn default() -> Self {
        Forms(Default::default())
    }
}

impl<Form> Forms<Form> {
    /// The form for a launch of so many threads, if it is to have one. `make` is called at most once
    /// for each kind and occasion.
    #[inline]
    pub fn choose(
        &self,
        facts: Launch,
        threads: impl FnOnce() -> u64,
        make: impl Fn(Launch, Occasion) -> Option<Form>,
    ) -> Option<&Form> {
        let first = || Kept {
            facts,
            threads: 0.into(),
            form: make(facts, Occasion::First).map_or_else(OnceLock::new, OnceLock::from),
        };
        let kind =
            self.0.iter().map(|it| it.get_or_init(first)).find(|it| it.facts.covers(&facts))?;
        if kind.form.get().is_none() && kind.threads.load(Ordering::Relaxed) < HOT_THREADS {
            let threads = threads().min(HOT_THREADS);
            let before = kind.threads.fetch_add(threads, Ordering::Relaxed);
            if (before..=before + threads).contains(&HOT_THREADS) && before < HOT_THREADS {
                make(kind.facts, Occasion::Hot).map(|form| kind.form.set(form));
            }
        }
        kind.form.get()
    }

    #[inline(always)]
    pub fn any(&self) -> Option<&Form> {
        self.0.iter().find_map(|it| it.get()?.form.get())
    }
}

/// [`Launch::device_words`] for these arguments.
///
/// # Safety
/// `arguments` must point to a value for each of the kernel's parameters.
pub unsafe fn device_words(kernel: &Kernel, arguments: &[*mut c_void], device: &Device) -> u64 {
    let mut words = 0;
    for (parameter, &argument) in kernel.parameters.iter().zip(arguments) {
        let end = (parameter.offset + parameter.size) / 8;
        for word in parameter.offset.div_ceil(8)..end.min(u64::BITS) {
            // SAFETY: by this function's contract; the word lies within the parameter.
            let address = unsafe {
                argument
                    .byte_add((word * 8 - parameter.offset) as usize)
                    .cast::<u64>()
                    .read_unaligned()
            };
            let is_own = address > u32::MAX.into()
                && memory::find(address).is_some_and(|place| {
                    let it = &place.allocation;
                    it.kind == Kind::Device
                        && !it.is_variable
                        && it.mapping().is_none()
                        && it.owner.device().ordinal == device.ordinal
                });
            words |= u64::from(is_own) << word;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_kind_is_tried_when_new_and_when_hot_and_few_are_kept() {
        let (forms, asked) = (Forms::default(), RefCell::new(Vec::new()));
        let launch = |width: u32, threads| {
            let make = |_, occasion| {
                asked.borrow_mut().push((width, occasion));
                (width == 1 || width == 2 && occasion == Occasion::Hot).then_some(width)
            };
            forms.choose(Launch::of([1; 3], [width, 1, 1]).unwrap(), || threads, make).copied()
        };
        assert_eq!([launch(1, 1), launch(1, HOT_THREADS)], [Some(1); 2]);
        assert_eq!([HOT_THREADS - 1, 1, 1].map(|it| launch(2, it)), [None, Some(2), Some(2)]);
        assert_eq!([3, 3, 4, 5, 6].map(|it| launch(it, u64::MAX)), [None; 5]);
        let expected = [(1, Occasion::First)].into_iter().chain(
            [2, 3, 4].into_iter().flat_map(|it| [(it, Occasion::First), (it, Occasion::Hot)]),
        );
        assert_eq!(asked.take(), Vec::from_iter(expected));
    }
}
