//! Linux under Windows. There the GPU is `/dev/dxg`, and Windows may supply a `libcuda.so.1`, which
//! serves only NVIDIA's GPUs.

use std::env;
use std::ffi::OsStr;
use std::path::Path;

use super::report::Check;
use crate::environment::DRIVER;

/// Where WSL mounts the libraries of Windows's display drivers. It is in `ld.so.cache`.
const LIBRARIES: &str = "usr/lib/wsl/lib";
const DEVICE: &str = "dev/dxg";

pub fn is_wsl(root: &Path) -> bool {
    root.join(LIBRARIES).is_dir() || root.join(DEVICE).exists()
}

/// Whether a program that is started with this `library_path` gets the driver in our `folder`.
/// Gives nothing unless `root` is that of WSL.
pub fn check(root: &Path, folder: &Path, library_path: &OsStr) -> Option<Check> {
    let stub = root.join(LIBRARIES).join(DRIVER);
    if !stub.exists() {
        return is_wsl(root).then(|| Check::ok("wsl", format!("WSL has no {DRIVER} of its own")));
    }
    let real = |path: &Path| path.canonicalize().ok();
    let listed = env::split_paths(library_path).filter(|_| !library_path.is_empty());
    let mut drivers = listed.filter_map(|listed| real(&listed.join(DRIVER)));
    let ours = real(&folder.join(DRIVER));
    let detail = match drivers.next() {
        Some(first) if Some(&first) == ours.as_ref() => {
            return Some(Check::ok("wsl", format!("our driver comes before {}", stub.display())));
        }
        Some(first) if Some(&first) != real(&stub).as_ref() => {
            format!("LD_LIBRARY_PATH gives programs {}, and not our driver", first.display())
        }
        _ => format!("programs get {}, which serves only NVIDIA's GPUs", stub.display()),
    };
    let fix = format!("use `zluda run`, or put {} first on LD_LIBRARY_PATH", folder.display());
    Some(Check::failed("wsl", detail, &fix).into_warning())
}

/// Why HIP sees no GPU and what to do, if `root` is that of WSL.
pub fn no_gpu(root: &Path) -> Option<(&'static str, &'static str)> {
    is_wsl(root).then(|| match root.join(DEVICE).exists() {
        true => (
            "in WSL",
            "install a Radeon driver with WSL support in Windows, and AMD's ROCm for WSL here",
        ),
        false => (
            "as WSL has no /dev/dxg",
            "use WSL 2 (`wsl --set-version`), or give the container `--device /dev/dxg`",
        ),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_stub_is_a_warning_until_ours_comes_first() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let [ours, wsl, other] = ["zluda", LIBRARIES, "other"].map(|it| root.join(it));
        let create = |file: &Path| {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        };
        let verdict = |listed: &[&Path]| {
            let check = check(root, &ours, &env::join_paths(listed).unwrap())?;
            Some(serde_json::to_string(&check).unwrap())
        };
        let says = |listed: &[&Path], words: [&str; 2]| {
            let verdict = verdict(listed).unwrap();
            assert!(words.iter().all(|it| verdict.contains(it)), "{verdict}");
        };
        [&ours, &other].into_iter().for_each(|it| create(&it.join(DRIVER)));
        assert_eq!((verdict(&[]), no_gpu(root)), (None, None));

        create(&wsl.join("libdxcore.so"));
        says(&[], ["\"ok\"", "has no"]);
        assert!(no_gpu(root).unwrap().1.contains("WSL 2"));
        create(&root.join(DEVICE));
        assert!(no_gpu(root).unwrap().1.contains("ROCm for WSL"));

        create(&wsl.join(DRIVER));
        says(&[], ["\"warning\"", "only NVIDIA's"]);
        says(&[&wsl, &ours], ["\"warning\"", "first on LD_LIBRARY_PATH"]);
        says(&[&other, &ours], ["\"warning\"", "other"]);
        says(&[root, &ours, &wsl], ["\"ok\"", "comes before"]);
    }
}
