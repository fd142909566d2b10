//! Matrix products: the one GEMM path of our cuBLAS, cuBLASLt and cuDNN.
//!
//! Products of 16-bit elements are summed and scaled in `f32`, and rounded once. A beta of 0 never
//! reads the output. rocBLAS is not called for a GPU that it has no kernels for, as it would abort.

mod routine;
mod session;
mod shape;

use rustc_hash::FxHashMap;
use zluda_common::backend::{Error, Route};
use zluda_common::driver::{Context, Work};
use zluda_kernels::Kernels;
use zluda_kernels::product::{Operands, Plan};

pub use routine::Routine;
pub use session::Session;
pub use shape::{Layout, Shape};

/// A program whose shapes never repeat must not fill the memory with plans.
pub const MOST_PLANS: usize = 8192;

/// What multiplies on one context's GPU.
pub struct Multiplier {
    /// Our kernels, products among them.
    pub kernels: Kernels,
    /// How many plans it keeps.
    pub most_plans: usize,
    context: Context,
    rocblas: Option<Result<Session, Error>>,
    plans: FxHashMap<Shape, Plan>,
}

impl Multiplier {
    /// It needs only HIP.
    pub fn new(context: &Context) -> Result<Self, Error> {
        let (kernels, context, plans) =
            (Kernels::new(context)?, context.clone(), FxHashMap::default());
        Ok(Multiplier { kernels, most_plans: MOST_PLANS, context, rocblas: None, plans })
    }

    /// rocBLAS, which the first call opens, if it can run on this GPU.
    pub fn rocblas(&mut self) -> Result<&mut Session, Error> {
        let session = self.rocblas.get_or_insert_with(|| Session::open(&self.context));
        session.as_mut().map_err(|error| error.clone())
    }

    /// rocBLAS has none for a result in f32, and on gfx12 none at all.
    fn only_ours_has_wmma(&self, shape: &Shape) -> bool {
        shape.input != shape.output
            || shape.input.size() == 2 && self.context.gfx().starts_with("gfx12")
    }

    /// Queues a product: on rocBLAS where that does it well, else on our kernel.
    pub fn multiply(
        &mut self,
        work: &Work,
        shape: &Shape,
        operands: &Operands,
    ) -> Result<(), Error> {
        let missing;
        let reason: &dyn std::fmt::Display = match session::Call::new(shape, operands) {
            _ if Route::forced() == Some(Route::Own) => &"ZLUDA_ROUTE asks for it",
            Err(reason) => &{ reason },
            Ok(_) if self.only_ours_has_wmma(shape) && Route::forced() != Some(Route::Rocblas) => {
                &"rocBLAS has no WMMA kernel for it"
            }
            Ok(call) => match self.rocblas() {
                Ok(rocblas) => {
                    tracing::trace!("{shape}: rocBLAS");
                    return rocblas.multiply(work, &call);
                }
                Err(error) => {
                    missing = error;
                    &missing
                }
            },
        };
        if self.plans.len() >= self.most_plans && !self.plans.contains_key(shape) {
            self.plans.clear();
        }
        let plan = self.plans.entry(*shape).or_insert_with(|| {
            tracing::debug!("{shape}: our kernel, as {reason}");
            shape.contraction().into()
        });
        self.kernels.multiply(work, plan, operands)
    }
}
