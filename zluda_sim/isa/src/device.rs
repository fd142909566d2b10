//! Runs dispatches, spreading their workgroups over the host's cores.
//!
//! Workgroups start in order. A thread runs one at a time to its end, unless it seems to be waiting:
//! then the thread takes on more, up to as many as the GPU would hold, since it may wait for those.
//! A strict dispatch has one thread, which runs a few workgroups at a time in a random order.

use crate::host::{IeeeArithmetic, Tier};
use crate::kernel::Program;
use crate::lower::Start;
use crate::strict::{Monitor, Random};
use crate::workgroup::{POLLS_PER_TURN, Waiting, Workgroup};
use crate::{Fault, FaultKind, Gpu, Kernel, Memory};
use parking_lot::Mutex;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, Scope};
use std::time::Duration;

/// A thread starts a helper each time it has run this many instructions, which take about as long
/// as starting one. Short dispatches thus start none, and long ones soon use every core.
const INSTRUCTIONS_PER_HELPER: u64 = 8192;
/// After this many polls with no workgroup ending, a thread takes on another.
const PATIENCE: u32 = 64 * POLLS_PER_TURN;
/// How many workgroups a strict dispatch interleaves, if they do not wait for more.
const STRICT_WIDTH: usize = 4;
/// How long a thread rests when all its waves sleep.
const NAP: Duration = Duration::from_micros(50);

/// One launch of a kernel: the fields of an AQL dispatch packet, and where it came from.
#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// The grid, in work-items. The last workgroup of a dimension may be partial.
    pub grid: [u32; 3],
    /// The workgroup, in work-items.
    pub workgroup: [u16; 3],
    /// LDS bytes per workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Scratch bytes per work-item.
    pub private_segment_size: u32,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// The address of the packet, which the kernel may read.
    pub packet_address: u64,
    /// The address of the queue, which the kernel may read.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub id: u64,
    /// Whether all workgroups must run at once, because they wait for each other.
    pub cooperative: bool,
}

impl Dispatch {
    /// The grid, in workgroups.
    pub(crate) fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis].div_ceil(self.workgroup[axis].into()))
    }
}

/// What a dispatch did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Instructions executed, summed over waves. A wave64 vector instruction counts twice.
    pub instructions: u64,
    /// Those that access any memory or cross lanes through LDS, each counted once.
    pub memory_instructions: u64,
    /// What the kernel's descriptor asks for each lane.
    pub vector_registers: u32,
    /// How many waves of such a dispatch a SIMD of the real GPU would hold.
    pub waves_per_simd: u32,
    /// Waves run.
    pub waves: u64,
    /// Bytes loaded from global memory and scratch, summed over lanes.
    pub bytes_read: u64,
    /// Bytes stored to global memory and scratch, summed over lanes.
    pub bytes_written: u64,
    /// In strict mode, the loads that got an older value than memory had.
    pub stale_loads: u64,
    /// The distance of the first of them from the kernel's first instruction.
    pub first_stale_load: Option<i64>,
}

impl Statistics {
    pub(crate) fn note_stale_load(&mut self, offset: i64) {
        self.stale_loads += 1;
        self.first_stale_load.get_or_insert(offset);
    }
}

/// A simulated GPU.
pub struct Device {
    gpu: &'static Gpu,
    tier: Tier,
    /// The seed, in strict mode.
    strict: Option<u64>,
    memory: Memory,
    halted: AtomicBool,
    cores: usize,
    /// Threads at work, over all dispatches.
    threads: AtomicUsize,
    /// Storage left by earlier dispatches.
    spare: Mutex<Vec<Workgroup>>,
}

impl Device {
    /// A device with nothing mapped. It has threads only while a dispatch runs.
    pub fn new(gpu: &'static Gpu) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self::on_host(gpu, Tier::best(), cores)
    }

    pub(crate) fn on_host(gpu: &'static Gpu, tier: Tier, cores: usize) -> Self {
        Device {
            gpu,
            tier,
            strict: None,
            memory: Memory::default(),
            halted: AtomicBool::new(false),
            cores,
            threads: AtomicUsize::new(0),
            spare: Mutex::default(),
        }
    }

    /// The same in strict mode, with its random choices made from `seed`. A [`Kernel`] keeps the
    /// mode of the first device that runs it, so it must not go to devices that differ in theirs.
    pub fn strict(self, seed: u64) -> Self {
        Device { strict: Some(seed), cores: 1, ..self }
    }

    /// Which GPU this is.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// Its address space.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Runs a dispatch to its end or its first fault. The calling thread does the work, and idle
    /// cores help, so calls from several threads each progress whatever the others wait for.
    pub fn run(&self, kernel: &Kernel, dispatch: &Dispatch) -> Result<Statistics, Fault> {
        let job = self.prepare(kernel, dispatch)?;
        self.threads.fetch_add(1, Relaxed);
        thread::scope(|scope| job.work(scope));
        job.fault.into_inner().map_or(Ok(job.statistics.into_inner()), Err)
    }

    /// Ends every running and later dispatch with [`FaultKind::Halted`], for shutting down.
    pub fn halt(&self) {
        self.halted.store(true, Relaxed);
    }

    fn prepare<'a>(
        &'a self,
        kernel: &'a Kernel,
        dispatch: &'a Dispatch,
    ) -> Result<Job<'a>, FaultKind> {
        let mut memory = self.memory.view();
        let program = kernel.program(self.gpu, self.tier, self.strict, &mut memory)?;
        let descriptor = &program.target.descriptor;
        let occupancy = descriptor.occupancy(self.gpu, dispatch)?;
        let workgroups = dispatch.workgroups().map(u128::from).iter().product::<u128>();
        let workgroups = u64::try_from(workgroups)
            .map_err(|_| FaultKind::InvalidDispatch("the grid has 2^64 workgroups or more"))?;
        if dispatch.cooperative && workgroups > occupancy {
            let resource = "workgroups running at once";
            return Err(FaultKind::DoesNotFit { resource, needed: workgroups, limit: occupancy });
        }
        let work_items = dispatch.workgroup.map(u64::from).iter().product::<u64>();
        let waves = occupancy * work_items.div_ceil(descriptor.wave_size.into());
        let waves_per_simd =
            waves as u32 / (self.gpu.compute_units * self.gpu.simds_per_compute_unit);
        let statistics = Statistics {
            vector_registers: descriptor.vgprs,
            waves_per_simd,
            ..Statistics::default()
        };
        let start = Start { pc: descriptor.entry, mode: descriptor.mode };
        Ok(Job {
            device: self,
            program,
            dispatch,
            entry: program.find(start, &mut memory)?,
            workgroups,
            occupancy,
            started: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            fault: OnceLock::new(),
            statistics: Mutex::new(statistics),
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.gpu.name)
    }
}

/// A dispatch in flight.
struct Job<'a> {
    device: &'a Device,
    program: &'a Program,
    dispatch: &'a Dispatch,
    /// The kernel's first block.
    entry: usize,
    workgroups: u64,
    /// The most workgroups that the GPU would hold.
    occupancy: u64,
    started: AtomicU64,
    ended: AtomicU64,
    fault: OnceLock<Fault>,
    statistics: Mutex<Statistics>,
}

impl Job<'_> {
    /// One thread's share. The thread is already counted in [`Device::threads`].
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let _arithmetic = IeeeArithmetic::enter();
        let mut statistics = Statistics::default();
        let mut idle = Vec::from_iter(self.device.spare.lock().pop());
        if let Err(fault) = self.run_workgroups(scope, &mut idle, &mut statistics) {
            _ = self.fault.set(fault);
        }
        self.device.spare.lock().extend(idle.pop());
        self.device.threads.fetch_sub(1, Relaxed);
        let mut total = self.statistics.lock();
        total.instructions += statistics.instructions;
        total.memory_instructions += statistics.memory_instructions;
        total.waves += statistics.waves;
        total.bytes_read += statistics.bytes_read;
        total.bytes_written += statistics.bytes_written;
        total.stale_loads += statistics.stale_loads;
        total.first_stale_load = total.first_stale_load.or(statistics.first_stale_load);
    }

    fn run_workgroups<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        idle: &mut Vec<Workgroup>,
        statistics: &mut Statistics,
    ) -> Result<(), Fault> {
        let patience = if self.dispatch.cooperative { 1 } else { PATIENCE };
        let mut running: Vec<Workgroup> = Vec::new();
        let mut monitor =
            self.device.strict.map(|seed| Monitor::new(Random::new(seed, self.dispatch.id)));
        let width = if monitor.is_some() { STRICT_WIDTH.min(self.occupancy as usize) } else { 1 };
        let mut polls = 0;
        let mut next_helper = INSTRUCTIONS_PER_HELPER;
        while self.fault.get().is_none() {
            if self.device.halted.load(Relaxed) {
                return Err(FaultKind::Halted.into());
            }
            let narrow = running.len() < width && self.has_unstarted();
            if running.is_empty() || narrow || polls >= patience {
                polls = 0;
                let room = running.is_empty() || self.resident() < self.occupancy;
                match room.then(|| self.claim()).flatten() {
                    Some(number) => {
                        let mut workgroup = idle.pop().unwrap_or_default();
                        workgroup.start(self.program, self.dispatch, number, self.entry);
                        running.push(workgroup);
                        if running.len() < width {
                            continue;
                        }
                    }
                    None if running.is_empty() => break,
                    None => thread::yield_now(),
                }
            }

            if let Some(monitor) = &mut monitor {
                monitor.random.shuffle(&mut running);
            }
            let mut waiting = Waiting::default();
            for index in (0..running.len()).rev() {
                let memory = &mut self.device.memory.view();
                let (workgroup, monitor) = (&mut running[index], monitor.as_mut());
                if workgroup.advance(self.program, memory, statistics, &mut waiting, monitor)? {
                    self.ended.fetch_add(1, Relaxed);
                    idle.push(running.swap_remove(index));
                    (polls, waiting.polls) = (0, 0);
                }
            }
            polls += waiting.polls;
            if !waiting.awake && !self.has_unstarted() {
                thread::sleep(NAP);
            }
            if statistics.instructions >= next_helper {
                next_helper = statistics.instructions + INSTRUCTIONS_PER_HELPER;
                self.recruit(scope);
            }
        }
        Ok(())
    }

    fn claim(&self) -> Option<u64> {
        let next = |number| (number < self.workgroups).then(|| number + 1);
        self.started.fetch_update(Relaxed, Relaxed, next).ok()
    }

    fn resident(&self) -> u64 {
        self.started.load(Relaxed).saturating_sub(self.ended.load(Relaxed))
    }

    fn has_unstarted(&self) -> bool {
        self.started.load(Relaxed) < self.workgroups
    }

    /// Starts a helper, if there is a workgroup and a core for it.
    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let Device { threads, cores, .. } = self.device;
        let one_more = |count| (count < *cores).then_some(count + 1);
        if self.has_unstarted() && threads.fetch_update(Relaxed, Relaxed, one_more).is_ok() {
            let helper = thread::Builder::new().name("zluda-sim".into());
            if helper.spawn_scoped(scope, || self.work(scope)).is_err() {
                threads.fetch_sub(1, Relaxed);
            }
        }
    }
}
