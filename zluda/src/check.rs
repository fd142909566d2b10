//! `zluda check`: what a program needs and we lack, from its files alone. `docs/check.md` is its manual.
//!
//! Nothing is run or loaded, and nothing that a file states is trusted. The steps, in order:
//! [`files`] reads, [`load`] follows the loader, [`libraries`] and [`kernels`] judge, and
//! [`report`] gives the verdict.

mod binary;
pub mod catalog;
mod files;
mod images;
mod kernels;
mod libraries;
mod load;
mod report;
mod runtime;
mod search;
mod text;
mod windows;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::ProgressBar;

use crate::support::Support;
use files::Files;
use images::Code;
use load::Load;
use report::Report;

/// The exit status when the question cannot be answered.
pub const UNREADABLE: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda check ./katago
  zluda check --json cupy_cuda12x-14.3.0-cp312-cp312-win_amd64.whl

Exit status: 0 if nothing is missing, 1 if something is, 2 if it could not be read")]
pub struct Arguments {
    /// An ELF or PE program or library, a folder, a wheel, or a PTX, fatbin or cubin file
    path: PathBuf,
    /// Print the result as JSON, with every function and kernel
    #[arg(long)]
    json: bool,
    /// Also compile each kernel, which is slow, and finds the few faults that only that can
    #[arg(long)]
    deep: bool,
}

pub fn main(Arguments { path, json, deep }: Arguments) -> Result<ExitCode> {
    let folder = crate::own_folder()?;
    let support = Support::load(&folder)?;
    let progress = crate::progress_bar()?;
    let report = examine(&path, &support, deep.then_some(&folder), &progress);
    progress.finish_and_clear();
    let report = report?;

    for unreadable in &report.unreadable {
        eprintln!("zluda: error: {}", zluda_trace::printable(&unreadable.to_string()));
    }
    let output = if json { text::json(&report)? } else { text::for_people(&report) };
    crate::print(&output)?;
    Ok(report.verdict().exit_status().into())
}

/// The images with PTX that a program, or all in a folder, would load. `complain` hears of what cannot be read.
pub fn images_in(
    path: &Path,
    progress: &ProgressBar,
    complain: impl Fn(String),
) -> Result<Vec<ptx_jit::Image>> {
    let (support, mut report) = (Support::load(&crate::own_folder()?)?, Report::new(path, false));
    let mut files = Files::open(path, progress)?;
    let load = Load::follow(&mut files, &support);
    files.describe(&mut report);
    report.unreadable.iter().for_each(|it| complain(it.to_string()));
    let mut all = Vec::new();
    for file in libraries::judge(&load, &support, &mut report) {
        for found in &file.binary.images {
            match &found.code {
                Code::Ptx(image, _) => {
                    all.push(ptx_jit::Image::from(image.clone()).named(&file.name))
                }
                Code::Damaged(why) if file.binary.damage.is_none() => {
                    complain(format!("{}: {why}", file.name))
                }
                _ => {}
            }
        }
    }
    Ok(all)
}

fn examine(
    path: &Path,
    support: &Support,
    worker_folder: Option<&Path>,
    progress: &ProgressBar,
) -> Result<Report> {
    let mut report = Report::new(path, worker_folder.is_some());
    let mut files = match Files::open(path, progress) {
        Ok(files) => files,
        Err(error) => {
            report.cannot_read(&report.path.clone(), format_args!("{error:#}"));
            return Ok(report);
        }
    };
    let load = Load::follow(&mut files, support);
    files.describe(&mut report);
    load.describe(&files, &mut report);

    let used = libraries::judge(&load, support, &mut report);
    if report.is_for_windows {
        windows::judge(&load, &mut files, support, &mut report);
    }
    kernels::judge(&used, worker_folder, progress, &mut report)?;
    Ok(report)
}
