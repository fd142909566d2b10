//! Judges the CUDA libraries that would be loaded, and the functions imported from them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::binary::{Binding, Format, Import};
use super::catalog::{Family, Name, Nature, file_name};
use super::files::File;
use super::load::{Link, Load};
use super::report::{Function, Kind, Library, Problem, ProblemKind, Report, Role};
use super::runtime;
use super::text::{count, some_of};
use crate::environment::DRIVER;
use crate::support::{Status, Support, dll_name};

/// The major versions of the CUDA runtime that start on our driver.
const RUNTIMES: std::ops::RangeInclusive<u32> = 11..=13;

/// The names without a version that our folder has too.
const LINKS: [&str; 2] = ["libcuda.so", "libnvidia-ml.so"];

/// All that the files want of one library.
struct Wanted<'a> {
    name: Name,
    links: Vec<&'a Link>,
    functions: BTreeMap<&'a str, Use<'a>>,
    /// Whether it is itself what was asked about.
    is_root: bool,
}

#[derive(Default)]
struct Use<'a> {
    by: BTreeSet<&'a str>,
    /// Whether any file needs it to exist, to be loaded or to call it.
    is_strong: bool,
    /// Whether what was asked about cannot be loaded unless it exists.
    is_essential: bool,
}

impl<'a> Wanted<'a> {
    fn new(name: Name) -> Self {
        Self { name, links: Vec::new(), functions: BTreeMap::new(), is_root: false }
    }

    fn is_linked(&self) -> bool {
        self.is_root || !self.functions.is_empty() || self.links.iter().any(|it| !it.is_optional)
    }

    fn is_essential(&self) -> bool {
        self.links.iter().any(|link| link.is_essential)
    }

    fn found(&self) -> Option<&'a Arc<File>> {
        self.links.iter().find_map(|link| link.found.as_ref())
    }

    /// Whether anything of it is called. The imports of a C++ library are not known by their names.
    fn is_called(&self) -> bool {
        let family = self.name.family;
        let is_cxx = family.prefixes.is_empty() && family.nature != Nature::PartOfCudnn;
        self.is_root || !self.functions.is_empty() || is_cxx && self.is_linked()
    }
}

struct Wants<'a> {
    libraries: BTreeMap<String, Wanted<'a>>,
    /// Functions with names like CUDA's that the program defines itself.
    own: HashSet<&'a str>,
    support: &'a Support,
}

/// Reports on the libraries, and gives the files whose kernels may run.
pub fn judge(load: &Load, support: &Support, report: &mut Report) -> Vec<Arc<File>> {
    let mut wants = Wants::new(load, support);
    let essential: HashSet<_> =
        load.links.iter().filter(|it| it.is_essential).map(|it| &it.by.path).collect();
    let is_used = |file: &Arc<File>| match file.nvidia_name() {
        Some(name) => {
            name.family.nature == Nature::OnDriver
                && load.roots.iter().any(|it| it.path == file.path)
        }
        None => true,
    };
    // One of NVIDIA's libraries counts once something that counts calls it.
    let (mut fresh, mut idle): (Vec<_>, Vec<_>) = load.files.iter().partition(|it| is_used(it));
    let mut used = Vec::new();
    while !fresh.is_empty() {
        for file in fresh {
            wants.import(file, essential.contains(&file.path), true);
            used.push(file.clone());
        }
        let called = wants.libraries.values().filter(|it| it.is_called());
        let called = called.filter(|it| it.name.family.nature == Nature::OnDriver);
        let called: HashSet<_> = called.filter_map(|it| Some(&it.found()?.path)).collect();
        (fresh, idle) = idle.into_iter().partition(|file| called.contains(&file.path));
    }
    for file in
        idle.into_iter().filter(|it| it.nvidia_name().and_then(|it| it.ours(support)).is_none())
    {
        wants.import(file, essential.contains(&file.path), false);
    }

    for (name, wanted) in &wants.libraries {
        let library = Judge { name, wanted, support, report }.library();
        report.libraries.push(library);
    }
    report.libraries.sort_by_key(|library| !library.linked);
    static_libraries(&used, report);
    blind_spots(&wants, report);
    used
}

impl<'a> Wants<'a> {
    fn new(load: &'a Load, support: &'a Support) -> Self {
        let programs_own = load.files.iter().filter(|file| file.nvidia_name().is_none());
        let own = programs_own.flat_map(|file| &file.binary.defines).map(String::as_str).collect();
        let mut wants = Self { libraries: BTreeMap::new(), own, support };
        for link in &load.links {
            wants.entry(&link.name).into_iter().for_each(|wanted| wanted.links.push(link));
        }
        for root in load.roots.iter().filter(|root| root.nvidia_name().is_some()) {
            let name = root.binary.soname.as_ref().unwrap_or(&root.name);
            wants.entry(name).into_iter().for_each(|wanted| wanted.is_root = true);
        }
        wants
    }

    fn entry(&mut self, library: &str) -> Option<&mut Wanted<'a>> {
        let (name, file) = (Name::parse(library)?, file_name(library));
        let is_dll = file.to_ascii_lowercase().ends_with(".dll");
        let key = if is_dll { file.to_ascii_lowercase() } else { file.to_owned() };
        Some(self.libraries.entry(key).or_insert_with(|| Wanted::new(name)))
    }

    /// Notes what `file` imports. If it is never called, only what keeps it from loading counts.
    fn import(&mut self, file: &'a File, is_essential: bool, is_called: bool) {
        let support = self.support;
        for import in &file.binary.imports {
            let library = import.library.clone().or_else(|| self.provider(file, import));
            let Some(library) = library else { continue };
            let ours = Name::parse(&library).and_then(|name| name.ours(support));
            let is_unknown = |ours| support.of(ours, &import.name) == Status::Unknown;
            let at_load = import.binding == Binding::AtLoad;
            if (is_called || at_load && ours.is_some_and(is_unknown))
                && let Some(wanted) = self.entry(&library)
            {
                let function = wanted.functions.entry(&import.name).or_default();
                function.by.insert(&file.name);
                function.is_strong |= import.binding != Binding::Weak;
                function.is_essential |= is_essential && at_load;
            }
        }
    }

    /// The library for an import that names none: one that the file links, or else that any does.
    fn provider(&self, file: &File, import: &Import) -> Option<String> {
        let family = Family::of_function(&import.name)?;
        let is_of_family = |name: &&str| Name::parse(name).is_some_and(|it| it.family == family);
        let knows = |ours: &&str| self.support.of(ours, &import.name) != Status::Unknown;
        let direct = file.binary.needed.iter().map(String::as_str).find(is_of_family);
        let is_cudas = direct.and_then(|it| Name::parse(it)?.ours(self.support));
        if self.own.contains(&*import.name) && !is_cudas.as_ref().is_some_and(knows) {
            return None;
        }
        let linked = self.libraries.iter().filter(|(_, wanted)| wanted.is_linked());
        let library = direct
            .or_else(|| linked.map(|(name, _)| name.as_str()).find(is_of_family))
            .or_else(|| self.support.libraries().rfind(knows));
        library.map(str::to_owned)
    }
}

struct Judge<'a> {
    name: &'a str,
    wanted: &'a Wanted<'a>,
    support: &'a Support,
    report: &'a mut Report,
}

impl Judge<'_> {
    fn library(mut self) -> Library {
        let Self { wanted, support, .. } = self;
        let ours = wanted.name.ours(support);
        let role = match wanted.name.family.nature {
            _ if ours.is_some() => Role::Replaced,
            Nature::Runtime | Nature::OnDriver => Role::OnDriver,
            Nature::Compiler | Nature::HostOnly => Role::NeedsNoGpu,
            Nature::Replaced | Nature::PartOfCudnn | Nature::NeedsNvidia => Role::Unavailable,
        };
        let function = |(&name, used): (&&str, &Use<'_>)| {
            let is_runtime = wanted.name.family.nature == Nature::Runtime;
            let needs = is_runtime.then(|| runtime::missing_behind(name, support)).flatten();
            let status = match ours {
                Some(ours) => Some(support.of(ours, name)),
                None if role == Role::Unavailable || needs.is_some() => Some(Status::Missing),
                None => None,
            };
            let imported_by = used.by.iter().map(|&it| it.to_owned()).collect();
            Function { name: name.to_owned(), status, needs, imported_by }
        };
        let library = Library {
            name: self.name.to_owned(),
            title: wanted.name.family.title,
            role,
            linked: wanted.is_linked(),
            needed_by: wanted.links.iter().map(|link| link.by.name.clone()).collect(),
            path: wanted.found().filter(|_| ours.is_none()).map(|file| file.name.clone()),
            shadowed_by: wanted.found().filter(|_| ours.is_some()).map(|file| file.name.clone()),
            functions: wanted.functions.iter().map(function).collect(),
        };
        if let Some(ours) = ours {
            self.way_in(ours, &library);
        }
        if library.linked {
            match role {
                Role::Unavailable => self.unavailable(),
                Role::Replaced => self.functions(&library),
                Role::OnDriver | Role::NeedsNoGpu => self.nvidias(&library),
            }
        }
        library
    }

    /// Whether `LD_LIBRARY_PATH` is enough for ours to be loaded.
    fn way_in(&mut self, ours: &str, library: &Library) {
        let Self { name, wanted, .. } = *self;
        let elf = wanted.links.iter().filter(|link| link.by.binary.format == Format::Elf);
        let mut linked = elf.clone().filter(|link| !link.is_optional);
        let note = if let Some(file) = &library.shadowed_by {
            let why = match elf.count() {
                0 => "it comes with the program",
                _ => "the program's own RPATH or full path beats LD_LIBRARY_PATH",
            };
            format!("{file} would be loaded in place of our {name}, as {why}.")
        } else if let Some(link) = linked.find(|it| it.name != ours && !LINKS.contains(&&*it.name))
        {
            format!("It asks for {}, which LD_LIBRARY_PATH cannot turn into our {ours}.", link.name)
        } else {
            return;
        };
        self.report.needs_launcher = true;
        self.report.notes.push(note);
    }

    fn functions(&mut self, library: &Library) {
        let Self { name, wanted, .. } = *self;
        let with = |status| library.functions.iter().filter(move |it| it.status == Some(status));
        let uses = |function: &Function| &wanted.functions[&*function.name];
        let absent: Vec<_> = with(Status::Unknown).filter(|it| uses(it).is_strong).collect();
        if !absent.is_empty() {
            let detail = format!(
                "Our {name} does not export {}, so the loader would stop the program.",
                some_of(absent.iter().map(|it| &it.name))
            );
            let problem = Problem::new(ProblemKind::Function, detail, Problem::REPORT_IT);
            self.report.add(problem.fatal_if(absent.iter().any(|it| uses(it).is_essential)));
        }
        let missing = with(Status::Missing).count();
        if missing > 0 {
            let detail =
                format!("{} of {name} would answer NOT_SUPPORTED.", count(missing, "function"));
            self.report.add(Problem::until_reached(ProblemKind::Function, detail));
        }
    }

    /// A library of which NVIDIA's own file is used.
    fn nvidias(&mut self, library: &Library) {
        let Self { name, wanted, .. } = *self;
        let Name { family, major, .. } = wanted.name;
        self.functions(library);
        if family.nature == Nature::Runtime && major.is_some_and(|it| !RUNTIMES.contains(&it)) {
            let (first, last) = RUNTIMES.into_inner();
            let detail =
                format!("Our driver serves the runtimes of CUDA {first} to {last}, not {name}.");
            let fix = "Get a build for one of those.";
            self.report.add(Problem::new(ProblemKind::Library, detail, fix));
        }
        if self.require_file() && family.nature == Nature::OnDriver && wanted.is_called() {
            let title = family.title;
            let detail = format!(
                "ZLUDA has no {title}. NVIDIA's {name} works only where it carries PTX, and was not \
                 found to be examined."
            );
            let fix = format!("Check again with NVIDIA's {title} installed.");
            self.report.add(Problem::new(ProblemKind::Library, detail, fix));
        }
    }

    /// Reports if NVIDIA's file is not found, and says whether that is so.
    fn require_file(&mut self) -> bool {
        let is_absent = !self.wanted.is_root && self.wanted.found().is_none();
        // A package may get it from another, and Windows from a `PATH` that we cannot see.
        let is_linux_program =
            cfg!(unix) && self.report.kind == Some(Kind::Program) && !self.report.is_for_windows;
        if is_absent && is_linux_program && self.wanted.is_essential() {
            self.report.add(Problem::not_found(self.name));
        }
        is_absent
    }

    fn unavailable(&mut self) {
        let Self { name, wanted, support, .. } = *self;
        let Name { family, renamed, is_dll, .. } = wanted.name;
        let title = family.title;
        let is_absent = !wanted.is_root && wanted.found().is_none();
        if !is_absent && !wanted.is_called() {
            return;
        }
        let (detail, fix) = match family.nature {
            Nature::Replaced if renamed => (
                format!("{name} is {title} under another name, so ours cannot take its place."),
                format!("Get a build that links {title} under NVIDIA's name."),
            ),
            Nature::Replaced => {
                let is_same = |ours: &&str| Name::parse(ours).is_some_and(|it| it.family == family);
                let spell = |it: &str| if is_dll { dll_name(it) } else { it.to_owned() };
                let ours = some_of(support.libraries().filter(is_same).map(spell));
                (
                    format!("ZLUDA does not have {name}, only {ours}."),
                    format!("Get a build for one of those versions of {title}."),
                )
            }
            Nature::PartOfCudnn => (
                format!("It links {name} directly, and our cuDNN is one file with no such parts."),
                "Get a build that links only cuDNN's main library.".to_owned(),
            ),
            _ => (
                format!(
                    "{name} ({title}) needs NVIDIA's own driver, and ZLUDA has none in its place."
                ),
                format!("Get a build without {title}, or turn off what uses it."),
            ),
        };
        let problem = Problem::new(ProblemKind::Library, detail, fix);
        self.report.add(problem.fatal_if(is_absent && wanted.is_essential()));
    }
}

fn static_libraries(used: &[Arc<File>], report: &mut Report) {
    for file in used {
        if file.binary.has_static_runtime {
            report.static_runtime.push(file.name.clone());
        }
        if !file.binary.static_libraries.is_empty() {
            let titles = some_of(&file.binary.static_libraries);
            report.add(Problem::new(
                ProblemKind::StaticLibrary,
                format!(
                    "{} has {titles} linked in statically, where ours cannot take its place.",
                    file.name
                ),
                format!("Get a build that links {titles} as a shared library."),
            ));
        }
    }
}

/// Says what the files cannot tell.
fn blind_spots(wants: &Wants<'_>, report: &mut Report) {
    let all = || wants.libraries.iter();
    let titles = |nature| {
        let of_nature = all().map(|(_, it)| it.name.family).filter(|it| it.nature == nature);
        BTreeSet::from_iter(of_nature.map(|it| it.title))
    };
    let has_static_runtime = !report.static_runtime.is_empty();
    // The runtime holds the driver's name, and has a line of its own.
    let is_opened = |(_, it): &(&String, &Wanted<'_>)| {
        it.links.iter().any(|link| {
            link.is_optional
                && !(link.by.binary.has_static_runtime
                    && it.name.ours(wants.support) == Some(DRIVER))
        })
    };
    let opened = BTreeSet::from_iter(all().filter(is_opened).map(|(_, it)| it.name.family.title));
    let imported =
        |name: &str| all().any(|(_, it)| it.functions.keys().any(|it| it.starts_with(name)));
    let compilers = titles(Nature::Compiler);
    report.compiles_at_run_time = !compilers.is_empty();

    let spots = [
        has_static_runtime.then(|| {
            "which driver functions it needs: its CUDA runtime is linked in, and looks them all up".into()
        }),
        (imported("cuGetProcAddress") || imported("cudaGetDriverEntryPoint"))
            .then(|| "which driver functions it looks up by name".into()),
        (!opened.is_empty()).then(|| {
            format!("what it calls in libraries that it opens by name, if it does: {}", some_of(&opened))
        }),
        (!compilers.is_empty()).then(|| {
            let list = some_of(&compilers);
            format!("the kernels that it makes as it runs ({list}); for those, use `zluda run`")
        }),
        (imported("cuModuleLoad") || imported("cuLibraryLoad") || imported("cudaLibraryLoad"))
            .then(|| "the modules that it reads from other files, or unpacks as it runs".into()),
        all().any(|(_, it)| it.name.family.nature == Nature::OnDriver && it.is_called()).then(|| {
            "whether NVIDIA's libraries get by without the private parts of NVIDIA's driver".into()
        }),
        (has_static_runtime || all().len() > 0).then(|| {
            "which of its functions and kernels it reaches, and whether we support their arguments".into()
        }),
    ];
    report.only_a_trace.extend(spots.into_iter().flatten());
}
