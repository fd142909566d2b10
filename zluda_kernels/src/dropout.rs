//! Dropout, whose generator keeps its state on the device.

use zluda_common::driver::Work;

use crate::launch::{Program, Shape, WAVE, for_real, program};
use crate::walk::Walk;
use crate::{Array, Kernels, Result, View};

static PROGRAM: Program = program!("dropout");

/// The bytes of the generator's state.
pub const STATE_SIZE: usize = 8;

/// The bytes of the mask for this many elements.
pub fn mask_size(elements: u64) -> usize {
    elements.div_ceil(WAVE.into()) as usize * size_of::<u32>()
}

/// One pass.
#[derive(Clone, Copy)]
pub struct Dropout {
    /// That an element is dropped.
    pub probability: f64,
    /// The address of the generator's state. Without one the mask is read, as for the gradient.
    pub state: Option<usize>,
    /// The address of the mask.
    pub mask: usize,
}

#[repr(C)]
struct Arguments(Walk<2>, [Array; 2], usize, usize, f64);

impl Kernels {
    /// Queues the start of a generator whose state is at the address `state`.
    pub fn seed_dropout(&mut self, work: &Work, state: usize, seed: u64) -> Result {
        self.advance(work, [state as u64, seed, 0])
    }

    /// Queues a pass. A mask belongs to positions, whatever the strides.
    pub fn dropout(&mut self, work: &Work, dropout: Dropout, input: View, output: View) -> Result {
        let walk = Walk::new(&input.dims, [input.steps(), output.steps()], None);
        let name = for_real([c"zluda_dropout_f32", c"zluda_dropout_f64"], input.array.element);
        let (shape, draws, state) = (walk.shape(), walk.count(), dropout.state.unwrap_or(0));
        let arguments =
            Arguments(walk, [input.array, output.array], state, dropout.mask, dropout.probability);
        self.launch(work, &PROGRAM, name, shape, &arguments)?;
        if state == 0 { Ok(()) } else { self.advance(work, [state as u64, 0, draws.into()]) }
    }

    fn advance(&mut self, work: &Work, arguments: [u64; 3]) -> Result {
        self.launch(work, &PROGRAM, c"zluda_dropout_advance", Shape::slices(1, 1), &arguments)
    }
}
