//! The recorder: which calls are captured, and the order of the steps around one.
//!
//! A capture must show the work of one call alone. So it waits until the context is idle, and holds
//! back other threads' work until it is over. It only ever reads the program's memory, and whatever
//! goes wrong in it, the program's call is made once, unchanged.

mod allocations;
mod folder;
mod idle;
mod launch;
mod snapshot;

use std::collections::HashMap;
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use anyhow::{Result, anyhow, bail, ensure};
use cuda_abi::driver::CUresult;
use parking_lot::Mutex;

use crate::api::{self, Library};
use crate::convolution::Direction;
use crate::format::{After, Before, End, Line, Region, Work};
use crate::gemm::Form;
use crate::options::{self, LIMIT_VARIABLE, PATTERN_VARIABLE, Pattern};
use crate::{Call, Resolve};
use allocations::Allocations;
use folder::{Folder, TooLarge};
use idle::{Context, PATIENCE, Waiter};
use snapshot::Snapshot;

/// Saves the calls that match a pattern. A forked child needs one of its own.
pub struct Recorder {
    resolve: Resolve,
    pattern: Pattern,
    /// The pattern's answer for each name so far.
    wanted: Mutex<HashMap<String, bool>>,
    allocations: Mutex<Allocations>,
    /// Held throughout a capture.
    state: Mutex<State>,
    /// Calls in progress that may give the GPU work.
    queuing: AtomicU32,
    /// Streams that are being recorded into graphs. Waiting for the context would spoil those.
    graphs: AtomicU32,
}

struct State {
    folder: Folder,
    images: launch::Images,
    waiter: Waiter,
    /// How many calls have matched.
    matched: u64,
    /// Names of which a call did not fit. Finding that out is slow, so they are not tried again.
    too_large: HashMap<String, TooLarge>,
}

/// The kinds of call that a pattern can choose.
#[derive(Clone, Copy)]
enum Subject {
    Launch,
    Gemm(Form),
    Convolution(Direction),
    /// One that is only listed, with the word for its kind if its name lacks that.
    Other(Option<&'static str>),
}

impl Subject {
    fn of(function: &str) -> Option<Self> {
        Some(match function {
            "cuLaunchKernel" | "cuLaunchKernelEx" | "cuLaunchCooperativeKernel" => Self::Launch,
            "cuLaunch" | "cuLaunchGrid" | "cuLaunchGridAsync" | "cuGraphLaunch" => {
                Self::Other(None)
            }
            "cuLaunchCooperativeKernelMultiDevice" => Self::Other(None),
            "cublasLtMatmul" => Self::Other(Some("gemm")),
            "cudnnBackendExecute" | "cudnnFusedOpsExecute" => Self::Other(Some("convolution")),
            _ if function.starts_with("cudnnConvolution") => {
                Direction::of(function).map_or(Self::Other(None), Self::Convolution)
            }
            _ if function.contains("gemm") || function.contains("Gemm") => {
                Form::of(function).map_or(Self::Other(None), Self::Gemm)
            }
            _ => return None,
        })
    }

    fn kind(self) -> Option<&'static str> {
        if let Self::Other(kind) = self { kind } else { None }
    }
}

/// A call whose memory has been saved.
struct Begun {
    context: Context,
    regions: Vec<Region>,
}

impl Recorder {
    /// A recorder that writes under `trace_folder`, if the environment asks for captures.
    pub fn from_environment(trace_folder: &Path, resolve: Resolve) -> Option<Recorder> {
        fn setting<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Option<Option<T>> {
            let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else {
                return Some(None);
            };
            let parsed = parse(&text.to_string_lossy());
            let complain = |why| tracing::warn!("nothing is captured, as {name}={text:?}: {why}");
            parsed.map(Some).map_err(complain).ok()
        }
        let pattern = setting(PATTERN_VARIABLE, Pattern::parse)??;
        let limit =
            setting(LIMIT_VARIABLE, options::parse_limit)?.unwrap_or(options::DEFAULT_LIMIT);
        let state = State {
            folder: Folder::new(trace_folder, limit),
            images: launch::Images::default(),
            waiter: Waiter::default(),
            matched: 0,
            too_large: HashMap::new(),
        };
        Some(Recorder {
            resolve,
            pattern,
            wanted: Mutex::default(),
            allocations: Mutex::default(),
            state: Mutex::new(state),
            queuing: AtomicU32::new(0),
            graphs: AtomicU32::new(0),
        })
    }

    /// Must see every traced call. It calls `forward` exactly once, which makes the call and gives
    /// its status.
    pub fn around(&self, call: &Call<'_>, forward: &mut dyn FnMut() -> u64) {
        let function = call.function.trim_end_matches("_ptsz").trim_end_matches("_ptds");
        let call = &Call { function, ..*call };
        // A library's own kernels are its business: ours has others.
        if let Some(subject) = Subject::of(function).filter(|_| call.depth == 0)
            && let name = name_of(call, subject)
            && (self.wants(name) || subject.kind().is_some_and(|kind| self.wants(kind)))
        {
            let state = &mut *self.state.lock();
            if let Some(begun) = self.begin(state, call, subject, name) {
                let status = forward() as u32;
                return self.end(state, call, &begun, status);
            }
        }
        self.pass(call, forward);
    }

    fn wants(&self, name: &str) -> bool {
        let mut wanted = self.wanted.lock();
        let known = wanted.get(name).copied();
        known.unwrap_or_else(|| *wanted.entry(name.into()).or_insert(self.pattern.matches(name)))
    }

    /// Makes a call that is not captured, and notes what later captures must know of it.
    fn pass(&self, call: &Call<'_>, forward: &mut dyn FnMut() -> u64) {
        let queues = call.depth == 0 && queues_work(call.function);
        let begins_graph = call.function.starts_with("cuStreamBeginCapture");
        {
            let _after_any_capture = queues.then(|| self.state.try_lock_for(4 * PATIENCE));
            self.queuing.fetch_add(queues.into(), SeqCst);
            self.graphs.fetch_add(begins_graph.into(), SeqCst);
        }
        let status = CUresult(forward() as u32);
        self.queuing.fetch_sub(queues.into(), SeqCst);
        let ends_graph = match status {
            CUresult::CUDA_SUCCESS
            | CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
            | CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED => call.function == "cuStreamEndCapture",
            _ => false,
        };
        if ends_graph || begins_graph && status != CUresult::CUDA_SUCCESS {
            let _ = self.graphs.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }
        if status == CUresult::CUDA_SUCCESS && Allocations::is_changed_by(call.function) {
            let _ = guarded(|| self.allocations.lock().observe(self.driver(), call));
        }
    }

    fn driver(&self) -> Library {
        Library::driver(self.resolve)
    }

    /// Saves all that a replay needs, or else notes why not.
    fn begin(
        &self,
        state: &mut State,
        call: &Call<'_>,
        subject: Subject,
        name: &str,
    ) -> Option<Begun> {
        state.matched += 1;
        if !state.folder.open(self.driver()) {
            return None;
        }
        let result = match state.too_large.get(name) {
            Some(&error) => Err(error.into()),
            None => guarded(|| self.save_before(state, call, subject)),
        };
        if let Err(error) = &result {
            state.too_large.extend(error.downcast_ref().map(|&error| (name.into(), error)));
            state.folder.discard();
            state.folder.skip(if name.is_empty() { call.function } else { name }, error);
        }
        result.ok()
    }

    fn save_before(&self, state: &mut State, call: &Call<'_>, subject: Subject) -> Result<Begun> {
        ensure!(!matches!(subject, Subject::Other(_)), "calls of this function cannot be captured");
        ensure!(self.graphs.load(SeqCst) == 0, "the program was recording a CUDA graph");
        let library = Library { resolve: self.resolve, soname: call.library };
        let State { folder, images, waiter, .. } = state;
        // SAFETY: here and below, the arguments are the program's to the function that is named.
        let launch = matches!(subject, Subject::Launch).then(|| unsafe { images.read(call) });
        let launch = launch.transpose()?;
        let context = Context::of(self.driver(), launch.as_ref().map(|it| it.stream))?;
        let _current = context.enter()?;
        let status = waiter.wait(context, &self.queuing)?;
        ensure!(status == 0, "earlier work had failed: {}", api::status_name(api::DRIVER, status));

        let allocations = self.allocations.lock().clone();
        let mut snapshot = Snapshot::new(self.driver(), &allocations, folder);
        let work = match (subject, launch) {
            (_, Some(launch)) => Work::Launch(launch.save(&mut snapshot)?),
            (Subject::Gemm(form), _) => {
                // SAFETY: as above.
                let gemm = unsafe { form.read(library, call.arguments) }?;
                snapshot.add_operands(&form.sums(&gemm)?)?;
                Work::Gemm(gemm.into())
            }
            (Subject::Convolution(direction), _) => {
                // SAFETY: as above.
                let convolution = unsafe { direction.read(library, call.arguments) }?;
                snapshot.add_operands(&direction.sums(&convolution)?)?;
                Work::Convolution(convolution.into())
            }
            (Subject::Launch | Subject::Other(_), None) => bail!("it has nothing to save"),
        };
        let (regions, contents) = snapshot.take(matches!(work, Work::Launch(_)))?;
        folder.commit(&Line::Before(Before {
            number: state.matched,
            library: call.library.into(),
            function: call.function.into(),
            work,
            regions: regions.clone(),
            contents,
        }))?;
        Ok(Begun { context, regions })
    }

    fn end(&self, state: &mut State, call: &Call<'_>, begun: &Begun, status: u32) {
        let after = |end| Line::After(After { number: state.matched, end });
        let saved = guarded(|| {
            if status != 0 {
                return state
                    .folder
                    .note(&after(End::Failed(api::status_name(call.library, status))));
            }
            let _current = begun.context.enter()?;
            let status = state.waiter.wait(begun.context, &self.queuing)?;
            if status != 0 {
                return state
                    .folder
                    .note(&after(End::Failed(api::status_name(api::DRIVER, status))));
            }
            let save = |region| snapshot::save(self.driver(), &mut state.folder, region, |_, _| ());
            let contents = begun.regions.iter().map(save).collect::<Result<_>>()?;
            state.folder.commit(&after(End::Contents(contents)))
        });
        if let Err(error) = saved {
            state.folder.discard();
            let _ = state.folder.note(&after(End::Unsaved(format!("{error:#}"))));
        }
    }
}

/// What the pattern is matched against. It is empty for a kernel that the tracer does not know.
fn name_of<'a>(call: &Call<'a>, subject: Subject) -> &'a str {
    match (call.kernel, subject) {
        (Some(kernel), _) => &kernel.name,
        (None, Subject::Launch) => "",
        (None, _) => call.function,
    }
}

/// Whether a function may change device memory, free it, or make waiting for the GPU an error.
fn queues_work(function: &str) -> bool {
    const PREFIXES: [&str; 16] = [
        "cuLaunch",
        "cuGraphLaunch",
        "cuMemcpy",
        "cuMemset",
        "cuMemFree",
        "cuMemUnmap",
        "cuMemHostUnregister",
        "cuModuleUnload",
        "cuLibraryUnload",
        "cuCtxDestroy",
        "cuStreamWriteValue",
        "cuStreamBatchMemOp",
        "cuStreamBeginCapture",
        "cuStreamEndCapture",
        "cublas",
        "cudnn",
    ];
    PREFIXES.iter().any(|prefix| function.starts_with(prefix))
}

/// Keeps a bug of ours from the program.
fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|_| Err(anyhow!("the recorder met a bug of its own; please report it")))
}
