//! Which launches get a form of their kernel that is compiled for just their block and arguments.
//!
//! A kernel's first compile is for its first launch, as most kernels never see another kind. Other
//! kinds take such a form if it is in the cache, and else the general one until they have run long.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use ptx_jit::Launch;

/// The most kinds of launch that one function has a form for.
const MOST_KINDS: usize = 4;
/// After this many threads, a kind is worth a compile of its own.
const HOT_THREADS: u64 = 1 << 28;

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
