//! Follows the loader: which files would be in the process, with our folder first on
//! `LD_LIBRARY_PATH`.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::binary::Format;
use super::catalog::{Name, Nature};
use super::files::{File, Files};
use super::report::{Kind, Problem, ProblemKind, Report};
use super::search::{self, System};
use super::text::some_of;
use crate::support::Support;

/// One file's wish for a library.
pub struct Link {
    pub by: Arc<File>,
    pub name: String,
    /// Whether the file only holds the name, and may never open it.
    pub is_optional: bool,
    /// Whether the file that was asked about cannot be loaded without it.
    pub is_essential: bool,
    /// The file that would be loaded. For a library that we have, that is one which beats ours.
    pub found: Option<Arc<File>>,
}

#[derive(Default)]
pub struct Load {
    /// The files that would be loaded, each once.
    pub files: Vec<Arc<File>>,
    /// Those of them that were asked about, and not loaded for another.
    pub roots: Vec<Arc<File>>,
    pub links: Vec<Link>,
    plug_ins: BTreeSet<String>,
    /// Libraries beside the program that use CUDA, but show no tie to it.
    neighbours: BTreeSet<String>,
    paths: HashSet<PathBuf>,
}

impl Load {
    pub fn follow(files: &mut Files, support: &Support) -> Self {
        let mut given = files.given.clone();
        given.retain(|file| file.binary.foreign.is_none());
        let is_single = !files.kind.is_many();
        // NVIDIA's libraries count only if something loads them, or there is nothing else.
        if given.iter().any(|file| file.nvidia_name().is_none() && file.binary.uses_cuda()) {
            given.retain(|file| file.nvidia_name().is_none());
        }
        // Programs come first, as their run paths serve their libraries too.
        given.sort_by_key(|file| !file.binary.is_program);

        let (mut load, system) = (Self::default(), System::of_this_machine());
        for root in given {
            if load.paths.contains(&root.path) {
                continue;
            }
            load.roots.push(root.clone());
            let folder = folder_of(&root.path);
            let mut process = Process {
                library_path: system.library_path(&folder),
                system: &system,
                support,
                files,
                load: &mut load,
                folder,
                by_name: HashMap::new(),
                loaded: Vec::new(),
                paths: HashSet::new(),
            };
            process.load(root.clone(), &root.path, &[], is_single);
            process.open_named(0);
            if is_single {
                process.open_plug_ins();
            }
        }
        load
    }

    /// Reports all but the CUDA libraries.
    pub fn describe(&self, files: &Files, report: &mut Report) {
        report.files = self.files.iter().map(|file| file.name.clone()).collect();
        // Packages for Linux carry a few Windows programs too, such as Python's launchers.
        let has = |format, with_cuda: bool| {
            let mut files = self.files.iter().map(|file| &file.binary);
            files.any(|it| it.format == format && (!with_cuda || it.uses_cuda()))
        };
        report.is_for_windows = has(Format::Pe, has(Format::Elf, false)) && !has(Format::Elf, true);
        for file in &self.files {
            file.binary.damage.iter().for_each(|damage| report.cannot_read(&file.name, damage));
        }
        let foreign = files.given.iter().filter_map(|it| Some((it, it.binary.foreign.as_ref()?)));
        let is_native = |file: &Arc<File>| file.binary.format != Format::GpuCode;
        match foreign.clone().next() {
            Some((file, machine)) if !self.roots.iter().any(is_native) => report.add(
                Problem::new(
                    ProblemKind::Processor,
                    format!("{} is built for {machine}, and ZLUDA for x86-64.", file.name),
                    "Get a build for x86-64.",
                )
                .fatal_if(true),
            ),
            Some(_) => report.notes.push(format!(
                "Passed over, as they are not for x86-64: {}.",
                some_of(foreign.map(|(file, _)| &file.name))
            )),
            None => {}
        }
        if !self.plug_ins.is_empty() {
            let list = some_of(&self.plug_ins);
            report.notes.push(format!("Taken for plug-ins that it opens as it runs: {list}."));
        }
        if !self.neighbours.is_empty() {
            report.notes.push(format!(
                "These lie beside it and use CUDA, but nothing shows that it loads them: {}. \
                 Check the folder to include them.",
                some_of(&self.neighbours)
            ));
        }
        if files.kind.is_many() {
            report
                .only_a_trace
                .push("what its scripts load, such as Python code does through ctypes".into());
        }
        self.describe_absent(files.kind, report);
    }

    /// Windows has its own libraries, and a package gets some from the program that loads it.
    fn describe_absent(&self, kind: Kind, report: &mut Report) {
        let is_absent = |link: &&Link| {
            link.found.is_none()
                && link.by.binary.format == Format::Elf
                && Name::parse(&link.name).is_none()
        };
        let (needed, other): (Vec<_>, Vec<_>) = (self.links.iter().filter(is_absent))
            .partition(|link| link.is_essential && kind == Kind::Program && cfg!(unix));
        let names =
            |links: Vec<&Link>| some_of(BTreeSet::from_iter(links.iter().map(|it| &it.name)));
        if !needed.is_empty() {
            report.add(Problem::not_found(&names(needed)));
        }
        if !other.is_empty() {
            report.notes.push(format!("Not found, and so not examined: {}.", names(other)));
        }
    }
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}

/// A file in a process, and where it looks for others.
struct Loaded {
    file: Arc<File>,
    /// The folder in which it was found, which is its `$ORIGIN` even if it is a link.
    origin: PathBuf,
    /// Its own `DT_RPATH`, then that of each file that led to it.
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

/// The loading of one program or library.
struct Process<'a> {
    system: &'a System,
    support: &'a Support,
    files: &'a mut Files,
    load: &'a mut Load,
    /// The program's folder.
    folder: PathBuf,
    library_path: Vec<PathBuf>,
    /// What each name has led to. The loader never looks for one twice.
    by_name: HashMap<String, Option<Arc<File>>>,
    loaded: Vec<Arc<Loaded>>,
    paths: HashSet<PathBuf>,
}

impl Process<'_> {
    /// Loads `file`, found at `place`, and what it needs: breadth first, as the loader does.
    fn load(&mut self, file: Arc<File>, place: &Path, inherited: &[PathBuf], is_essential: bool) {
        let mut waiting =
            VecDeque::from_iter(self.enter(file, place, inherited).zip(Some(is_essential)));
        while let Some((asker, is_essential)) = waiting.pop_front() {
            let binary = &asker.file.binary;
            let needed = binary.needed.iter().map(|name| (name, is_essential));
            for (name, is_essential) in needed.chain(binary.delayed.iter().map(|it| (it, false))) {
                if !self.by_name.contains_key(name) {
                    let found = self.find(&asker, name);
                    self.by_name.insert(name.clone(), found.as_ref().map(|it| it.0.clone()));
                    if let Some((file, place)) = found.filter(|_| !self.is_ours(name)) {
                        waiting
                            .extend(self.enter(file, &place, &asker.rpath).zip(Some(is_essential)));
                    }
                }
                let (by, found) = (asker.file.clone(), self.by_name[name].clone());
                if found.is_none() || Name::parse(name).is_some() {
                    let name = name.clone();
                    self.load.links.push(Link {
                        by,
                        name,
                        is_optional: false,
                        is_essential,
                        found,
                    });
                }
            }
        }
    }

    /// Adds a file to the process. Gives it back unless it was there, or what it needs is of no account.
    fn enter(
        &mut self,
        file: Arc<File>,
        place: &Path,
        inherited: &[PathBuf],
    ) -> Option<Arc<Loaded>> {
        if !self.paths.insert(file.path.clone()) {
            return None;
        }
        if self.load.paths.insert(file.path.clone()) {
            self.load.files.push(file.clone());
        }
        if file.nvidia_name().is_some_and(|name| name.family.nature == Nature::Replaced) {
            return None;
        }
        if let Some(soname) = &file.binary.soname {
            self.by_name.entry(soname.clone()).or_insert_with(|| Some(file.clone()));
        }
        let origin = folder_of(place);
        let mut rpath = search::folders(file.binary.rpath.as_deref(), &origin);
        let own: HashSet<_> = rpath.iter().cloned().collect();
        rpath.extend(inherited.iter().filter(|it| !own.contains(*it)).cloned());
        let runpath = search::folders(file.binary.runpath.as_deref(), &origin);
        self.loaded.push(Arc::new(Loaded { file, origin, rpath, runpath }));
        self.loaded.last().cloned()
    }

    fn is_ours(&self, name: &str) -> bool {
        Name::parse(name).is_some_and(|name| name.ours(self.support).is_some())
    }

    /// The file that `asker` gets for `name`, and the path that led to it. `None` if it gets ours.
    fn find(&mut self, asker: &Loaded, name: &str) -> Option<(Arc<File>, PathBuf)> {
        let (format, is_ours) = (asker.file.binary.format, self.is_ours(name));
        let within = |folders: &[PathBuf]| folders.iter().map(|it| it.join(name)).collect();
        let mut places: Vec<PathBuf> = match format {
            Format::Pe => [&self.folder, &asker.origin].map(|it| whatever_case(it, name)).into(),
            _ if name.contains('/') => search::expand(name, &asker.origin),
            _ if asker.file.binary.runpath.is_some() => Vec::new(),
            _ => within(&asker.rpath),
        };
        if format == Format::Elf && !is_ours && !name.contains('/') {
            places.extend::<Vec<_>>(within(&self.library_path));
            places.extend::<Vec<_>>(within(&asker.runpath));
            // A package's start-up script, or Python's import order, finds what the loader would not.
            places.extend(self.files.called(name).map(|file| file.path.clone()));
            places.extend(self.system.defaults(name));
        } else if format == Format::Pe {
            places.extend(self.files.called(name).map(|file| file.path.clone()));
        }
        self.first_of(places, format).filter(|(file, _)| !file.binary.is_ours)
    }

    fn first_of(&mut self, places: Vec<PathBuf>, format: Format) -> Option<(Arc<File>, PathBuf)> {
        let fits = |file: &Arc<File>| file.binary.format == format && file.binary.foreign.is_none();
        places.into_iter().find_map(|place| Some((self.files.at(&place).filter(fits)?, place)))
    }

    /// Follows the names that the files from number `first` on may give to `dlopen` or `LoadLibrary`.
    fn open_named(&mut self, first: usize) {
        let mut next = first;
        while let Some(asker) = self.loaded.get(next).cloned() {
            next += 1;
            let is_nvidias = asker.file.nvidia_name().is_some();
            for name in asker.file.binary.named.iter().filter(|_| !is_nvidias) {
                if Name::parse(name).is_some() {
                    let found = match self.by_name.get(name) {
                        Some(known) => known.clone(),
                        None => self.find(&asker, name).map(|(file, _)| file),
                    };
                    let (by, name) = (asker.file.clone(), name.clone());
                    self.load.links.push(Link {
                        by,
                        name,
                        is_optional: true,
                        is_essential: false,
                        found,
                    });
                } else if !self.files.kind.is_many() && !self.by_name.contains_key(name) {
                    let own = [self.folder.clone(), asker.origin.clone()];
                    let folders = own.iter().chain(&asker.rpath).chain(&asker.runpath);
                    let places =
                        folders.filter(|it| !search::is_default_folder(it)).map(|it| it.join(name));
                    if let Some((file, place)) =
                        self.first_of(places.collect(), asker.file.binary.format)
                    {
                        self.plug_in(file, &place, &asker.rpath);
                    }
                }
            }
        }
    }

    fn plug_in(&mut self, file: Arc<File>, place: &Path, inherited: &[PathBuf]) {
        if file.binary.uses_cuda() && !self.paths.contains(&file.path) {
            self.load.plug_ins.insert(file.name.clone());
        }
        self.load(file, place, inherited, false);
    }

    /// A program may make up a plug-in's name, or list its folder. A library there that uses CUDA
    /// is taken for one if it links one of the program's own libraries, or the program has no other
    /// way to CUDA.
    fn open_plug_ins(&mut self) {
        let Some(root) = self.loaded.first().cloned() else { return };
        let own = self.loaded.iter().filter(|it| !search::is_default_folder(&it.origin));
        if !root.file.binary.is_program || !own.clone().any(|it| it.file.binary.opens_libraries) {
            return;
        }
        let is_only_way = !own.clone().any(|it| it.file.binary.uses_cuda());
        let own_names: HashSet<_> = own
            .filter(|it| it.file.nvidia_name().is_none())
            .filter(|it| it.origin.canonicalize().is_ok_and(|it| it == self.folder))
            .map(|it| it.file.binary.soname.as_ref().unwrap_or(&it.file.name).to_ascii_lowercase())
            .collect();
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_library = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
            (name.contains(".so") || name.ends_with(".dll")) && Name::parse(&name).is_none()
        };
        let first = self.loaded.len();
        for place in BTreeSet::from_iter(entries.map(|it| it.path()).filter(is_library)) {
            let Some((file, place)) = self.first_of(vec![place], root.file.binary.format) else {
                continue;
            };
            if !file.binary.uses_cuda() || self.paths.contains(&file.path) {
                continue;
            }
            let links_back =
                file.binary.needed.iter().any(|it| own_names.contains(&it.to_ascii_lowercase()));
            if is_only_way || links_back {
                self.plug_in(file, &place, &root.rpath);
            } else {
                self.load.neighbours.insert(file.name.clone());
            }
        }
        self.open_named(first);
    }
}

/// The path of `name` in `folder`, as Windows would match it.
pub fn whatever_case(folder: &Path, name: &str) -> PathBuf {
    let name = super::catalog::file_name(name);
    let listing = folder.is_absolute().then(|| fs::read_dir(folder).ok()).flatten();
    let mut entries = listing.into_iter().flatten().flatten().map(|it| it.file_name());
    folder.join(entries.find(|it| it.eq_ignore_ascii_case(name)).unwrap_or_else(|| name.into()))
}
