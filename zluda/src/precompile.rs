//! `zluda precompile`: fills the kernel cache on all cores, so that a first run compiles nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use ptx_jit::{Compiler, Error, Image, Launch, Module, Options};
use rayon::prelude::*;
use zluda_trace::launches::{self, Wanted};
use zluda_trace::printable;
use zluda_trace::read::{Trace, settled_files};

use crate::{cache, check, doctor, simulator};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda precompile ./katago
  zluda precompile katago-trace --arch gfx1101

From a trace, only the kernels that it used are compiled.
Exit status: 0 if all is in the cache, 1 if a kernel does not compile, 2 if nothing could be done")]
pub struct Arguments {
    /// A program or library, a folder, a wheel, a PTX or fatbin file, or a trace
    path: PathBuf,
    /// The GPUs to compile for, such as gfx1101,gfx1201 [default: those of this machine]
    #[arg(long, value_name = "GFX", value_delimiter = ',', conflicts_with = "sim")]
    arch: Vec<String>,
    #[command(flatten)]
    simulator: simulator::Choice,
}

/// A module, and the kernels wanted of it, unless those are all.
struct Source {
    image: Image,
    wanted: Option<Wanted>,
}

pub fn main(Arguments { path, arch, simulator }: Arguments) -> Result<ExitCode> {
    let (cache, gpus) = (cache::of_user()?, gpus(arch, simulator)?);
    cache.probe().with_context(|| format!("cannot write to {}", cache.folder().display()))?;
    let run = Run {
        compiler: Compiler::new(&crate::own_folder()?, Some(cache)).without_notices(),
        gpus,
        progress: crate::progress_bar()?,
        counts: Default::default(),
    };
    let outcome = run.all(&path);
    run.progress.finish_and_clear();
    outcome?;
    let [compiled, present, failed] = run.counts.map(AtomicUsize::into_inner);
    ensure!(
        compiled + present + failed > 0,
        "{} has no kernels as PTX; `zluda check` tells more",
        path.display()
    );
    let (gpus, cache) = (Vec::from_iter(run.gpus).join(", "), cache::of_user()?);
    if cache.usage()?.1 > cache.limit() / 4 * 3 {
        eprintln!(
            "zluda: warning: the cache is nearly full, so some kernels may be gone again; raise ZLUDA_CACHE_SIZE"
        );
    }
    crate::print(&format!(
        "Kernels for {gpus}: {compiled} compiled, {present} already in the cache, {failed} failed.\n"
    ))?;
    Ok(u8::from(failed > 0).into())
}

fn gpus(arch: Vec<String>, simulator: simulator::Choice) -> Result<BTreeSet<String>> {
    let names = match simulator.gpu {
        Some(names) => names.split(',').map(String::from).collect(),
        None if arch.is_empty() => doctor::radeons(),
        None => arch,
    };
    ensure!(!names.is_empty(), "HIP sees no Radeon; name one with --arch, or add --sim");
    Ok(names.iter().map(|it| it.trim().to_ascii_lowercase()).collect())
}

#[derive(Clone, Copy)]
enum Outcome {
    Compiled,
    Present,
    Failed,
}

struct Run {
    compiler: Compiler,
    gpus: BTreeSet<String>,
    progress: ProgressBar,
    counts: [AtomicUsize; 3],
}

impl Run {
    fn all(&self, path: &Path) -> Result<()> {
        let empty = Module::new(&Image::from_bytes(b".version 7.0\n.target sm_50\n")?)?;
        for gfx in &self.gpus {
            self.compiler
                .whole_module(&empty, &Options { gfx: gfx.clone(), ..Options::default() })?;
        }
        let sources =
            self.sources(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.progress.reset();
        self.progress.set_message("Compiling");
        self.progress.set_length(sources.iter().map(|it| it.image.size() as u64).sum());
        sources.into_par_iter().with_max_len(1).try_for_each(|it| self.module(it))
    }

    fn sources(&self, path: &Path) -> Result<Vec<Source>> {
        let is_events = path.extension().is_some_and(|it| it == "jsonl" || it == "log");
        let trace = match Trace::open(path) {
            Ok(trace) => trace,
            Err(error)
                if is_events
                    || path.join("modules").is_dir() && !settled_files(path)?.is_empty() =>
            {
                return Err(error.into());
            }
            Err(_) => {
                let images = check::images_in(path, &self.progress, |why| self.fail(why))?;
                return Ok(images
                    .into_iter()
                    .map(|image| Source { image, wanted: None })
                    .collect());
            }
        };
        let modules = launches::in_trace(&trace, |why| self.fail(why));
        Ok(modules
            .into_iter()
            .map(|(image, wanted)| Source { image, wanted: Some(wanted) })
            .collect())
    }

    fn module(&self, Source { image, wanted }: Source) -> Result<()> {
        let size = image.size() as u64;
        let module = Module::skimmed(image).inspect_err(|error| self.fail(error.to_string()));
        let mut jobs = Vec::new();
        for kernel in module.iter().flat_map(|it| &it.interface().kernels) {
            let Some(launches) =
                wanted.as_ref().map_or(Some(&[][..]), |it| it.get(&kernel.name).map(Vec::as_slice))
            else {
                continue;
            };
            for &launch in [&Launch::default()].into_iter().chain(launches) {
                let options =
                    |gfx: &String| Options { gfx: gfx.clone(), launch, ..Options::default() };
                jobs.extend(self.gpus.iter().map(|gfx| (&kernel.name, options(gfx))));
            }
        }
        let share = size / jobs.len().max(1) as u64;
        self.progress.inc(size - share * jobs.len() as u64);
        let Ok(module) = &module else { return Ok(()) };
        jobs.into_par_iter().with_max_len(1).try_for_each(|(name, options)| {
            match self.compiler.cached(module, name, &options) {
                Some(_) => self.count(Outcome::Present),
                None => match self.compiler.kernel(module, name, &options) {
                    Ok(_) => self.count(Outcome::Compiled),
                    Err(error @ Error::WorkerUnavailable(_)) => return Err(error.into()),
                    Err(error) => self.fail(error.to_string()),
                },
            }
            self.progress.inc(share);
            Ok(())
        })
    }

    fn count(&self, outcome: Outcome) {
        self.counts[outcome as usize].fetch_add(1, Ordering::Relaxed);
    }

    fn fail(&self, why: String) {
        self.count(Outcome::Failed);
        self.progress.suspend(|| eprintln!("zluda: error: {}", printable(&why)));
    }
}
