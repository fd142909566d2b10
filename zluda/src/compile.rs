//! `zluda compile`: a whole module through the worker that the driver uses.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use ptx_jit::{Compiler, Image, Module, Options};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  nvcc -ptx -arch=compute_86 add.cu && zluda compile add.ptx --arch gfx1101 -o add.hsaco
  zluda compile kernels.fatbin --arch gfx1030 -o kernels.hsaco")]
pub struct Arguments {
    /// PTX text, or a fatbin or cubin that has PTX
    file: PathBuf,
    /// The GPU to compile for, such as gfx1101; `zluda doctor` shows yours
    #[arg(long, value_name = "GFX")]
    arch: String,
    /// Where to write the code object
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn main(Arguments { file, arch, output }: Arguments) -> Result<ExitCode> {
    let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        !bytes.starts_with(b"\x7fELF") || Image::from_bytes(&bytes).is_ok(),
        "{} is a program, library or bare cubin, not PTX or a fatbin; `nvcc -ptx` makes PTX, and \
         `cuobjdump --extract-ptx all` takes it out of a program",
        file.display()
    );
    let same_file = output.canonicalize().is_ok_and(|it| file.canonicalize().ok() == Some(it));
    ensure!(!same_file, "the output would overwrite the input, {}", file.display());

    let compiler = Compiler::new(&crate::own_folder()?, None);
    let options = Options { gfx: arch.to_ascii_lowercase(), ..Default::default() };
    let name = file.display().to_string();
    let code = Image::from_bytes(&bytes)
        .and_then(|image| compiler.whole_module(&Module::new(&image.named(&name))?, &options))
        .map_err(|error| anyhow!("{name}: {error:#}"))?;
    fs::write(&output, code).with_context(|| format!("cannot write {}", output.display()))?;
    Ok(ExitCode::SUCCESS)
}
