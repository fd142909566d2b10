//! The recording of this process. It starts at the first call; a forked child starts its own.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io, ptr, slice};

use zluda_capture::Recorder;
use zluda_trace::channel::{Builder, Head, Kind, Sender};
use zluda_trace::{FOLDER_VARIABLE, process};

use crate::code::Code;
use crate::memory::Pages;
use crate::thread::{self, Scoped};

pub struct Session {
    pub pid: u32,
    channel: Mutex<(Builder, Sender)>,
    is_stopped: AtomicBool,
    /// Where the writer knows whose code there is.
    pub known_code: Pages,
    pub code: Code,
    /// If calls are being captured.
    pub recorder: Option<Recorder>,
}

/// Null, or leaked. A fork may happen while another thread holds any lock, so the child drops nothing.
static CURRENT: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(ptr::null_mut());
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Notes the folder before the program can change its directory or its environment.
pub fn prepare() {
    extern "C" fn in_forked_child() {
        CURRENT.store(ptr::null_mut(), Release);
        thread::with(thread::Thread::has_forked);
    }
    FOLDER.get_or_init(|| {
        crate::platform::in_forked_child(in_forked_child);
        std::path::absolute(env::var_os(FOLDER_VARIABLE)?).ok()
    });
}

#[inline]
fn slot() -> &'static OnceLock<Option<Session>> {
    if CURRENT.load(Acquire).is_null() {
        let _ =
            CURRENT.compare_exchange(ptr::null_mut(), Box::leak(Box::default()), AcqRel, Acquire);
    }
    // SAFETY: it is leaked, and only a forked child, with no other thread, makes it null again.
    unsafe { &*CURRENT.load(Acquire) }
}

impl Session {
    /// The session, unless nothing is recorded. The user has then been told why.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        slot().get_or_init(Self::start).as_ref().filter(|it| !it.is_stopped.load(Relaxed))
    }

    #[cold]
    fn start() -> Option<Self> {
        let Some(Some(folder)) = FOLDER.get() else {
            tracing::warn!("nothing is traced; set {FOLDER_VARIABLE} to the folder for the trace");
            return None;
        };
        let sender = start_writer(folder)
            .inspect_err(|error| tracing::warn!("nothing is traced: {error}"))
            .ok()??;
        Some(Self {
            pid: std::process::id(),
            channel: Mutex::new((Builder::default(), sender)),
            is_stopped: AtomicBool::new(false),
            known_code: Pages::new(),
            code: Code::default(),
            recorder: Recorder::from_environment(folder, crate::stand_in::resolve),
        })
    }

    /// Sends the record that `fill` writes. It runs under the lock.
    #[inline]
    pub fn send(&self, head: Head, fill: impl FnOnce(&mut Builder) -> &mut Builder) {
        self.send_with(head, fill, &[]);
    }

    /// Sends a record that ends with the pieces of `rest`.
    #[inline]
    pub fn send_with(
        &self,
        head: Head,
        fill: impl FnOnce(&mut Builder) -> &mut Builder,
        rest: &[&[u8]],
    ) {
        let (builder, sender) = &mut *self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(record) = fill(builder.begin(head)).finish(rest.iter().map(|it| it.len()).sum())
        else {
            return;
        };
        let is_sent = sender.send(record) && rest.iter().all(|piece| sender.send(piece));
        // Whoever waits for this process may read the files, or stop the writer, as soon as it ends.
        if !is_sent || (IS_EXITING.load(Relaxed) && !sender.flush()) {
            self.stop(sender);
        }
    }

    #[cold]
    fn stop(&self, sender: &Sender) {
        if !self.is_stopped.swap(true, Relaxed) && !sender.was_closed() {
            tracing::warn!("the trace ends here, as its writer has died");
        }
    }
}

/// `None` if the writer refuses, having said why.
fn start_writer(folder: &Path) -> io::Result<Option<Sender>> {
    let ours =
        crate::real::our_folder().ok_or(io::Error::other("the tracer cannot tell where it is"))?;
    let memory = process::start_writer(&ours, folder).map_err(|error| {
        io::Error::other(format!("the zluda command in {} does not start: {error}", ours.display()))
    })?;
    (memory.metadata()?.len() > 0).then(|| Sender::open(&memory)).transpose()
}

/// Runs `body` as the tracer's own code, if the process is being recorded.
fn if_started(body: impl FnOnce(&Session, &thread::Thread)) {
    thread::with(|thread| {
        if !thread.is_inside.get() && slot().get().is_some() {
            let _inside = Scoped::set(&thread.is_inside, true);
            Session::current().inspect(|session| body(session, thread));
        }
    });
}

/// Takes a warning or an error from one of our libraries.
///
/// # Safety
/// `text` points to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn zluda_trace_message(text: *const u8, length: usize) {
    // SAFETY: by this function's contract.
    let text = unsafe { slice::from_raw_parts(text, length) };
    if_started(|session, thread| session.send(thread.head(Kind::Message), |it| it.bytes(text)));
}

/// Runs late in the process's exit, though some calls may follow it.
pub extern "C" fn at_exit() {
    IS_EXITING.store(true, Relaxed);
    if_started(|session, thread| session.send(thread.head(Kind::Exit), |it| it));
}
