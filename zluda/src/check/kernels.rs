//! Judges the images: whether each has PTX, and which of its kernels we cannot translate.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;
use ptx_jit::{Compiler, Diagnostic, DiagnosticKind, Error, Module, Options};
use rayon::prelude::*;

use super::files::File;
use super::images::{Code, Found, Origin};
use super::report::{Failure, Image, ImageStatus, Problem, ProblemKind, Report};
use super::text::{count, some_of};

/// What `--deep` compiles for.
const GFX: &str = "gfx1101";

/// Reports on the images of `files`. With the worker's folder, each kernel is compiled too.
pub fn judge(
    files: &[Arc<File>],
    worker_folder: Option<&Path>,
    progress: &ProgressBar,
    report: &mut Report,
) -> Result<()> {
    let found: Vec<_> =
        files.iter().flat_map(|file| file.binary.images.iter().map(move |it| (file, it))).collect();
    progress.reset();
    progress.set_message(if worker_folder.is_some() { "Compiling" } else { "Translating" });
    progress.set_length(found.iter().map(|(_, found)| work(found)).sum());
    let compiler = worker_folder.map(|it| Compiler::new(it, None).without_notices());
    let judge = Judge { compiler, progress };
    let judged = found.par_iter().with_max_len(1).map(|(file, found)| judge.image(file, found));
    let (images, translated): (Vec<_>, Vec<_>) = judged.collect::<Result<_>>()?;

    let translated: HashSet<_> = translated.iter().flatten().collect();
    let mut templates = Vec::new();
    for ((file, found), mut image) in found.into_iter().zip(images) {
        match (&found.code, image.status) {
            (Code::Cubin(kernels), _) if kernels.iter().all(|it| translated.contains(it)) => {
                image.status = ImageStatus::Spare;
            }
            (Code::Ptx(_, Origin::String), ImageStatus::Damaged) => {
                templates.push(&file.name);
                continue;
            }
            (_, ImageStatus::Damaged) if file.binary.damage.is_none() => {
                let place =
                    Some(found.offset).filter(|&it| it > 0).map(|it| format!("at byte {it}, "));
                let cause = image.detail.as_deref().unwrap_or_default();
                report.cannot_read(&file.name, format!("{}{cause}", place.unwrap_or_default()));
            }
            _ => {}
        }
        report.images.push(image);
    }
    templates.dedup();
    if !templates.is_empty() {
        let files = some_of(templates);
        report
            .only_a_trace
            .push(format!("what becomes of the strings in {files} that are not whole PTX"));
    }
    conclude(report);
    Ok(())
}

/// An image's share of the progress bar.
fn work(found: &Found) -> u64 {
    match &found.code {
        Code::Ptx(image, _) => image.size() as u64,
        Code::NoPtx(..) | Code::Cubin(_) | Code::Damaged(_) => 0,
    }
}

struct Judge<'a> {
    compiler: Option<Compiler>,
    progress: &'a ProgressBar,
}

impl Judge<'_> {
    /// The verdict on one image, and the names of the kernels in its PTX.
    fn image(&self, file: &File, found: &Found) -> Result<(Image, Vec<String>)> {
        let unusable = |status, kernels, detail: String| {
            self.progress.inc(work(found));
            let (file, offset, detail) = (file.name.clone(), found.offset, Some(detail));
            let (target, failures) = (None, Vec::new());
            Ok((Image { file, offset, status, detail, target, kernels, failures }, Vec::new()))
        };
        let (image, origin) = match &found.code {
            Code::Ptx(image, origin) => (image, *origin),
            Code::NoPtx(contents, kernels) => {
                let kernels = kernels.as_ref().map_or(0, Vec::len);
                return unusable(ImageStatus::NoPtx, kernels, contents.clone());
            }
            Code::Cubin(kernels) => {
                return unusable(ImageStatus::NoPtx, kernels.len(), "NVIDIA machine code".into());
            }
            Code::Damaged(why) => {
                return unusable(ImageStatus::Damaged, 0, format!("an image is damaged: {why}"));
            }
        };
        let module = match Module::new(&image.clone().into()) {
            Ok(module) => module,
            Err(error) => {
                let is_sound = matches!(
                    (&error, origin),
                    (Error::UnsupportedPtx(_), _) | (Error::MalformedPtx(_), Origin::Fatbin)
                );
                if !is_sound {
                    return unusable(ImageStatus::Damaged, 0, error.to_string());
                }
                let texts = image.units().iter().filter_map(|unit| unit.text().ok());
                let kernels = texts.map(|text| text.matches(".entry").count()).sum();
                return unusable(ImageStatus::Refused, kernels, error.to_string());
            }
        };
        let names: Vec<_> = module.interface().kernels.iter().map(|it| it.name.clone()).collect();
        let mut failures = module.untranslatable();
        let mut left = work(found);
        if let Some(compiler) = &self.compiler {
            let failed: HashSet<_> = failures.iter().filter_map(|it| it.kernel.clone()).collect();
            let rest: Vec<_> = names.iter().filter(|name| !failed.contains(*name)).collect();
            let share = left / rest.len().max(1) as u64;
            left -= share * rest.len() as u64;
            let outcomes = rest.into_par_iter().filter_map(|name| {
                let outcome = compile(compiler, &module, name);
                self.progress.inc(share);
                outcome.transpose()
            });
            failures.extend(outcomes.collect::<Result<Vec<_>>>()?);
        }
        self.progress.inc(left);
        let image = Image {
            file: file.name.clone(),
            offset: found.offset,
            status: ImageStatus::Ptx,
            detail: None,
            target: Some(module.interface().target),
            kernels: names.len(),
            failures: failures.into_iter().map(Failure::from).collect(),
        };
        Ok((image, names))
    }
}

/// Why the kernel does not compile, if it does not.
fn compile(compiler: &Compiler, module: &Module, kernel: &str) -> Result<Option<Diagnostic>> {
    let options = Options { gfx: GFX.into(), ..Default::default() };
    let diagnostic = match compiler.kernel(module, kernel, &options) {
        Ok(_) => return Ok(None),
        Err(Error::MalformedPtx(diagnostic) | Error::UnsupportedPtx(diagnostic)) => diagnostic,
        Err(error @ Error::WorkerUnavailable(_)) => return Err(error.into()),
        Err(error) => Diagnostic::new(DiagnosticKind::Internal, error.to_string()),
    };
    Ok(Some(diagnostic.in_kernel(kernel)))
}

fn conclude(report: &mut Report) {
    let with = |status| report.images.iter().filter(move |image| image.status == status);
    let kernels: usize = with(ImageStatus::Ptx).map(|image| image.kernels).sum();
    let failed: usize = with(ImageStatus::Ptx).map(|image| image.failures.len()).sum();
    let (no_ptx, refused) = (with(ImageStatus::NoPtx).count(), with(ImageStatus::Refused).count());
    let is_hopeless = kernels == failed && !report.compiles_at_run_time;

    let mut problems = Vec::new();
    if no_ptx > 0 {
        let detail = format!("There is no PTX in {}, and we run only PTX.", count(no_ptx, "image"));
        let fix = "Rebuild it with PTX, as in `nvcc -gencode arch=compute_86,code=compute_86` or \
                   CMake's `-DCMAKE_CUDA_ARCHITECTURES=86`, or get a build that has it.";
        let in_nvidias = |it: &Image| super::catalog::Name::parse(&it.file).is_some();
        problems.push(match with(ImageStatus::NoPtx).all(in_nvidias) {
            true => Problem::until_reached(ProblemKind::NoPtx, detail),
            false => Problem::new(ProblemKind::NoPtx, detail, fix),
        });
    }
    if refused > 0 {
        let detail = format!("{} cannot be loaded.", count(refused, "image"));
        problems.push(Problem::until_reached(ProblemKind::Ptx, detail));
    }
    if failed > 0 {
        let detail = format!("{failed} of {} cannot be translated.", count(kernels, "kernel"));
        problems.push(Problem::until_reached(ProblemKind::Ptx, detail));
    }
    problems.into_iter().for_each(|problem| report.add(problem.fatal_if(is_hopeless)));
}
