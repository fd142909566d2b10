//! The generator's only source of chance. The recorded answers depend on every draw.

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let steps = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
        steps.iter().fold(self.0, |x, &(shift, factor)| (x ^ x >> shift).wrapping_mul(factor))
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    /// Both ends are included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.below(high - low + 1)
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.below(cases) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// Picks in proportion to the weights; `None` if they are all zero.
    pub fn weighted<T>(&mut self, choices: impl Iterator<Item = (u32, T)>) -> Option<T> {
        let choices: Vec<_> = choices.collect();
        let total: u32 = choices.iter().map(|(weight, _)| weight).sum();
        let mut rest = self.below(total.max(1));
        choices.into_iter().find_map(|(weight, choice)| {
            let chosen = rest < weight;
            rest = rest.wrapping_sub(weight);
            chosen.then_some(choice)
        })
    }
}
