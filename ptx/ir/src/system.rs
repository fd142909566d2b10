//! What kernels and the driver agree on for `printf`, `assert`, `trap`, `malloc` and the stack.
//!
//! HIP's own need atomics across PCIe or end the process, so ours work on buffers of the driver's.
//! A kernel reaches them through variables that are added to its module. One that is left zero, as
//! in the output of `zluda compile`, prints nothing, has no heap, and does not check its stack.

pub mod format;
mod literal_prints;
mod recursion;

use ptx_parser::Span;

use crate::diagnostic::Fault;
use crate::interface::Interface;
use crate::layout::Layout;
use crate::op::{Control, Memory, MemoryOp, Op, Order, Scope, Space, SystemOp};
use crate::program::{Instruction, Operand, Place, Program, Register, Static, StaticId};
use crate::types::Type;

/// The name and the text of the literal that is added to a module with assertions.
pub(crate) const ASSERTION_FORMAT: (&str, &str) = (
    "zluda.assertion",
    "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
);

/// A variable that the driver provides once for each context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// A word of host memory in which a thread stores its [`Failure`].
    Failure,
    /// A word of device memory that is set along with it, for waiting threads to poll.
    Stop,
    /// A word with the bytes of stack that a thread has.
    Stack,
    /// The [`fifo`] of `printf`.
    Stdout,
    /// The [`fifo`] of `assert`.
    Stderr,
    /// The [`heap`].
    Heap,
    /// A word with `%nsmid`.
    Multiprocessors,
    /// A `u64` with `%envreg1` above `%envreg2`: zero, or where a cooperative launch keeps its barrier.
    Grid,
}

impl Service {
    /// Every service.
    pub const ALL: [Self; 8] = [
        Self::Failure,
        Self::Stop,
        Self::Stack,
        Self::Stdout,
        Self::Stderr,
        Self::Heap,
        Self::Multiprocessors,
        Self::Grid,
    ];
    /// The size and the alignment of each one's variable.
    pub const BYTES: u64 = 32;

    /// Its variable's name, which no PTX name can equal.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Failure => "zluda.trapped",
            Self::Stop => "zluda.stop",
            Self::Stack => "zluda.stack",
            Self::Stdout => "zluda.stdout",
            Self::Stderr => "zluda.stderr",
            Self::Heap => "zluda.heap",
            Self::Multiprocessors => "zluda.multiprocessors",
            Self::Grid => "zluda.grid",
        }
    }

    /// The service that a function of NVIDIA's driver stands on, if we provide that function.
    pub fn of_function(name: &str) -> Option<Self> {
        match name {
            "vprintf" => Some(Self::Stdout),
            "__assertfail" => Some(Self::Stderr),
            "malloc" | "free" | "__cuda_syscall_aligned_malloc" => Some(Self::Heap),
            _ => None,
        }
    }

    pub(crate) fn layout() -> Layout {
        Layout { size: Self::BYTES, align: Self::BYTES, stride: 1 }
    }

    /// Its address, if the program uses it.
    pub(crate) fn find(self, program: &Program) -> Option<Operand> {
        let id = program.statics.iter().position(|it| it.name == self.name())?;
        Some(Operand::Address(Place::Static(StaticId(id)), 0))
    }

    /// Its address. The module must have its variable.
    fn add_to(self, program: &mut Program) -> Operand {
        self.find(program).unwrap_or_else(|| {
            let (name, layout) = (self.name().to_owned(), Self::layout());
            program.statics.push(Static { name, space: Space::Global, layout, dynamic: false });
            Operand::Address(Place::Static(StaticId(program.statics.len() - 1)), 0)
        })
    }

    /// The service whose variable has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|service| service.name() == name)
    }
}

/// Why a thread ends its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `trap` or `brkpt`.
    Trap = 1,
    /// A false `assert`.
    Assertion,
    /// A call through a pointer that is no function of the module with those parameters.
    WildCall,
    /// Recursion or `alloca` has used up the stack.
    StackOverflow,
    /// An access with `.trap` outside its surface.
    OutsideSurface,
    /// An access to a surface at a byte that is no multiple of its size.
    MisalignedSurfaceAccess,
}

impl Failure {
    /// The failure that a thread has stored as `word`.
    pub fn from_word(word: u32) -> Option<Self> {
        let all = [
            Self::Trap,
            Self::Assertion,
            Self::WildCall,
            Self::StackOverflow,
            Self::OutsideSurface,
            Self::MisalignedSurfaceAccess,
        ];
        all.into_iter().find(|&failure| failure as u32 == word)
    }
}

/// Reports `failure` in the variables of [`Service::Failure`] and [`Service::Stop`], and exits.
pub(crate) fn failing(
    failure: Failure,
    flags: [Operand; 2],
    guard: Option<Operand>,
    span: Span,
) -> impl Iterator<Item = Instruction> {
    // Released, so that the host finds the thread's last words.
    let (op, space, order, scope) = (MemoryOp::Store, Space::Global, Order::Release, Scope::Sys);
    let store = Op::Memory(Memory { op, space, ty: Type::U32, lanes: 1, offset: 0, order, scope });
    let stores = flags.map(|flag| (store.clone(), vec![flag, Operand::Immediate(failure as u64)]));
    (stores.into_iter().chain([(Op::Control(Control::Exit), Vec::new())]))
        .map(move |(op, inputs)| Instruction { guard, op, results: Vec::new(), inputs, span })
}

fn instruction(
    op: SystemOp,
    result: Option<Register>,
    inputs: Vec<Operand>,
    span: Span,
) -> Instruction {
    let results = result.into_iter().map(Some).collect();
    Instruction { guard: None, op: Op::Control(Control::System(op)), results, inputs, span }
}

/// Completes a decoded program, before the other passes see it.
pub(crate) fn prepare(program: &mut Program, interface: &Interface) {
    literal_prints::run(program, interface);
    recursion::run(program);
}

const DEVICE_RUNTIME: &str =
    "is part of the device runtime, and kernels cannot launch others or call the CUDA API";

/// Why NVIDIA's driver has a function of this name and we do not.
pub(crate) fn refusal(name: &str) -> Option<&'static str> {
    match name {
        "__profile" => Some("signals NVIDIA's profiler, which is not here"),
        "vfprintf" => Some("is a system call that CUDA does not document"),
        _ if Service::of_function(name).is_some() => None,
        _ if is_below_device_runtime(name) => Some(DEVICE_RUNTIME),
        _ => ["__cuda_syscall", "cudaGraph"]
            .iter()
            .any(|it| name.starts_with(it))
            .then_some(DEVICE_RUNTIME),
    }
}

/// Whether it is one of the system calls that `libcudadevrt` is built on.
pub(crate) fn is_below_device_runtime(name: &str) -> bool {
    name.strip_prefix("__cuda_syscall_").unwrap_or(name).starts_with("cnp")
}

/// The fault of using `name`, which the module declares and does not define.
pub(crate) fn undefined(name: &str) -> Fault {
    let refusal = refusal(name)
        .or(name.trim_start_matches('_').starts_with("cuda").then_some(DEVICE_RUNTIME));
    match refusal {
        _ if Service::of_function(name).is_some() => {
            Fault::malformed(format!("`{name}` is a system call, and has no address"))
        }
        Some(why) => Fault::unsupported(format!("`{name}` {why}")),
        None => Fault::unsupported(format!("`{name}` is not defined in any PTX of the module")),
    }
}

/// The stack that is kept free for frames whose size only LLVM knows.
pub const STACK_MARGIN: u64 = 1024;

/// A ring of records in host memory, which threads fill and the host empties.
///
/// Positions count bytes from the first record ever. A thread adds its record's size to `CLAIMED`,
/// and takes it back if the ring would overflow. Only then does it take its place from `HEAD`, so
/// every place that is taken gets written. The host zeroes what it has read.
pub mod fifo {
    /// In the variable, a `u64`: the ring's address.
    pub const RING: i64 = 0;
    /// In the variable, a `u64`: the bytes that the ring holds, a power of two.
    pub const CAPACITY: i64 = 8;
    /// In the variable, a `u64`: the end of the records that threads have room for.
    pub const CLAIMED: i64 = 16;
    /// In the variable, a `u64`: the end of the records that have a place.
    pub const HEAD: i64 = 24;

    /// In the ring, a `u64`: the end of the records that the host has read.
    pub const TAIL: i64 = 0;
    /// In the ring, a `u64` that is set when a record is dropped.
    pub const LOST: i64 = 8;
    /// In the ring, where records begin. One never wraps, but may run on past the capacity.
    pub const RECORDS: i64 = 64;
    /// The size of the largest record.
    pub const RECORD_LIMIT: u64 = 256 << 10;

    /// A record begins with a `u64`, written last: its size, a multiple of this, plus its kind.
    pub const HEADER: u64 = 8;
    /// The format and a NUL, then the bytes of each argument, or of the string and its NUL.
    pub const COPIED: u64 = 0;
    /// A `u64` for the format and for each argument. Strings are addresses of literals.
    pub const LITERAL: u64 = 1;
}

/// Granules of memory, and a bit for each that is set while it is in use.
pub mod heap {
    /// The size and the alignment of a granule.
    pub const GRANULE: u64 = 16;
    /// The most granules in a heap, so that sums of two counts fit 32 bits.
    pub const GRANULE_LIMIT: u64 = (1 << 31) - 64;

    /// In the variable, a `u64`: the first granule's address.
    pub const MEMORY: i64 = 0;
    /// In the variable, a `u64`: the address of the bits, in `u32`s.
    pub const BITMAP: i64 = 8;
    /// In the variable, a `u32`: how many granules there are.
    pub const TOTAL: i64 = 16;
    /// In the variable, a `u32`: how many are in use.
    pub const USED: i64 = 20;
    /// In the variable, a `u32`: where the next search begins.
    pub const ROVER: i64 = 24;
}

/// A context's pool of global memory, which stands in for shared memory that a Radeon does not have.
pub mod spill {
    /// The most dynamic shared memory of a block, as on a GPU of capability 8.6.
    pub const MOST_DYNAMIC: u64 = 99 << 10;
    /// The size and the alignment of one block's slot.
    pub const SLOT: u64 = 256 << 10;
    /// How many slots there are, a power of two.
    pub const SLOTS: u64 = 128;
    /// After the slots, a `u32` for each that is set while it is taken.
    pub const FLAGS: u64 = SLOTS * SLOT;
}
