//! A stand-in library, as it describes itself to us.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use zluda_trace::api::{LIBRARIES, Library};

use crate::real;
use crate::site::{Provider, Site};
use crate::trampoline::ENTRY_SIZE;

/// The layout that `xtask/src/stand_in.rs` writes.
#[repr(C)]
pub struct Descriptor {
    /// Null, for us to fill.
    attached: AtomicPtr<StandIn>,
    file: *const c_char,
    /// The name of each function, then an empty one.
    names: *const c_char,
    /// The first function. The others follow in order.
    entries: usize,
}

pub struct StandIn {
    pub sites: Vec<Site>,
    entries: usize,
}

/// In the order of [`LIBRARIES`].
static ATTACHED: [OnceLock<StandIn>; LIBRARIES.len()] = [const { OnceLock::new() }; _];

/// Each stand-in's initialiser. On Windows nothing may be loaded so early, and the first call attaches.
#[cfg(unix)]
#[unsafe(no_mangle)]
extern "C" fn zluda_trace_attach(descriptor: &'static Descriptor) {
    descriptor.attach();
}

impl Descriptor {
    #[inline]
    pub fn site(&self, number: usize) -> Option<&'static Site> {
        // SAFETY: the pointer is null or was made from a `static`.
        let attached = unsafe { self.attached.load(Ordering::Acquire).as_ref() };
        attached.or_else(|| self.attach())?.sites.get(number)
    }

    /// The real library's initialiser may call the stand-in before the stand-in's own has run, or
    /// from within it. So this may be entered again, and holds no lock while it loads.
    #[cold]
    fn attach(&self) -> Option<&'static StandIn> {
        let attach = || {
            zluda_common::log::init();
            crate::session::prepare();
            // SAFETY: the stand-in has a C string there, and is never unloaded.
            let file = unsafe { CStr::from_ptr(self.file) }.to_str().ok()?;
            let index = LIBRARIES.iter().position(|it| it.soname == file || it.dll == file)?;
            let new = ATTACHED[index].get().is_none().then(|| self.bind(&LIBRARIES[index]));
            new.map(|new| ATTACHED[index].set(new));
            ATTACHED[index].get()
        };
        let stand_in = catch_unwind(AssertUnwindSafe(attach)).ok()??;
        let pointer = std::ptr::from_ref(stand_in).cast_mut();
        self.attached.store(pointer, Ordering::Release);
        Some(stand_in)
    }

    fn bind(&self, library: &'static Library) -> StandIn {
        let real = real::open(library);
        let path = real.as_ref().map(real::Real::path).unwrap_or_default();
        let provider =
            Box::leak(Box::new(Provider { library, path, announced: Default::default() }));
        let (mut sites, mut next) = (Vec::new(), self.names);
        loop {
            // SAFETY: as the field describes, in a library that is never unloaded.
            let name = unsafe { CStr::from_ptr(next) };
            if name.is_empty() {
                break;
            }
            next = next.wrapping_add(name.count_bytes() + 1);
            let function = real.as_ref().and_then(|real| real.function(name));
            if real.is_some() && function.is_none() {
                real::hide(self.entries + sites.len() * ENTRY_SIZE);
            }
            sites.push(Site::new(
                provider,
                name.to_str().unwrap_or_default(),
                function.unwrap_or(0),
            ));
        }
        StandIn { sites, entries: self.entries }
    }
}

impl StandIn {
    /// The stand-in of that name, if the program has loaded it.
    pub fn named(soname: &str) -> Option<&'static Self> {
        ATTACHED[LIBRARIES.iter().position(|it| it.soname == soname)?].get()
    }

    /// The address of the stand-in's function of that number.
    pub fn entry(&self, number: usize) -> usize {
        self.entries + number * ENTRY_SIZE
    }
}

/// The untraced function `symbol` of a loaded library.
pub fn resolve(soname: &str, symbol: &str) -> Option<usize> {
    let site = StandIn::named(soname)?.sites.iter().find(|site| site.name == symbol)?;
    Some(site.function).filter(|&function| function != 0)
}

/// Calls a function of the real driver, untraced, and gives whether it succeeded.
///
/// # Safety
/// The arguments must be right for `symbol`, which may take fewer.
pub unsafe fn ask_driver(symbol: &str, arguments: [usize; 3]) -> bool {
    type Function = unsafe extern "C" fn(usize, usize, usize) -> u32;
    resolve(zluda_trace::api::DRIVER.soname, symbol).is_some_and(|function| {
        let [a, b, c] = arguments;
        // SAFETY: integers and pointers travel in the same registers, and spare ones are ignored.
        unsafe { std::mem::transmute::<usize, Function>(function)(a, b, c) == 0 }
    })
}
