//! The state behind `hsa_init`, and its lifetime.
//!
//! A runtime is never freed. Programs shut HSA down from exit handlers, while their other threads
//! and later handlers still hold pointers into it, so shutting down only stops its threads.

use crate::copy::Engine;
use crate::error::{Error, Result};
use crate::fault::Faults;
use crate::handlers::Handlers;
use crate::loader::Loader;
use crate::memory::{Exposure, Memory};
use crate::queue::{Header, Queues};
use crate::signal::Signal;
use crate::stats::StatsFile;
use crate::topology::{Agent, Gpu, Pool};
use crate::{board, host, strict};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use zluda_sim_isa::{Device, Grain};

pub struct Runtime {
    pub gpus: &'static [Gpu],
    pub memory: Memory,
    pub loader: Loader,
    pub queues: Queues,
    pub handlers: Handlers,
    pub faults: Faults,
    pub stats: Option<StatsFile>,
    /// The copy engines of each GPU.
    engines: Vec<Vec<Engine>>,
    /// Kernels read signals and queue headers.
    _structures: [Exposure; 2],
}

/// The running runtime, or null.
static CURRENT: AtomicPtr<Runtime> = AtomicPtr::new(std::ptr::null_mut());

/// How many calls of [`Runtime::acquire`] have not been undone.
static USERS: Mutex<usize> = Mutex::new(0);

/// HIP 7.2 lets a wait return while its handlers for the finished work have yet to run, and at exit
/// frees what they use before it shuts HSA down. A GPU's handlers nearly always win that race; ours
/// share their cores with the kernels. Exit handlers run in reverse, so this one precedes HIP's.
extern "C" fn settle_handlers() {
    if let Ok(runtime) = Runtime::get() {
        runtime.handlers.settle();
    }
}

impl Runtime {
    /// Starts the runtime unless it is running.
    pub fn acquire() -> Result<()> {
        if host::is_forked() {
            return Err(Error::Forked);
        }
        let mut users = USERS.lock();
        if *users == 0 {
            CURRENT.store(std::ptr::from_ref(Self::start()?).cast_mut(), SeqCst);
        }
        *users += 1;
        Ok(())
    }

    /// Stops the runtime if this was its last user.
    pub fn release() -> Result<()> {
        let runtime = Self::get()?;
        let mut users = USERS.lock();
        *users = users.checked_sub(1).ok_or(Error::NotInitialized)?;
        if *users == 0 {
            runtime.stop();
            CURRENT.store(std::ptr::null_mut(), SeqCst);
        }
        Ok(())
    }

    /// The runtime, if this process may use it.
    pub fn get() -> Result<&'static Runtime> {
        if host::is_forked() { Err(Error::Forked) } else { Self::inherited() }
    }

    /// The runtime, even in a forked child, which must take none of its locks.
    pub fn inherited() -> Result<&'static Runtime> {
        // SAFETY: the pointer is null or to a runtime, and those are never freed.
        unsafe { CURRENT.load(SeqCst).as_ref() }.ok_or(Error::NotInitialized)
    }

    fn start() -> Result<&'static Runtime> {
        let boards = board::chosen()?.into_iter().enumerate();
        let stats = StatsFile::chosen()?;
        let seed = strict::chosen()?;
        if seed.is_some() {
            strict::hide_device_memory();
        }
        let gpus =
            boards.map(|(index, (board, gpu))| Gpu::new(index, board, Device::new(gpu), seed));
        let gpus: &'static [Gpu] = gpus.collect::<Vec<_>>().leak();
        let structures = [Signal::addresses()?, Header::addresses()?].map(|slab| {
            // SAFETY: a slab is never unmapped.
            let mut exposure = unsafe { Exposure::new(slab, Grain::Fine) };
            exposure.open_to(gpus);
            exposure
        });
        let engines =
            |gpu: &'static Gpu| (0..gpu.board.copy_engines).map(|_| Engine::new(gpu)).collect();
        let runtime: &'static Runtime = Box::leak(Box::new(Runtime {
            gpus,
            memory: Memory::default(),
            loader: Loader::default(),
            queues: Queues::default(),
            handlers: Handlers::default(),
            faults: Faults::default(),
            stats,
            engines: gpus.iter().map(engines).collect(),
            _structures: structures,
        }));
        host::watch_for_fork();
        host::at_exit(settle_handlers);
        runtime.start_threads().inspect_err(|_| runtime.stop())?;
        Ok(runtime)
    }

    fn start_threads(&'static self) -> Result<()> {
        self.handlers.start()?;
        self.engines
            .iter()
            .flatten()
            .try_for_each(|engine| engine.start(&self.memory, &self.faults))
    }

    fn stop(&self) {
        self.queues.stop();
        self.gpus.iter().for_each(|gpu| gpu.device.halt());
        self.engines.iter().flatten().for_each(Engine::stop);
        self.handlers.stop();
    }

    pub fn agents(&self) -> impl Iterator<Item = Agent> + use<> {
        Agent::all(self.gpus)
    }

    pub fn agent(&self, handle: u64) -> Result<Agent> {
        self.agents().find(|agent| agent.handle() == handle).ok_or(Error::InvalidAgent)
    }

    pub fn pool(&self, handle: u64) -> Result<Pool> {
        let mut pools = self.agents().flat_map(Agent::pools);
        pools.find(|pool| pool.handle() == handle).ok_or(Error::InvalidPool)
    }

    pub fn engines(&self, gpu: &Gpu) -> &[Engine] {
        &self.engines[gpu.index]
    }
}
