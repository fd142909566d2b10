//! `answers.txt`: what an NVIDIA GPU gave for each seed.
//!
//! A line has the seed, a digest of the kernel's text and input, and a digest of its output. NVIDIA's
//! JIT compiles the kernels without optimisation, because with it some come out wrong.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use zluda_tests::driver::Driver;
use zluda_tests::workspace;

use crate::kernel::{self, HEADER, INPUT, Random};
use crate::runs;

/// How many seeds are recorded.
pub const SEEDS: u32 = 10_000;

const FORMAT: &str = "# Answers of generated kernels, format 1.";

/// Each seed's digests: of its source, and of its output.
pub struct Answers(BTreeMap<u32, [u64; 2]>);

/// 40 bits.
pub fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |state, word| Random(state ^ word).next()) >> 24
}

/// 16 bits. It need only notice a change to the generator, which shows in many seeds.
fn source_digest(seed: u32) -> u64 {
    static OF_INPUT: LazyLock<u64> = LazyLock::new(|| digest(INPUT.iter().copied()));
    let ptx = kernel::generate(seed, None).ptx;
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    digest(ptx.as_bytes().chunks(8).map(word).chain([*OF_INPUT])) >> 24
}

fn line(seed: u32, [source, output]: [u64; 2]) -> String {
    format!("{seed} {source:04x} {output:010x}\n")
}

/// Runs on this machine's GPU the seeds whose answers in `file` are missing or out of date.
pub fn record(file: &Path) -> Result<()> {
    let heading = format!("{FORMAT} Recorded on {}.\n", Driver::load(HEADER)?.device_name()?);
    let mut log = File::options().append(true).create(true).open(file)?;
    if log.metadata()?.len() == 0 {
        log.write_all(heading.as_bytes())?;
    }
    let known = Answers::read(file)?;
    let wanted = runs::in_parallel((0..SEEDS).collect(), |seed| known.of(seed).err().map(|_| seed));
    let wanted: Vec<_> = wanted.into_iter().flatten().collect();
    // A process is slow to start on a GPU, so each core has one.
    let shares = wanted.chunks(wanted.len() / runs::cores() + 1).collect();
    let recorded = runs::in_parallel(shares, |seeds| -> Result<()> {
        let cases: Vec<_> = seeds.iter().map(u32::to_string).collect();
        for (&seed, output) in seeds.iter().zip(runs::on_gpu(&cases)) {
            match output {
                Ok(output) => {
                    (&log).write_all(line(seed, [source_digest(seed), output]).as_bytes())?
                }
                Err(error) => eprintln!("seed {seed}: {error:#}"),
            }
        }
        Ok(())
    });
    recorded.into_iter().collect::<Result<()>>()?;
    let answers = Answers::read(file)?;
    let lines = answers.0.iter().map(|(&seed, &digests)| line(seed, digests));
    fs::write(file, heading + &lines.collect::<String>())?;
    wanted.iter().try_for_each(|&seed| answers.of(seed).map(drop).context(format!("seed {seed}")))
}

impl Answers {
    pub fn committed() -> Result<Self> {
        Self::read(&workspace().join("tests/tests/generated/answers.txt"))
    }

    /// Of two lines for one seed, the later counts.
    fn read(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file)?;
        ensure!(text.starts_with(FORMAT), "the answers are in another format");
        let entry = |line: &str| {
            let (seed, rest) = line.split_once(' ')?;
            let mut digests = rest.split(' ').map(|word| u64::from_str_radix(word, 16).ok());
            Some((seed.parse().ok()?, [digests.next()??, digests.next()??]))
        };
        let entries = text.lines().skip(1).map(entry).collect::<Option<_>>();
        entries.map(Self).context("the answers are damaged")
    }

    /// The digest of the seed's output, if it is that of today's kernel.
    pub fn of(&self, seed: u32) -> Result<u64> {
        let &[source, output] = self.0.get(&seed).context("no answer is recorded")?;
        ensure!(
            source == source_digest(seed),
            "the generator has changed; record the answers again"
        );
        Ok(output)
    }

    pub fn judge(&self, seed: u32, output: u64) -> Result<()> {
        ensure!(self.of(seed)? == output, "the output differs from NVIDIA's");
        Ok(())
    }
}
