//! Texture and surface references. Each of a module's has a variable for its descriptor.
//!
//! A launch keeps the binding that it was made with. So a descriptor is written by the first launch
//! after it has changed, which waits for the context's earlier work.

use std::ffi::CStr;
use std::sync::Arc;

use cuda_abi::driver::*;
use parking_lot::{Mutex, MutexGuard};
use ptx_jit::Variable;
use ptx_jit::texture::{Descriptor, Reference as Type};
use zluda_common::handles::Registry;

use super::{Format, Resource};
use crate::context::Life;
use crate::driver;
use crate::error::{Error, Result};

static REFERENCES: Registry<Reference> = Registry::new();

pub struct Reference {
    handle: usize,
    ty: Type,
    /// The name and the variable's address of one that a module declares.
    declared: Option<(String, u64)>,
    settings: Mutex<Settings>,
    /// What its variable holds, and the settings' `revision` at the last look.
    written: Mutex<(Descriptor, u64)>,
}

/// What the program has set.
pub struct Settings {
    pub sampler: CUDA_TEXTURE_DESC,
    pub format: (CUarray_format, c_uint),
    pub resource: Option<Resource>,
    revision: u64,
}

impl Reference {
    fn new(ty: Type, declared: Option<(String, u64)>) -> Arc<Self> {
        let address_modes = [CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3];
        let settings = Mutex::new(Settings {
            sampler: CUDA_TEXTURE_DESC { addressMode: address_modes, ..Default::default() },
            format: (CUarray_format::CU_AD_FORMAT_FLOAT, 1),
            resource: None,
            revision: 0,
        });
        REFERENCES.insert_with(|handle| Self {
            handle,
            ty,
            declared,
            settings,
            written: Mutex::default(),
        })
    }

    /// A texture reference of no module.
    pub fn create() -> CUtexref {
        Self::new(Type::Texture, None).handle()
    }

    pub fn get<H>(handle: *mut H, ty: Type) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        REFERENCES.get(handle).filter(|it| it.ty == ty).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle<H>(&self) -> *mut H {
        std::ptr::without_provenance_mut(self.handle)
    }

    /// A module's reference lasts as long as the module.
    pub fn destroy(&self) {
        if self.declared.is_none() {
            REFERENCES.remove(self.handle::<()>());
        }
    }

    pub fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock()
    }

    pub fn change(&self, change: impl FnOnce(&mut Settings) -> Result) -> Result {
        let mut settings = self.settings.lock();
        settings.revision += 1;
        change(&mut settings)
    }

    fn update(&self, life: &Life) -> Result {
        let (mut written, settings) = (self.written.lock(), self.settings.lock());
        let Some((_, address)) = self.declared.as_ref().filter(|_| written.1 != settings.revision)
        else {
            return Ok(());
        };
        let (descriptor, revision) = (settings.descriptor(self.ty)?, settings.revision);
        drop(settings);
        if descriptor != written.0 {
            life.synchronize()?;
            // SAFETY: the variable is a descriptor, and its module is being launched from.
            unsafe { life.objects.write(*address, &descriptor) }?;
        }
        *written = (descriptor, revision);
        Ok(())
    }
}

impl Settings {
    fn descriptor(&self, ty: Type) -> Result<Descriptor> {
        match self.resource {
            None => Ok(Descriptor::default()),
            Some(ref array) if ty == Type::Surface => array.surface(),
            // The format may be set after the memory.
            Some(Resource::Buffer { address, bytes, .. }) => {
                let format = Format::new(self.format.0, self.format.1)?;
                Resource::buffer(address, bytes, format)?.texture(&self.sampler, None)
            }
            Some(ref resource) => resource.texture(&self.sampler, None),
        }
    }
}

/// Those of one module.
pub struct References(Vec<Arc<Reference>>);

impl References {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn new(variables: &[Variable], addresses: &[u64]) -> Self {
        let reference = |(variable, &address): (&Variable, &u64)| {
            let (ty, name) = Type::of_variable(&variable.name)?;
            Some(Reference::new(ty, Some((name.to_owned(), address))))
        };
        Self(variables.iter().zip(addresses).filter_map(reference).collect())
    }

    /// The reference of this name, if it has the type `ty` or that is `None`.
    pub fn find(&self, name: &CStr, ty: Option<Type>) -> Result<&Reference> {
        let is_named = |it: &Reference| {
            it.declared.as_ref().is_some_and(|it| it.0.as_bytes() == name.to_bytes())
        };
        let found = self.0.iter().find(|it| is_named(it) && ty.is_none_or(|ty| ty == it.ty));
        found.map(|it| &**it).ok_or(Error::NOT_FOUND)
    }

    /// Brings the descriptors up to date for a launch.
    #[inline(always)]
    pub fn update(&self, life: &Life) -> Result {
        self.0.iter().try_for_each(|reference| reference.update(life))
    }
}

impl Drop for References {
    fn drop(&mut self) {
        for reference in &self.0 {
            REFERENCES.remove(reference.handle::<()>());
        }
    }
}
