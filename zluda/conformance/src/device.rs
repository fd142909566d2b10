//! What cases run on.

use anyhow::{Context, Result, bail};

/// The size of the memory that a kernel may use as it likes.
pub const SCRATCH_BYTES: usize = 64 << 10;

/// A GPU with a case's module loaded.
pub trait Device {
    /// Runs `kernel(input, output, scratch)`, and returns the output, of `length` words. That and the
    /// scratch memory start as zeros.
    fn run(&self, kernel: &str, shape: Shape, input: &[u64], length: usize) -> Result<Vec<u64>>;
}

/// The threads of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

impl Shape {
    /// Reads a kernel's name and its shape from `NAME grid=2,3 block=81 shared=128`.
    pub fn parse(line: &str) -> Result<(&str, Self)> {
        let mut words = line.split_whitespace();
        let kernel = words.next().context("no kernel")?;
        let mut shape = Self { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
        for word in words {
            let (key, numbers) = word.split_once('=').context("no `=`")?;
            let places = match key {
                "grid" => &mut shape.grid[..],
                "block" => &mut shape.block[..],
                "shared" => std::slice::from_mut(&mut shape.shared_bytes),
                _ => bail!("`{key}` is not part of a launch"),
            };
            for (place, number) in places.iter_mut().zip(numbers.split(',')) {
                *place = number.parse()?;
            }
        }
        Ok((kernel, shape))
    }
}
