//! What a node does, with its parameters checked and copied.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use cuda_abi::driver::{CUDA_MEMCPY3D, CUgraphNodeType as Type};

use super::Graph;
use super::memory::{Allocation, Block};
use crate::context::Life;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::function::Function;
use crate::hints::Hints;
use crate::hip;
use crate::host_function::HostFunction;
use crate::launch::{self, Shape};
use crate::stream::Stream;
use crate::transfer::{Fill, Mode, Transfer};
use crate::values::Batch;

/// A structure as the program wrote it, kept to be handed back.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Declared<T>(pub T);

// SAFETY: the pointers in such a structure are never followed.
unsafe impl<T: Copy> Send for Declared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Copy> Sync for Declared<T> {}

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(Call),
    Copy(Arc<Life>, Transfer, Arc<Declared<CUDA_MEMCPY3D>>),
    Fill(Arc<Life>, Fill),
    Values(Arc<Life>, Arc<Batch>),
    Host(HostFunction),
    Child(Arc<Graph>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Allocate(Arc<Allocation>),
    Free(Arc<Block>),
    /// What one call of cuBLAS or cuDNN has queued. The program sees an empty node.
    Library(Arc<Life>, Arc<hip::Recording>),
}

impl Operation {
    pub fn kind(&self) -> Type {
        match self {
            Self::Empty | Self::Library(..) => Type::CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) => Type::CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(..) => Type::CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(..) => Type::CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Values(..) => Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Host(_) => Type::CU_GRAPH_NODE_TYPE_HOST,
            Self::Child(_) => Type::CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Record(_) => Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Allocate(_) => Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => Type::CU_GRAPH_NODE_TYPE_MEM_FREE,
        }
    }

    /// The context that it must run in, if there is one.
    pub fn life(&self) -> Option<&Arc<Life>> {
        match self {
            Self::Kernel(call) => Some(&call.function.module.life),
            Self::Record(event) => Some(&event.life),
            Self::Copy(life, ..)
            | Self::Fill(life, _)
            | Self::Values(life, _)
            | Self::Library(life, _) => Some(life),
            _ => None,
        }
    }

    pub(super) fn has_memory(&self) -> bool {
        match self {
            Self::Child(graph) => graph.body.lock().has_memory,
            other => matches!(other, Self::Allocate(_) | Self::Free(_)),
        }
    }

    /// Takes the parameters of `new`, and gives the old ones. A kernel keeps its attributes.
    pub(super) fn replace(&mut self, mut new: Self) -> Result<Self> {
        if new.kind() != self.kind() || self.has_memory() {
            new.release();
            return Err(Error::INVALID_VALUE);
        }
        if let (Self::Kernel(old), Self::Kernel(new)) = (&*self, &mut new) {
            (new.hints, new.shape.cooperative) = (old.hints.clone(), old.shape.cooperative);
        }
        Ok(std::mem::replace(self, new))
    }

    /// Ends the handles that its node owned.
    pub fn release(self) {
        if let Self::Child(graph) = self {
            graph.release();
        }
    }

    /// Queues its work on a stream of its context. Children and memory are the instance's business.
    pub(super) fn queue(&self, stream: &Stream) -> Result {
        match self {
            Self::Empty | Self::Child(_) | Self::Allocate(_) | Self::Free(_) => Ok(()),
            Self::Kernel(call) => call.queue(stream),
            // SAFETY: the program keeps a node's host memory valid for the graph's launches.
            Self::Copy(_, copy, _) => unsafe { copy.queue(stream, Mode::Asynchronous) },
            Self::Fill(_, fill) => fill.queue(stream, Mode::Asynchronous),
            Self::Values(_, batch) => batch.queue(stream),
            Self::Host(function) => function.queue(stream),
            Self::Record(event) => event.record(stream),
            Self::Wait(event) => event.make_wait(stream),
            Self::Library(_, recording) => recording.launch(&*stream.work()?),
        }
    }
}

/// A launch, with a copy of its arguments.
#[derive(Clone)]
pub struct Call {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub hints: Hints,
    /// Laid out as the kernel's parameters are.
    arguments: Arc<[u8]>,
}

impl Call {
    /// # Safety
    /// `arguments` must point to a value for each of the function's parameters.
    pub unsafe fn new(
        function: Arc<Function>,
        shape: Shape,
        arguments: &[*mut c_void],
    ) -> Result<Self> {
        shape.check(&function)?;
        let kernel = function.signature();
        let mut bytes = vec![0; kernel.parameter_bytes as usize];
        for (parameter, argument) in kernel.parameters.iter().zip(arguments) {
            let place = &mut bytes[parameter.offset as usize..][..parameter.size as usize];
            // SAFETY: by this function's contract.
            place.copy_from_slice(unsafe {
                std::slice::from_raw_parts(argument.cast(), place.len())
            });
        }
        Ok(Call { arguments: bytes.into(), function, shape, hints: Hints::default() })
    }

    fn queue(&self, stream: &Stream) -> Result {
        let list =
            launch::pointers_into(self.function.signature(), self.arguments.as_ptr().cast_mut());
        // SAFETY: each points to its argument, which is only read.
        unsafe { launch::launch(&self.function, stream, self.shape, &list) }
    }

    pub fn show(&self) -> ArgumentList {
        let mut bytes = self.arguments.to_vec();
        let list = launch::pointers_into(self.function.signature(), bytes.as_mut_ptr());
        ArgumentList { list: list.into_iter().map(AtomicPtr::new).collect(), _bytes: bytes }
    }
}

/// A copy of a kernel's arguments for the program, which may write to the values and to the list.
pub struct ArgumentList {
    list: Vec<AtomicPtr<c_void>>,
    _bytes: Vec<u8>,
}

impl ArgumentList {
    pub fn as_mut_ptr(&mut self) -> *mut *mut c_void {
        if self.list.is_empty() { std::ptr::null_mut() } else { self.list.as_mut_ptr().cast() }
    }
}
