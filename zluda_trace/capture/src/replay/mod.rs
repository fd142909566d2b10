//! Runs one captured call again, on memory of its own, and compares.
//!
//! Calls do not depend on each other: each starts from its captured memory. So a wrong result is
//! that call's own, and the calls after it are still judged fairly.

mod bits;
mod device;
mod launch;
mod outcome;
mod pointers;
mod tolerance;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::api::{self, Library, Owned, out};
use crate::convolution::Direction;
use crate::format::{Architectures, End, Work};
use crate::gemm::Form;
use crate::{Capture, Resolve};
pub use device::Device;
pub use outcome::{Difference, Outcome, Sample, Verdict};

/// A context on the first GPU, with the modules and library handles made so far.
pub struct Replayer {
    driver: Library,
    modules: HashMap<PathBuf, launch::Module>,
    handles: HashMap<&'static str, Owned>,
}

/// The bytes of each region of a call.
type Memory = Vec<Vec<u8>>;

/// Why a call gives no comparison.
struct Stop(Verdict, anyhow::Error);

/// Says which verdict an error leads to.
trait OrStop<T> {
    fn or_stop(self, verdict: Verdict) -> Result<T, Stop>;
}

impl<T> OrStop<T> for Result<T> {
    fn or_stop(self, verdict: Verdict) -> Result<T, Stop> {
        self.map_err(|error| Stop(verdict, error))
    }
}

impl Replayer {
    /// Starts the driver. `resolve` must load a library when it is first named.
    pub fn new(resolve: Resolve) -> Result<Self> {
        let (driver, mut device, mut context) = (Library::driver(resolve), 0_u32, 0_u64);
        // SAFETY: these are the functions' arguments, and each handle is the driver's.
        unsafe {
            driver.call("cuInit", &[0])?;
            driver.call("cuDeviceGet", &[out(&mut device), 0])?;
            driver.call("cuDevicePrimaryCtxRetain", &[out(&mut context), device.into()])?;
            driver.call("cuCtxSetCurrent", &[context])?;
        }
        Ok(Self { driver, modules: HashMap::new(), handles: HashMap::new() })
    }

    /// The name of its GPU.
    pub fn gpu(&self) -> String {
        self.driver.gpu_name()
    }

    /// Whether it can go on. After a kernel's fault, only a new process can.
    pub fn is_sound(&self) -> bool {
        device::synchronize(self.driver).is_ok()
    }

    /// Runs `capture`. A kernel that faults may end the process.
    pub fn replay(&mut self, capture: &Capture) -> Outcome {
        let result = match &capture.before.work {
            Work::Launch(launch) => self.replay_launch(capture, launch),
            _ => self.replay_library_call(capture),
        };
        result.unwrap_or_else(|Stop(verdict, error)| Outcome::new(verdict, format!("{error:#}")))
    }

    fn replay_library_call(&mut self, capture: &Capture) -> Result<Outcome, Stop> {
        type Run<'a> = Box<dyn Fn(&mut Device<'_>) -> Result<()> + 'a>;
        let (call, function) = (&capture.before, &capture.before.function);
        // Only names that we know are ever looked up.
        let known = || -> Option<(&[&'static str], _, Run<'_>)> {
            Some(match &call.work {
                Work::Gemm(it) => {
                    let form = Form::of(function)?;
                    (&api::CUBLAS, form.sums(it), Box::new(move |on| form.run(function, it, on)))
                }
                Work::Convolution(it) => {
                    let way = Direction::of(function)?;
                    (&api::CUDNN, way.sums(it), Box::new(move |on| way.run(function, it, on)))
                }
                Work::Launch(_) => return None,
            })
        };
        let (soname, sums, run) = known()
            .and_then(|(all, sums, run)| {
                Some((*all.iter().find(|it| **it == call.library)?, sums, run))
            })
            .with_context(|| {
                format!("{function} of {} is not a call that is captured", call.library)
            })
            .or_stop(Verdict::Damaged)?;
        let sums = sums.or_stop(Verdict::Damaged)?;
        let (before, captured) = load(capture)?;
        tolerance::check_operands(&sums, &call.regions).or_stop(Verdict::Damaged)?;

        let library = Library { soname, ..self.driver };
        let mut attempt = || {
            let mut device = Device::new(library, &mut self.handles, &call.regions, None)?;
            before.iter().enumerate().try_for_each(|(index, bytes)| device.fill(index, bytes))?;
            run(&mut device)?;
            device.results()
        };
        let replayed = attempt().or_stop(Verdict::Failed)?;
        Ok(tolerance::compare(&sums, &call.regions, &before, &captured?, replayed))
    }
}

/// The memory before a call, and that after it or why there is none.
fn load(capture: &Capture) -> Result<(Memory, Result<Memory, Stop>), Stop> {
    let before = capture.memory(&capture.before.contents).or_stop(Verdict::Damaged)?;
    let why = match &capture.end {
        Some(End::Contents(contents)) => {
            return Ok((before, Ok(capture.memory(contents).or_stop(Verdict::Damaged)?)));
        }
        Some(End::Failed(status)) => format!("in the program it gave {status}"),
        Some(End::Unsaved(why)) => format!("its output was not saved: {why}"),
        None => "the capture ends during this call".into(),
    };
    Ok((before, Err(Stop(Verdict::Unchecked, anyhow::anyhow!("it ran, but {why}")))))
}

/// What the capture can add about a call that differs or fails. `faulted` says that it was started,
/// and did not end well.
pub fn explain(capture: &Capture, verdict: Verdict, faulted: bool) -> Vec<String> {
    let mut notes = Vec::from_iter(match &capture.end {
        Some(End::Contents(_)) => None,
        Some(End::Failed(status)) => Some(format!("in the program it failed too: {status}")),
        Some(End::Unsaved(why)) => Some(format!("its output was not saved: {why}")),
        None => Some("the program, or its capture, ended during this call too".into()),
    });
    if let Work::Launch(launch) = &capture.before.work {
        notes.extend(faulted.then(|| pointers::stray_pointer(capture, launch)).flatten());
        if let Some(Architectures { ran, saved }) = launch.architectures
            && ran != saved
            && (faulted || verdict == Verdict::Differs)
        {
            notes.push(format!(
                "the GPU ran a build of it for sm_{ran}, and this PTX is for sm_{saved}; if the \
                 program tunes its launches to the build, as CUB does, this is no fault"
            ));
        }
        notes.push(format!("its PTX is {}", capture.code_path(launch.code).display()));
    }
    notes
}
