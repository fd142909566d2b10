//! Queues. Each has a thread that takes its packets in order, so it progresses whatever the others
//! wait for. A packet's statistics are written, and its slot is free, before its completion shows.
//! After a failure a queue stops for good, and that packet never completes, as on hardware.

mod packet;
mod ring;

pub use packet::Malformed;
pub use ring::Header;

use crate::error::{Error, Result};
use crate::fault::{Failure, QueueCallback};
use crate::host;
use crate::runtime::Runtime;
use crate::signal::Signal;
use crate::strict::Delays;
use crate::topology::Gpu;
use crate::worker::{Stopped, Worker};
use packet::{Command, Packet};
use parking_lot::Mutex;
use ring::Ring;
use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use zluda_sim_isa::{Dispatch, FaultKind, Offset};

/// How many queues can exist at once.
pub const MAX_QUEUES: u32 = 1024;

/// How many packets a ring can have.
pub const RING_SIZES: RangeInclusive<u32> = 64..=1 << 17;

const TYPE_COOPERATIVE: u32 = 2;

struct Queue {
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    ring: Ring,
    cooperative: bool,
    worker: Worker,
}

/// Why a queue's thread ends.
enum End {
    Stopped,
    Failed(Failure),
}

impl From<Stopped> for End {
    fn from(_: Stopped) -> Self {
        End::Stopped
    }
}

impl From<Malformed> for End {
    fn from(packet: Malformed) -> Self {
        End::Failed(Failure::Packet(packet))
    }
}

impl Queue {
    fn serve(&self, mut delays: Delays) -> Result<Infallible, End> {
        let mut index = 0;
        loop {
            let next = || self.ring.peek(index);
            let was_idle = next().is_none();
            let packet =
                Packet::parse(self.worker.wait_for_announcement(self.ring.doorbell(), next)?)?;
            if was_idle {
                delays.start_late();
            }
            let started = self.execute(packet.command, index)?;
            self.ring.retire(index);
            if let Some(signal) = packet.completion {
                signal.complete(started);
            }
            index += 1;
        }
    }

    /// Returns the timestamp at which the work began, which for a barrier is the end of its wait.
    fn execute(&self, command: Command, index: u64) -> Result<u64, End> {
        let is_done = |signal: &&Signal| signal.load() == 0;
        match command {
            Command::Dispatch { descriptor, dispatch } => {
                let started = host::timestamp();
                return self.dispatch(descriptor, dispatch, index).map(|()| started);
            }
            Command::WaitAll(signals) => {
                for signal in signals {
                    self.worker.wait(&[signal], || is_done(&signal).then_some(()))?;
                }
            }
            Command::WaitAny(signals) => {
                self.worker.wait(&signals, || signals.iter().any(is_done).then_some(()))?;
            }
            Command::WaitValue { signal, mask, condition } => {
                self.worker
                    .wait(&[signal], || condition.holds(signal.load() & mask).then_some(()))?;
            }
        }
        Ok(host::timestamp())
    }

    fn dispatch(&self, descriptor: u64, dispatch: Dispatch, index: u64) -> Result<(), End> {
        let kernel = self.runtime.loader.kernel(descriptor).ok_or(Malformed::Kernel(descriptor))?;
        let dispatch = Dispatch {
            packet_address: self.ring.packet_address(index),
            queue_address: self.ring.handle(),
            id: index,
            cooperative: self.cooperative,
            ..dispatch
        };
        let run = || self.gpu.device.run(&kernel.code, &dispatch);
        let name = || kernel.name.clone();
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(statistics)) => {
                if let Some(offset) = statistics.first_stale_load.map(Offset) {
                    let (name, count) = (&kernel.name, statistics.stale_loads);
                    tracing::info!(
                        "kernel {name}: {count} loads got an older value than memory had, as \
                         nothing ordered them after the store; the first is at {offset}"
                    );
                }
                if let Some(stats) = &self.runtime.stats {
                    stats.record(&kernel, &dispatch, &statistics);
                }
                Ok(())
            }
            Ok(Err(fault)) if fault.kind == FaultKind::Halted => Err(End::Stopped),
            Ok(Err(fault)) => Err(End::Failed(Failure::Kernel { name: name(), fault })),
            Err(_) => Err(End::Failed(Failure::Panic { name: name() })),
        }
    }
}

/// The queues that exist, by their handle.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<u64, Arc<Queue>>>);

impl Queues {
    /// `kind` is an `hsa_queue_type_t`. Returns the handle.
    pub fn create(
        &self,
        runtime: &'static Runtime,
        gpu: &'static Gpu,
        packets: u32,
        kind: u32,
        callback: Option<QueueCallback>,
    ) -> Result<u64> {
        if !packets.is_power_of_two() || packets > *RING_SIZES.end() || kind > TYPE_COOPERATIVE {
            return Err(Error::InvalidArgument);
        }
        let ring = Ring::new(gpu, packets.max(*RING_SIZES.start()), kind)?;
        let (handle, cooperative) = (ring.handle(), kind == TYPE_COOPERATIVE);
        let queue = Arc::new(Queue { runtime, gpu, ring, cooperative, worker: Worker::default() });
        let (served, delays) = (queue.clone(), Delays::new(gpu.strict));
        host::spawn("sim-queue", move || {
            if let Err(End::Failed(failure)) = served.serve(delays) {
                runtime.faults.queue_failed(gpu, handle, &failure, callback);
            }
        })?;
        self.0.lock().insert(handle, queue);
        Ok(handle)
    }

    /// A dispatch that is running finishes; no further packet starts.
    pub fn destroy(&self, handle: u64) -> Result<()> {
        self.0.lock().remove(&handle).ok_or(Error::InvalidQueue)?.worker.stop();
        Ok(())
    }

    /// Stops every queue, but leaves their memory to a program that still looks at it.
    pub fn stop(&self) {
        self.0.lock().values().for_each(|queue| queue.worker.stop());
    }
}
