//! The planner, which picks the route of each convolution.
//!
//! A plan lists routes, best first, and ours is always among them. Plans are kept by problem, so a
//! call that has been seen before allocates nothing and never waits for the GPU. A route that fails
//! has not applied beta, so it is dropped and the next one starts afresh.

mod flat;
mod lowering;
mod miopen;
mod own;
mod problem;
mod routes;
mod search;

use rustc_hash::FxHashMap;
use zluda_common::backend::Route;
use zluda_common::driver::{Context, Work};
use zluda_gemm::MOST_PLANS;
use zluda_kernels::{Kernels, Workspace};

use self::flat::Flat;
use self::lowering::Lowering;
pub use self::problem::{Fusion, Operands, Pass, Problem};
use self::routes::{Candidate, Outcome, Routes};
use crate::error::{Error, Result};

/// The workspace to ask the caller for. MIOpen is not consulted, which would be slow, so a solution
/// of its that needs one may have to use the handle's.
pub fn workspace_size(problem: &Problem) -> usize {
    match Flat::new(problem) {
        Ok(flat) if Route::forced() == Some(Route::Rocblas) && problem.pass == Pass::Forward => {
            Lowering::new(&flat).workspace_size()
        }
        _ => own::workspace_size(problem),
    }
}

struct Plan {
    candidates: Vec<Candidate>,
    /// Why the first is first.
    reason: String,
    /// The place of the one that the log last named.
    logged: Option<usize>,
}

/// What runs a handle's convolutions.
pub struct Planner {
    plans: FxHashMap<Problem, Plan>,
    routes: Routes,
}

impl Planner {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Planner { plans: FxHashMap::default(), routes: Routes::new(context)? })
    }

    pub fn kernels(&mut self) -> &mut Kernels {
        &mut self.routes.multiplier.kernels
    }

    fn make_room_for(&mut self, problem: &Problem) {
        if self.plans.len() >= MOST_PLANS && !self.plans.contains_key(problem) {
            self.plans.clear();
        }
    }

    /// Queues a convolution, within the workspace `offered` or else in the handle's own.
    pub fn run(
        &mut self,
        work: &Work,
        problem: &Problem,
        operands: &Operands,
        offered: Workspace,
    ) -> Result {
        self.make_room_for(problem);
        let plan = self
            .plans
            .entry(*problem)
            .or_insert_with(|| first_plan(&mut self.routes, work, problem));
        let mut place = 0;
        loop {
            let candidate = &plan.candidates[place];
            match self.routes.run(work, problem, candidate, operands, offered)? {
                Outcome::Done => {
                    if plan.logged.replace(place) != Some(place) {
                        let reason = if place == 0 {
                            &plan.reason
                        } else {
                            "MIOpen cannot apply this alpha and beta"
                        };
                        tracing::debug!("{problem}: {candidate}, as {reason}");
                    }
                    return Ok(());
                }
                Outcome::Unsuited => place += 1,
                Outcome::Failed(why) => {
                    (plan.reason, plan.logged) = (format!("{candidate} failed: {why}"), None);
                    plan.candidates.remove(place);
                }
            }
        }
    }

    /// Times the routes, on memory of its own, and plans by that. It gives the best time in milliseconds.
    pub fn search(&mut self, work: &Work, problem: &Problem) -> Result<f32> {
        let mut candidates = Vec::new();
        for route in [Route::Miopen, Route::Rocblas]
            .into_iter()
            .filter(|&it| Route::forced().is_none_or(|forced| forced == it))
        {
            candidates.extend(self.routes.candidates(work, problem, route).unwrap_or_default());
        }
        candidates.push(Candidate::own(problem));
        let mut timed = search::time(&mut self.routes, work, problem, candidates)?;
        if Route::forced().is_none() {
            timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let times = Vec::from_iter(
            timed.iter().map(|(time, candidate)| format!("{time} ms for {candidate}")),
        );
        let (best, reason) = (timed[0].0, format!("a search found {}", times.join(", ")));
        self.make_room_for(problem);
        self.plans.insert(
            *problem,
            Plan { candidates: timed.into_iter().map(|it| it.1).collect(), reason, logged: None },
        );
        Ok(best)
    }

    /// Queues a copy of the windows of `input` to `matrix`, with a row for each element of a filter.
    pub fn unfold(
        &mut self,
        work: &Work,
        problem: &Problem,
        input: usize,
        matrix: usize,
    ) -> Result {
        let flat =
            Flat::new(problem).map_err(|why| Error::Unsupported(format!("unfolding {why}")))?;
        Lowering::unfold(&flat, work, self.kernels(), input, matrix)
    }
}

/// Without a search, only MIOpen's tuned kernels come before ours. Its others, and rocBLAS, copy the
/// windows out first, and so execute several times the instructions.
fn first_plan(routes: &mut Routes, work: &Work, problem: &Problem) -> Plan {
    let forced = Route::forced();
    let found = routes.candidates(work, problem, forced.unwrap_or(Route::Miopen));
    let (mut candidates, reason) = match (found, forced) {
        (Ok(found), Some(_)) => (found, "ZLUDA_ROUTE asks for it".into()),
        (Err(why), Some(_)) => (Vec::new(), format!("ZLUDA_ROUTE cannot be followed: {why}")),
        (Err(why), None) => (Vec::new(), why.to_string()),
        (Ok(mut found), None) => {
            found.retain(Candidate::is_tuned);
            let reason = if found.is_empty() {
                "MIOpen has no tuned kernel for it"
            } else {
                "it is tuned for this"
            };
            (found, reason.into())
        }
    };
    candidates.push(Candidate::own(problem));
    Plan { candidates, reason, logged: None }
}
