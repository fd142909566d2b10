//! A module's `.global` and `.const` variables.
//!
//! Each kernel is a code object of its own, and HIP cannot share variables between those. So the
//! variables are allocated here, once, and their addresses are bound into each kernel as it loads.

use std::sync::Arc;

use ptx_jit::{TRAP_FLAG, Variable};

use crate::context::{Context, Life};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::hip;
use crate::memory::{self, Kind};

/// The storage of a module's variables.
pub struct Variables {
    /// One for each variable of the interface.
    pub addresses: Vec<u64>,
    /// The start and the id of each allocation.
    allocations: Vec<(u64, Option<u64>)>,
}

impl Variables {
    /// Allocates and initialises each variable for whose index `elsewhere` has no address.
    pub fn new(
        life: &Arc<Life>,
        variables: &[Variable],
        elsewhere: impl Fn(usize) -> Option<u64>,
    ) -> Result<Self> {
        let mut this = Variables { addresses: Vec::new(), allocations: Vec::new() };
        for (index, variable) in variables.iter().enumerate() {
            let address = match elsewhere(index) {
                Some(address) => address,
                None if variable.name == TRAP_FLAG => life.trap_flag()?,
                None => this.allocate(life, variable)?,
            };
            this.addresses.push(address);
        }
        if !this.allocations.is_empty() {
            // A stream of its own: the program's may be busy, waiting for the host, or capturing.
            let stream = hip::Stream::new(0)?;
            for (index, variable) in variables.iter().enumerate() {
                if variable.name != TRAP_FLAG && elsewhere(index).is_none() {
                    this.initialize(&stream, variable, this.addresses[index])?;
                }
            }
        }
        Ok(this)
    }

    fn allocate(&mut self, life: &Arc<Life>, variable: &Variable) -> Result<u64> {
        /// What HIP aligns every allocation to.
        const ALIGNMENT: u64 = 256;
        let kind = if variable.managed { Kind::Managed } else { Kind::Device };
        let size = variable.size.max(1).saturating_add(variable.align.saturating_sub(ALIGNMENT));
        let start = memory::allocate(life, kind, size as usize, true)?;
        self.allocations.push((start, memory::find(start).map(|place| place.allocation.id)));
        Ok(start.next_multiple_of(variable.align))
    }

    fn initialize(&self, stream: &hip::Stream, variable: &Variable, address: u64) -> Result {
        let mut bytes = variable.initial.clone();
        for pointer in &variable.pointers {
            let place = pointer.offset as usize..pointer.offset as usize + size_of::<u64>();
            bytes.resize(bytes.len().max(place.end), 0);
            let target = self.addresses[pointer.target].wrapping_add_signed(pointer.addend);
            bytes[place].copy_from_slice(&target.to_le_bytes());
        }
        let zeros = variable.size as usize - bytes.len();
        // SAFETY: both ranges lie in the variable's allocation, and `bytes` outlives the wait.
        unsafe {
            if zeros > 0 {
                stream.fill(address + bytes.len() as u64, 0, hip::Pattern::Byte(0), zeros, 1)?;
            }
            if !bytes.is_empty() {
                stream.copy(
                    (address, 0),
                    (bytes.as_ptr().expose_provenance() as u64, 0),
                    bytes.len(),
                    1,
                )?;
            }
        }
        stream.synchronize()
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for &(start, id) in &self.allocations {
            // If the context has ended, they have gone with it and the address may be another's.
            let _ = memory::free(start, |allocation| Some(allocation.id) == id);
        }
    }
}

/// A library's `.managed` variables. All contexts share them, and the runtime asks for their
/// addresses before it has any. So they live in a context that the program never sees.
pub struct Managed {
    context: Arc<Context>,
    addresses: Vec<Option<u64>>,
}

impl Managed {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        let is_managed = |index: usize| variables[index].managed;
        let mut pointers = variables.iter().filter(|it| it.managed).flat_map(|it| &it.pointers);
        if pointers.any(|pointer| !is_managed(pointer.target)) {
            let why =
                "a managed variable is initialised with the address of one that is not managed";
            return Err(Error::NOT_SUPPORTED.because(why));
        }
        let mut this =
            Self { context: Context::new(Device::get(0)?, false, 0), addresses: Vec::new() };
        this.context.activate()?;
        let unneeded = |index| (!is_managed(index)).then_some(0);
        let mut storage = Variables::new(&this.context.enter()?, variables, unneeded)?;
        // The context frees them.
        storage.allocations.clear();
        let addresses = variables.iter().zip(&storage.addresses);
        this.addresses = addresses.map(|(it, &address)| it.managed.then_some(address)).collect();
        Ok(this)
    }

    /// That of the variable at `index` of the interface, if it is managed.
    pub fn address(&self, index: usize) -> Option<u64> {
        self.addresses[index]
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let _ = self.context.destroy();
    }
}
