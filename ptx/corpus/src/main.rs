//! Takes every kernel of some programs to verified LLVM IR, and a seeded sample to code objects.
//! `cargo xtask corpus` runs it.

mod images;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use ptx_jit::{Compiler, DiagnosticKind, Image, Module};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

const GFX: &str = "gfx1101";
/// The latest target of which every instruction must compile.
const WHOLE_TARGET: u32 = 86;
/// As in the worker.
const STACK_BYTES: usize = 256 << 20;

#[derive(Parser)]
struct Arguments {
    /// The folder with the compile worker
    #[arg(long)]
    worker: PathBuf,
    /// How many kernels to compile to code objects
    #[arg(long)]
    sample: usize,
    /// A file or a folder for each program
    programs: Vec<PathBuf>,
}

/// What became of one module's kernels.
#[derive(Default)]
struct Verdict {
    bytes: usize,
    verified: Vec<String>,
    /// For each kernel that needs a later GPU, what it uses.
    later: Vec<String>,
    failures: Vec<String>,
}

fn verify(image: &Image) -> Result<Verdict> {
    let module = ptx_ir::Module::parse(Module::new(image)?.source().to_owned())?;
    let options = ptx_llvm::Options { gfx: GFX.into(), ..Default::default() };
    let is_later = module.interface().target > WHOLE_TARGET;
    let mut verdict = Verdict { bytes: module.source().len(), ..Verdict::default() };
    for kernel in &module.interface().kernels {
        match ptx_llvm::verify(&module, &kernel.name, &options) {
            Ok(()) => verdict.verified.push(kernel.name.clone()),
            Err(it) if is_later && it.kind == DiagnosticKind::Unsupported => {
                verdict.later.push(it.message)
            }
            Err(it) => verdict.failures.push(it.to_string()),
        }
    }
    Ok(verdict)
}

/// Prints one program's row, and gives its modules.
fn verify_program(path: &Path) -> Result<Vec<(Image, Verdict)>> {
    let images = images::under(path)?;
    ensure!(!images.is_empty(), "{} has no PTX", path.display());
    let judge = |image| {
        let refused =
            |error| Verdict { failures: vec![format!("{error:#}")], ..Verdict::default() };
        let verdict = verify(&image).unwrap_or_else(refused);
        (image, verdict)
    };
    let modules: Vec<_> = images.into_par_iter().with_max_len(1).map(judge).collect();
    let sum = |part: fn(&Verdict) -> usize| modules.iter().map(|(_, it)| part(it)).sum::<usize>();
    println!(
        "| {} | {:.1} | {} | {} | {} |",
        path.file_name().unwrap_or_default().display(),
        sum(|it| it.bytes) as f64 / 1e6,
        sum(|it| it.verified.len()),
        sum(|it| it.later.len()),
        sum(|it| it.failures.len()),
    );
    Ok(modules)
}

/// Compiles the `count` kernels whose names have the lowest hashes, and gives the failures.
fn compile_sample(
    modules: &[(Image, Verdict)],
    count: usize,
    worker: &Path,
) -> Result<Vec<String>> {
    let mut kernels: Vec<_> = (modules.iter().enumerate())
        .flat_map(|(number, (_, it))| it.verified.iter().map(move |name| (number, name)))
        .collect();
    kernels.sort_by_cached_key(|(number, name)| Sha256::digest(format!("{number} {name}")));
    kernels.truncate(count);
    kernels.sort();
    let options = ptx_jit::Options { gfx: GFX.into(), ..Default::default() };
    let compile = |kernels: &[(usize, &String)]| {
        let (compiler, module) =
            (Compiler::new(worker, None), Module::new(&modules[kernels[0].0].0)?);
        let one = |(_, name): &(usize, &String)| {
            let start = Instant::now();
            let failure = compiler.kernel(&module, name, &options).err().map(|it| it.to_string());
            failure.iter().for_each(|it| eprintln!("{it}"));
            (start.elapsed(), (*name).clone(), failure)
        };
        Ok(kernels.iter().map(one).collect::<Vec<_>>())
    };
    let outcomes =
        kernels.par_chunk_by(|a, b| a.0 == b.0).map(compile).collect::<Result<Vec<_>>>()?;
    let mut outcomes: Vec<(Duration, _, _)> = outcomes.into_iter().flatten().collect();
    outcomes.sort();
    let compiled = outcomes.iter().filter(|it| it.2.is_none()).count();
    println!("\n{compiled} of {} sampled kernels reach code objects. The slowest:", outcomes.len());
    outcomes.iter().rev().take(5).for_each(|(time, name, _)| println!("{time:6.1?} {name}"));
    Ok(outcomes.into_iter().filter_map(|it| it.2).collect())
}

fn main() -> Result<()> {
    let Arguments { worker, sample, programs } = Arguments::parse();

    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global()?;
    println!("| Program | MB of PTX | Verified | Beyond sm_86 | Failed |\n|---|---|---|---|---|");
    let mut modules = Vec::new();
    for program in &programs {
        modules.extend(verify_program(program)?);
    }
    let mut later = BTreeMap::<_, usize>::new();
    modules
        .iter()
        .flat_map(|(_, it)| &it.later)
        .for_each(|why| *later.entry(why).or_default() += 1);
    later.iter().for_each(|(why, count)| println!("{count:6} {why}"));
    let failures: Vec<_> = modules.iter().flat_map(|(_, it)| &it.failures).collect();
    failures.iter().for_each(|it| eprintln!("{it}"));
    let failed = failures.len() + compile_sample(&modules, sample, &worker)?.len();
    ensure!(failed == 0, "{failed} kernels failed");
    Ok(())
}
