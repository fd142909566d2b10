//! Links in progress. What they give is PTX, which loads like any other.

use std::sync::Arc;

use cuda_abi::driver::{CUjitInputType as Kind, CUlinkState};
use parking_lot::Mutex;
use ptx_jit::{Image, LinkError, Linker};
use zluda_common::handles::Registry;

use crate::api::JitOptions;
use crate::driver;
use crate::error::{Error, Result};

static LINKS: Registry<Mutex<Link>> = Registry::new();

pub struct Link {
    linker: Linker,
    options: JitOptions,
    /// Once symbols have clashed, the link cannot be completed.
    clash: Option<LinkError>,
    /// Each result, with its NUL. The program may use one until it destroys the link.
    results: Vec<Box<[u8]>>,
}

impl Link {
    pub fn create(options: JitOptions) -> CUlinkState {
        options.finish(None);
        LINKS.insert(Mutex::new(Link {
            linker: Linker::default(),
            options,
            clash: None,
            results: Vec::new(),
        }))
    }

    pub fn get(handle: CUlinkState) -> Result<Arc<Mutex<Self>>> {
        driver::ensure_running()?;
        LINKS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn destroy(handle: CUlinkState) -> Result {
        driver::ensure_running()?;
        LINKS.remove(handle).map(drop).ok_or(Error::INVALID_HANDLE)
    }

    pub fn add(
        &mut self,
        kind: Kind,
        name: &str,
        image: std::result::Result<Image, ptx_jit::Error>,
    ) -> Result {
        let is_host_file = matches!(kind, Kind::CU_JIT_INPUT_OBJECT | Kind::CU_JIT_INPUT_LIBRARY);
        let added = image.map_err(LinkError::from).and_then(|image| match kind {
            Kind::CU_JIT_INPUT_LIBRARY => self.linker.add_library(&image.named(name)),
            _ => self.linker.add(&image.named(name)),
        });
        if let Err(clash @ LinkError::Symbols(_)) = &added {
            self.clash.get_or_insert(clash.clone());
        }
        self.report(added).map_err(|error| match error {
            Error::INVALID_IMAGE if is_host_file => Error::UNKNOWN,
            _ => error,
        })
    }

    pub fn complete(&mut self) -> Result<&mut [u8]> {
        let text = self.clash.clone().map_or_else(|| self.linker.complete(), Err);
        let text = self.report(text)? + "\0";
        Ok(self.results.push_mut(text.into_bytes().into()))
    }

    /// Fills in the program's logs, and gives CUDA's status.
    fn report<T>(&mut self, outcome: std::result::Result<T, LinkError>) -> Result<T> {
        let outcome = outcome.map_err(|error| match error {
            LinkError::Input(error) => (Error::from(&*error), error),
            LinkError::Symbols(error) => (Error::INVALID_SOURCE, error),
        });
        self.options.finish(outcome.as_ref().err().map(|(_, error)| &**error));
        outcome.map_err(|(status, error)| status.because(format_args!("{error:#}")))
    }
}
