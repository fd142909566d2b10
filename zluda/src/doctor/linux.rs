//! What Linux must give a program: AMD's kernel driver, and our libraries before NVIDIA's.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::report::Check;

const LOAD: &str = "load the amdgpu driver, or give the container `--device /dev/kfd --device /dev/dri`; \
    with no Radeon, use `zluda run --sim -- PROGRAM`";
const JOIN: &str = "run `sudo usermod -aG render,video $USER`, then log in again";

/// Whether the driver's devices under `root` are there, and open to this user.
pub fn driver(root: &Path) -> Check {
    devices(root, |device| File::options().read(true).write(true).open(device).map(drop))
}

fn devices(root: &Path, open: impl Fn(&Path) -> io::Result<()>) -> Check {
    let nodes = fs::read_dir(root.join("dev/dri")).into_iter().flatten().flatten();
    let nodes = nodes.filter(|it| it.file_name().to_string_lossy().starts_with("renderD"));
    let nodes = Vec::from_iter(nodes.map(|it| it.path()));
    for (name, devices) in [("/dev/kfd", vec![root.join("dev/kfd")]), ("/dev/dri/renderD*", nodes)]
    {
        let outcome = devices.iter().map(|it| open(it)).reduce(Result::or);
        let (why, fix) = match outcome.unwrap_or(Err(ErrorKind::NotFound.into())) {
            Ok(()) => continue,
            Err(error) if error.kind() == ErrorKind::NotFound => ("does not exist".into(), LOAD),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                ("is closed to this user".into(), JOIN)
            }
            Err(error) => {
                (format!("cannot be opened: {error}"), "`sudo dmesg | grep amdgpu` says why")
            }
        };
        return Check::failed("driver", format!("{name} {why}"), fix);
    }
    Check::ok("driver", "/dev/kfd and /dev/dri are open to this user")
}

/// Whether the loader's variables would give a program another file for any of the `names` in our `folder`.
pub fn shadows(folder: &Path, names: &[&str], library_path: &OsStr, preload: &OsStr) -> Check {
    let is_foreign = |file: &PathBuf| {
        let ours = file.file_name().and_then(|name| folder.join(name).canonicalize().ok());
        file.canonicalize().is_ok_and(|real| Some(real) != ours)
    };
    let preload = preload.to_string_lossy();
    let has_our_name = |file: &PathBuf| {
        file.file_name()
            .is_some_and(|it| names.iter().any(|name| it.to_string_lossy().starts_with(name)))
    };
    let preloaded =
        preload.split([':', ' ']).map(PathBuf::from).filter(has_our_name).find(is_foreign);
    let first =
        |name: &&str| env::split_paths(library_path).map(|it| it.join(name)).find(|it| it.exists());
    let listed =
        names.iter().filter(|_| !library_path.is_empty()).filter_map(first).find(is_foreign);
    let (variable, file, fix) = match (preloaded, listed) {
        (Some(file), _) => ("LD_PRELOAD", file, "take it out of LD_PRELOAD".into()),
        (_, Some(file)) => (
            "LD_LIBRARY_PATH",
            file,
            format!("use `zluda run`, or put {} first on LD_LIBRARY_PATH", folder.display()),
        ),
        _ => {
            return Check::ok(
                "shadows",
                "the loader's variables name none of NVIDIA's libraries before ours",
            );
        }
    };
    Check::failed(
        "shadows",
        format!("{variable} gives programs {}, and not ours", file.display()),
        &fix,
    )
    .into_warning()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_of_the_devices_has_its_fix() {
        let root = tempfile::tempdir().unwrap();
        let says = |check: Check, words: [&str; 2]| {
            let text = serde_json::to_string(&check).unwrap();
            assert!(words.iter().all(|it| text.contains(it)), "{text}");
        };
        says(driver(root.path()), ["/dev/kfd does not exist", "load the amdgpu"]);
        fs::create_dir_all(root.path().join("dev/dri")).unwrap();
        fs::write(root.path().join("dev/kfd"), "").unwrap();
        says(driver(root.path()), ["renderD* does not exist", "--device /dev/dri"]);
        for node in ["renderD128", "renderD129"] {
            fs::write(root.path().join("dev/dri").join(node), "").unwrap();
        }
        says(driver(root.path()), ["\"ok\"", "are open"]);
        let failing = |part: &str, kind: ErrorKind| {
            devices(root.path(), |it| {
                if it.file_name().unwrap().to_string_lossy().contains(part) {
                    Err(kind.into())
                } else {
                    Ok(())
                }
            })
        };
        says(failing("kfd", ErrorKind::PermissionDenied), ["/dev/kfd is closed", "usermod"]);
        says(failing("renderD", ErrorKind::PermissionDenied), ["renderD* is closed", "usermod"]);
        says(failing("renderD128", ErrorKind::PermissionDenied), ["\"ok\"", "are open"]);
        says(failing("kfd", ErrorKind::InvalidInput), ["cannot be opened", "dmesg"]);
    }
}
