//! What only a Windows program has to know: the state of our DLLs beside it, whether copying them
//! there is enough, and the runtime that cannot work without NVIDIA's driver.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::catalog::{Name, Nature, file_name};
use super::files::{File, Files};
use super::load::{Link, Load};
use super::report::{Problem, ProblemKind, Report};
use super::text::some_of;
use crate::install::ESSENTIAL;
use crate::support::{Misnamed, Support};

/// From CUDA 13 on, the shared runtime only loads this DLL, which comes with NVIDIA's driver.
/// With its extension, this command would seem to load it too.
const HYBRID: &str = "nvcudart_hybrid64";
const FIRST_HYBRID: u32 = 13;

pub fn judge(load: &Load, files: &mut Files, support: &Support, report: &mut Report) {
    let ours = our_dlls(load, files);
    let misnamed = |file: &Arc<File>| Misnamed::new(&file.name, file.binary.our_library?);
    for wrong in ours.iter().filter_map(misnamed) {
        let is_needed =
            |link: &Link| link.is_essential && link.name.eq_ignore_ascii_case(wrong.name());
        let problem =
            Problem::new(ProblemKind::Renamed, format!("{wrong}."), sentence(&wrong.fix()));
        report.add(problem.fatal_if(load.links.iter().any(is_needed)));
    }
    hybrid_runtime(load, report);
    let is_replaced =
        |link: &&Link| Name::parse(&link.name).and_then(|it| it.ours(support)).is_some();
    let links: Vec<_> = load.links.iter().filter(is_replaced).collect();
    way_in(load, &links, report);
    if load.roots.iter().any(|root| root.binary.is_program) {
        copies(&ours, &links, files, report);
    }
}

fn sentence(clause: &str) -> String {
    format!("{}{}.", clause[..1].to_uppercase(), &clause[1..])
}

/// Our DLLs among the files that were given, or beside them.
fn our_dlls(load: &Load, files: &mut Files) -> Vec<Arc<File>> {
    let folder = load.roots.first().and_then(|root| root.path.parent());
    let listing = folder.filter(|it| it.is_absolute() && !files.kind.is_many()).map(fs::read_dir);
    let paths = listing.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    let is_ours = |path: &Path| {
        let file = fs::File::open(path).map(object::ReadCache::new);
        file.is_ok_and(|file| crate::support::list_in(&file).is_some())
    };
    let is_dll = |path: &Path| Name::parse(&path.to_string_lossy()).is_some_and(|it| it.is_dll);
    let paths = paths.filter(|path| is_dll(path) && path.is_file() && is_ours(path));
    let beside: Vec<_> = paths.filter_map(|path| files.at(&path)).collect();
    let all = beside.iter().chain(&files.given).filter(|file| file.binary.is_ours);
    BTreeMap::from_iter(all.map(|file| (&file.name, file.clone()))).into_values().collect()
}

fn hybrid_runtime(load: &Load, report: &mut Report) {
    let is_hybrid = |name: &str| {
        let name = Name::parse(name).filter(|it| it.is_dll && it.family.nature == Nature::Runtime);
        name.is_some_and(|it| it.major >= Some(FIRST_HYBRID))
    };
    let shared = load.links.iter().find(|link| !link.is_optional && is_hybrid(&link.name));
    // `cudart.lib` of that version puts the same loader into the program.
    let holds_loader = |file: &&Arc<File>| {
        let binary = &file.binary;
        file.nvidia_name().is_none()
            && !binary.has_static_runtime
            && binary.named.iter().any(|name| name.strip_suffix(".dll") == Some(HYBRID))
    };
    let linked_in =
        load.files.iter().find(holds_loader).map(|it| format!("The runtime in {}", it.name));
    let Some(loader) = shared.map(|link| link.name.clone()).or(linked_in) else { return };
    let detail = format!(
        "{loader} only loads the CUDA runtime from {HYBRID}.dll, a file of NVIDIA's driver that ZLUDA \
         cannot ship."
    );
    let fix = "Get a build for CUDA 11 or 12, or one that links the runtime statically.";
    report.add(Problem::new(ProblemKind::Library, detail, fix).fatal_if(true));
}

/// Whether copies of our DLLs beside the program would be loaded. `links` are the wishes for them.
fn way_in(load: &Load, links: &[&Link], report: &mut Report) {
    let is_runtime = |link: &Link| {
        Name::parse(&link.name)
            .is_some_and(|it| matches!(it.family.nature, Nature::Runtime | Nature::OnDriver))
    };
    let uses_runtime = !report.static_runtime.is_empty() || load.links.iter().any(is_runtime);
    let imports_ours = links.iter().any(|link| link.by.binary.needed.contains(&link.name));
    report.needs_launcher =
        !imports_ours && (uses_runtime || links.iter().any(|it| it.is_optional));
    if report.needs_launcher {
        let why = match uses_runtime {
            true => "NVIDIA's runtime does not look for the driver beside the program",
            false => "it may look for them only in System32",
        };
        report
            .notes
            .push(format!("It imports none of our DLLs, and {why}, so it needs the launcher."));
    }
    let homes = load.roots.iter().filter(|it| it.binary.is_program).map(|it| it.path.parent());
    let homes: BTreeSet<_> = homes.collect();
    let mut bundled = links.iter().filter_map(|link| link.found.as_ref());
    report.needs_launcher |= bundled.any(|file| !homes.contains(&file.path.parent()));
}

/// Whether the copies that are there are all that the program needs.
fn copies(ours: &[Arc<File>], links: &[&Link], files: &Files, report: &mut Report) {
    let Some(folder) = ours.first().and_then(|file| file.path.parent()) else { return };
    let is_there = |name: &&str| match folder.is_absolute() {
        true => super::load::whatever_case(folder, name).is_file(),
        false => files.called(name).is_some(),
    };
    let needed = links.iter().filter(|link| !link.is_optional).map(|link| file_name(&link.name));
    let missing = needed.chain(ESSENTIAL).filter(|name| !is_there(name));
    let missing = BTreeSet::from_iter(missing.map(str::to_ascii_lowercase));
    if missing.is_empty() {
        report.has_our_dlls = links.iter().all(|link| link.found.is_none());
        let names = some_of(ours.iter().map(|file| &file.name));
        report.notes.push(format!("These DLLs beside it are ZLUDA's: {names}."));
    } else {
        let detail = format!("Some of ZLUDA's DLLs lie beside it, but not {}.", some_of(&missing));
        let fix = "Copy all of ZLUDA's DLLs, or let `zluda install` do it.";
        report.add(Problem::new(ProblemKind::NotFound, detail, fix));
    }
}

/// How to start a program that lacks nothing. `program` is as a command line has it.
pub fn how_to_start(report: &Report, program: &str) -> String {
    let start = match (report.needs_launcher, report.has_our_dlls) {
        (true, _) => format!("`zluda run -- {program}`; copying our DLLs beside it is not enough"),
        (false, true) => "Start it as usual".to_owned(),
        (false, false) => {
            format!("`zluda install {program}`, and start it as usual; or `zluda run -- {program}`")
        }
    };
    if cfg!(windows) || report.has_our_dlls && !report.needs_launcher {
        return start;
    }
    format!("With ZLUDA for Windows, {start}")
}
