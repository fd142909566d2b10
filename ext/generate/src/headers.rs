//! Finds headers in the tools cache and runs bindgen over them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bindgen::{AliasVariation, Builder, EnumVariation, Formatter};
use tempfile::TempDir;

use crate::declarations::Declarations;

/// The LLVM installation whose libclang reads the headers.
pub const LLVM: &str = env!("LLVM_SYS_221_PREFIX");

/// Stand-ins for headers of which only a few types reach an ABI. The graphics headers need not be
/// installed, and the real 16-bit float types are C++ classes.
const STAND_INS: &[(&str, &str)] = &[
    ("GL/gl.h", "typedef unsigned int GLuint; typedef unsigned int GLenum;"),
    ("EGL/egl.h", "typedef int EGLint;"),
    ("EGL/eglext.h", "typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;"),
    (
        "vdpau/vdpau.h",
        "typedef unsigned int VdpDevice, VdpVideoSurface, VdpOutputSurface;
         typedef void VdpGetProcAddress;",
    ),
    ("windows.h", ""),
    ("rpcsal.h", ""),
    ("d3d9.h", "typedef void IDirect3DDevice9, IDirect3DResource9, IDirect3DVertexBuffer9;"),
    ("D3D10_1.h", "typedef void IDXGIAdapter, ID3D10Device, ID3D10Resource;"),
    ("D3D11_1.h", "typedef void ID3D11Device, ID3D11Resource;"),
    ("cuda_fp16.h", "struct __half { unsigned short bits; };"),
    ("cuda_bf16.h", "struct __nv_bfloat16 { unsigned short bits; };"),
];

/// One run of the C front end.
pub struct Unit<'a> {
    /// Folders of the tools cache whose headers it sees.
    pub packages: &'a [&'a str],
    /// The headers to include, in order.
    pub includes: &'a [&'a str],
    /// Further compiler flags.
    pub flags: &'a [&'a str],
    /// A pattern for the names of the header files whose declarations are kept.
    pub keep: &'a str,
    /// Patterns for the items to leave out.
    pub omit: &'a [&'a str],
}

/// The headers of the tools cache.
pub struct Headers {
    tools: PathBuf,
    stand_ins: TempDir,
}

impl Headers {
    /// Prepares to read the headers under `tools`.
    pub fn new(tools: PathBuf) -> Result<Self> {
        let stand_ins = tempfile::tempdir()?;
        for (name, text) in STAND_INS {
            let path = stand_ins.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(stand_ins.path()))?;
            fs::write(path, format!("#pragma once\n{text}\n"))?;
        }
        Ok(Self { tools, stand_ins })
    }

    fn include_folder(&self, package: &str) -> Result<PathBuf> {
        ["targets/x86_64-linux/include", "include"]
            .iter()
            .map(|folder| self.tools.join(package).join(folder))
            .find(|folder| folder.is_dir())
            .with_context(|| format!("{} has no headers", self.tools.join(package).display()))
    }

    /// What `unit` declares.
    pub fn read(&self, unit: &Unit) -> Result<Declarations> {
        let source: String = unit.includes.iter().map(|h| format!("#include <{h}>\n")).collect();
        let mut builder = Builder::default()
            .header_contents("unit.h", &source)
            .detect_include_paths(false)
            .clang_args(["-w", "--target=x86_64-unknown-linux-gnu"])
            .clang_arg(format!("-resource-dir={LLVM}/lib/clang/22"))
            .clang_arg(format!("-I{}", self.stand_ins.path().display()))
            .clang_args(unit.flags)
            .allowlist_file(format!(r".*/({})\.h", unit.keep))
            .default_enum_style(EnumVariation::NewType { is_bitfield: false, is_global: false })
            .default_alias_style(AliasVariation::TypeAlias)
            .prepend_enum_name(false)
            .generate_comments(false)
            .generate_cstr(true)
            .layout_tests(false)
            .derive_debug(false)
            .formatter(Formatter::None)
            .use_core();
        for pattern in unit.omit {
            builder = builder.blocklist_item(pattern);
        }
        for package in unit.packages {
            builder = builder.clang_arg(format!("-I{}", self.include_folder(package)?.display()));
        }
        Declarations::from_bindgen(syn::parse_file(&builder.generate()?.to_string())?)
    }
}
