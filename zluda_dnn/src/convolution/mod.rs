//! The planner, which picks the route of each forward convolution: the first of MIOpen's solutions
//! that suits and works, or else the lowering to rocBLAS, which always does.
//!
//! Plans are kept by problem, so a call that has been seen before allocates nothing and never waits
//! for the GPU. A route that fails has not applied beta, so the next one can start afresh.

mod lowering;
mod miopen;
mod problem;

use std::collections::HashMap;

use zluda_common::driver::{Context, Work};
use zluda_gemm::{Element, Multiplier};

use self::lowering::{LARGEST_TILE, Lowering};
use self::miopen::{Described, Refusal, Session, Solution};
pub use self::problem::{Operands, Problem};
use crate::error::Result;
use crate::kernels::{Blend, Kernels};
use crate::scratch::{Scratch, Workspace};

/// A program whose shapes never repeat must not fill the memory with plans.
const MOST_PLANS: usize = 4096;

/// The workspace to ask the caller for: enough for either route, whatever alpha and beta are.
/// MIOpen is not consulted, which would be slow; its solutions that need more are passed over.
pub fn workspace_size(problem: &Problem) -> usize {
    let unscaled_result = miopen::format(problem).and_then(|_| unscaled_result_size(problem));
    Lowering::new(problem).workspace_size() + unscaled_result.unwrap_or(0)
}

/// The room for MIOpen's result, where that still has to be scaled and added to the output.
fn unscaled_result_size(problem: &Problem) -> Result<usize, Refusal> {
    let size = problem.output.elements() as usize * problem.element.size();
    match problem.element {
        Element::F32 if size <= LARGEST_TILE => Ok(size.next_multiple_of(256)),
        Element::F32 => {
            Err(Refusal::Unsuited("would need a large copy of the output for alpha and beta"))
        }
        _ => Err(Refusal::Unsuited("would round to 16 bits before alpha and beta apply")),
    }
}

/// What MIOpen offers for one problem.
struct Offer {
    described: Described,
    /// Best first. One that fails is dropped.
    solutions: Vec<Solution>,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Miopen { solver: u64 },
    Rocblas,
}

struct Plan {
    offer: Result<Offer, Refusal>,
    /// The route that the log last named.
    logged: Option<Route>,
}

impl Plan {
    fn is_news(&mut self, route: Route) -> bool {
        self.logged.replace(route) != Some(route)
    }
}

/// What runs a handle's convolutions.
pub struct Planner {
    /// By problem, and whether alpha or beta changes the result.
    plans: HashMap<(Problem, bool), Plan>,
    routes: Routes,
}

struct Routes {
    context: Context,
    /// First, as dropping it waits for the GPU, which may still be running the others' kernels.
    kernels: Kernels,
    multiplier: Multiplier,
    /// Opened for the first problem that MIOpen may suit.
    miopen: Option<Result<Session, Refusal>>,
    scratch: Scratch,
}

impl Planner {
    /// Fails if rocBLAS cannot run on this GPU. MIOpen's GEMM solvers would abort without it too.
    pub fn new(context: &Context) -> Result<Self> {
        let routes = Routes {
            context: context.clone(),
            multiplier: Multiplier::new(context)?,
            kernels: Kernels::load(context)?,
            miopen: None,
            scratch: Scratch::new(context)?,
        };
        Ok(Planner { plans: HashMap::new(), routes })
    }

    /// Queues a convolution, within the workspace `offered` or else in the handle's own.
    pub fn forward(
        &mut self,
        work: &Work,
        problem: &Problem,
        operands: &Operands,
        offered: Workspace,
    ) -> Result {
        let routes = &mut self.routes;
        let key @ (_, scaled) = (*problem, operands.alpha != 1.0 || operands.beta != 0.0);
        if self.plans.len() >= MOST_PLANS && !self.plans.contains_key(&key) {
            self.plans.clear();
        }
        let plan = self.plans.entry(key).or_insert_with(|| Plan {
            offer: routes.ask_miopen(work, problem, scaled),
            logged: None,
        });

        if let Ok(offer) = &mut plan.offer
            && let Some(solution) =
                routes.try_miopen(work, problem, offer, operands, scaled, offered)?
        {
            if plan.is_news(Route::Miopen { solver: solution.id() }) {
                tracing::debug!(
                    "{problem}: {solution}{}",
                    if scaled { ", then alpha and beta" } else { "" }
                );
            }
            return Ok(());
        }

        let lowering = Lowering::new(problem);
        if plan.is_news(Route::Rocblas) {
            let used_up = Refusal::Unsuited("has no solution that works and fits the workspace");
            tracing::debug!(
                "{problem}: {lowering}, as {}",
                plan.offer.as_ref().err().unwrap_or(&used_up)
            );
        }
        let fits = offered.size >= lowering.least_workspace_size();
        let size = if fits { offered.size } else { lowering.workspace_size() };
        routes.scratch.lend(work, offered, size, |workspace| {
            lowering.run(work, &routes.kernels, &mut routes.multiplier, operands, workspace)
        })?
    }
}

impl Routes {
    fn ask_miopen(
        &mut self,
        work: &Work,
        problem: &Problem,
        scaled: bool,
    ) -> Result<Offer, Refusal> {
        if scaled {
            unscaled_result_size(problem)?;
        }
        let described = Described::new(problem)?;
        let session = self.miopen.get_or_insert_with(|| Session::open(&self.context, work));
        let solutions =
            session.as_mut().map_err(|why| why.clone())?.solutions(work, problem, &described)?;
        if solutions.is_empty() {
            return Err(Refusal::Unsuited("has nothing better than its naive solver"));
        }
        Ok(Offer { described, solutions })
    }

    /// Runs the first solution that fits and works, if there is one.
    fn try_miopen(
        &mut self,
        work: &Work,
        problem: &Problem,
        offer: &mut Offer,
        operands: &Operands,
        scaled: bool,
        offered: Workspace,
    ) -> Result<Option<Solution>> {
        let Some(Ok(session)) = &mut self.miopen else { return Ok(None) };
        let result_size = if scaled { unscaled_result_size(problem).unwrap_or(0) } else { 0 };
        // A caller with no workspace gets ours, up to the size that the query would have asked for.
        let room = if offered.size == 0 { workspace_size(problem) } else { offered.size };
        while let Some(index) =
            offer.solutions.iter().position(|it| result_size + it.workspace_size() <= room)
        {
            let solution = offer.solutions[index];
            let size = result_size + solution.workspace_size();
            let outcome = self.scratch.lend(work, offered, size, |workspace| {
                if !scaled {
                    return session
                        .run(work, &offer.described, solution, operands, workspace)
                        .map(Ok);
                }
                let unscaled = Operands { output: workspace.address, ..*operands };
                session.run(
                    work,
                    &offer.described,
                    solution,
                    &unscaled,
                    workspace.after(result_size),
                )?;
                let blend = Blend {
                    result: unscaled.output,
                    output: operands.output,
                    count: problem.output.elements(),
                    alpha: operands.alpha as f32,
                    beta: operands.beta as f32,
                };
                Ok(self.kernels.blend(work, blend))
            })?;
            match outcome {
                Ok(blended) => return blended.map(|()| Some(solution)),
                Err(why) => tracing::debug!("{problem}: {solution} failed: {why}"),
            }
            offer.solutions.remove(index);
        }
        Ok(None)
    }
}
