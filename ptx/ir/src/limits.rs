//! Refuses a kernel that declares more memory than any Radeon has, and a module whose initial
//! values would take memory out of all proportion to its text.

use crate::diagnostic::{Fault, Result};
use crate::op::Space;
use crate::program::{Function, Program, Static};

const SHARED_BYTES: u64 = 64 << 10;
/// PTX's own limit for a thread. LLVM reports a stack that is within it but too large for the GPU.
const LOCAL_BYTES: u64 = 512 << 10;
/// The zeros that initialisers leave out between their values, as `{{1}, {2}}` does, in one module.
const GAP_BYTES: u64 = 16 << 20;

/// Counts those zeros.
#[derive(Default)]
pub(crate) struct Gaps(u64);

impl Gaps {
    pub fn add(&mut self, bytes: u64) -> Result<()> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 <= GAP_BYTES {
            return Ok(());
        }
        Err(Fault::unsupported(format!("initialisers leave gaps of more than {GAP_BYTES} bytes")))
    }
}

pub(crate) fn check(program: &Program) -> Result<()> {
    program.functions.iter().try_for_each(check_local)?;
    check_shared(shared_bytes(&program.statics))
}

pub(crate) fn check_local(function: &Function) -> Result<()> {
    let largest = function.slots.iter().map(|slot| slot.layout.size).max();
    within("local", largest.unwrap_or(0), LOCAL_BYTES)
}

pub(crate) fn check_shared(bytes: u64) -> Result<()> {
    within("shared", bytes, SHARED_BYTES)
}

/// The shared memory that `statics` take before a launch adds its own.
pub(crate) fn shared_bytes<'s>(statics: impl IntoIterator<Item = &'s Static>) -> u64 {
    let shared = statics.into_iter().filter(|it| it.space == Space::Shared && !it.dynamic);
    shared.map(|it| it.layout.size).fold(0, u64::saturating_add)
}

fn within(space: &str, bytes: u64, limit: u64) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("it needs {bytes} bytes of {space} memory, and the limit is {limit}");
    Err(Fault::unsupported(message))
}
