//! Runs kernels. A case is a `SEED`, a `SEED/FAULT`, or a file that `--print` wrote.
//!
//! A fault on the GPU spoils its process, so cases run in a child, and after a failure in a new one.

use std::num::NonZero;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use zluda_tests::driver::{Driver, Shape};
use zluda_tests::{Run, strictly_simulated};

use crate::answers::digest;
use crate::kernel::{self, FIRST_RECORD, HEADER, INPUT, RECORD_BYTES};

/// Processes that share a GPU wait for each other in every call that reaches it. So in a recording,
/// this many kernels are one module.
const BATCH: usize = 25;

/// After how many seconds a batch is taken to hang.
const SIMULATED_HANG: u32 = 120;
const REAL_HANG: u32 = 4;

pub fn text(case: &str) -> Result<String> {
    let (seed, fault) = case.split_once('/').map_or((case, None), |(seed, n)| (seed, Some(n)));
    match seed.parse() {
        Ok(seed) => Ok(kernel::generate(seed, fault.map(str::parse).transpose()?).ptx),
        Err(_) => fs::read_to_string(case).with_context(|| case.to_owned()),
    }
}

/// Runs the cases as one module, and gives their outputs.
fn outputs(driver: &mut Driver, cases: &[&str]) -> Result<Vec<Vec<u64>>> {
    let mut ptx = HEADER.to_owned();
    for case in cases {
        ptx += &text(case)?.replace(HEADER, "");
    }
    let launch = |line| {
        let (name, shape) = Shape::parse(line)?;
        let threads: u32 = shape.grid.iter().chain(&shape.block).product();
        Ok((name, shape, (FIRST_RECORD + threads * RECORD_BYTES) as usize / 8))
    };
    let lines = ptx.lines().filter_map(|line| line.strip_prefix("// launch "));
    let launches = lines.map(launch).collect::<Result<Vec<_>>>()?;
    ensure!(launches.len() == cases.len(), "each case must have one `// launch` comment");
    driver.replace_unoptimized(&ptx)?;
    driver.run_all(&launches, &INPUT)
}

/// Prints the output as 32-bit words: the tallies, then a line for each thread.
pub fn dump(case: &str) -> Result<()> {
    let output = outputs(&mut Driver::load(HEADER)?, &[case])?.remove(0);
    let words = |part: &[u64]| -> String {
        part.iter().map(|pair| format!(" {:08x} {:08x}", *pair as u32, pair >> 32)).collect()
    };
    let (tallies, records) = output.split_at(FIRST_RECORD as usize / 8);
    println!("tallies:{}", words(tallies));
    for (thread, record) in records.chunks(RECORD_BYTES as usize / 8).enumerate() {
        println!("{thread}:{}", words(record));
    }
    Ok(())
}

/// The child: prints the digest of each case's output, up to the first batch that fails or takes
/// over `seconds`. The first `singles` cases are batches of their own.
pub fn print_digests(cases: &[&str], singles: usize, seconds: u32) -> Result<()> {
    let mut driver = Driver::load(HEADER)?;
    let (singles, rest) = cases.split_at(singles.min(cases.len()));
    for batch in singles.chunks(1).chain(rest.chunks(BATCH)) {
        // SAFETY: `alarm` has no preconditions. Its signal ends the process.
        unsafe { libc::alarm(seconds) };
        for output in outputs(&mut driver, batch)? {
            println!("{:010x}", digest(output));
        }
    }
    Ok(())
}

pub fn on_simulator(cases: &[String]) -> Vec<Result<u64>> {
    in_children(cases, cases.len(), SIMULATED_HANG, strictly_simulated)
}

/// Runs on whichever `libcuda.so.1` the loader finds.
pub fn on_gpu(cases: &[String]) -> Vec<Result<u64>> {
    in_children(cases, 0, REAL_HANG, Command::new)
}

/// Cases before the number `singles_end` run one at a time, as do those of a batch that has failed.
fn in_children(
    cases: &[String],
    mut singles_end: usize,
    seconds: u32,
    command: fn(PathBuf) -> Command,
) -> Vec<Result<u64>> {
    let mut digests = Vec::new();
    while digests.len() < cases.len() {
        let mut child = command(env::current_exe().expect("this program has a path"));
        let singles = singles_end.saturating_sub(digests.len());
        child.args(["--child", &singles.to_string(), &seconds.to_string()]);
        let ran = child.env("RUST_LIB_BACKTRACE", "0").args(&cases[digests.len()..]).run();
        // After a fault, HIP prints lines of its own.
        let printed = ran.stdout.lines().filter_map(|line| u64::from_str_radix(line, 16).ok());
        digests.extend(printed.map(Ok));
        if digests.len() >= singles_end {
            singles_end = digests.len() + BATCH;
        } else if digests.len() < cases.len() {
            digests.push(Err(anyhow!("{}: {}", ran.status, ran.stderr.trim())));
        }
    }
    digests
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Maps the tasks on all cores, and starts them in order.
pub fn in_parallel<T: Send, R: Send>(tasks: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<_> = tasks.iter().map(|_| None).collect();
    let queue = Mutex::new(tasks.into_iter().zip(&mut results));
    let next = || queue.lock().expect("taking a task cannot panic").next();
    thread::scope(|scope| {
        for _ in 0..cores() {
            scope.spawn(|| {
                while let Some((task, result)) = next() {
                    *result = Some(work(task));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}
