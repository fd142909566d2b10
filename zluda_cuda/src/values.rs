//! Writing a value to memory, and waiting for one, in stream order.
//!
//! A kernel of our own does both: HIP has its wait only on some GPUs and for some memory. There is one
//! kernel for all, so that no write has to load code during a wait.

use std::ptr;
use std::sync::{Arc, LazyLock};

use cuda_abi::driver::CUstreamBatchMemOpParams;
use ptx_jit::Image;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::function::Function;
use crate::graph::capture;
use crate::graph::operation::{Declared, Operation};
use crate::launch::{self, Shape};
use crate::memory::{self, Kind};
use crate::module::Module;
use crate::program::{self, Program};
use crate::stream::Stream;

static PROGRAM: LazyLock<Result<Arc<Program>>> = LazyLock::new(|| {
    let image = Image::from_bytes(include_bytes!("values.ptx"));
    image.and_then(Program::parse).map_err(|error| program::report(&error))
});

/// The kernel's `action`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Action {
    /// Until the difference from the value, taken as signed, is not negative.
    WaitAtLeast = 0,
    WaitEqual = 1,
    /// Until one of the value's bits is set.
    WaitAnd = 2,
    /// Until a bit that the value lacks is clear.
    WaitNor = 3,
    Write = 4,
    Fence = 5,
}

pub struct Step {
    address: u64,
    value: u64,
    action: Action,
    bytes: u32,
}

impl Step {
    pub const FENCE: Self = Step { address: 0, value: 0, action: Action::Fence, bytes: 0 };

    /// A step on 8 bytes of the driver's own, which must outlast it.
    pub fn on_own_word(action: Action, address: u64, value: u64) -> Self {
        Step { address, value, action, bytes: 8 }
    }

    /// A step on the 4 or 8 `bytes` at `address`.
    pub fn new(action: Action, address: u64, bytes: u32, value: u64) -> Result<Self> {
        let place = memory::find(address).ok_or(Error::INVALID_VALUE)?;
        require(place.allocation.kind != Kind::Managed)?;
        require(address.is_multiple_of(bytes.into()) && place.has_room_for(bytes as usize))?;
        Ok(Step { address: place.allocation.device_address() + place.offset, value, action, bytes })
    }
}

fn kernel(life: &Arc<Life>) -> Result<Arc<Function>> {
    let mut module = life.values_module.lock();
    let module = match &*module {
        Some(module) => module,
        None => module.insert(Module::load(life.clone(), PROGRAM.clone()?, None)?),
    };
    Ok(module.function(0))
}

pub struct Batch {
    pub steps: Vec<Step>,
    pub declared: Vec<Declared<CUstreamBatchMemOpParams>>,
}

impl Batch {
    pub fn queue(self: &Arc<Self>, stream: &Stream) -> Result {
        if capture::divert(stream, || Ok(Operation::Values(stream.life.clone(), self.clone())))? {
            return Ok(());
        }
        let (kernel, shape) = (kernel(&stream.life)?, Shape::new([1; 3], [1; 3], 0));
        self.steps.iter().try_for_each(|Step { address, value, action, bytes }| {
            let arguments = [
                ptr::from_ref(address).cast_mut().cast(),
                ptr::from_ref(value).cast_mut().cast(),
                ptr::from_ref(action).cast_mut().cast(),
                ptr::from_ref(bytes).cast_mut().cast(),
            ];
            // SAFETY: these are the kernel's four parameters, and `Step::new` has checked the address.
            unsafe { launch::launch(&kernel, stream, shape, &arguments) }
        })
    }
}
