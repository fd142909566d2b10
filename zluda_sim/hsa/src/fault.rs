//! Tells the user and the program that a GPU failed.
//!
//! The user gets one line on stderr. The program hears as it would from AMD's runtime: of a page
//! fault through the system event handlers, of the rest through the queue's callback. If nobody
//! listens the process aborts, as it does on hardware; it would otherwise wait for ever.

use crate::error::{self, Error};
use crate::queue::Malformed;
use crate::topology::{Agent, Gpu};
use hsa_abi::{
    hsa_agent_t, hsa_amd_event_t, hsa_amd_event_type_t, hsa_amd_gpu_memory_fault_info_t,
    hsa_amd_memory_fault_reason_t, hsa_status_t as Status,
};
use parking_lot::RwLock;
use std::sync::Arc;
use std::time::Duration;
use zluda_sim_isa::{Fault, FaultKind};

/// Takes the status and the queue's handle.
pub type QueueCallback = Box<dyn FnOnce(Status, u64) + Send>;

/// Says whether it has dealt with the event.
pub type EventHandler = Arc<dyn Fn(&hsa_amd_event_t) -> bool + Send + Sync>;

/// Why a queue stopped.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("kernel {name}: {fault}")]
    Kernel { name: String, fault: Fault },
    #[error("invalid packet: {0}")]
    Packet(Malformed),
    #[error("kernel {name} met a bug in the simulator; please report it")]
    Panic { name: String },
}

impl Failure {
    fn status(&self) -> Status {
        match self {
            Failure::Kernel { fault, .. } => match fault.kind {
                FaultKind::Memory { .. } => error::MEMORY_FAULT,
                FaultKind::Misaligned { .. }
                | FaultKind::Lds { .. }
                | FaultKind::Scratch { .. }
                | FaultKind::Jump { .. } => error::APERTURE_VIOLATION,
                FaultKind::IllegalInstruction(_) => error::ILLEGAL_INSTRUCTION,
                FaultKind::DoesNotFit { .. } => Status::HSA_STATUS_ERROR_INVALID_ALLOCATION,
                FaultKind::InvalidDispatch(_) => Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
                _ => Status::HSA_STATUS_ERROR_EXCEPTION,
            },
            Failure::Packet(_) => Status::HSA_STATUS_ERROR_INVALID_PACKET_FORMAT,
            Failure::Panic { .. } => Status::HSA_STATUS_ERROR_FATAL,
        }
    }
}

/// The program's system event handlers.
#[derive(Default)]
pub struct Faults(RwLock<Vec<EventHandler>>);

impl Faults {
    pub fn listen(&self, handler: EventHandler) {
        self.0.write().push(handler);
    }

    pub fn queue_failed(
        &self,
        gpu: &'static Gpu,
        queue: u64,
        failure: &Failure,
        callback: Option<QueueCallback>,
    ) {
        announce(gpu, failure);
        if let Failure::Kernel { fault, .. } = failure
            && let FaultKind::Memory { address, .. } = fault.kind
            && self.page_fault(gpu, address)
        {
            return;
        }
        match callback {
            Some(callback) => callback(failure.status(), queue),
            None => std::process::abort(),
        }
    }

    pub fn copy_failed(&self, gpu: &'static Gpu, address: u64, write: bool) {
        let verb = if write { "writes" } else { "reads" };
        announce(
            gpu,
            format_args!("a copy {verb} {address:#x}, which is outside every allocation"),
        );
        self.page_fault_or_abort(gpu, address);
    }

    /// A forked child has submitted a kernel to the queue at `queue`, which nothing serves.
    pub fn dispatched_after_fork(&self, gpu: &'static Gpu, queue: u64) {
        announce(gpu, Error::Forked);
        self.page_fault_or_abort(gpu, queue);
    }

    fn page_fault_or_abort(&self, gpu: &'static Gpu, address: u64) {
        if !self.page_fault(gpu, address) {
            std::process::abort();
        }
    }

    /// Says whether a handler dealt with it.
    fn page_fault(&self, gpu: &'static Gpu, address: u64) -> bool {
        let event_type = hsa_amd_event_type_t::HSA_AMD_GPU_MEMORY_FAULT_EVENT;
        let mut event = hsa_amd_event_t { event_type, ..Default::default() };
        event.__bindgen_anon_1.memory_fault = hsa_amd_gpu_memory_fault_info_t {
            agent: hsa_agent_t { handle: Agent::Gpu(gpu).handle() },
            virtual_address: address,
            fault_reason_mask: hsa_amd_memory_fault_reason_t::HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT
                .0,
        };
        // A forked child may have inherited the lock from a thread that it does not have.
        let handlers = self.0.try_read_for(Duration::from_secs(1)).map(|list| list.clone());
        handlers.iter().flatten().filter(|handler| handler(&event)).count() != 0
    }
}

fn announce(gpu: &Gpu, what: impl std::fmt::Display) {
    tracing::error!("fault on the simulated {} (GPU {}): {what}", gpu.board.name, gpu.index);
}
