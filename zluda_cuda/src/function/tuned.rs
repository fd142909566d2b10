//! A function's forms that are compiled for one kind of launch: the facts of a launch, and making a form for them.

use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use ptx_jit::{Kernel, Launch};

use super::forms::Occasion;
use super::{Function, Loaded, Variant};
use crate::attributes::MAX_GRID;
use crate::device::Device;
use crate::launch::Shape;
use crate::memory::{self, Kind};

/// A launch that has passed every check, and needed nothing but its form. So would another like it.
pub(super) struct Usual {
    block: [u32; 3],
    dynamic_shared: u32,
    /// The limit that the program had set on that.
    setting: i32,
    largest_grid: [u32; 3],
    form: Arc<Loaded>,
}

impl Function {
    /// The form for a launch that is like the one [noted](Self::note_usual).
    #[inline(always)]
    pub fn usual(&self, shape: &Shape) -> Option<&Loaded> {
        let it = self.usual.get()?;
        let is_alike = (0..3).all(|axis| {
            shape.block[axis] == it.block[axis]
                && shape.grid[axis].wrapping_sub(1) < it.largest_grid[axis]
        }) && (shape.dynamic_shared, shape.cooperative)
            == (it.dynamic_shared, false)
            && self.settings.max_dynamic_shared.load(Ordering::Relaxed) == it.setting;
        is_alike.then_some(&it.form)
    }

    /// For a launch that has passed its checks, and takes `form`.
    pub fn note_usual(&self, shape: &Shape, form: &Arc<Loaded>) {
        if form.services.is_empty()
            && self.module.references.is_empty()
            && self.has_atomics.get() == Some(&false)
        {
            self.usual.get_or_init(|| Usual {
                block: shape.block,
                dynamic_shared: shape.dynamic_shared,
                setting: self.settings.max_dynamic_shared.load(Ordering::Relaxed),
                largest_grid: [Launch::NARROW / shape.block[0], MAX_GRID[1], MAX_GRID[2]],
                form: form.clone(),
            });
        }
    }

    /// The form that is compiled for just such a launch, if it is to have one.
    ///
    /// # Safety
    /// `arguments` must point to a value for each of its parameters.
    #[inline]
    pub unsafe fn tuned(&self, shape: &Shape, arguments: &[*mut c_void]) -> Option<&Arc<Loaded>> {
        let mut facts = Launch::of(shape.grid, shape.block).filter(|_| is_on())?;
        let program = &self.module.program;
        if *self.has_atomics.get_or_init(|| program.ptx().has_atomics(&self.signature().name)) {
            // SAFETY: by this function's contract.
            facts.device_words =
                unsafe { device_words(self.signature(), arguments, self.module.life.device) };
        }
        let threads = || {
            shape
                .grid
                .iter()
                .chain(&shape.block)
                .fold(1, |all: u64, &it| all.saturating_mul(it.into()))
        };
        self.forms.choose(facts, threads, |facts, occasion| self.tune(facts, occasion, shape))
    }

    #[cold]
    fn tune(&self, facts: Launch, occasion: Occasion, shape: &Shape) -> Option<Arc<Loaded>> {
        /// A larger kernel would hold the program up too long for a second time.
        const MOST_BYTES: usize = 256 << 10;
        let (program, general) =
            (&self.module.program, self.variants[Variant::Whole as usize].get());
        let is_wanted = program.is_at_hand(self.index, self.options(facts))
            || match occasion {
                Occasion::First if self.forms.any().is_some() => false,
                Occasion::First => !program.is_at_hand(self.index, self.options(Launch::default())),
                Occasion::Hot => general.is_none_or(|it| it.size <= MOST_BYTES),
            };
        let code =
            is_wanted.then(|| program.compile_quietly(self.index, self.options(facts)))??;
        let loaded = self.load(&code, Variant::Whole).ok()?;
        // The program may have been told how many blocks run at once, and rely on that.
        let threads = shape.block.iter().product::<u32>() as i32;
        let blocks = |it: &Loaded| it.hip.occupancy(threads, shape.dynamic_shared as usize).ok();
        general.is_none_or(|general| blocks(general) <= blocks(&loaded)).then(|| Arc::new(loaded))
    }
}

fn is_on() -> bool {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("ZLUDA_SPECIALIZE").is_none_or(|it| it != "0"));
    *IS_ON
}

/// [`Launch::device_words`] for these arguments.
///
/// # Safety
/// `arguments` must point to a value for each of the kernel's parameters.
unsafe fn device_words(kernel: &Kernel, arguments: &[*mut c_void], device: &Device) -> u64 {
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
