//! The exported functions, under their C names. One that is not here logs its name and fails.
//!
//! Each checks its arguments, then calls safe code. An `unsafe` one relies on nothing but its
//! caller keeping to the HSA specification: pointers are null or valid for what they are meant for.

mod agent;
mod copy;
mod executable;
mod memory;
mod pool;
mod queue;
mod signal;
mod system;
mod virtual_memory;

pub use agent::*;
pub use copy::*;
pub use executable::*;
pub use memory::*;
pub use pool::*;
pub use queue::*;
pub use signal::*;
pub use system::*;
pub use virtual_memory::*;

use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::topology::{Agent, Gpu};
use hsa_abi::{c_void, hsa_agent_t, hsa_status_t};
use zluda_common::border::FromRaw;

/// Where the answer to a query goes. The attribute decides its type, so the caller of
/// [`Answer::give`] must give exactly the type that the specification names.
pub struct Answer(*mut c_void);

impl FromRaw<*mut c_void> for Answer {
    unsafe fn from_raw(raw: *mut c_void) -> Self {
        Answer(raw)
    }
}

impl Answer {
    fn give<T>(self, value: T) -> Result<()> {
        self.give_slice(&[value])
    }

    fn give_slice<T>(self, values: &[T]) -> Result<()> {
        if self.0.is_null() {
            return Err(Error::InvalidArgument);
        }
        // SAFETY: the program has made room for the attribute that it asks for.
        unsafe { self.0.copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// `text` in an array of `N` characters, padded with NULs.
    fn give_text<const N: usize>(self, text: &str) -> Result<()> {
        let mut characters = text.bytes().take(N - 1);
        self.give::<[u8; N]>(std::array::from_fn(|_| characters.next().unwrap_or(0)))
    }
}

/// The argument that a program wants passed to its callback, on whichever thread calls that.
#[derive(Clone, Copy)]
pub struct UserData(usize);

impl FromRaw<*mut c_void> for UserData {
    unsafe fn from_raw(raw: *mut c_void) -> Self {
        UserData(raw.expose_provenance())
    }
}

impl UserData {
    fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

/// Shows `items` to a program's callback, until that returns anything but success.
unsafe fn visit<T>(
    items: impl IntoIterator<Item = T>,
    callback: Visitor<T>,
    data: UserData,
) -> Result<()> {
    let callback = callback.ok_or(Error::InvalidArgument)?;
    // SAFETY: the callback takes its own data.
    items.into_iter().try_for_each(|item| go_on(unsafe { callback(item, data.pointer()) }))
}

fn go_on(status: hsa_status_t) -> Result<()> {
    if status == hsa_status_t::HSA_STATUS_SUCCESS { Ok(()) } else { Err(Error::Callback(status)) }
}

/// A C array, which may be null if it is empty.
unsafe fn array<'a, T>(start: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    match count.try_into() {
        Ok(0) => Ok(&[]),
        // SAFETY: the caller passes an array of that many elements.
        Ok(count) if !start.is_null() => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
        _ => Err(Error::InvalidArgument),
    }
}

fn agent_of(agent: hsa_agent_t) -> Result<Agent> {
    Runtime::get()?.agent(agent.handle)
}

fn gpu_of(agent: hsa_agent_t) -> Result<&'static Gpu> {
    agent_of(agent)?.gpu().ok_or(Error::InvalidAgent)
}

/// The GPUs among `agents`.
fn gpus_among(agents: &[hsa_agent_t]) -> Result<Vec<&'static Gpu>> {
    agents.iter().filter_map(|&agent| agent_of(agent).map(Agent::gpu).transpose()).collect()
}

fn handle_of(agent: Agent) -> hsa_agent_t {
    hsa_agent_t { handle: agent.handle() }
}
