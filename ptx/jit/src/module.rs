//! Images and modules: what a program loads, before any of it is compiled.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::OnceLock;

use ptx_ir::{Diagnostic, Interface};

use crate::outline::{ALL_NEEDS, Outline};
use crate::{Digest, Error, Linker, digest};

/// What diagnostics call the text of several units.
const LINKED_NAME: &str = "linked.ptx";
/// From this many bytes on, a module is worth skimming.
const LARGE: usize = 1 << 20;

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

    /// The bytes of PTX that it claims to hold.
    pub fn size(&self) -> usize {
        self.0.size()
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

pub(crate) fn text_of(unit: ptx_fatbin::Unit) -> Result<String, Error> {
    let text = unit.into_text()?;
    if !text.contains(".version") {
        let message = "the image is neither a fatbin nor PTX, which has a `.version` directive";
        return Err(Error::DamagedImage(message.into()));
    }
    Ok(text)
}

/// PTX whose interface is known.
#[derive(Debug)]
pub struct Module {
    /// All of it, or if it is skimmed, all but the bodies of its kernels.
    ptx: ptx_ir::Module,
    skimmed: Option<Skimmed>,
    digest: OnceLock<Digest>,
    /// What diagnostics call its text.
    pub(crate) name: String,
}

#[derive(Debug)]
struct Skimmed {
    source: String,
    outline: Outline,
    shared_digest: Digest,
}

/// What a worker is given to parse.
pub(crate) struct Text<'a> {
    pub digest: Digest,
    pieces: [&'a str; 2],
}

impl Text<'_> {
    pub fn joined(&self) -> Cow<'_, str> {
        if self.pieces[1].is_empty() { self.pieces[0].into() } else { self.pieces.concat().into() }
    }
}

impl Module {
    /// Decompresses, links and parses `image`. No kernel is translated, and no worker starts.
    pub fn new(image: &Image) -> Result<Self, Error> {
        let (name, source) = read(image.clone())?;
        Self::parse(name, source)
    }

    /// The same, but the kernels of a large module are left unread. A syntax error in one then fails only that.
    pub fn skimmed(image: Image) -> Result<Self, Error> {
        let (name, source) = read(image)?;
        let outlined = (source.len() >= LARGE).then(|| Outline::of(&source)).flatten();
        let Some((outline, Ok(ptx))) =
            outlined.map(|(it, hollow)| (it, ptx_ir::Module::parse(hollow)))
        else {
            return Self::parse(name, source);
        };
        let skimmed = Skimmed { shared_digest: digest(outline.shared.as_bytes()), source, outline };
        Ok(Self { ptx, skimmed: Some(skimmed), digest: OnceLock::new(), name })
    }

    fn parse(name: String, source: String) -> Result<Self, Error> {
        let ptx = ptx_ir::Module::parse(source).map_err(|it| it.in_file(&name))?;
        Ok(Self { ptx, skimmed: None, digest: OnceLock::new(), name })
    }

    /// Its kernels and variables.
    pub fn interface(&self) -> &Interface {
        self.ptx.interface()
    }

    /// Its PTX text.
    pub fn source(&self) -> &str {
        self.skimmed.as_ref().map_or(self.ptx.source(), |it| &it.source)
    }

    /// The reason for each kernel that cannot be translated, in source order. It takes time in
    /// proportion to the text, and starts no worker. What depends on the GPU, such as a stack that
    /// is too large for it, shows only when the kernel is compiled.
    pub fn untranslatable(&self) -> Vec<Diagnostic> {
        let faults = match &self.skimmed {
            Some(it) => ptx_ir::Module::parse(it.source.clone())
                .map_or_else(|it| vec![it], |it| it.untranslatable()),
            None => self.ptx.untranslatable(),
        };
        faults.into_iter().map(|it| it.in_file(&self.name)).collect()
    }

    /// Whether the kernel's own body seems to have an atomic outside shared memory.
    pub fn has_atomics(&self, kernel: &str) -> bool {
        let text = self.unread(kernel).or_else(|| self.ptx.text_of(kernel)).unwrap_or_default();
        let is_one = |at: usize| {
            let opcode = text[at..].split_ascii_whitespace().next().unwrap_or_default();
            text[..at].ends_with(char::is_whitespace) && !opcode.contains(".shared")
        };
        ["atom.", "red."]
            .iter()
            .any(|it| memchr::memmem::find_iter(text.as_bytes(), it).any(is_one))
    }

    fn unread(&self, kernel: &str) -> Option<&str> {
        let skimmed = self.skimmed.as_ref()?;
        Some(&skimmed.source[skimmed.outline.kernels.get(kernel)?.clone()])
    }

    pub(crate) fn whole(&self) -> Text<'_> {
        let pieces = [self.source(), if self.skimmed.is_some() { ALL_NEEDS } else { "" }];
        Text { digest: *self.digest.get_or_init(|| digest_of(pieces.map(str::as_bytes))), pieces }
    }

    /// Of a skimmed module, a shorter one with `kernel` and the same variables.
    pub(crate) fn excerpt(&self, kernel: &str) -> Option<Text<'_>> {
        let (skimmed, own) = (self.skimmed.as_ref()?, self.unread(kernel).unwrap_or_default());
        let digest = digest_of([&skimmed.shared_digest, own.as_bytes()]);
        Some(Text { digest, pieces: [&skimmed.outline.shared, own] })
    }
}

fn digest_of([first, second]: [&[u8]; 2]) -> Digest {
    use sha2::Digest as _;
    sha2::Sha256::new_with_prefix(first).chain_update(second).finalize().into()
}

/// The name and the linked text of an image.
fn read(image: Image) -> Result<(String, String), Error> {
    let unit = match image.0.into_only_unit() {
        Ok(unit) => unit,
        // A name that stays undefined fails only the kernels that use it.
        Err(units) => return Ok((LINKED_NAME.to_owned(), Linker::join(&Image(units))?)),
    };
    let (name, text) = (unit.name(), text_of(unit)?);
    if !ptx_ir::Linker::may_complete(&text) {
        return Ok((name, text));
    }
    let linked = Linker::join(&Image::from_bytes(text.as_bytes())?.named(&name))?;
    Ok((name, linked))
}
