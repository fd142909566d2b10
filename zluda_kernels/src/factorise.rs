//! LAPACK's factorisations, for batches of small matrices that are stored by columns.

use zluda_common::driver::Work;

use crate::launch::{Program, Shape, program};
use crate::{Kernels, Result};

static PROGRAM: Program = program!("factorise");

/// The largest order for [`Task::Invert`].
pub const LARGEST_INVERSE: u32 = 32;

/// The type of the elements, by its letter in LAPACK.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "LAPACK's letters")]
#[rustfmt::skip]
pub enum Number { S, D, C, Z }

/// What to do with each `a` and `b`.
#[repr(u32)]
#[derive(Clone, Copy, Default)]
pub enum Task {
    /// `getrf`
    #[default]
    Lu,
    /// `getrs`
    Solve,
    /// `getrs` with `T`
    SolveTransposed,
    /// `getrs` with `C`
    SolveAdjoint,
    /// `getri`, into `b`. There are as many right sides as columns.
    InvertFactors,
    /// The inverse of `a` itself, into `b`.
    Invert,
    /// `geqrf`, with the reflectors' scales in `b`.
    Qr,
    /// `gels`, with no fewer rows than columns.
    LeastSquares,
}

/// One batch. An address is 0 where there is nothing.
#[repr(C)]
#[derive(Clone, Copy, Default)]
#[expect(missing_docs, reason = "the fields have their names in LAPACK")]
pub struct Factorisation {
    /// This and `b` are lists of addresses.
    pub a: usize,
    pub b: usize,
    /// One for each column of each matrix. Without them no rows are exchanged.
    pub pivots: usize,
    pub infos: usize,
    pub lda: u32,
    pub ldb: u32,
    pub rows: u32,
    pub columns: u32,
    pub right_sides: u32,
    pub count: u32,
    pub task: Task,
}

impl Kernels {
    /// Queues a batch of at least one.
    pub fn factorise(&mut self, work: &Work, number: Number, batch: &Factorisation) -> Result {
        let names = [
            c"zluda_factorise_f32",
            c"zluda_factorise_f64",
            c"zluda_factorise_c32",
            c"zluda_factorise_c64",
        ];
        // Each thread's share of a step is a whole row or column.
        let shape = Shape::slices(batch.count, batch.rows.max(batch.right_sides).saturating_mul(4));
        self.launch(work, &PROGRAM, names[number as usize], shape, batch)
    }
}
