//! Opens the library that a stand-in stands in for. On Windows that is always ours.
//!
//! A path with `\.\.\` in it passes `zluda_redirect.dll` unchanged, which would otherwise answer
//! with the stand-in again.

use std::ffi::CStr;
use std::path::PathBuf;

use zluda_common::loader;
use zluda_trace::Target;
use zluda_trace::api::{DRIVER, Library};

/// An open library, which is never closed.
pub struct Real(libloading::Library, String);

pub fn target() -> Target {
    Target::Zluda
}

/// The folder above the stand-ins, which the launcher may have named through a junction.
pub fn our_folder() -> Option<PathBuf> {
    Some(dunce::canonicalize(loader::own_folder()?).ok()?.parent()?.into())
}

/// The real `library`. If there is none, the user is told.
pub fn open(library: &Library) -> Option<Real> {
    let open = || {
        let stand_ins = loader::own_folder().ok_or("the tracer cannot tell where it is")?;
        // The program may free a stand-in, but not what we have been given of it.
        for name in [DRIVER.dll, library.dll] {
            loader::open(stand_ins.join(name))?;
        }
        let ours = our_folder().ok_or("the tracer cannot tell where it is")?;
        let mut as_it_is = ours.as_os_str().to_owned();
        as_it_is.push(format!(r"\.\.\{}", library.dll));
        Ok::<_, String>(Real(loader::open(as_it_is)?, ours.join(library.dll).display().to_string()))
    };
    open()
        .inspect_err(|why| {
            tracing::error!("the tracer has no {} to forward to: {why}", library.dll)
        })
        .ok()
}

impl Real {
    pub fn function(&self, name: &CStr) -> Option<usize> {
        loader::address(&self.0, name)
    }

    pub fn path(&self) -> String {
        self.1.clone()
    }
}

/// Our libraries have every function that their stand-ins have.
pub fn hide(_: usize) {}
