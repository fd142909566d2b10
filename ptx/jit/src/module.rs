//! Images and modules: what a program loads, before any of it is compiled.

use std::ffi::c_void;

use ptx_ir::{Diagnostic, Interface};

use crate::{Digest, Error, Linker, digest};

/// What diagnostics call the text of several units.
const LINKED_NAME: &str = "linked.ptx";

/// A copy of an image's PTX, neither decompressed nor parsed yet.
#[derive(Clone, Debug)]
pub struct Image(pub(crate) ptx_fatbin::Image);

impl Image {
    /// Reads the contents of a file: PTX text or a fatbin.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self(ptx_fatbin::Image::from_bytes(bytes)?))
    }

    /// Reads the fatbins in an object file or a static library of the host's.
    pub fn from_host_file(mut bytes: &[u8]) -> Result<Self, Error> {
        let mut fatbins = Vec::new();
        while let Some(start) = memchr::memmem::find(bytes, &ptx_fatbin::SIGNATURE) {
            // A signature that no fatbin follows is chance.
            let size = ptx_fatbin::size_of_first(&bytes[start..]).unwrap_or(0);
            fatbins.extend(&bytes[start..start + size]);
            bytes = &bytes[start + size.max(1)..];
        }
        if fatbins.is_empty() {
            return Err(Error::DamagedImage("the object or library has no fatbin".into()));
        }
        Self::from_bytes(&fatbins)
    }

    /// Gives the name by which diagnostics call it, such as the path of its file.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self(self.0.named(name))
    }

    /// Reads a fatbin wrapper, a fatbin, or PTX text that ends in a NUL.
    ///
    /// # Safety
    /// `image` must point to one of those or to an ELF file, readable throughout the call.
    pub unsafe fn from_pointer(image: *const c_void) -> Result<Self, Error> {
        // SAFETY: the contract is the same.
        Ok(Self(unsafe { ptx_fatbin::Image::from_pointer(image) }?))
    }
}

impl From<ptx_fatbin::Image> for Image {
    fn from(image: ptx_fatbin::Image) -> Self {
        Self(image)
    }
}

pub(crate) fn text_of(unit: &ptx_fatbin::Unit) -> Result<String, Error> {
    let text = unit.text()?;
    if !text.contains(".version") {
        let message = "the image is neither a fatbin nor PTX, which has a `.version` directive";
        return Err(Error::DamagedImage(message.into()));
    }
    Ok(text)
}

/// PTX whose syntax has been checked.
#[derive(Debug)]
pub struct Module {
    ptx: ptx_ir::Module,
    pub(crate) digest: Digest,
    /// What diagnostics call its text.
    pub(crate) name: String,
}

impl Module {
    /// Decompresses, links and parses `image`. No kernel is translated, and no worker starts.
    pub fn new(image: &Image) -> Result<Self, Error> {
        let alone =
            if let [unit] = image.0.units() { Some((unit.name(), text_of(unit)?)) } else { None };
        let (name, source) = match alone {
            Some((name, text)) if !ptx_ir::Linker::may_complete(&text) => (name, text),
            Some((name, _)) => (name, Linker::join(image)?),
            // A name that stays undefined fails only the kernels that use it.
            None => (LINKED_NAME.to_owned(), Linker::join(image)?),
        };
        let digest = digest(source.as_bytes());
        let ptx = ptx_ir::Module::parse(source).map_err(|it| it.in_file(&name))?;
        Ok(Self { ptx, digest, name })
    }

    /// Its kernels and variables.
    pub fn interface(&self) -> &Interface {
        self.ptx.interface()
    }

    /// Its PTX text.
    pub fn source(&self) -> &str {
        self.ptx.source()
    }

    /// The reason for each kernel that cannot be translated, in source order. It takes time in
    /// proportion to the text, and starts no worker. What depends on the GPU, such as a stack that
    /// is too large for it, shows only when the kernel is compiled.
    pub fn untranslatable(&self) -> Vec<Diagnostic> {
        self.ptx.untranslatable().into_iter().map(|it| it.in_file(&self.name)).collect()
    }
}
