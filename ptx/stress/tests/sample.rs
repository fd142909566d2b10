//! What CI can afford of the fuzzing: the seeds, each input that the fuzzers found, and seeded
//! changes to all of them.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use ptx_stress::targets;

const CHANGED_INPUTS: usize = 3000;

/// Marsaglia's xorshift.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % bound as u64) as usize
    }

    fn piece<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let rest = &bytes[self.below(bytes.len() + 1)..];
        &rest[..self.below(rest.len().min(24) + 1)]
    }
}

fn sample(name: &str, target: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let inputs: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
    let run = |bytes: &[u8]| {
        assert!(catch_unwind(|| target(bytes)).is_ok(), "on b\"{}\"", bytes.escape_ascii());
    };
    inputs.iter().for_each(|input| run(input));

    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    for _ in 0..CHANGED_INPUTS {
        let mut bytes = inputs[random.below(inputs.len())].clone();
        for _ in 0..=random.below(2) {
            let (at, other) = (random.below(bytes.len() + 1), &inputs[random.below(inputs.len())]);
            let piece = if random.below(2) == 0 {
                random.piece(other)
            } else {
                &[random.below(256) as u8][..]
            };
            let replaced = [0, piece.len(), random.below(8)][random.below(3)].min(bytes.len() - at);
            bytes.splice(at..at + replaced, piece.iter().copied());
        }
        run(&bytes);
    }
}

#[test]
fn ptx() {
    sample("ptx", targets::ptx);
}

#[test]
fn fatbin() {
    sample("fatbin", targets::fatbin);
}
