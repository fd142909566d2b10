//! Finds and opens the library that a stand-in stands in for.
//!
//! A path with `/././` in it passes `libzluda_redirect.so` unchanged, which would otherwise answer
//! with the stand-in again.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, ptr};

use zluda_common::loader;
use zluda_trace::Target;
use zluda_trace::api::{DRIVER, Library};

/// An open library, which is never closed.
pub struct Real(*mut c_void);

pub fn target() -> Target {
    static TARGET: OnceLock<Target> = OnceLock::new();
    *TARGET.get_or_init(Target::chosen)
}

/// The folder above the stand-ins.
pub fn our_folder() -> Option<PathBuf> {
    Some(loader::own_folder()?.parent()?.into())
}

/// The real `library`. If there is none, the user is told.
pub fn open(library: &Library) -> Option<Real> {
    let name = library.soname;
    let found = loader::own_folder().ok_or("the tracer cannot tell where it is".into()).and_then(
        |stand_ins| match target() {
            Target::Zluda => open_ours(stand_ins, name),
            Target::Nvidia => open_nvidias(stand_ins, name),
        },
    );
    found.inspect_err(|why| tracing::error!("the tracer has no {name} to forward to: {why}")).ok()
}

fn open_ours(stand_ins: &Path, name: &str) -> Result<Real, String> {
    // Our cuBLAS and cuDNN would load the driver beside them, and the program then find that one.
    if name != DRIVER.soname {
        dlopen(&stand_ins.join(DRIVER.soname), 0)?;
    }
    dlopen(&as_it_is(stand_ins.parent().unwrap_or(stand_ins), name), 0)
}

fn open_nvidias(stand_ins: &Path, name: &str) -> Result<Real, String> {
    // Under the launcher this is the file that the program would have loaded, and the stand-in
    // depends on it, so that the symbols which NVIDIA's libraries have for each other are found.
    if let Ok(real) = dlopen(&as_it_is(Path::new("/next"), name), libc::RTLD_NOLOAD) {
        return Ok(real);
    }
    // Without it, those symbols of cuBLAS and cuBLASLt must be global, though after the stand-ins.
    let mut flags = 0;
    if name.starts_with("libcublas") {
        if !name.starts_with("libcublasLt") {
            dlopen(&stand_ins.join(name.replace("libcublas", "libcublasLt")), 0)?;
        }
        flags = libc::RTLD_GLOBAL;
        dlopen(&stand_ins.join(name), flags)?;
    }
    let is_ours = |folder: &PathBuf| {
        folder.canonicalize().is_ok_and(|it| it == stand_ins || Some(&*it) == stand_ins.parent())
    };
    let mut failure =
        "NVIDIA's is not on the loader's path; `zluda trace` finds it wherever the program does"
            .into();
    for folder in search_path().into_iter().chain(cached_folders(name)).filter(|it| !is_ours(it)) {
        if folder.join(name).is_file() {
            match dlopen(&as_it_is(&folder, name), flags) {
                Ok(real) => return Ok(real),
                Err(why) => failure = why,
            }
        }
    }
    Err(failure)
}

fn as_it_is(folder: &Path, name: &str) -> PathBuf {
    folder.join("././").join(name)
}

fn dlopen(path: &Path, flags: c_int) -> Result<Real, String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the program asked for this library, or for one that needs it. `dlerror` gives a C
    // string after a failure, or null if the library merely is not loaded.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NODELETE | flags);
        if !handle.is_null() {
            return Ok(Real(handle));
        }
        let why = libc::dlerror();
        Err(if why.is_null() {
            String::new()
        } else {
            CStr::from_ptr(why).to_string_lossy().into()
        })
    }
}

/// The folders in which the loader looks on the program's behalf.
fn search_path() -> Vec<PathBuf> {
    /// `Dl_serinfo` and `Dl_serpath` have the same layout: a word, and an `unsigned`.
    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    struct Pair(usize, u32);

    // SAFETY: the first request sizes the buffer, which then holds a header, the entries, and the
    // C strings that they point to.
    unsafe {
        let program = libc::dlopen(ptr::null(), libc::RTLD_LAZY);
        let mut header = Pair::default();
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0 {
            return Vec::new();
        }
        let mut buffer = vec![header; header.0 / size_of::<Pair>() + 1];
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, buffer.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let folder = |entry: &Pair| {
            OsStr::from_bytes(CStr::from_ptr(entry.0 as *const c_char).to_bytes()).into()
        };
        buffer[1..=header.1 as usize].iter().map(folder).collect()
    }
}

/// Where `ldconfig` has seen a file of that name. Every format of its cache has the paths as C strings.
fn cached_folders(name: &str) -> Vec<PathBuf> {
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let paths = cache.split(|&byte| byte == 0).map(|it| Path::new(OsStr::from_bytes(it)));
    paths
        .filter(|it| it.is_absolute() && it.ends_with(name))
        .filter_map(|it| Some(it.parent()?.into()))
        .collect()
}

impl Real {
    pub fn function(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open. The program must not find our failure in `dlerror`.
        unsafe {
            let address = libc::dlsym(self.0, name.as_ptr());
            libc::dlerror();
            Some(address.addr()).filter(|&address| address != 0)
        }
    }

    pub fn path(&self) -> String {
        // A `link_map` begins with the base address and the name.
        let mut map: *const [*const c_char; 2] = ptr::null();
        // SAFETY: the handle is open, and the loader gives every object a name.
        let name = unsafe {
            libc::dlinfo(self.0, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            map.as_ref().map_or(c"", |map| CStr::from_ptr(map[1]))
        };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        path.canonicalize().unwrap_or(path.into()).display().to_string()
    }
}

/// Takes a stand-in's function out of its symbol table, because the real library is too old to have
/// it. A program that asks `dlsym` what is there then learns the truth.
pub fn hide(entry: usize) {
    const RTLD_DL_SYMENT: c_int = 1;
    // SAFETY: the loader gives the symbol's place in the stand-in, on read-only pages that hold no
    // code. It skips a symbol whose value is 0.
    unsafe {
        let (mut info, mut symbol) = (std::mem::zeroed(), ptr::null_mut::<libc::Elf64_Sym>());
        if libc::dladdr1(entry as _, &mut info, (&raw mut symbol).cast(), RTLD_DL_SYMENT) == 0
            || symbol.is_null()
        {
            return;
        }
        let value = &raw mut (*symbol).st_value;
        let page = value.map_addr(|address| address & !(crate::memory::PAGE - 1)).cast();
        if libc::mprotect(page, crate::memory::PAGE, libc::PROT_READ | libc::PROT_WRITE) == 0 {
            value.write(0);
            libc::mprotect(page, crate::memory::PAGE, libc::PROT_READ);
        }
    }
}
