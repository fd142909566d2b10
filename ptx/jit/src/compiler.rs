//! The compiler as its users see it: the cache first, then a worker.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::module::Text;
use crate::notice::Notice;
use crate::pool::Pool;
use crate::protocol::{Job, Reply, Request};
use crate::worker::{self, Failure, Worker};
use crate::{Cache, CodeObject, Diagnostic, Digest, Error, Launch, Module, digest, hex, identity};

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
    /// What the kernel may take for granted.
    pub launch: Launch,
}

/// Compiles kernels. Threads may share one, and a forked child may go on using it.
///
/// It remembers neither results nor failures in memory: the caller keeps what it will need again.
pub struct Compiler {
    worker_path: PathBuf,
    cache: Option<Cache>,
    time_limit: Duration,
    gives_notices: bool,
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
            gives_notices: true,
            identity: OnceLock::new(),
            workers: Pool::new(),
        }
    }

    /// Changes how long one kernel may take.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Has it say nothing of a compile that takes long, for a caller that shows progress itself.
    #[must_use]
    pub fn without_notices(self) -> Self {
        Self { gives_notices: false, ..self }
    }

    /// The kernel `name` of `module`, with the module's variables left to [`CodeObject::bind`].
    pub fn kernel(
        &self,
        module: &Module,
        name: &str,
        options: &Options,
    ) -> Result<CodeObject, Error> {
        self.obtain(module, name, options, false).inspect(|code| log_warnings(module, code))
    }

    /// The same if it is in the cache.
    pub fn cached(&self, module: &Module, name: &str, options: &Options) -> Option<CodeObject> {
        self.look_up(module, name, options).inspect(|code| log_warnings(module, code))
    }

    fn look_up(&self, module: &Module, name: &str, options: &Options) -> Option<CodeObject> {
        let text = module.excerpt(name).unwrap_or_else(|| module.whole());
        self.load(&job(&text, Some(name), options))
    }

    /// Fails if the kernel cannot be translated, which takes a small part of a compile to tell.
    pub fn check(&self, module: &Module, name: &str, options: &Options) -> Result<(), Error> {
        if self.look_up(module, name, options).is_some() {
            return Ok(());
        }
        self.obtain(module, name, &Options::default(), true).map(drop)
    }

    /// One code object with every kernel and variable of `module`, which HIP can load as it is.
    pub fn whole_module(&self, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
        let text = module.whole();
        let job = job(&text, None, options);
        let (code, _) = self.run(module, &text, &job, &self.notice(&job))?;
        log_warnings(module, &code);
        code.bind(&[])
    }

    fn load(&self, job: &Job) -> Option<CodeObject> {
        let (cache, key) = (self.cache.as_ref()?, cache_key(&self.identity().ok()?, job));
        if job.only_checks {
            return cache.load_checked(&key);
        }
        cache
            .load(&key)
            .inspect(|_| tracing::debug!("{} for {} is in the cache", subject(job), job.gfx))
    }

    /// Lines are counted in the whole module, so what has a message about one is done again on that.
    fn obtain(
        &self,
        module: &Module,
        name: &str,
        options: &Options,
        only_checks: bool,
    ) -> Result<CodeObject, Error> {
        let job_on = |text: &Text| Job { only_checks, ..job(text, Some(name), options) };
        let on_whole = || {
            let text = module.whole();
            let job = job_on(&text);
            self.kept(&job, |notice| self.run(module, &text, &job, notice))
        };
        let Some(text) = module.excerpt(name) else { return on_whole() };
        let job = job_on(&text);
        let outcome = self.kept(&job, |notice| {
            let (mut code, made_by) = self.run(module, &text, &job, notice)?;
            if !code.warnings.is_empty()
                && let Ok(whole) = on_whole()
            {
                code.warnings = whole.warnings;
            }
            Ok((code, made_by))
        });
        match outcome {
            Err(Error::MalformedPtx(_) | Error::UnsupportedPtx(_)) => on_whole(),
            outcome => outcome,
        }
    }

    /// The result of `job` from the cache. Else one process makes it, while others wait for that.
    fn kept(
        &self,
        job: &Job,
        make: impl FnOnce(&Notice) -> Result<(CodeObject, Digest), Error>,
    ) -> Result<CodeObject, Error> {
        let identity = self.identity()?;
        if let Some(code) = self.load(job) {
            return Ok(code);
        }
        let (key, notice) = (cache_key(&identity, job), self.notice(job));
        let _claim = self.cache.as_ref().and_then(|cache| cache.claim(&key, &notice));
        if let Some(code) = self.load(job) {
            return Ok(code);
        }
        let (code, made_by) = make(&notice)?;
        // A worker that was replaced while this program ran must not write under the old one's key.
        if let Some(cache) = self.cache.as_ref().filter(|_| made_by == identity) {
            cache.store(&key, &code);
        }
        Ok(code)
    }

    fn notice(&self, job: &Job) -> Notice {
        if self.gives_notices { Notice::about(&subject(job)) } else { Notice::none() }
    }

    /// Starts a worker to see that it runs, and gives its path and its version in the cache's keys.
    pub fn probe(&self) -> Result<(&Path, String), Error> {
        Ok((&self.worker_path, hex(&self.start_worker(&Notice::none())?.identity()[..8])))
    }

    fn identity(&self) -> Result<Digest, Error> {
        if let Some(identity) = self.identity.get() {
            return Ok(*identity);
        }
        let identity = identity::of(&self.worker_path).map_err(|why| self.unavailable(why))?;
        Ok(*self.identity.get_or_init(|| identity))
    }

    fn start_worker(&self, notice: &Notice) -> Result<Worker, Error> {
        Worker::start(&self.worker_path, self.time_limit, notice)
            .map_err(|why| self.unavailable(why))
    }

    fn unavailable(&self, why: impl std::fmt::Display) -> Error {
        Error::WorkerUnavailable(format!(
            "the compiler {} cannot be started: {why}; {}",
            self.worker_path.display(),
            worker::HOW_TO_INSTALL
        ))
    }

    /// Has a worker do `job`. Also gives that worker's identity.
    fn run(
        &self,
        module: &Module,
        text: &Text,
        job: &Job,
        notice: &Notice,
    ) -> Result<(CodeObject, Digest), Error> {
        let subject = subject(job);
        let kernels =
            if job.kernel.is_some() { 1 } else { module.interface().kernels.len().max(1) };
        let time_limit = self.time_limit.saturating_mul(kernels.try_into().unwrap_or(u32::MAX));
        let mut seat = self.workers.seat();
        let started = Instant::now();
        loop {
            let idle = seat.take().and_then(Worker::if_still_ours);
            let reused = idle.is_some();
            let mut worker = idle.map_or_else(|| self.start_worker(notice), Ok)?;
            let identity = worker.identity();
            let failure = match converse(&mut worker, text, job, time_limit, notice) {
                Ok(result) => {
                    *seat = Some(worker);
                    let code = result.map_err(|it| it.in_file(&module.name))?;
                    let milliseconds = started.elapsed().as_millis();
                    if !job.only_checks {
                        tracing::info!("compiled {subject} for {} in {milliseconds} ms", job.gfx);
                    }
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
    text: &Text,
    job: &Job,
    time_limit: Duration,
    notice: &Notice,
) -> Result<Result<CodeObject, Diagnostic>, Failure> {
    for has_source in [false, true] {
        let source = has_source.then(|| text.joined());
        match worker.ask(
            &Request { job: job.clone(), source: source.as_deref() },
            time_limit,
            notice,
        )? {
            Reply::Compiled(code) => return Ok(Ok(code)),
            Reply::Refused(diagnostic) => return Ok(Err(diagnostic)),
            Reply::NeedSource => {}
        }
    }
    Err(Failure::Garbled)
}

fn subject(job: &Job) -> String {
    job.kernel.as_ref().map_or("the module".to_owned(), |name| format!("kernel {name}"))
}

fn job(text: &Text, kernel: Option<&str>, options: &Options) -> Job {
    Job {
        module: text.digest,
        kernel: kernel.map(str::to_owned),
        gfx: options.gfx.split(':').next().unwrap_or_default().to_owned(),
        split_grid: options.split_grid,
        spills_shared: options.spills_shared,
        launch: options.launch,
        only_checks: false,
    }
}

/// A job is all that a worker is told, so with the worker's identity it decides the result.
fn cache_key(identity: &Digest, job: &Job) -> Digest {
    digest(&crate::protocol::encode(&(identity, job)))
}
