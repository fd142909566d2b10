//! Follows code from the image that a program loads to the handles by which it launches kernels.

use std::collections::HashMap;
use std::ffi::c_void;
use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use zluda_capture::{Kernel, Owner};
use zluda_trace::channel::Kind;

use crate::memory::Memory;
use crate::session::Session;
use crate::stand_in::ask_driver;
use crate::trampoline::Frame;

/// An image that the writer has been sent.
#[derive(Clone, Default)]
pub struct Image {
    /// 0 if it is not known.
    number: u64,
    bytes: Option<Arc<[u8]>>,
}

#[derive(Clone, Default)]
struct Known {
    image: Image,
    kernel: Option<Arc<Kernel>>,
}

/// What each handle of a module, a library or a kernel stands for.
#[derive(Default)]
pub struct Code {
    handles: Mutex<HashMap<usize, Known>>,
    images: AtomicU64,
}

/// What a function does to code.
#[derive(Clone, Copy)]
pub enum Step {
    /// `(out, image)`
    Load,
    /// `(out, path)`
    LoadFile,
    /// `(linker, kind, data, size)`
    Link,
    /// `(linker, kind, path)`
    LinkFile,
    /// `(out, owner, name)`
    Find(fn(usize) -> Owner),
    /// `(out, count, owner)`, with the functions that count an owner's kernels and name one.
    List(fn(usize) -> Owner, &'static str, &'static str),
    /// `(out, handle)`: another handle of the same kernel or image.
    Alias,
    /// `(out, kernel)`
    OwnerOf,
    /// The kernel is the argument of that number. It may have come from a private table.
    Launch(usize),
}

impl Step {
    pub fn of(function: &str) -> Option<Self> {
        Some(match function {
            "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" => Self::Load,
            "cuLibraryLoadData" | "CORE[6]" => Self::Load,
            "cuModuleLoad" | "cuLibraryLoadFromFile" => Self::LoadFile,
            "cuLinkAddData" | "cuLinkAddData_v2" => Self::Link,
            "cuLinkAddFile" | "cuLinkAddFile_v2" => Self::LinkFile,
            "cuModuleGetFunction" => Self::Find(Owner::Module),
            "cuLibraryGetKernel" => Self::Find(Owner::Library),
            "cuModuleEnumerateFunctions" => {
                Self::List(Owner::Module, "cuModuleGetFunctionCount", "cuFuncGetName")
            }
            "cuLibraryEnumerateKernels" => {
                Self::List(Owner::Library, "cuLibraryGetKernelCount", "cuKernelGetName")
            }
            "cuKernelGetFunction" | "cuLibraryGetModule" => Self::Alias,
            "cuFuncGetModule" | "cuKernelGetLibrary" => Self::OwnerOf,
            "cuLaunchKernel" | "cuLaunchKernel_ptsz" => Self::Launch(0),
            "cuLaunchCooperativeKernel" | "cuLaunchCooperativeKernel_ptsz" => Self::Launch(0),
            "cuLaunchKernelEx" | "cuLaunchKernelEx_ptsz" => Self::Launch(1),
            _ => return None,
        })
    }

    /// Saves the image, before loading it can fail or crash.
    pub fn before(self, session: &Session, frame: &Frame, memory: Memory) -> Option<Image> {
        let save = |pieces: &[&[u8]]| {
            let number = session.code.images.fetch_add(1, Relaxed) + 1;
            session.send_with(memory.0.head(Kind::Image), |it| it.word(number), pieces);
            Some(Image {
                number,
                bytes: session.recorder.is_some().then(|| pieces.concat().into()),
            })
        };
        let save_file = |argument| {
            // A pipe can be read only once, and that is the driver's turn.
            let path = crate::platform::path(memory.text(frame.argument(argument))?)?;
            save(&[&fs::read(Some(path).filter(|it| it.is_file())?).ok()?])
        };
        match self {
            Self::Load => {
                memory.bytes(frame.argument(1), 1)?;
                // SAFETY: the program passes an image, and one that is not even mapped was ruled out.
                save(
                    &unsafe { ptx_fatbin::stored_bytes(frame.argument(1) as *const c_void) }
                        .ok()?,
                )
            }
            Self::Link => save(&[memory.bytes(frame.argument(2), frame.argument(3))?]),
            Self::LoadFile => save_file(1),
            Self::LinkFile => save_file(2),
            _ => None,
        }
    }

    /// Notes the handles that a successful call gave.
    pub fn after(
        self,
        session: &Session,
        frame: &Frame,
        memory: Memory,
        loaded: Option<Image>,
    ) -> Option<()> {
        let known = |handle| session.code.handles().get(&handle).cloned().unwrap_or_default();
        let note = |handle: usize, known: Known| {
            let name = known.kernel.as_ref().map(|it| it.name.as_bytes());
            session.send(memory.0.head(Kind::Handle), |it| {
                it.word(handle as u64).word(known.image.number).bytes(name)
            });
            session.code.handles().insert(handle, known);
        };
        let note_kernel = |handle, owner: fn(usize) -> Owner, owner_handle, name| {
            let (image, name) =
                (known(owner_handle).image, String::from_utf8_lossy(memory.text(name)?).into());
            let kernel = Kernel { name, owner: owner(owner_handle), image: image.bytes.clone() };
            note(handle, Known { image, kernel: Some(kernel.into()) });
            Some(())
        };
        let out = |index: usize| memory.word(frame.argument(0) + 8 * index);
        match self {
            Self::Load | Self::LoadFile => {
                note(out(0)?, Known { image: loaded.unwrap_or_default(), kernel: None })
            }
            Self::Alias => note(out(0)?, known(frame.argument(1))),
            Self::OwnerOf => note(out(0)?, Known { kernel: None, ..known(frame.argument(1)) }),
            Self::Find(owner) => note_kernel(out(0)?, owner, frame.argument(1), frame.argument(2))?,
            Self::List(owner, count_function, name_function) => {
                let mut count = 0_u32;
                // SAFETY: the function writes a count, for a handle that the driver has just accepted.
                unsafe {
                    ask_driver(
                        count_function,
                        [(&raw mut count).expose_provenance(), frame.argument(2), 0],
                    )
                };
                for index in 0..count.min(frame.argument(1) as u32) {
                    let handle = out(index as usize)?;
                    note_kernel(handle, owner, frame.argument(2), name_of(name_function, handle)?);
                }
            }
            Self::Launch(argument) => {
                let handle = frame.argument(argument);
                if !session.code.handles().contains_key(&handle) {
                    let name = name_of("cuFuncGetName", handle)
                        .or_else(|| name_of("cuKernelGetName", handle));
                    if name.and_then(|name| note_kernel(handle, Owner::Module, 0, name)).is_none() {
                        note(handle, Known::default());
                    }
                }
            }
            Self::Link | Self::LinkFile => {}
        }
        Some(())
    }
}

/// The address of a kernel's name.
fn name_of(function: &str, handle: usize) -> Option<usize> {
    let mut name = 0_usize;
    // SAFETY: the function writes a pointer, for a handle that the driver has just given or taken.
    unsafe { ask_driver(function, [(&raw mut name).expose_provenance(), handle, 0]) }
        .then_some(name)
}

impl Code {
    fn handles(&self) -> MutexGuard<'_, HashMap<usize, Known>> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The kernel that a `CUfunction` or a `CUkernel` stands for.
    pub fn kernel(&self, handle: usize) -> Option<Arc<Kernel>> {
        self.handles().get(&handle)?.kernel.clone()
    }
}
