//! Kernel launches: CUDA's checks, and grids that are too large for HIP.

use std::ffi::c_void;

use crate::attributes::{MAX_BLOCK, MAX_GRID};
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::function::{Function, Loaded};
use crate::hip;
use crate::stream::Stream;

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

impl Shape {
    fn check(&self, function: &Function) -> Result {
        let within = |sizes: [u32; 3], limits: [u32; 3]| {
            sizes.into_iter().zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
        };
        require(within(self.grid, MAX_GRID) && within(self.block, MAX_BLOCK))?;
        require(self.block.iter().product::<u32>() <= function.max_threads()?)?;
        require(function.signature().required_threads.is_none_or(|shape| shape == self.block))?;
        require(self.dynamic_shared <= function.max_dynamic_shared()?)
    }
}

/// Prints what earlier kernels have printed, and sets up what this one uses.
fn ready<'k>(kernel: &'k Loaded, life: &Life) -> Result<&'k hip::Kernel> {
    life.system.console.flush();
    for &service in &kernel.services {
        life.system.prepare(service, life.device, kernel.resources.local_bytes)?;
    }
    Ok(&kernel.hip)
}

/// # Safety
/// `arguments` must point to a value for each of the function's parameters.
pub unsafe fn launch(
    function: &Function,
    stream: &Stream,
    shape: Shape,
    arguments: &[*mut c_void],
) -> Result {
    if function.module.life.id != stream.life.id {
        return Err(Error::INVALID_HANDLE);
    }
    shape.check(function)?;
    function.module.references.update(&stream.life)?;
    let Shape { grid: [width, height, depth], block, dynamic_shared } = shape;
    // HIP counts a dimension's threads in 32 bits. CUDA's limits let only x exceed that.
    let widest = u32::MAX / block[0];
    if width <= widest {
        let kernel = ready(function.loaded()?, &stream.life)?;
        // SAFETY: by this function's contract.
        return unsafe {
            kernel.launch(&*stream.work()?, shape.grid, block, dynamic_shared, arguments)
        };
    }
    let kernel = ready(function.loaded_for_split_grid()?, &stream.life)?;
    let work = stream.work()?;
    for first in (0..width).step_by(widest as usize) {
        let placement = [&first, &width].map(|value| std::ptr::from_ref(value).cast_mut().cast());
        let part = [widest.min(width - first), height, depth];
        // SAFETY: this variant takes the first block and the whole width after the others.
        unsafe {
            kernel.launch(&work, part, block, dynamic_shared, &[arguments, &placement].concat())
        }?;
    }
    Ok(())
}
