use std::collections::BTreeMap;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::plan::{MANIFEST, Plan};
use super::*;

const VERSION_1: &str = include_str!("version-1.json");

/// A release of ours, and a program's folder. The user has copied one of our DLLs there by hand.
struct Site {
    root: TempDir,
    folder: PathBuf,
    dlls: Vec<PathBuf>,
}

impl Site {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let (ours, folder) = (root.path().join("zluda"), root.path().join("Мой gö"));
        [&ours, &folder].into_iter().for_each(|it| fs::create_dir(it).unwrap());
        for name in ["cublas64_12.dll", "cudnn64_8.dll", LAUNCHERS_OWN, "zluda.exe"] {
            fs::write(ours.join(name), format!("our {name}")).unwrap();
        }
        ESSENTIAL.iter().for_each(|it| fs::write(ours.join(it), format!("our {it}")).unwrap());
        let site = Self { dlls: dlls_in(&ours).unwrap(), root, folder };
        site.write("game.exe", "game");
        site.write("cublas64_12.dll", "NVIDIA's cuBLAS");
        site.write("CUDNN64_8.DLL", "NVIDIA's cuDNN");
        site.write("nvcuda.dll", "our nvcuda.dll");
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(name)).ok()
    }

    fn manifest(&self) -> PathBuf {
        self.folder.join(STATE).join(MANIFEST)
    }

    /// Everything in and around the folder, with each file's time and contents.
    fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let describe = |entry: walkdir::DirEntry| {
            let time = entry.metadata().unwrap().modified().unwrap();
            let text = fs::read_to_string(entry.path()).map(|text| format!("{text} {time:?}"));
            (entry.into_path(), text.unwrap_or_default())
        };
        WalkDir::new(self.root.path()).into_iter().flatten().map(describe).collect()
    }

    fn install(&self) {
        put(&self.dlls, &self.folder).unwrap();
        for dll in &self.dlls {
            let name = dll.file_name().unwrap().to_str().unwrap();
            assert_eq!(self.read(name), fs::read_to_string(dll).ok());
        }
    }
}

/// Takes `count` steps, and says whether that cut the plan short.
fn interrupt(plan: &Plan, count: usize) -> bool {
    plan.steps.iter().take(count).for_each(|step| step.take().unwrap());
    count < plan.steps.len()
}

#[test]
fn the_folder_is_restored_from_every_step_of_both() {
    let site = Site::new();
    let (before, folder) = (site.snapshot(), &site.folder);
    let mut cases = 0;
    for installed in 0..=plan::install(&site.dlls, folder).unwrap().0.steps.len() {
        for uninstalled in 0.. {
            interrupt(&plan::install(&site.dlls, folder).unwrap().0, installed);
            let was_cut = interrupt(&plan::uninstall(folder).unwrap(), uninstalled);
            if cases % 3 == 0 {
                site.install();
            }
            assert_eq!(plan::uninstall(folder).unwrap().warnings, [""; 0]);
            take_out(folder).unwrap();
            assert_eq!(site.snapshot(), before, "after {installed} and {uninstalled} steps");
            cases += 1;
            if !was_cut {
                break;
            }
        }
    }
    assert!(cases > 70, "{cases}");
}

#[test]
fn a_second_install_keeps_the_first_originals_and_drops_what_is_no_longer_ours() {
    let site = Site::new();
    fs::write(&site.dlls[0], "a newer one").unwrap();
    let before = site.snapshot();
    let older = [site.root.path().join("cublas64_12.dll"), site.root.path().join("old.dll")];
    older.iter().for_each(|it| fs::write(it, "an older one").unwrap());
    assert_eq!(put(&older, &site.folder).unwrap(), ["cublas64_12.dll"]);
    older.iter().for_each(|it| fs::remove_file(it).unwrap());
    site.install();
    assert_eq!((site.read("old.dll"), site.read(LAUNCHERS_OWN)), (None, None));
    take_out(&site.folder).unwrap();
    assert_eq!(site.snapshot(), before);
}

#[test]
fn an_install_that_fails_half_way_takes_itself_back() {
    let site = Site::new();
    let (plan, _) = plan::install(&site.dlls, &site.folder).unwrap();
    fs::remove_file(site.dlls.last().unwrap()).unwrap();
    let before = site.snapshot();
    let error = all_or_nothing(&plan, &site.folder).unwrap_err();
    assert!(format!("{error:#}").starts_with("nothing is installed: cannot copy"), "{error:#}");
    assert_eq!(site.snapshot(), before);
}

#[test]
fn nothing_that_the_user_changed_is_lost() {
    for installs_again in [false, true] {
        let site = Site::new();
        site.write("cublas64_12.dll.before-zluda", "from another time");
        site.install();
        site.write("cublas64_12.dll", "an update of the program");
        site.write("zluda_worker.dll", "patched");
        fs::remove_file(site.folder.join("cudnn64_8.dll")).unwrap();
        assert_eq!(plan::uninstall(&site.folder).unwrap().warnings.len(), 3);
        if installs_again {
            site.install();
        }
        take_out(&site.folder).unwrap();
        let left = names_in(&site.folder).unwrap().into_iter();
        assert_eq!(
            Vec::from_iter(left.map(|name| format!("{name}: {}", site.read(&name).unwrap()))),
            [
                "CUDNN64_8.DLL: NVIDIA's cuDNN",
                "cublas64_12.dll: an update of the program",
                "cublas64_12.dll.before-zluda: from another time",
                "cublas64_12.dll.before-zluda-2: NVIDIA's cuBLAS",
                "game.exe: game",
                "nvcuda.dll: our nvcuda.dll",
                "zluda_worker.dll: patched",
            ]
        );
    }
}

#[test]
fn version_1_is_written_and_read() {
    let site = Site::new();
    let before = site.snapshot();
    site.install();
    assert_eq!(fs::read_to_string(site.manifest()).unwrap(), VERSION_1);
    fs::write(site.manifest(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))).unwrap();
    take_out(&site.folder).unwrap();
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_manifest_that_is_foreign_or_names_another_place_changes_nothing() {
    let site = Site::new();
    site.install();
    let outside = site.dlls.last().unwrap().to_str().unwrap().replace('\\', "/");
    let names = ["../zluda/zluda_worker.dll", r"..\\x.dll", &outside, "C:x.dll", "x.dll:y.dll"];
    let names = names.into_iter().chain(["NUL.dll", "com1.x.dll", "game.exe", "", "nvcuda.dll"]);
    let others = [
        VERSION_1.replace("CUDNN64_8.DLL", "../cudnn64_8.dll"),
        VERSION_1.replace("\"version\": 1", "\"version\": 2"),
        VERSION_1.replace("zluda-install", "other"),
        VERSION_1[..100].to_owned(),
    ];
    for text in names.map(|name| VERSION_1.replace("zluda_worker.dll", name)).chain(others) {
        fs::write(site.manifest(), &text).unwrap();
        let before = site.snapshot();
        assert!(take_out(&site.folder).is_err(), "{text}");
        assert!(put(&site.dlls, &site.folder).is_err(), "{text}");
        assert_eq!(site.snapshot(), before);
    }
    fs::remove_file(site.manifest()).unwrap();
    assert!(take_out(&site.folder).unwrap_err().to_string().contains("cublas64_12.dll.kept"));
}

#[test]
fn our_own_folder_is_refused() {
    let site = Site::new();
    let error = put(&site.dlls, &site.folder.join("../zluda")).unwrap_err();
    assert!(error.to_string().contains("own folder"));
}

#[cfg(unix)]
#[test]
fn a_file_that_differs_from_ours_only_in_case_is_not_overwritten() {
    let site = Site::new();
    site.install();
    site.write("CUDNN64_8.DLL", "an update");
    take_out(&site.folder).unwrap();
    assert_eq!(site.read("CUDNN64_8.DLL").unwrap(), "an update");
    assert_eq!(site.read("CUDNN64_8.DLL.before-zluda").unwrap(), "NVIDIA's cuDNN");
}

#[cfg(unix)]
#[test]
fn links_are_moved_and_never_followed() {
    use std::os::unix::fs::symlink;
    let site = Site::new();
    fs::write(site.root.path().join("outside"), "outside").unwrap();
    symlink("../outside", site.folder.join("zluda_worker.dll")).unwrap();
    let before = site.snapshot();
    site.install();
    take_out(&site.folder).unwrap();
    assert_eq!(site.snapshot(), before);

    symlink("../zluda", site.folder.join(STATE)).unwrap();
    assert!(take_out(&site.folder).unwrap_err().to_string().contains("not ours"));
}
