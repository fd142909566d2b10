//! What one file says of itself: what it loads and imports, and the GPU code that it carries.

mod elf;
mod pe;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail};
use memchr::memmem;

use super::catalog::{Family, Name, Nature, file_name};
use super::images::{self, Found};
use crate::support;
pub use elf::cubin;

/// The longest name of a symbol or a library that is read.
const NAME_LIMIT: usize = 4096;

/// What a library that was linked statically leaves behind.
pub struct Static {
    pub title: &'static str,
    /// A function that it defines, for files that keep their symbols.
    function: &'static str,
    /// A C string that only it has, for those that do not. The `$` stands for its NUL, so that
    /// this command never holds the C string itself.
    string: &'static str,
}

const STATIC_LIBRARIES: [Static; 3] = [
    Static { title: "cuBLAS", function: "cublasCreate_v2", string: "CUBLAS_LOGDEST_DBG$" },
    Static { title: "cuBLASLt", function: "cublasLtCreate", string: "CUBLASLT_LOG_FILE$" },
    Static { title: "cuDNN", function: "cudnnCreate", string: "CUDNN_FORWARD_COMPAT_DISABLE$" },
];
const RUNTIME_STRING: &str = "CUDA driver version is insufficient for CUDA runtime version$";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    Elf,
    Pe,
    /// PTX, a fatbin or a cubin.
    #[default]
    GpuCode,
}

#[derive(Default)]
pub struct Binary {
    pub format: Format,
    pub is_program: bool,
    /// The processor that it is built for, unless that is x86-64.
    pub foreign: Option<String>,
    /// Why only a part of it could be read.
    pub damage: Option<String>,
    pub is_ours: bool,
    /// Which library of ours it is, whatever its file is called.
    pub our_library: Option<&'static Family>,
    pub soname: Option<String>,
    /// The libraries that are loaded with it.
    pub needed: Vec<String>,
    /// Those that Windows loads at the first call.
    pub delayed: Vec<String>,
    /// Those whose names it holds, if it can open libraries itself.
    pub named: BTreeSet<String>,
    pub opens_libraries: bool,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// The imports that may be CUDA's.
    pub imports: Vec<Import>,
    /// The functions that it defines under names like CUDA's.
    pub defines: BTreeSet<String>,
    pub has_static_runtime: bool,
    pub static_libraries: Vec<&'static str>,
    pub images: Vec<Found>,
}

pub struct Import {
    pub name: String,
    /// The library that must have it. ELF says so only for a symbol with a version.
    pub library: Option<String>,
    pub binding: Binding,
}

/// When the loader finds that an import does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    AtLoad,
    AtFirstCall,
    /// Never: it is left null.
    Weak,
}

/// Where in a file nvcc has put its fatbins.
#[derive(Default)]
pub struct Layout {
    /// The sections that hold nothing else.
    pub fatbins: Vec<Range<usize>>,
    /// Those of them that hold the translation units of `nvcc -rdc`.
    pub units: Vec<Range<usize>>,
    /// The fatbins that were linked from those units.
    pub linked: BTreeSet<usize>,
}

impl Layout {
    /// Notes a section, if it is one of nvcc's. PE cuts their names to eight bytes.
    fn add_section(&mut self, name: &[u8], offset: u64, size: u64) {
        let range = offset as usize..offset.saturating_add(size) as usize;
        match name {
            // A linker makes one of each, and every one costs a pass over the file.
            _ if self.fatbins.len() == 16 => {}
            b".nv_fatbin" | b".nv_fatb" => self.fatbins.push(range),
            b"__nv_relfatbin" | b"__nv_rel" => {
                self.fatbins.push(range.clone());
                self.units.push(range);
            }
            _ => {}
        }
    }

    /// The offset and the stored value of the pointer in each wrapper of a linked fatbin.
    fn linked_pointers(&self, bytes: &[u8]) -> Vec<(u64, u64)> {
        if self.units.is_empty() {
            return Vec::new();
        }
        let signature = ptx_fatbin::LINKED_WRAPPER_SIGNATURE;
        let pointer = |wrapper| {
            let offset = wrapper + signature.len();
            Some((offset as u64, u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?)))
        };
        memmem::find_iter(bytes, &signature).filter_map(pointer).collect()
    }
}

/// Whether a file among many is worth reading, by its name and its first bytes.
pub fn is_candidate(name: &str, head: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    elf::is_loadable(head)
        || pe::is_pe(head)
        || head.starts_with(&ptx_fatbin::SIGNATURE)
        || name.ends_with(".ptx") && !head.is_empty()
        || head.starts_with(b"MZ") && [".exe", ".dll", ".pyd"].iter().any(|it| name.ends_with(it))
}

impl Binary {
    /// Reads the file `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        let (mut binary, layout) = match bytes {
            [] => bail!("it is empty"),
            _ if elf::is_cubin(bytes) || bytes.starts_with(&ptx_fatbin::SIGNATURE[..4]) => {
                return Ok(Self { images: images::of_gpu_file(bytes)?, ..Self::default() });
            }
            [0x7f, b'E', b'L', b'F', ..] => elf::read(bytes)?,
            [b'M', b'Z', ..] => pe::read(bytes)?,
            [b'#', b'!', ..] => bail!(
                "it is a script; check the program or the packages that it uses, or run it under \
                 `zluda trace`"
            ),
            _ if bytes.starts_with(b"!<arch>") => {
                bail!("it is a static library; check a program that is linked with it")
            }
            _ => return Ok(Self { images: vec![images::of_text_file(bytes)?], ..Self::default() }),
        };
        let list = support::list_in(bytes);
        (binary.is_ours, binary.our_library) = (list.is_some(), list.and_then(support::library_of));
        // Of the others, such as cuBLAS, neither the kernels nor the strings matter.
        let runs_as_any = |name: Name| name.family.nature == Nature::OnDriver;
        // Nor do those of the worker and its LLVM, which are copied beside a Windows program.
        let serves_ours = binary.format == Format::Pe && file_name(name).starts_with("zluda_");
        if binary.foreign.is_none()
            && !serves_ours
            && binary.nvidia_name(name).is_none_or(runs_as_any)
        {
            binary.search(bytes, &layout);
        }
        Ok(binary)
    }

    /// Which of NVIDIA's libraries it is, given its file's name.
    pub fn nvidia_name(&self, file: &str) -> Option<Name> {
        Name::parse(self.soname.as_deref().unwrap_or(file))
    }

    /// Whether it uses CUDA itself, or may.
    pub fn uses_cuda(&self) -> bool {
        let mut libraries = self.needed.iter().chain(&self.delayed).chain(&self.named);
        self.has_static_runtime
            || !self.images.is_empty()
            || libraries.any(|name| Name::parse(name).is_some())
    }

    /// Finds what no table lists.
    fn search(&mut self, bytes: &[u8], layout: &Layout) {
        let (images, rest) = images::find(bytes, layout);
        self.images = images;
        if self.opens_libraries {
            self.named = rest.iter().flat_map(|part| library_names(part, self.format)).collect();
            for name in self.needed.iter().chain(&self.delayed).chain(&self.soname) {
                self.named.remove(name);
            }
        }
        let has_string = |string: &str| {
            let string = string.trim_end_matches('$');
            let ends = |part: &[u8], at: usize| part.get(at + string.len()) == Some(&0);
            rest.iter().any(|part| memmem::find_iter(part, string).any(|at| ends(part, at)))
        };
        self.has_static_runtime = has_string(RUNTIME_STRING);
        // A stub that opens the shared library defines its functions too.
        let names = || self.named.iter().chain(&self.needed).filter_map(|name| Name::parse(name));
        let is_static = |library: &&Static| {
            !names().any(|name| name.family.title == library.title)
                && !self.images.is_empty()
                && (self.defines.contains(library.function) || has_string(library.string))
        };
        self.static_libraries =
            STATIC_LIBRARIES.iter().filter(is_static).map(|it| it.title).collect();
    }
}

/// The strings in `bytes` that may name a library.
fn library_names(bytes: &[u8], format: Format) -> Vec<String> {
    const FILE_NAME_LIMIT: usize = 255;
    // Each with the size of a character: Windows programs have UTF-16 too.
    let endings: &[(&[u8], usize)] = match format {
        Format::Pe => &[(b".dll", 1), (b".\0d\0l\0l\0", 2)],
        Format::Elf | Format::GpuCode => &[(b".so", 1)],
    };
    let mut names = Vec::new();
    for &(ending, width) in endings {
        for at in memmem::find_iter(bytes, ending) {
            let is_letter = |c: &&u8| c.is_ascii_alphanumeric() || b"_-+.".contains(c);
            let before = bytes[..at].rchunks_exact(width).map(|c| &c[0]).take(FILE_NAME_LIMIT);
            let start = at - width * before.take_while(is_letter).count();
            let is_version = |c: &&u8| format != Format::Pe && (c.is_ascii_digit() || **c == b'.');
            let end = at + ending.len();
            let end =
                end + bytes[end..].iter().take(FILE_NAME_LIMIT).take_while(is_version).count();
            let name: String =
                bytes[start..end].iter().step_by(width).map(|&c| c as char).collect();
            if start < at {
                names.push(name.trim_end_matches('.').to_owned());
            }
        }
    }
    names
}

/// The C string at `offset`, if it ends within `limit` bytes.
fn string_at(table: &[u8], offset: u64, limit: usize) -> Option<&[u8]> {
    let rest = table.get(usize::try_from(offset).ok()?..)?;
    rest.get(..memchr::memchr(0, &rest[..rest.len().min(limit)])?)
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(NAME_LIMIT)]).into_owned()
}

/// Says so if a file of `size` bytes describes parts that reach to `end`.
fn cut_short(size: usize, end: u64) -> Option<String> {
    (end > size as u64).then(|| format!("it is cut short, at {size} of {end} bytes"))
}
