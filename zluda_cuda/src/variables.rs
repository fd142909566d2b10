//! A module's `.global` and `.const` variables.
//!
//! Each kernel is a code object of its own, and HIP cannot share variables between those. So the
//! variables are allocated here, once, and their addresses are bound into each kernel as it loads.

use std::sync::Arc;

use ptx_jit::{TRAP_FLAG, Variable};

use crate::context::Life;
use crate::error::Result;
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
    pub fn new(life: &Arc<Life>, variables: &[Variable]) -> Result<Self> {
        let mut this = Variables { addresses: Vec::new(), allocations: Vec::new() };
        for variable in variables {
            let address = if variable.name == TRAP_FLAG {
                life.trap_flag()
            } else {
                this.allocate(life, variable)
            };
            this.addresses.push(address?);
        }
        if !this.allocations.is_empty() {
            // A stream of its own: the program's may be busy, waiting for the host, or capturing.
            let stream = hip::Stream::new(0)?;
            for (variable, &address) in variables.iter().zip(&this.addresses) {
                if variable.name != TRAP_FLAG {
                    this.initialize(&stream, variable, address)?;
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
