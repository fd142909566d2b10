//! `.ptx` and `.cu` files: whole kernels, each run as a comment in the file says:
//! `// launch NAME grid=2,3 block=81 shared=128`.

use anyhow::{Context, Result, bail};
use zluda_tests::driver::{Driver, Shape};

use crate::Outcome;
use crate::inputs::Random;

/// The size of the random input, and of the output, in 64-bit words.
const WORDS: usize = 4096;

pub fn run(text: &str, driver: &Driver) -> Result<Vec<Outcome>> {
    let mut random = Random(2);
    let input: Vec<_> = (0..WORDS).map(|_| random.next()).collect();
    let launch = |line: &str| {
        let (kernel, shape) = parse(line).with_context(|| format!("in `{line}`"))?;
        let output = driver.run(kernel, shape, &input, WORDS)?;
        let halves = output.into_iter().flat_map(|word| [word & 0xffff_ffff, word >> 32]);
        let cases = halves.map(|half| (Vec::new(), vec![half])).collect();
        Ok(Outcome { name: line.to_owned(), cases, verdict: None })
    };
    text.lines().filter_map(|line| line.strip_prefix("// launch ")).map(launch).collect()
}

fn parse(line: &str) -> Result<(&str, Shape)> {
    let mut words = line.split_whitespace();
    let kernel = words.next().context("no kernel")?;
    let mut shape = Shape { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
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
