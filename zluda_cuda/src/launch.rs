//! Kernel launches: CUDA's checks, and grids that are too large for HIP.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_abi::driver::CUresult;

use crate::attributes::{MAX_BLOCK, MAX_GRID};
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::function::{Function, Loaded, Variant};
use crate::graph::capture;
use crate::graph::operation::{Call, Operation};
use crate::hip;
use crate::stream::Stream;

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// Whether all its blocks must run at once, so that they can wait for each other.
    pub cooperative: bool,
}

impl Shape {
    pub fn new(grid: [u32; 3], block: [u32; 3], dynamic_shared: u32) -> Self {
        Shape { grid, block, dynamic_shared, cooperative: false }
    }

    /// HIP counts a dimension's threads in 32 bits. CUDA's limits let only x exceed that.
    fn widest(&self) -> u32 {
        u32::MAX / self.block[0]
    }

    /// The form of the function that this launch needs.
    pub fn variant<'f>(&self, function: &'f Function) -> Result<&'f Loaded> {
        let spills = function.spills(self.dynamic_shared as usize)?;
        function.variant(match self.grid[0] > self.widest() {
            _ if spills => Variant::SpilledShared,
            _ if self.cooperative => Variant::Cooperative,
            true => Variant::SplitGrid,
            false => Variant::Whole,
        })
    }

    pub fn check(&self, function: &Function) -> Result {
        self.check_sizes(function)?;
        self.check_resources(function)
    }

    #[inline(always)]
    fn check_sizes(&self, function: &Function) -> Result {
        let within = |sizes: [u32; 3], limits: [u32; 3]| {
            sizes.into_iter().zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
        };
        require(within(self.grid, MAX_GRID) && within(self.block, MAX_BLOCK))?;
        require(self.block.iter().product::<u32>() <= function.bound())?;
        require(function.signature().required_threads.is_none_or(|shape| shape == self.block))
    }

    #[inline(always)]
    fn check_resources(&self, function: &Function) -> Result {
        require(self.dynamic_shared <= function.max_dynamic_shared()?)?;
        if self.cooperative { self.check_residence(function) } else { Ok(()) }
    }

    fn check_residence(&self, function: &Function) -> Result {
        let gpu = &function.module.life.device.properties;
        if gpu.cooperativeLaunch == 0 {
            return Err(Error::unsupported("a cooperative launch, with this GPU or ROCm,"));
        }
        if function.spills(self.dynamic_shared as usize)? {
            return Err(Error::unsupported(
                "a cooperative launch with more shared memory than the GPU has",
            ));
        }
        let each = function
            .occupancy(self.block.iter().product::<u32>() as i32, self.dynamic_shared as usize)?;
        let fits = self.grid.map(u64::from).iter().product::<u64>()
            <= (each * gpu.multiProcessorCount) as u64;
        fits.then_some(()).ok_or(Error(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE))
    }
}

/// The list of a kernel's arguments, which lie in order from `start`.
pub fn pointers_into(kernel: &ptx_jit::Kernel, start: *mut u8) -> Vec<*mut c_void> {
    kernel.parameters.iter().map(|it| start.wrapping_add(it.offset as usize).cast()).collect()
}

/// Prints what earlier kernels have printed, and sets up what this one uses.
#[inline(always)]
fn ready<'k>(kernel: &'k Loaded, life: &Life) -> Result<&'k hip::Kernel> {
    life.system.console.flush();
    for &service in &kernel.services {
        life.system.prepare(service, life.device, kernel.resources.local_bytes)?;
    }
    Ok(&kernel.hip)
}

/// # Safety
/// `arguments` must point to a value for each of the function's parameters.
#[inline(always)]
pub unsafe fn launch(
    function: &Arc<Function>,
    stream: &Stream,
    shape: Shape,
    arguments: &[*mut c_void],
) -> Result {
    if function.module.life.id != stream.life.id {
        return Err(Error::INVALID_HANDLE);
    }
    // SAFETY: by this function's contract.
    let call = || unsafe { Call::new(function.clone(), shape, arguments) };
    if capture::divert(stream, || call().map(Operation::Kernel))? {
        return Ok(());
    }
    // SAFETY: by this function's contract.
    unsafe {
        let Some(form) = function.usual(&shape) else {
            return check_and_launch(function, stream, shape, arguments);
        };
        stream.life.system.console.flush();
        form.hip.launch(
            &*stream.work()?,
            shape.grid,
            shape.block,
            shape.dynamic_shared,
            arguments,
            false,
        )
    }
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn check_and_launch(
    function: &Function,
    stream: &Stream,
    shape: Shape,
    arguments: &[*mut c_void],
) -> Result {
    shape.check_sizes(function)?;
    let widest = shape.widest();
    let is_plain = !shape.cooperative && shape.grid[0] <= widest;
    // SAFETY: by this function's contract.
    let tuned = is_plain.then(|| unsafe { function.tuned(&shape, arguments) }).flatten();
    shape.check_resources(function)?;
    function.module.references.update(&stream.life)?;
    let Shape { grid: [width, height, depth], block, dynamic_shared, cooperative } = shape;
    let spills = function.spills(dynamic_shared as usize)?;
    let kernel = match tuned.filter(|_| !spills) {
        Some(form) => {
            function.note_usual(&shape, form);
            form
        }
        None => shape.variant(function)?,
    };
    let kernel = ready(kernel, &stream.life)?;
    let pool = spills.then(|| stream.life.system.spill_pool()).transpose()?;
    let work = stream.work()?;
    if width <= widest && pool.is_none() {
        // SAFETY: by this function's contract.
        return unsafe {
            kernel.launch(&work, shape.grid, block, dynamic_shared, arguments, cooperative)
        };
    }
    for first in (0..width).step_by(widest as usize) {
        let spill = pool.map(|address| [address as u32, (address >> 32) as u32, dynamic_shared]);
        let added = [&first, &width].into_iter().chain(spill.iter().flatten());
        let added = Vec::from_iter(added.map(|value| std::ptr::from_ref(value).cast_mut().cast()));
        let part = [widest.min(width - first), height, depth];
        // SAFETY: this variant takes the first block and the whole width after the others, and then
        // what spilling needs.
        unsafe {
            kernel.launch(
                &work,
                part,
                block,
                if pool.is_some() { 0 } else { dynamic_shared },
                &[arguments, &added].concat(),
                false,
            )
        }?;
    }
    Ok(())
}
