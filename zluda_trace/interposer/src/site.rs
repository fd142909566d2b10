//! A site is one function that the program can call through us.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use zluda_trace::api::{Library, Signature};

use crate::call::Duty;
use crate::trampoline::{self, SPARE_ENTRIES};

/// The library that does the work for a stand-in.
pub struct Provider {
    pub library: &'static Library,
    /// Its file, or nothing if none was found.
    pub path: String,
    pub announced: PerProcess,
}

pub struct Site {
    pub provider: &'static Provider,
    pub name: &'static str,
    /// The real function, or 0.
    pub function: usize,
    plan: OnceLock<Plan>,
    pub announced: PerProcess,
    pub has_stack: PerProcess,
}

/// What to do at each call. Most functions are never called, so it is worked out at the first.
pub struct Plan {
    pub signature: Signature,
    pub duty: Option<Duty>,
}

impl Site {
    pub fn new(provider: &'static Provider, name: &'static str, function: usize) -> Self {
        let (plan, announced, has_stack) = Default::default();
        Self { provider, name, function, plan, announced, has_stack }
    }

    #[inline]
    pub fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan {
            signature: self.provider.library.signature(self.name),
            duty: Duty::of(self.name),
        })
    }
}

/// A flag that a forked child finds clear, as it has a trace of its own.
#[derive(Default)]
pub struct PerProcess(AtomicU32);

impl PerProcess {
    #[inline]
    pub fn is_set(&self, pid: u32) -> bool {
        self.0.load(Relaxed) == pid
    }

    pub fn set(&self, pid: u32) {
        self.0.store(pid, Relaxed);
    }
}

static SPARE: [OnceLock<&'static Site>; SPARE_ENTRIES] = [const { OnceLock::new() }; SPARE_ENTRIES];

pub fn spare(number: usize) -> Option<&'static Site> {
    SPARE.get(number)?.get().copied()
}

/// An address through which `function`, which no stand-in exports, is traced as `name`.
pub fn wrap(provider: &'static Provider, name: &str, function: usize) -> usize {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let is_it = |&number: &usize| {
        spare(number).is_some_and(|it| it.function == function && it.name == name)
    };
    let number = (0..USED.load(Relaxed).min(SPARE_ENTRIES)).find(is_it).or_else(|| {
        let number = USED.fetch_add(1, Relaxed);
        let site = || &*Box::leak(Box::new(Site::new(provider, name.to_owned().leak(), function)));
        SPARE.get(number)?.get_or_init(site);
        Some(number)
    });
    number.map_or_else(
        || {
            tracing::warn!("{name} is not traced: the program has too many unlisted functions");
            function
        },
        trampoline::spare_entry,
    )
}
