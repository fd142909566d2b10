//! A function: one kernel of one module, compiled and loaded when it is first needed.

mod forms;
mod tuned;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};

use cuda_abi::driver::{CUfunction, CUfunction_attribute as Attribute, CUkernel};
use parking_lot::Mutex;
use ptx_jit::system::{Service, spill};
use ptx_jit::{CodeObject, Launch, Options, VariableSpace};
use zluda_common::handles::Registry;

use crate::attributes::{DEFAULT_SHARED_BYTES, MAX_THREADS_PER_BLOCK};
use crate::context::Life;
use crate::device::CAPABILITY;
use crate::error::{Error, Result, require};
use crate::library::Kernel;
use crate::module::Module;
use crate::{driver, hip, program};

static FUNCTIONS: Registry<Function> = Registry::new();

/// What the program has set for a kernel; -1 where it has not. A library's kernel keeps these for
/// each device, through resets.
pub struct Settings {
    max_dynamic_shared: AtomicI32,
    /// Only a hint: a Radeon's shared memory is apart from its cache.
    carveout: AtomicI32,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { max_dynamic_shared: AtomicI32::new(-1), carveout: AtomicI32::new(-1) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Whole,
    /// It can be launched as a part of a larger grid.
    SplitGrid,
    /// The whole, bound to the memory in which a grid's blocks wait for each other.
    Cooperative,
    /// Split too, and with its shared memory in global memory.
    SpilledShared,
}

/// The next launch, as the functions from before CUDA 4 set it up.
#[derive(Clone, Default)]
pub struct Staged {
    pub block: Option<[u32; 3]>,
    pub dynamic_shared: u32,
    pub arguments: Vec<u8>,
}

pub struct Loaded {
    pub hip: hip::Kernel,
    pub resources: hip::Resources,
    /// What of its context's it uses.
    pub services: BTreeSet<Service>,
    /// The bytes of its code object.
    size: usize,
}

pub struct Function {
    handle: usize,
    pub module: Arc<Module>,
    index: usize,
    pub name: CString,
    settings: Arc<Settings>,
    pub staged: Mutex<Staged>,
    variants: [OnceLock<Loaded>; 4],
    loading: Mutex<()>,
    forms: forms::Forms<Arc<Loaded>>,
    usual: OnceLock<tuned::Usual>,
    is_checked: AtomicBool,
    has_atomics: OnceLock<bool>,
}

impl Function {
    pub fn new(module: Arc<Module>, index: usize, settings: Arc<Settings>) -> Arc<Self> {
        let name =
            CString::new(&*module.program.interface().kernels[index].name).unwrap_or_default();
        let (staged, variants, loading, forms, usual, is_checked, has_atomics) = Default::default();
        FUNCTIONS.insert_with(|handle| Function {
            handle,
            module,
            index,
            name,
            settings,
            staged,
            variants,
            loading,
            forms,
            usual,
            is_checked,
            has_atomics,
        })
    }

    #[inline(always)]
    pub fn get(handle: CUfunction) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        FUNCTIONS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    /// Launches and occupancy queries also take a `CUkernel`, which means its function in `life`.
    #[inline(always)]
    pub fn get_or_kernel(handle: CUfunction, life: &Arc<Life>) -> Result<Arc<Self>> {
        Self::get(handle).or_else(|_| Kernel::get(handle.cast())?.function(life))
    }

    pub fn handle(&self) -> CUfunction {
        std::ptr::without_provenance_mut(self.handle)
    }

    pub fn signature(&self) -> &ptx_jit::Kernel {
        &self.module.program.interface().kernels[self.index]
    }

    pub fn loaded(&self) -> Result<&Loaded> {
        self.variant(Variant::Whole)
    }

    pub fn is_loaded(&self) -> bool {
        self.variants[Variant::Whole as usize].get().is_some()
            || self.forms.any().is_some()
            || self.is_checked.load(Ordering::Relaxed)
    }

    /// The `CUkernel` that it is a context's copy of, or null.
    pub fn kernel(&self) -> Result<CUkernel> {
        self.module.library.as_ref().map_or(Ok(std::ptr::null_mut()), |it| it.kernel(self.index))
    }

    /// A failure to load is not kept, as it may be a passing lack of memory.
    pub fn variant(&self, variant: Variant) -> Result<&Loaded> {
        let (slot, spills_shared) =
            (&self.variants[variant as usize], variant == Variant::SpilledShared);
        let split_grid = spills_shared || variant == Variant::SplitGrid;
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        let _loading = self.loading.lock();
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        let code = self.module.program.compile(
            self.index,
            Options { split_grid, spills_shared, ..self.options(Launch::default()) },
        )?;
        if spills_shared {
            tracing::warn!(
                "kernel {} needs more shared memory than this GPU has, so it uses global memory, which is slower",
                self.name.to_string_lossy()
            );
        }
        let loaded = self.load(&code, variant)?;
        Ok(slot.get_or_init(|| loaded))
    }

    fn options(&self, launch: Launch) -> Options {
        Options { gfx: self.module.life.device.gfx.clone(), launch, ..Options::default() }
    }

    fn load(&self, code: &CodeObject, variant: Variant) -> Result<Loaded> {
        self.module.life.device.bind()?;
        let variables = &self.module.program.interface().variables;
        let mut addresses = Cow::from(&self.module.variables.addresses[..]);
        if variant == Variant::Cooperative
            && let Some(grid) = variables.iter().position(|it| it.name == Service::Grid.name())
        {
            addresses.to_mut()[grid] = self.module.life.system.cooperative_grid()?;
        }
        let image = code.bind(&addresses).map_err(|error| program::report(&error))?;
        let hip = hip::Kernel::load(image, &self.name)?;
        let resources = hip.resources()?;
        let services =
            code.variables().filter_map(|it| Service::named(&variables[it].name)).collect();
        Ok(Loaded { hip, resources, services, size: code.size() })
    }

    /// Fails if it cannot be translated. It is not compiled until its first launch is known.
    pub fn check(&self) -> Result {
        if !self.is_loaded() {
            self.module.program.check(self.index, &self.options(Launch::default()))?;
            self.is_checked.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The largest block that its bounds allow.
    #[inline(always)]
    pub fn bound(&self) -> u32 {
        let signature = self.signature();
        let bounds = signature.max_threads.into_iter().chain(signature.required_threads);
        bounds
            .map(|shape| shape.into_iter().fold(1, u32::saturating_mul))
            .fold(MAX_THREADS_PER_BLOCK, u32::min)
    }

    /// Those of a form that is loaded, else of the general one. All have the same shared variables.
    #[inline(always)]
    fn shared_bytes(&self) -> Result<u32> {
        let general = self.variants[Variant::Whole as usize].get();
        Ok(general
            .or_else(|| self.forms.any().map(|it| &**it))
            .map_or_else(|| self.loaded(), Ok)?
            .resources
            .shared_bytes)
    }

    /// The largest block that its bounds and its registers allow.
    pub fn max_threads(&self) -> Result<u32> {
        Ok(self.bound().min(self.loaded()?.resources.max_threads))
    }

    #[inline(always)]
    pub fn max_dynamic_shared(&self) -> Result<u32> {
        let default = DEFAULT_SHARED_BYTES.saturating_sub(self.shared_bytes()?);
        Ok(self.settings.max_dynamic_shared.load(Ordering::Relaxed).try_into().unwrap_or(default))
    }

    /// Whether a block with this much dynamic shared memory has more than the GPU does.
    #[inline(always)]
    pub fn spills(&self, dynamic_shared: usize) -> Result<bool> {
        let total = self.shared_bytes()? as usize + dynamic_shared;
        Ok(total > self.module.life.device.properties.sharedMemPerBlock)
    }

    /// How many such blocks fit a multiprocessor at once; none if they could not be launched.
    pub fn occupancy(&self, threads: i32, dynamic_shared: usize) -> Result<i32> {
        require(threads > 0)?;
        if threads as u32 > self.max_threads()?
            || dynamic_shared > self.max_dynamic_shared()? as usize
        {
            return Ok(0);
        }
        if self.spills(dynamic_shared)? {
            Ok(1)
        } else {
            self.loaded()?.hip.occupancy(threads, dynamic_shared)
        }
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<i32> {
        let interface = self.module.program.interface();
        let resources = || self.loaded().map(|it| it.resources);
        Ok(match attribute {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.max_threads()? as i32,
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => resources()?.shared_bytes as i32,
            Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => resources()?.local_bytes as i32,
            Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => resources()?.registers.max(1) as i32,
            Attribute::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => {
                let constants =
                    interface.variables.iter().filter(|it| it.space == VariableSpace::Const);
                constants.map(|variable| variable.size).sum::<u64>() as i32
            }
            // Libraries such as CUB choose their launch shapes by the PTX's own target.
            Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION => interface.target as i32,
            Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION => CAPABILITY.0 * 10 + CAPABILITY.1,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.max_dynamic_shared()? as i32
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                self.settings.carveout.load(Ordering::Relaxed)
            }
            // The rest concern clusters and a cache mode, neither of which a kernel here has.
            other if other.0 < Attribute::CU_FUNC_ATTRIBUTE_MAX.0 => 0,
            _ => return Err(Error::INVALID_VALUE),
        })
    }

    pub fn set_attribute(&self, attribute: Attribute, value: i32) -> Result {
        let (setting, allowed) = match attribute {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                // Programs go by the capability too, and not only by the limit that we report.
                let total = spill::MOST_DYNAMIC as i32;
                (
                    &self.settings.max_dynamic_shared,
                    0..=total - self.loaded()?.resources.shared_bytes as i32,
                )
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                (&self.settings.carveout, -1..=100)
            }
            _ => return Err(Error::INVALID_VALUE),
        };
        require(allowed.contains(&value))?;
        setting.store(value, Ordering::Relaxed);
        Ok(())
    }
}

/// Ends a function's handle.
pub fn release(function: &Function) {
    FUNCTIONS.remove(function.handle());
}
