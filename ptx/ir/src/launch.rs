//! What the driver knows of a launch, and a kernel may be compiled for.

/// Facts that hold for every launch of one form of a kernel. The default knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The shape of a block.
    pub block: Option<[u16; 3]>,
    /// Whether the grid is at most [`NARROW`](Self::NARROW) threads wide along x.
    pub is_narrow: bool,
    /// A bit for each 8 bytes of the arguments, set if they point to this GPU's own memory.
    pub device_words: u64,
}

impl Launch {
    /// So many elements of 16 bytes still have offsets of 32 bits.
    pub const NARROW: u32 = 1 << 28;

    /// The facts of a launch of this shape, if a block can have it.
    #[inline]
    pub fn of(grid: [u32; 3], block: [u32; 3]) -> Option<Self> {
        let threads = block.into_iter().try_fold(1, u32::checked_mul)?;
        let is_narrow = u64::from(grid[0]) * u64::from(block[0]) <= Self::NARROW.into();
        let block = Some(block.map(|size| size as u16));
        (1..=1024).contains(&threads).then_some(Launch { block, is_narrow, device_words: 0 })
    }

    /// Whether code that relies on these facts may run a launch that has the `actual` ones.
    #[inline]
    pub fn covers(&self, actual: &Self) -> bool {
        self.block.is_none_or(|_| self.block == actual.block)
            && (actual.is_narrow || !self.is_narrow)
            && self.device_words & !actual.device_words == 0
    }
}
