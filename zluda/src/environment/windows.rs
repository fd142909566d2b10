//! On Windows, a list of DLLs that `zluda_redirect.dll` puts first among each process's imports.

use std::collections::HashSet;
use std::ffi::{CString, OsString, c_char};
use std::fs::{self, File};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, mem};

use anyhow::{Context, Result, anyhow, ensure};
use object::read::pe::PeFile64;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;
pub use zluda_common::loader::DRIVER;
use zluda_common::loader::{self, TRACER};
use zluda_trace::Target;

use super::{KEEP_TOGETHER, put_first, require, variable};
use crate::check::catalog::Name;

pub const REDIRECT: &str = "zluda_redirect.dll";
/// The folders whose DLLs a program gets, in order of precedence.
const FOLDERS: &str = "ZLUDA_REDIRECT";

/// Makes `command` and its children take libraries from `folder`, then `more_folders`, before any
/// other place. It must be started by [`crate::supervise`].
pub fn prefer(command: &mut Command, folder: &Path, more_folders: &[PathBuf]) -> Result<()> {
    require(&folder.join(DRIVER))?;
    redirect(command, folder, &[&[folder.to_owned()], more_folders].concat())?;
    // For programs that look for a file before they open it. It goes last, to hide none of theirs.
    let path = variable(command, "PATH").unwrap_or_default();
    command.env("PATH", env::join_paths(env::split_paths(&path).chain([folder.to_owned()]))?);
    Ok(())
}

/// Puts the tracer's stand-ins in `folder` before the libraries that `command` would get.
pub fn trace(command: &mut Command, folder: &Path, _: Target) -> Result<()> {
    let stand_ins = folder.join("trace");
    require(&stand_ins.join(DRIVER))?;
    redirect(command, folder, &[stand_ins])
}

fn redirect(command: &mut Command, own_folder: &Path, folders: &[PathBuf]) -> Result<()> {
    require(&own_folder.join(REDIRECT))?;
    in_ascii(own_folder)?;
    put_first(command, FOLDERS, folders)
}

/// Arranges that the next process that we start gets the libraries that were chosen for `command`.
pub fn redirect_children(command: &Command) -> Result<()> {
    let Some(folders) = variable(command, FOLDERS) else { return Ok(()) };
    let own_folder = crate::own_folder()?;
    let list = CString::new(list(&own_folder, env::split_paths(&folders))?)?;
    // Under another launcher, the hook that is there must take the new list.
    let library = match loader::already_loaded(REDIRECT) {
        Some(library) => library,
        None => loader::open(own_folder.join(REDIRECT)).map_err(|why| anyhow!(why))?,
    };
    let function = loader::address(&library, c"zluda_redirect_children")
        .with_context(|| format!("{REDIRECT} is not ours; {KEEP_TOGETHER}"))?;
    // SAFETY: the export has this type, and this process has one thread.
    let hooked = unsafe {
        mem::transmute::<usize, unsafe extern "C" fn(*const c_char) -> bool>(function)(
            list.as_ptr(),
        )
    };
    ensure!(hooked, "Windows refuses the launcher's hook; use `zluda install`");
    Ok(())
}

/// The list in the form that `zluda_redirect.dll` reads. A DLL comes after those that it imports.
fn list(own_folder: &Path, folders: impl Iterator<Item = PathBuf>) -> Result<String> {
    let (mut dlls, mut seen) = (Vec::new(), HashSet::new());
    for folder in folders {
        let unreadable = || format!("cannot read {}", folder.display());
        let spelled = in_ascii(&folder)?;
        for entry in fs::read_dir(&folder).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_cudas = name.is_ascii() && Name::parse(&name).is_some_and(|it| it.is_dll);
            let is_wanted = name == TRACER || is_cudas;
            if is_wanted && seen.insert(name.to_ascii_lowercase()) {
                let mark = if can_be_imported(&entry.path())? { '+' } else { '-' };
                let order = (name != TRACER, name != DRIVER, name.contains("cudnn_"));
                dlls.push((order, format!("{mark}{spelled}\\{name}\n")));
            }
        }
    }
    dlls.sort();
    let first = format!("+{}\\{REDIRECT}\n", in_ascii(own_folder)?);
    Ok([first].into_iter().chain(dlls.into_iter().map(|(_, line)| line)).collect())
}

/// Detours imports a DLL's first export, and a program stops if that does not exist.
fn can_be_imported(dll: &Path) -> Result<bool> {
    let file = File::open(dll).with_context(|| format!("cannot read {}", dll.display()))?;
    let file = object::ReadCache::new(file);
    let parsed = PeFile64::parse(&file)
        .map_err(|_| anyhow!("{} is not a 64-bit DLL; {KEEP_TOGETHER}", dll.display()))?;
    let exports = parsed.export_table().ok().flatten();
    Ok(exports.is_some_and(|it| it.address_by_ordinal(1).is_ok_and(|address| address != 0)))
}

/// A path to `folder` that an import table can hold, whatever the program's code page: its own, its
/// 8.3 name or, on a drive that keeps none, a junction in the folder for temporary files.
fn in_ascii(folder: &Path) -> Result<String> {
    let spell = |path: &Path| {
        let mut forms = [Some(path.to_owned()), short_name(path)].into_iter().flatten();
        forms.find_map(|it| Some(it.to_str().filter(|it| it.is_ascii())?.to_owned()))
    };
    let by_junction = || {
        let real = folder.canonicalize().ok()?;
        let digest = crate::install::digest_of(real.as_os_str().as_encoded_bytes()).ok()?;
        let link = Path::new(&spell(&env::temp_dir())?).join(format!("zluda-{}", &digest[..16]));
        let _ = junction::create(folder, &link);
        (link.canonicalize().ok()? == real).then(|| link.to_string_lossy().into_owned())
    };
    let spelled = spell(folder).or_else(by_junction).with_context(|| {
        format!(
            "a program cannot import DLLs from {}, as that path has no ASCII form; move the folder, \
             or use `zluda install`",
            folder.display()
        )
    })?;
    Ok(spelled.trim_end_matches('\\').to_owned())
}

fn short_name(path: &Path) -> Option<PathBuf> {
    const PATH_LIMIT: u32 = 1 << 15;
    let long: Vec<_> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = vec![0; PATH_LIMIT as usize];
    // SAFETY: `long` ends in a NUL, and `short` has the length that is given.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), PATH_LIMIT) };
    let short = short.get(..length as usize).filter(|it| !it.is_empty())?;
    Some(OsString::from_wide(short).into())
}
