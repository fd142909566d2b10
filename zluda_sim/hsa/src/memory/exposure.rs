//! Which GPUs may touch a range of memory: our side of their page tables.

use crate::topology::Gpu;
use std::ops::Range;
use zluda_sim_isa::{Access, Grain};

/// The access that GPUs have to one range. Dropping it takes all access away, so a structure
/// declares it before the pages that it exposes.
#[derive(Debug)]
pub struct Exposure {
    range: Range<u64>,
    grain: Grain,
    granted: Vec<(&'static Gpu, Access)>,
}

impl Exposure {
    /// A range that no GPU may touch yet.
    ///
    /// # Safety
    /// `range` must stay readable and writable until the result is dropped.
    pub unsafe fn new(range: Range<u64>, grain: Grain) -> Self {
        Exposure { range, grain, granted: Vec::new() }
    }

    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    pub fn access(&self, gpu: &Gpu) -> Option<Access> {
        self.granted.iter().find(|(holder, _)| *holder == gpu).map(|&(_, access)| access)
    }

    /// The GPUs with any access.
    pub fn gpus(&self) -> impl Iterator<Item = &'static Gpu> {
        self.granted.iter().map(|&(gpu, _)| gpu)
    }

    pub fn set(&mut self, gpu: &'static Gpu, access: Option<Access>) {
        if self.access(gpu) == access {
            return;
        }
        if self.granted.extract_if(.., |(holder, _)| *holder == gpu).count() != 0 {
            gpu.device.memory().unmap(self.range());
        }
        if let Some(access) = access {
            // SAFETY: the range outlives `self`, by the contract of `new`, and `drop` unmaps it.
            unsafe { gpu.device.memory().map(self.range(), access, self.grain) };
            self.granted.push((gpu, access));
        }
    }

    /// Lets each of `gpus` read and write.
    pub fn open_to(&mut self, gpus: impl IntoIterator<Item = &'static Gpu>) {
        gpus.into_iter().for_each(|gpu| self.set(gpu, Some(Access::ReadWrite)));
    }
}

impl Drop for Exposure {
    fn drop(&mut self) {
        for gpu in self.gpus() {
            gpu.device.memory().unmap(self.range());
        }
    }
}
