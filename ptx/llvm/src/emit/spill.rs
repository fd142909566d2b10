//! Shared memory that is kept in global memory, for a launch that needs more than a Radeon has.
//!
//! A block takes a slot of the driver's [pool](ptx_ir::system::spill) as it starts, and its last
//! thread gives it back. A shared address is the low half of the global one, which a slot's
//! alignment allows. The real shared memory holds only what [`Spill::state`] says.

use inkwell::AtomicOrdering::{Acquire, AcquireRelease, Release};
use inkwell::AtomicRMWBinOp;
use ptx_ir::op::{Space, Special, SyncOp};
use ptx_ir::program::Program;
use ptx_ir::system::spill::{FLAGS, MOST_DYNAMIC, SLOT, SLOTS};

use super::{define_shared, special, sync};
use crate::builder::{Atomicity, Builder, SyncScope, Value};

/// The kernel's further arguments: the halves of the pool's address, and the dynamic bytes.
pub(super) const ARGUMENTS: usize = 3;

const SLOT_ADDRESS: i64 = 0;
const FLAG_ADDRESS: i64 = 8;
const DYNAMIC_BYTES: i64 = 16;
const RUNNING_THREADS: i64 = 20;

pub(super) struct Spill<'a> {
    /// The addresses of the slot and of its flag, the dynamic bytes, and a count of running threads.
    state: Value<'a>,
    /// Each of the program's statics' offset in a slot, if it is shared.
    offsets: Vec<Option<u64>>,
    static_bytes: u64,
}

impl<'a> Spill<'a> {
    pub fn new(b: &'a Builder<'a>, program: &Program) -> Self {
        let (start, mut static_bytes) = (MOST_DYNAMIC.next_power_of_two(), 0u64);
        let offsets = Vec::from_iter(program.statics.iter().map(|variable| match variable.space {
            Space::Shared if variable.dynamic => Some(0),
            Space::Shared => {
                let offset = static_bytes.next_multiple_of(variable.layout.align);
                static_bytes = offset + variable.layout.size;
                Some(start + offset)
            }
            _ => None,
        }));
        assert!(start + static_bytes <= SLOT, "{static_bytes} bytes of static shared memory");
        Spill { state: define_shared(b, "shared.spill", 24, 8), offsets, static_bytes }
    }

    fn field(&self, offset: i64, bits: u32) -> Value<'a> {
        self.state.offset(offset).load(self.state.builder.int_type(bits), Atomicity::Plain)
    }

    /// Starts the kernel. A block waits while every slot is taken, by blocks that are running.
    pub fn take_slot(&self, arguments: &[Value<'a>]) {
        let b = self.state.builder;
        let pool = arguments[0].fit(64) | arguments[1].fit(64) << 32;
        let each_axis = |register: fn(u8) -> Special| {
            [0, 1, 2].map(|axis| special::read(b, register(axis), None))
        };
        let ([x, y, z], [width, height, depth]) =
            (each_axis(Special::Tid), each_axis(Special::Ntid));
        b.when((x | y | z).equals(0), || {
            let flag = |slot: Value<'a>| pool + FLAGS as i64 + slot.fit(64) * 4;
            let [slot] = b.repeat([special::read(b, Special::Ctaid(0), None)], |[last]| {
                let slot = (last + 1) & (SLOTS as i64 - 1);
                let found = flag(slot).pointer(Space::Global).compare_and_swap(
                    b.u32(0),
                    b.u32(1),
                    Acquire,
                    SyncScope::Agent,
                );
                b.effect("amdgcn.s.sleep", &[b.u32(1)]);
                ([slot], !found.equals(0))
            });
            let fields = [
                (SLOT_ADDRESS, pool + slot.fit(64) * SLOT as i64),
                (FLAG_ADDRESS, flag(slot)),
                (DYNAMIC_BYTES, arguments[2]),
                (RUNNING_THREADS, width * height * depth),
            ];
            for (offset, value) in fields {
                self.state.offset(offset).store(value, Atomicity::Plain);
            }
        });
        sync::emit(b, SyncOp::Barrier, &[], self.state);
    }

    /// Starts any function: from here on, the builder's shared pointers are into the slot.
    pub fn enter(&self) {
        let slot = self.field(SLOT_ADDRESS, 64).apply("amdgcn.readfirstlane", &[]);
        self.state.builder.spill_slot.set(Some(slot.raw));
    }

    /// Ends a thread of the kernel.
    pub fn leave(&self) {
        let b = self.state.builder;
        let running = self.state.offset(RUNNING_THREADS).modify(
            AtomicRMWBinOp::Sub,
            b.u32(1),
            AcquireRelease,
            SyncScope::Agent,
        );
        b.when(running.equals(1), || {
            self.field(FLAG_ADDRESS, 64)
                .pointer(Space::Global)
                .store(b.u32(0), Atomicity::Atomic(Release, SyncScope::Agent));
        });
    }

    /// The address of the program's static of this `index`, if it is shared.
    pub fn address(&self, index: usize) -> Option<Value<'a>> {
        Some(self.state.builder.spilled()?.fit(32) + self.offsets[index]? as i64)
    }

    /// A special register, if it is one of those that tell the size of shared memory.
    pub fn size(&self, special: Special) -> Option<Value<'a>> {
        match special {
            Special::DynamicSmemSize => Some(self.field(DYNAMIC_BYTES, 32)),
            Special::TotalSmemSize => {
                Some(self.field(DYNAMIC_BYTES, 32) + self.static_bytes as i64)
            }
            _ => None,
        }
    }
}
