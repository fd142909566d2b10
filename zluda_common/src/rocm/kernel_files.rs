//! Finds rocBLAS's kernel files where rocBLAS 4 and 5 look for them. At its first product rocBLAS
//! aborts the process if there are none for the GPU, and it has no call that asks.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The folder of the kernel files of the rocBLAS at `library`.
pub fn folder(library: &Path) -> PathBuf {
    env::var_os("ROCBLAS_TENSILE_LIBPATH").map_or_else(|| installed_folder(library), PathBuf::from)
}

fn installed_folder(library: &Path) -> PathBuf {
    let base = library.parent().unwrap_or(library);
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let version = name.split_once(".so.").map_or("", |(_, version)| version);
    // Debian names a folder for the major version, and its older packages for the whole one, which
    // has a number more than the library's name.
    let major = version.split('.').next().unwrap_or_default();
    let folders = fs::read_dir(base.join("rocblas")).into_iter().flatten().flatten();
    let folders = folders.filter_map(|entry| entry.file_name().into_string().ok());
    let is_its = |name: &String| {
        name == major || name == version || name.starts_with(&format!("{version}."))
    };
    let versioned =
        Vec::from_iter(folders.filter(is_its).map(|it| format!("rocblas/{it}/library")));
    let upstream = ["../../Tensile/library", "library", "../rocblas/library", "../Tensile/library"];
    let candidates = versioned.iter().map(String::as_str).chain(upstream).map(|it| base.join(it));
    candidates.into_iter().find(|it| it.is_dir()).unwrap_or_else(|| base.join("rocblas/library"))
}

/// Whether `folder` has both a catalogue of solutions and code for `gfx`.
pub fn cover(folder: &Path, gfx: &str) -> bool {
    let own = folder.join(gfx);
    let folder = if own.is_dir() { &own } else { folder };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let has = |name: &str| names.iter().any(|it| it == name);
    let catalogue = ["dat", "yaml"].iter().any(|format| {
        has(&format!("TensileLibrary_lazy_{gfx}.{format}"))
            || has(&format!("TensileLibrary_{gfx}.{format}"))
            || has(&format!("TensileLibrary.{format}"))
    });
    let is_code = |name: &String| name.ends_with(".co") || name.ends_with(".hsaco");
    catalogue && names.iter().any(|name| name.contains(gfx) && is_code(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(files: &[&str]) -> bool {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join("rocm/lib").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        cover(&installed_folder(&root.path().join("rocm/lib/librocblas.so.5.2")), "gfx1101")
    }

    #[test]
    fn each_packaging_is_found() {
        for folder in [
            "rocblas/library",
            "rocblas/5/library",
            "rocblas/5.2.0/library",
            "rocblas/5.2.1/library",
            "rocblas/library/gfx1101",
        ] {
            let catalogue = format!("{folder}/TensileLibrary_lazy_gfx1101.dat");
            assert!(
                covers(&[&catalogue, &format!("{folder}/Kernels.so-000-gfx1101.hsaco")]),
                "{folder}"
            );
        }
        assert!(covers(&[
            "rocblas/library/TensileLibrary.dat",
            "rocblas/library/TensileLibrary_gfx1101.co"
        ]));
    }

    #[test]
    fn another_gpus_files_do_not_count() {
        assert!(!covers(&[]));
        for catalogue in [
            "rocblas/library/TensileLibrary.dat",
            "rocblas/library/TensileLibrary_lazy_gfx1100.dat",
        ] {
            assert!(!covers(&[catalogue, "rocblas/library/Kernels.so-000-gfx1100.hsaco"]));
        }
        assert!(!covers(&["rocblas/library/Kernels.so-000-gfx1101.hsaco"]));
    }
}
