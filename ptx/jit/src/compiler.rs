//! The compiler as its users see it: the cache first, then a worker.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::pool::Pool;
use crate::protocol::{Job, Reply, Request};
use crate::worker::{self, Failure, Worker};
use crate::{Cache, CodeObject, Digest, Error, Module, digest, hex, identity};

/// How long one kernel may take before it counts as a runaway.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// What to compile for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The GPU, such as `gfx1101`. Anything from a `:` on is ignored.
    pub gfx: String,
    /// Compile the variant for grids that HIP cannot launch whole; see
    /// [`Kernel::split_grid_offset`](crate::Kernel::split_grid_offset).
    pub split_grid: bool,
    /// Compile the variant whose shared memory is [spilled](crate::system::spill).
    pub spills_shared: bool,
}

/// Compiles kernels. Threads may share one, and a forked child may go on using it.
///
/// It remembers neither results nor failures in memory: the caller keeps what it will need again.
pub struct Compiler {
    worker_path: PathBuf,
    cache: Option<Cache>,
    time_limit: Duration,
    identity: OnceLock<Digest>,
    workers: Pool<Worker>,
}

impl Compiler {
    /// A compiler whose worker lies in `folder`, an absolute path. Nothing is opened or started yet.
    pub fn new(folder: &Path, cache: Option<Cache>) -> Self {
        Self {
            worker_path: folder.join(worker::FILE),
            cache,
            time_limit: TIME_LIMIT,
            identity: OnceLock::new(),
            workers: Pool::new(),
        }
    }

    /// Changes how long one kernel may take.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The kernel `name` of `module`, with the module's variables left to [`CodeObject::bind`].
    pub fn kernel(
        &self,
        module: &Module,
        name: &str,
        options: &Options,
    ) -> Result<CodeObject, Error> {
        let job = job(module, Some(name), options);
        let identity = self.identity()?;
        let key = cache_key(&identity, &job);
        if let Some(code) = self.cache.as_ref().and_then(|cache| cache.load(&key)) {
            tracing::debug!("kernel {name} for {} is in the cache", job.gfx);
            log_warnings(module, &code);
            return Ok(code);
        }
        let (code, made_by) = self.run(module, job)?;
        // A worker that was replaced while this program ran must not write under the old one's key.
        if let Some(cache) = self.cache.as_ref().filter(|_| made_by == identity) {
            cache.store(&key, &code);
        }
        Ok(code)
    }

    /// One code object with every kernel and variable of `module`, which HIP can load as it is.
    pub fn whole_module(&self, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
        self.run(module, job(module, None, options))?.0.bind(&[])
    }

    /// Starts a worker to see that it runs, and gives its path and its version in the cache's keys.
    pub fn probe(&self) -> Result<(&Path, String), Error> {
        Ok((&self.worker_path, hex(&self.start_worker()?.identity()[..8])))
    }

    fn identity(&self) -> Result<Digest, Error> {
        if let Some(identity) = self.identity.get() {
            return Ok(*identity);
        }
        let identity = identity::of(&self.worker_path).map_err(|why| self.unavailable(why))?;
        Ok(*self.identity.get_or_init(|| identity))
    }

    fn start_worker(&self) -> Result<Worker, Error> {
        Worker::start(&self.worker_path, self.time_limit).map_err(|why| self.unavailable(why))
    }

    fn unavailable(&self, why: impl std::fmt::Display) -> Error {
        Error::WorkerUnavailable(format!(
            "the compiler {} cannot be started: {why}; {}",
            self.worker_path.display(),
            worker::HOW_TO_INSTALL
        ))
    }

    /// Has a worker do `job`. Also gives that worker's identity.
    fn run(&self, module: &Module, job: Job) -> Result<(CodeObject, Digest), Error> {
        let (subject, kernels) = match &job.kernel {
            Some(name) => (format!("kernel {name}"), 1),
            None => ("the module".to_owned(), module.interface().kernels.len().max(1)),
        };
        let time_limit = self.time_limit.saturating_mul(kernels.try_into().unwrap_or(u32::MAX));
        let mut seat = self.workers.seat();
        let started = Instant::now();
        loop {
            let idle = seat.take().and_then(Worker::if_still_ours);
            let reused = idle.is_some();
            let mut worker = idle.map_or_else(|| self.start_worker(), Ok)?;
            let identity = worker.identity();
            let failure = match converse(&mut worker, module, &job, time_limit) {
                Ok(result) => {
                    *seat = Some(worker);
                    let code = result?;
                    let milliseconds = started.elapsed().as_millis();
                    tracing::info!("compiled {subject} for {} in {milliseconds} ms", job.gfx);
                    log_warnings(module, &code);
                    return Ok((code, identity));
                }
                Err(failure) => failure,
            };
            // A worker that had been waiting may have left or been killed since. Only a fresh
            // one's death says something about this kernel.
            if !(reused && matches!(failure, Failure::Ended(_))) {
                return Err(Error::WorkerFailed(format!("compiling {subject} failed: {failure}")));
            }
        }
    }
}

fn log_warnings(module: &Module, code: &CodeObject) {
    for warning in &code.warnings {
        tracing::warn!("{}: {warning}", module.name);
    }
}

/// Sends `job`, and the module's text too if the worker does not hold it.
fn converse(
    worker: &mut Worker,
    module: &Module,
    job: &Job,
    time_limit: Duration,
) -> Result<Result<CodeObject, Error>, Failure> {
    for source in [None, Some(module.source())] {
        match worker.ask(&Request { job: job.clone(), source }, time_limit)? {
            Reply::Compiled(code) => return Ok(Ok(code)),
            Reply::Refused(diagnostic) => return Ok(Err(diagnostic.in_file(&module.name).into())),
            Reply::NeedSource => {}
        }
    }
    Err(Failure::Garbled)
}

fn job(module: &Module, kernel: Option<&str>, options: &Options) -> Job {
    Job {
        module: module.digest,
        kernel: kernel.map(str::to_owned),
        gfx: options.gfx.split(':').next().unwrap_or_default().to_owned(),
        split_grid: options.split_grid,
        spills_shared: options.spills_shared,
    }
}

/// A job is all that a worker is told, so with the worker's identity it decides the result.
fn cache_key(identity: &Digest, job: &Job) -> Digest {
    digest(&crate::protocol::encode(&(identity, job)))
}
