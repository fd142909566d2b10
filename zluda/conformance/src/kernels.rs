//! `.ptx` and `.cu` files: whole kernels, each run as a comment in the file says:
//! `// launch NAME grid=2,3 block=81 shared=128`.

use anyhow::{Context, Result};

use crate::inputs::Random;
use crate::{Device, Outcome, Shape};

/// The size of the random input, and of the output, in 64-bit words.
const WORDS: usize = 4096;

pub fn run(text: &str, device: &dyn Device) -> Result<Vec<Outcome>> {
    let mut random = Random(2);
    let input: Vec<_> = (0..WORDS).map(|_| random.next()).collect();
    let launch = |line: &str| {
        let (kernel, shape) = Shape::parse(line).with_context(|| format!("in `{line}`"))?;
        let output = device.run(kernel, shape, &input, WORDS)?;
        let halves = output.into_iter().flat_map(|word| [word & 0xffff_ffff, word >> 32]);
        let cases = halves.map(|half| (Vec::new(), vec![half])).collect();
        Ok(Outcome { name: line.to_owned(), cases, verdict: None })
    };
    text.lines().filter_map(|line| line.strip_prefix("// launch ")).map(launch).collect()
}
