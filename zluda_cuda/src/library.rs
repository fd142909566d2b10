//! Libraries and their kernels, which belong to no context.
//!
//! A library is not even parsed until something in it is needed: a program may register hundreds
//! and use a few, and one without usable PTX must fail only when it is used.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use cuda_abi::driver::{CUdevice, CUkernel, CUlibrary};
use parking_lot::Mutex;
use ptx_jit::Image;
use zluda_common::handles::Registry;

use crate::context::{Life, unique_id};
use crate::device::Device;
use crate::driver;
use crate::error::{Error, Result};
use crate::function::{Function, Settings};
use crate::module::{self, Module};
use crate::program::{self, Program};
use crate::variables::Managed;

static LIBRARIES: Registry<Library> = Registry::new();
static KERNELS: Registry<Kernel> = Registry::new();

pub struct Library {
    handle: usize,
    pub id: u64,
    image: std::result::Result<Image, ptx_jit::Error>,
    program: OnceLock<Result<Arc<Program>>>,
    managed: OnceLock<Result<Option<Managed>>>,
    /// The handles given out, by kernel index.
    kernels: Mutex<HashMap<usize, usize>>,
    settings: Mutex<HashMap<(usize, CUdevice), Arc<Settings>>>,
}

impl Library {
    pub fn load(image: std::result::Result<Image, ptx_jit::Error>) -> Result<CUlibrary> {
        if let Err(damaged @ ptx_jit::Error::DamagedImage(_)) = &image {
            return Err(program::report(damaged));
        }
        let (program, managed, kernels, settings) = Default::default();
        let library = |handle| Library {
            handle,
            id: unique_id(),
            image,
            program,
            managed,
            kernels,
            settings,
        };
        Ok(LIBRARIES.insert_with(library).handle())
    }

    pub fn get(handle: CUlibrary) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        LIBRARIES.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle(&self) -> CUlibrary {
        std::ptr::without_provenance_mut(self.handle)
    }

    pub fn unload(&self) -> Result {
        LIBRARIES.remove(self.handle());
        KERNELS.remove_where(|kernel| kernel.library.id == self.id);
        module::unload_all_of(self)
    }

    pub fn program(&self) -> Result<&Arc<Program>> {
        let parse = || {
            let image = self.image.as_ref().map_err(program::report)?;
            Program::parse(image.clone()).map_err(|error| program::report(&error))
        };
        self.program.get_or_init(parse).as_ref().map_err(|error| *error)
    }

    /// Its managed variables, if it has any. They are allocated on first use.
    pub fn managed(&self) -> Result<Option<&Managed>> {
        let variables = &self.program()?.interface().variables;
        let any = || variables.iter().any(|it| it.managed);
        let allocate = || any().then(|| Managed::new(variables)).transpose();
        self.managed.get_or_init(allocate).as_ref().map(Option::as_ref).map_err(|error| *error)
    }

    /// Its module in a context, loaded on first use.
    pub fn module(self: &Arc<Self>, life: &Arc<Life>) -> Result<Arc<Module>> {
        let program = self.program()?;
        let mut modules = life.library_modules.lock();
        if let Some(module) = modules.get(&self.id) {
            return Ok(module.clone());
        }
        let module = Module::load(life.clone(), program.clone(), Some(self.clone()))?;
        modules.insert(self.id, module.clone());
        Ok(module)
    }

    /// The handle of the kernel at `index` of the interface.
    pub fn kernel(self: &Arc<Self>, index: usize) -> Result<CUkernel> {
        let name = &self.program()?.interface().kernels[index].name;
        let create = || {
            let name = CString::new(&**name).unwrap_or_default();
            KERNELS.insert::<()>(Kernel { library: self.clone(), index, name }).addr()
        };
        Ok(std::ptr::without_provenance_mut(
            *self.kernels.lock().entry(index).or_insert_with(create),
        ))
    }

    pub fn settings(&self, index: usize, device: &Device) -> Arc<Settings> {
        self.settings.lock().entry((index, device.ordinal)).or_default().clone()
    }
}

pub struct Kernel {
    pub library: Arc<Library>,
    pub index: usize,
    pub name: CString,
}

impl Kernel {
    pub fn get(handle: CUkernel) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        KERNELS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    /// The kernel in a context.
    pub fn function(&self, life: &Arc<Life>) -> Result<Arc<Function>> {
        Ok(self.library.module(life)?.function(self.index))
    }

    /// Calls `ask` with the kernel on `device`. Only HIP knows a kernel's resources, so where the
    /// thread has no context on that device, the primary one is borrowed.
    pub fn on_device<T>(
        &self,
        device: &'static Device,
        ask: impl FnOnce(&Function) -> Result<T>,
    ) -> Result<T> {
        if let Some(life) =
            Life::current().ok().filter(|life| life.device.ordinal == device.ordinal)
        {
            return ask(&*self.function(&life)?);
        }
        let context = device.retain_primary()?;
        let answer = context.enter().and_then(|life| ask(&*self.function(&life)?));
        device.release_primary()?;
        answer
    }
}
