//! A module's `.global` and `.const` variables.
//!
//! Each kernel is a code object of its own, and HIP cannot share variables between those. So the
//! variables are allocated here, once, and their addresses are bound into each kernel as it loads.

use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use ptx_jit::Variable;
use ptx_jit::system::Service;

use crate::context::{Context, Life};
use crate::device::Device;
use crate::error::Result;
use crate::hip;
use crate::memory::{self, Kind};
use crate::system::Literals;

/// The storage of a module's variables.
pub struct Variables {
    /// One for each variable of the interface.
    pub addresses: Vec<u64>,
    /// The start and the id of each allocation.
    allocations: Vec<(u64, Option<u64>)>,
    /// A module may have thousands of string literals, so they share an allocation.
    literals: Literals,
}

impl Variables {
    /// Allocates and initialises each variable for whose index `elsewhere` has no address.
    pub fn new(
        life: &Arc<Life>,
        variables: &[Variable],
        elsewhere: impl Fn(usize) -> Option<u64>,
    ) -> Result<Self> {
        let is_own = |index| elsewhere(index).is_none();
        let mut packed = Vec::new();
        let mut pack = |(index, variable): (usize, &Variable)| {
            let start = packed.len();
            packed.extend(variable.literal().filter(|_| is_own(index))?);
            packed.resize(start + variable.size as usize, 0);
            Some(start as u64)
        };
        let offsets: Vec<_> = variables.iter().enumerate().map(&mut pack).collect();
        let mut this =
            Variables { addresses: Vec::new(), allocations: Vec::new(), literals: packed.into() };
        let (mut literals, mut apart) = (0, Vec::new());
        if !this.literals.is_empty() {
            literals = this.allocate(life, Kind::Device, this.literals.len() as u64, 1)?;
            life.system.console.add_literals(literals, &this.literals);
        }
        for (index, (variable, offset)) in variables.iter().zip(offsets).enumerate() {
            let address = match (elsewhere(index), Service::named(&variable.name), offset) {
                (Some(address), ..) => address,
                (_, Some(service), _) => life.system.address(service)?,
                (.., Some(offset)) => literals + offset,
                _ => {
                    apart.push(index);
                    let kind = if variable.managed { Kind::Managed } else { Kind::Device };
                    this.allocate(life, kind, variable.size, variable.align)?
                }
            };
            this.addresses.push(address);
        }
        if !this.allocations.is_empty() {
            // A stream of its own: the program's may be busy, waiting for the host, or capturing.
            let stream = hip::Stream::new(0)?;
            // SAFETY: each was allocated above, with that size.
            unsafe {
                initialize(&stream, literals, &this.literals, this.literals.len())?;
                for index in apart {
                    let (variable, address) = (&variables[index], this.addresses[index]);
                    let mut bytes = variable.initial.clone();
                    variable
                        .pointers
                        .iter()
                        .for_each(|it| it.write(&mut bytes, this.addresses[it.target]));
                    initialize(&stream, address, &bytes, variable.size as usize)?;
                }
            }
        }
        Ok(this)
    }

    fn allocate(&mut self, life: &Arc<Life>, kind: Kind, size: u64, align: u64) -> Result<u64> {
        /// What HIP aligns every allocation to.
        const ALIGNMENT: u64 = 256;
        let size = size.max(1).saturating_add(align.saturating_sub(ALIGNMENT));
        let start = memory::allocate(life, kind, size as usize, true)?;
        self.allocations.push((start, memory::find(start).map(|place| place.allocation.id)));
        Ok(start.next_multiple_of(align))
    }
}

/// Writes `bytes`, and zeros after them.
///
/// # Safety
/// `size` bytes from `address` must lie in one allocation, and be no fewer than `bytes`.
unsafe fn initialize(stream: &hip::Stream, address: u64, bytes: &[u8], size: usize) -> Result {
    let (zeros, source) = (size - bytes.len(), bytes.as_ptr().expose_provenance() as u64);
    // SAFETY: by this function's contract, and `bytes` outlives the wait.
    unsafe {
        if zeros > 0 {
            stream.fill(address + bytes.len() as u64, 0, hip::Pattern::Byte(0), zeros, 1)?;
        }
        if !bytes.is_empty() {
            stream.copy((address, 0), (source, 0), bytes.len(), 1)?;
        }
    }
    stream.synchronize()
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
    /// Where the variables lay when the pointers to them were last written. At first only the managed
    /// ones have a place.
    targets: Mutex<Vec<u64>>,
}

impl Managed {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        let is_managed = |index: usize| variables[index].managed;
        let context = Context::new(Device::get(0)?, false, 0);
        let mut this = Self { context, addresses: Vec::new(), targets: Mutex::default() };
        this.context.activate()?;
        let unneeded = |index| (!is_managed(index)).then_some(0);
        let mut storage = Variables::new(&this.context.enter()?, variables, unneeded)?;
        // The context frees them.
        storage.allocations.clear();
        let addresses = variables.iter().zip(&storage.addresses);
        this.addresses = addresses.map(|(it, &address)| it.managed.then_some(address)).collect();
        *this.targets.get_mut() = storage.addresses.clone();
        Ok(this)
    }

    /// Makes their pointers to other variables lead to those of the module that has `addresses`,
    /// unless the program has changed them.
    pub fn point_to(&self, variables: &[Variable], addresses: &[u64]) {
        let mut targets = self.targets.lock();
        for (variable, &address) in variables.iter().zip(addresses).filter(|it| it.0.managed) {
            for pointer in variable.pointers.iter().filter(|it| !variables[it.target].managed) {
                let place =
                    ptr::with_exposed_provenance_mut::<u8>((address + pointer.offset) as usize);
                // SAFETY: it lies in the variable, which is managed memory that `self` keeps.
                let bytes = unsafe { std::slice::from_raw_parts_mut(place, pointer.bytes.len()) };
                if *bytes == *pointer.value(targets[pointer.target]) {
                    bytes.copy_from_slice(&pointer.value(addresses[pointer.target]));
                }
            }
        }
        *targets = addresses.to_vec();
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
