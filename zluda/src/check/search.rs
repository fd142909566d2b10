//! Where glibc's loader looks for a library, as `ld.so(8)` describes it.

use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

/// The default folders of Debian, of Fedora and of Arch.
const DEFAULT_FOLDERS: [&str; 6] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];
/// What `$LIB` is on those.
const LIB: [&str; 3] = ["lib/x86_64-linux-gnu", "lib64", "lib"];

/// The places that do not depend on which file asks.
pub struct System {
    library_path: String,
    cache: HashMap<String, PathBuf>,
}

impl System {
    pub fn of_this_machine() -> Self {
        let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        Self {
            library_path: library_path.to_string_lossy().replace(';', ":"),
            cache: parse_cache(&fs::read("/etc/ld.so.cache").unwrap_or_default())
                .unwrap_or_default(),
        }
    }

    /// The folders of `LD_LIBRARY_PATH`, for a program in `origin`.
    pub fn library_path(&self, origin: &Path) -> Vec<PathBuf> {
        folders(Some(&self.library_path), origin)
    }

    /// The last places that are tried for `name`.
    pub fn defaults(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders = DEFAULT_FOLDERS.iter().map(move |folder| Path::new(folder).join(name));
        self.cache.get(name).cloned().into_iter().chain(folders)
    }
}

/// Whether `folder` holds the libraries of all programs, and so no program's plug-ins.
pub fn is_default_folder(folder: &Path) -> bool {
    DEFAULT_FOLDERS.iter().any(|it| folder == Path::new(it))
}

/// The folders that a list such as `DT_RPATH` names, for a file in `origin`.
pub fn folders(list: Option<&str>, origin: &Path) -> Vec<PathBuf> {
    let entries = list.into_iter().filter(|list| !list.is_empty()).flat_map(|list| list.split(':'));
    let mut seen = HashSet::new();
    let mut folders: Vec<_> = entries.flat_map(|entry| expand(entry, origin)).collect();
    folders.retain(|it| seen.insert(it.clone()) && (it.is_relative() || it.is_dir()));
    folders
}

/// What a path with the loader's variables may stand for.
pub fn expand(entry: &str, origin: &Path) -> Vec<PathBuf> {
    let entry = entry.replace("${ORIGIN}", "$ORIGIN").replace("${LIB}", "$LIB");
    let entry = entry.replace("${PLATFORM}", "x86_64").replace("$PLATFORM", "x86_64");
    let place = |entry: &str| match entry.strip_prefix("$ORIGIN") {
        Some(rest) => {
            // At the top of an archive the origin is empty, and must stay relative.
            let mut path = Path::new(".").join(origin).into_os_string();
            path.push(rest);
            Some(path.into())
        }
        None => path::absolute(Path::new(".").join(entry)).ok(),
    };
    let choices = if entry.contains("$LIB") { &LIB[..] } else { &LIB[..1] };
    choices.iter().filter_map(|lib| place(&entry.replace("$LIB", lib))).collect()
}

/// The x86-64 libraries in `ld.so.cache`. Before glibc 2.32, a table in an older format came first.
fn parse_cache(bytes: &[u8]) -> Option<HashMap<String, PathBuf>> {
    const HEADER_SIZE: usize = 48;
    const ENTRY_SIZE: usize = 24;
    const X86_64_GLIBC: u32 = 0x0303;
    let cache = &bytes[memchr::memmem::find(bytes, b"glibc-ld.so.cache1.1")?..];
    let number = |at: usize| Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?));
    let string = |at| CStr::from_bytes_until_nul(cache.get(number(at)? as usize..)?).ok();
    let mut libraries = HashMap::new();
    for entry in (0..number(20)? as usize).map(|index| HEADER_SIZE + index * ENTRY_SIZE) {
        if number(entry)? == X86_64_GLIBC {
            let path = string(entry + 8)?;
            #[cfg(unix)]
            let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
            #[cfg(windows)]
            let path = path.to_str().ok()?;
            let name = string(entry + 4)?.to_string_lossy().into_owned();
            libraries.entry(name).or_insert_with(|| path.into());
        }
    }
    Some(libraries)
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_cache_reads_as_ldconfig_prints_it() {
        let printed = Command::new("/sbin/ldconfig").arg("-p").output().unwrap().stdout;
        let mut expected = HashMap::new();
        for line in String::from_utf8(printed).unwrap().lines().filter(|it| it.contains("x86-64")) {
            let words: Vec<_> = line.split_whitespace().collect();
            expected.entry(words[0].to_owned()).or_insert(PathBuf::from(words[words.len() - 1]));
        }
        assert!(expected.contains_key("libc.so.6"));
        assert_eq!(System::of_this_machine().cache, expected);
    }
}
