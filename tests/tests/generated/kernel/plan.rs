//! What a seed's kernel may use. Each kernel leaves much out, so that what remains meets more often.

use super::random::Random;
use super::values::Type;

/// Which `f32` instructions have `.ftz`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    Never,
    Sometimes,
    Always,
}

/// A feature that relies on NVIDIA's independent scheduling of threads, or came with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    SplitWarpOperations,
    SplitBarriers,
    NamedBarriers,
    AsyncCopies,
    Mbarriers,
    Locks,
}

pub struct Plan {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub types: Vec<Type>,
    pub flush: Flush,
    /// Threads may exit early. A barrier does not order an exited thread's stores, so such a kernel
    /// passes no memory across a block's barrier.
    pub exits: bool,
    /// The state spaces in which each thread has a cell of memory.
    pub cells: Vec<&'static str>,
    /// The shared cells are in dynamic shared memory.
    pub dynamic_shared: bool,
    /// The block has tallies in shared memory, beside the grid's in global memory.
    pub shared_tallies: bool,
    pub extra: Option<Extra>,
    /// Named barriers divide the block before this thread.
    pub split: u32,
}

const GRIDS: [[u32; 3]; 5] = [[4, 1, 1], [3, 1, 1], [2, 2, 1], [1, 2, 2], [5, 1, 1]];
const WHOLE_WARPS: [[u32; 3]; 6] =
    [[64, 1, 1], [96, 1, 1], [128, 1, 1], [16, 4, 1], [4, 3, 8], [32, 2, 1]];
const OTHER_BLOCKS: [[u32; 3]; 10] = [
    [32, 1, 1],
    [1, 1, 1],
    [19, 1, 1],
    [33, 1, 1],
    [63, 1, 1],
    [81, 1, 1],
    [7, 5, 1],
    [3, 5, 7],
    [1, 9, 5],
    [13, 11, 1],
];

impl Plan {
    pub fn new(seed: u32, random: &mut Random) -> Self {
        use Extra::*;
        let extras =
            [SplitWarpOperations, SplitBarriers, NamedBarriers, AsyncCopies, Mbarriers, Locks];
        let extra = (seed % 5 == 4).then(|| extras[seed as usize / 5 % extras.len()]);
        let whole_warps = extra == Some(NamedBarriers) || random.one_in(2);
        let block = random.pick(if whole_warps { &WHOLE_WARPS[..] } else { &OTHER_BLOCKS });
        let threads: u32 = block.iter().product();
        let exits = !matches!(extra, Some(NamedBarriers | Mbarriers)) && random.one_in(3);

        let mut types = vec![Type::Pred, Type::B32, Type::B64];
        let optional = [(Type::B16, 2), (Type::F32, 2), (Type::F64, 5), (Type::F16, 4)];
        types.extend(optional.iter().filter(|(_, odds)| random.one_in(*odds)).map(|(ty, _)| ty));
        for (ty, base, odds) in [(Type::F16x2, Type::F16, 2), (Type::Bf16, Type::F32, 5)] {
            types.extend((types.contains(&base) && random.one_in(odds)).then_some(ty));
        }
        let has_cell =
            |&space: &&str| random.one_in(2) || space == "shared" && extra == Some(AsyncCopies);
        Self {
            cells: ["global", "shared", "local"].into_iter().filter(has_cell).collect(),
            grid: random.pick(&GRIDS),
            block,
            types,
            flush: random.pick(&[Flush::Never, Flush::Never, Flush::Sometimes, Flush::Always]),
            exits,
            dynamic_shared: random.one_in(3),
            shared_tallies: !exits && threads >= 32 && random.one_in(4),
            extra,
            split: 32 * random.between(1, (threads / 32).max(2) - 1),
        }
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}
