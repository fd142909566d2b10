//! The state spaces among generic addresses.
//!
//! A global, constant or parameter address is also the generic one. A shared or local address is
//! 32 bits, an offset into the window that the hardware gives that space.

use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Type;
use ptx_ir::op::Space;
use ptx_ir::system::spill;

use super::Shared;
use crate::builder::{Builder, Value};

/// The most that lies between a kernel's parameters and its hidden arguments: the two arguments of
/// a split grid, and padding. Those of spilled shared memory take as much again.
const BEHIND_PARAMETERS: i64 = 16;

/// `cvta`, to a generic address or from one.
pub(super) fn convert<'a>(
    b: &'a Builder<'a>,
    to_generic: bool,
    space: Space,
    address: Value<'a>,
) -> Value<'a> {
    match (space, to_generic) {
        (Space::Shared | Space::Local, true) => {
            let generic = b.pointer_type(Space::Generic);
            address.pointer(space).cast(Opcode::AddrSpaceCast, generic).address()
        }
        (Space::Shared | Space::Local, false) => address.fit(32).fit(64),
        _ => address,
    }
}

pub(super) fn is_shared(generic: Value<'_>) -> Value<'_> {
    let b = generic.builder;
    match b.spilled() {
        Some(slot) => (generic.address() - slot).below(spill::SLOT as i64),
        None => b.intrinsic("amdgcn.is.shared", b.ty(Type::Pred), &[generic]),
    }
}

/// `isspacep`. Parameters count as global too.
pub(super) fn contains<'a>(shared: &Shared<'a>, space: Space, address: Value<'a>) -> Value<'a> {
    let (b, generic) = (shared.b, address.pointer(Space::Generic));
    match space {
        Space::Shared => is_shared(generic),
        Space::Local => b.intrinsic("amdgcn.is.private", b.ty(Type::Pred), &[generic]),
        // A kernel comes by a constant's generic address through the variable's name.
        Space::Const => (shared.program.statics.iter().zip(&shared.statics))
            .filter(|(variable, _)| variable.space == Space::Const)
            .map(|(variable, start)| (address - start.address()).below(variable.layout.size as i64))
            .fold(b.bool(false), |any, one| any | one),
        Space::Param => {
            let hidden = b.intrinsic("amdgcn.implicitarg.ptr", b.pointer_type(Space::Const), &[]);
            let of_spill = if shared.spill.is_some() { BEHIND_PARAMETERS } else { 0 };
            let size =
                i64::from(shared.program.kernel.parameter_bytes) + BEHIND_PARAMETERS + of_spill;
            (hidden.address() - address - 1).below(size)
        }
        Space::Global | Space::Generic => {
            let others = [Space::Shared, Space::Local, Space::Const];
            others.into_iter().fold(b.bool(true), |none, it| none & !contains(shared, it, address))
        }
    }
}
