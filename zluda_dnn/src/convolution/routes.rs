//! The ways to run a convolution, and what they run on.

use std::fmt;
use std::sync::Arc;

use zluda_common::backend::{self, Route};
use zluda_common::driver::{Context, Work};
use zluda_gemm::Multiplier;
use zluda_kernels::{Element, Scratch, Workspace, product};

use super::flat::Flat;
use super::lowering::{LARGEST_TILE, Lowering};
use super::miopen::{Described, Session, Solution};
use super::own;
use super::problem::{Operands, Pass, Problem};
use crate::error::Result;

/// Why one of AMD's libraries does not run a convolution.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Backend(#[from] backend::Error),
    #[error("AMD's libraries do not take {0}")]
    Shape(&'static str),
    #[error("{0}")]
    Unsuited(&'static str),
    #[error("MIOpen answered {0:?}")]
    Status(miopen_sys::miopenStatus_t),
}

pub enum Candidate {
    Own(product::Plan),
    Rocblas(Flat),
    Miopen(Arc<Described>, Solution),
}

impl Candidate {
    pub fn own(problem: &Problem) -> Candidate {
        Candidate::Own(own::plan(problem))
    }

    pub fn is_tuned(&self) -> bool {
        matches!(self, Candidate::Miopen(_, solution) if solution.is_tuned())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Candidate::Own(_) => write!(f, "our kernel"),
            Candidate::Rocblas(flat) => Lowering::new(flat).fmt(f),
            Candidate::Miopen(_, solution) => solution.fmt(f),
        }
    }
}

/// How an attempt went. With our kernel it is always done.
pub enum Outcome {
    Done,
    /// The candidate does not suit this call's alpha and beta.
    Unsuited,
    Failed(Refusal),
}

pub struct Routes {
    pub context: Context,
    pub multiplier: Multiplier,
    /// Opened for the first problem that MIOpen may suit.
    miopen: Option<Result<Session, Refusal>>,
    scratch: Scratch,
}

impl Routes {
    pub fn new(context: &Context) -> Result<Routes> {
        Ok(Routes {
            context: context.clone(),
            multiplier: Multiplier::new(context)?,
            miopen: None,
            scratch: Scratch::new(context)?,
        })
    }

    /// What a route offers besides our kernel, best first.
    pub fn candidates(
        &mut self,
        work: &Work,
        problem: &Problem,
        route: Route,
    ) -> Result<Vec<Candidate>, Refusal> {
        if route == Route::Own {
            return Ok(Vec::new());
        }
        let flat = Flat::new(problem).map_err(Refusal::Shape)?;
        // MIOpen multiplies with rocBLAS too, which would abort without its kernels.
        self.multiplier.rocblas()?;
        if route == Route::Rocblas {
            let refusal = Refusal::Unsuited("rocBLAS runs only forward passes");
            return if problem.pass == Pass::Forward {
                Ok(vec![Candidate::Rocblas(flat)])
            } else {
                Err(refusal)
            };
        }
        let described = Arc::new(Described::new(problem.pass, &flat)?);
        let session = self.miopen.get_or_insert_with(|| Session::open(&self.context, work));
        let mut solutions =
            session.as_mut().map_err(|why| why.clone())?.solutions(work, &flat, &described)?;
        solutions.retain(|it| it.workspace_size() <= LARGEST_TILE);
        if solutions.is_empty() {
            return Err(Refusal::Unsuited("MIOpen has nothing better than its naive solver"));
        }
        Ok(solutions.into_iter().map(|it| Candidate::Miopen(described.clone(), it)).collect())
    }

    pub fn run(
        &mut self,
        work: &Work,
        problem: &Problem,
        candidate: &Candidate,
        operands: &Operands,
        offered: Workspace,
    ) -> Result<Outcome> {
        let Routes { multiplier, scratch, .. } = self;
        match candidate {
            Candidate::Own(plan) => {
                scratch.lend(work, offered, own::workspace_size(problem), |workspace| {
                    own::run(&mut multiplier.kernels, work, problem, plan, operands, workspace)
                })??
            }
            Candidate::Rocblas(flat) => {
                let lowering = Lowering::new(flat);
                let fits = offered.size >= lowering.least_workspace_size();
                let size = if fits { offered.size } else { lowering.workspace_size() };
                scratch.lend(work, offered, size, |workspace| {
                    lowering.run(work, multiplier, operands, workspace)
                })??
            }
            Candidate::Miopen(described, solution) => {
                return self.run_miopen(work, problem, described, *solution, operands, offered);
            }
        }
        Ok(Outcome::Done)
    }

    /// MIOpen overwrites its output, so for alpha and beta it writes to the workspace. A result of 16
    /// bits would then be rounded twice.
    fn run_miopen(
        &mut self,
        work: &Work,
        problem: &Problem,
        described: &Described,
        solution: Solution,
        operands: &Operands,
        offered: Workspace,
    ) -> Result<Outcome> {
        let (Operands { alpha, beta, mut tensors, .. }, result) = (*operands, problem.views()[2]);
        let unscaled_size = if (alpha, beta) == (1.0, 0.0) {
            0
        } else {
            result.size_in_bytes().next_multiple_of(256)
        };
        let suits = unscaled_size == 0
            || (result.array.element == Element::F32 && unscaled_size <= LARGEST_TILE);
        let (Some(Ok(session)), true) = (&mut self.miopen, suits) else {
            return Ok(Outcome::Unsuited);
        };
        self.scratch.lend(
            work,
            offered,
            unscaled_size + solution.workspace_size(),
            |workspace| {
                let output = tensors[problem.pass as usize];
                if unscaled_size > 0 {
                    tensors[problem.pass as usize] = workspace.address;
                }
                if let Err(why) =
                    session.run(work, described, solution, tensors, workspace.after(unscaled_size))
                {
                    return Ok(Outcome::Failed(why));
                }
                if unscaled_size > 0 {
                    self.multiplier.kernels.copy(
                        work,
                        result.at(workspace.address),
                        result.at(output).blended(alpha, beta),
                    )?;
                }
                Ok(Outcome::Done)
            },
        )?
    }
}
