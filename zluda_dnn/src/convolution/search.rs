//! Times a convolution's routes. The program's tensors are not touched.

use std::ptr;

use hip_sys::{Hip, hipEvent_t};
use zluda_common::backend::{Error, check_hip};
use zluda_common::driver::Work;
use zluda_common::rocm;
use zluda_kernels::Workspace;
use zluda_kernels::pointwise::Formula;

use super::problem::{Operands, Problem};
use super::routes::{Candidate, Outcome, Routes};
use crate::error::Result;

/// The first run of a route may compile or load it, so the best of several counts.
const RUNS: usize = 3;

struct Stopwatch {
    hip: &'static Hip,
    events: [hipEvent_t; 2],
}

impl Stopwatch {
    fn new() -> Result<Stopwatch, Error> {
        let mut made = Stopwatch { hip: rocm::hip()?, events: [ptr::null_mut(); 2] };
        for event in &mut made.events {
            // SAFETY: `event` is valid for the write.
            check_hip(unsafe { made.hip.hipEventCreate(event) })?;
        }
        Ok(made)
    }

    /// What `queue` gives, and the milliseconds that its work takes.
    fn time<R>(&self, work: &Work, queue: impl FnOnce() -> R) -> Result<(R, f32), Error> {
        let (hip, [start, end], mut time) = (self.hip, self.events, 0.0);
        // SAFETY: the events and the stream are live, and `time` is valid for the write.
        unsafe {
            check_hip(hip.hipEventRecord(start, work.hip_stream()))?;
            let outcome = queue();
            check_hip(hip.hipEventRecord(end, work.hip_stream()))?;
            check_hip(hip.hipEventSynchronize(end))?;
            check_hip(hip.hipEventElapsedTime(&mut time, start, end))?;
            Ok((outcome, time))
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        for event in self.events.into_iter().filter(|it| !it.is_null()) {
            // SAFETY: the event is live, and is destroyed once.
            unsafe { self.hip.hipEventDestroy(event) };
        }
    }
}

/// The `candidates` that work, each with its time in milliseconds.
pub fn time(
    routes: &mut Routes,
    work: &Work,
    problem: &Problem,
    candidates: Vec<Candidate>,
) -> Result<Vec<(f32, Candidate)>> {
    let (mut buffers, mut operands) = (Vec::new(), Operands { alpha: 1.0, ..Operands::default() });
    for (view, address) in [problem.x, problem.w, problem.y].into_iter().zip(&mut operands.tensors)
    {
        let buffer = routes.context.allocate(view.size_in_bytes())?;
        *address = buffer.address().addr();
        routes.multiplier.kernels.pointwise(
            work,
            Formula::constant(0.5),
            &[],
            view.at(*address).output(),
        )?;
        buffers.push(buffer);
    }
    let (stopwatch, mut timed) = (Stopwatch::new()?, Vec::new());
    'candidates: for candidate in candidates {
        let mut best = f32::INFINITY;
        for _ in 0..RUNS {
            let (outcome, time) = stopwatch.time(work, || {
                routes.run(work, problem, &candidate, &operands, Workspace::default())
            })?;
            let Outcome::Done = outcome? else { continue 'candidates };
            best = best.min(time);
        }
        timed.push((best, candidate));
    }
    Ok(timed)
}
