//! Lets a DLL under Wine call Linux libraries, so that Windows programs reach AMD's real HIP and
//! rocBLAS on the simulator. Wine runs both kinds of code in one process; only their calling
//! conventions differ. It is test equipment, and is not shipped.

#![cfg(windows)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::with_exposed_provenance;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, OnceLock};
use std::thread;

/// What `tests/programs/windows/linux_side.cpp` leaves at [`LINUX_SIDE`].
#[repr(C)]
struct LinuxSide {
    open: unsafe extern "sysv64" fn(*const c_char) -> *mut c_void,
    find: unsafe extern "sysv64" fn(*mut c_void, *const c_char) -> *mut c_void,
    new_call: unsafe extern "sysv64" fn() -> *mut Call,
    await_call: unsafe extern "sysv64" fn(*mut Call),
    finish_call: unsafe extern "sysv64" fn(*mut Call),
    host_function: *const c_void,
    stream_callback: *const c_void,
}

const LINUX_SIDE: usize = 0x6a00_0000_0000;

fn linux() -> &'static LinuxSide {
    // SAFETY: the harness preloads the library that fills this page, which then never changes.
    unsafe { &*with_exposed_provenance(LINUX_SIDE) }
}

/// A Linux library, opened on first use.
pub struct Library {
    /// Its possible names, of which the loader's path has one.
    names: &'static [&'static CStr],
    handle: OnceLock<usize>,
}

impl Library {
    /// The library that is the first of `names` to open.
    pub const fn new(names: &'static [&'static CStr]) -> Self {
        Library { names, handle: OnceLock::new() }
    }

    /// The address of the NUL-terminated `name`, remembered in `slot`, if the library has it.
    pub fn find(&self, name: &str, slot: &AtomicPtr<c_void>) -> Option<*mut c_void> {
        if slot.load(Ordering::Relaxed).is_null() {
            let handle = self.handle.get_or_init(|| {
                // SAFETY: the name is a C string.
                let open = |name: &&CStr| unsafe { (linux().open)(name.as_ptr()) };
                let handle = self.names.iter().map(open).find(|it| !it.is_null());
                handle.unwrap_or_else(|| panic!("cannot open {:?}", self.names)).expose_provenance()
            });
            // SAFETY: the handle is an open library's, and the name a C string.
            let address = unsafe { (linux().find)(*handle as _, name.as_ptr().cast()) };
            slot.store(address, Ordering::Relaxed);
        }
        Some(slot.load(Ordering::Relaxed)).filter(|it| !it.is_null())
    }
}

/// Calls the function `$name` of the caller's `LINUX`. One that is not there gives `$absent`.
#[macro_export]
macro_rules! call {
    ($name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $absent:expr) => {{
        static SLOT: ::std::sync::atomic::AtomicPtr<::std::ffi::c_void> =
            ::std::sync::atomic::AtomicPtr::new(::std::ptr::null_mut());
        match LINUX.find(concat!(stringify!($name), "\0"), &SLOT) {
            // SAFETY: the signature is from AMD's header, and our caller vouches for the arguments.
            Some(address) => unsafe {
                ::std::mem::transmute::<
                    *mut ::std::ffi::c_void,
                    unsafe extern "sysv64" fn($($ty),*) -> $result,
                >(address)($($arg),*)
            },
            None => $absent,
        }
    }};
}

/// Exports one row of a table in `ext`, as a call of the Linux function of the same name.
#[macro_export]
macro_rules! forward {
    (fn $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $absent:expr;) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty),*) -> $result {
            $crate::call!($name($($arg: $ty),*) -> $result = $absent)
        }
    };
}

/// The start of the Linux side's record of one callback.
#[repr(C)]
pub struct Call {
    /// A stream callback's stream.
    pub stream: *mut c_void,
    /// A stream callback's status.
    pub status: c_int,
}

/// The two kinds of callback that HIP makes.
pub enum Kind {
    /// `hipHostFn_t`.
    HostFunction,
    /// `hipStreamCallback_t`.
    StreamCallback,
}

/// A Linux function and its user data that, when called once, run `work` on a Windows thread and
/// wait for it. HIP's own threads lack what Win32 and Windows' thread-locals need.
pub fn on_windows_thread(
    kind: Kind,
    work: impl FnOnce(&Call) + Send + 'static,
) -> (*const c_void, *mut c_void) {
    // SAFETY: it takes nothing.
    let call = unsafe { (linux().new_call)() };
    let address = call.expose_provenance();
    in_background(Box::new(move || {
        let call = address as *mut Call;
        // SAFETY: the record lives until `finish_call`, and is not written after `await_call`.
        unsafe {
            (linux().await_call)(call);
            work(&*call);
            (linux().finish_call)(call);
        }
    }));
    let function = match kind {
        Kind::HostFunction => linux().host_function,
        Kind::StreamCallback => linux().stream_callback,
    };
    (function, call.cast())
}

type Job = Box<dyn FnOnce() + Send>;

/// Runs `job` on a thread that has nothing else to do. The threads never end, because Wine 8
/// crashes if one ends while the process does.
fn in_background(job: Job) {
    static IDLE: Mutex<Vec<Sender<Job>>> = Mutex::new(Vec::new());
    let idle = || IDLE.lock().expect("no panic under this lock");
    let thread = idle().pop().unwrap_or_else(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        let own = sender.clone();
        thread::spawn(move || {
            for job in jobs {
                job();
                idle().push(own.clone());
            }
        });
        sender
    });
    thread.send(job).expect("the thread never ends");
}
