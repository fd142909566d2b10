//! Runs random kernels on the simulator, and compares their outputs with those recorded on an NVIDIA
//! GPU. `docs/generated-kernels.md` describes the kernels and this program's commands.

mod answers;
mod kernel;
mod reduce;
mod runs;

use std::ops::Range;
use std::{env, fs, process};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};

use answers::{Answers, SEEDS};

/// How many seeds one test has; how many run in CI; and how many with the slow tests.
const GROUP: u32 = 50;
const QUICK: u32 = 150;
const SLOW: u32 = 1000;

/// Later seeds that found a fault for which there is no smaller test.
const WITNESSES: &[(&str, &[u32])] = &[
    ("values_are_not_hoisted_onto_the_wrong_edge", &[364, 3544]),
    ("loops_keep_one_way_back", &[1939, 2056]),
    ("lanes_wait_at_a_call_for_those_that_spin", &[4086, 5579, 9905]),
    ("hidden_constants_keep_their_upper_half", &[4892, 6914]),
    ("large_integers_overflow_f16", &[8026]),
    ("a_choice_is_not_a_minimum", &[8306]),
    ("constants_in_pairs_are_kept", &[867, 5207]),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--print", case] => print!("{}", runs::text(case)?),
        ["--dump", case] => runs::dump(case)?,
        ["--child", singles, seconds, ref cases @ ..] => {
            runs::print_digests(cases, singles.parse()?, seconds.parse()?)?;
        }
        ["--check", seeds] => check_all(range(seeds)?)?,
        ["--record", file] => answers::record(file.as_ref())?,
        ["--reduce", case, program, ref rest @ ..] => {
            print!("{}", reduce::by_command(&runs::text(case)?, program, rest)?);
        }
        _ => libtest_mimic::run(&Arguments::from_args(), trials()).exit(),
    }
    Ok(())
}

fn range(text: &str) -> Result<Range<u32>> {
    let (first, end) = text.split_once("..").context("seeds are given as FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

fn groups(seeds: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let end = seeds.end;
    seeds.step_by(GROUP as usize).map(move |first| first..end.min(first + GROUP))
}

fn trials() -> Vec<Trial> {
    let trial = |name: &str, test: fn() -> Result<()>| Trial::test(name, move || Ok(test()?));
    let mut trials = vec![
        trial("later_seeds_are_as_recorded", later_seeds_are_as_recorded),
        trial("planted_faults_change_the_output", planted_faults_change_the_output),
        trial("a_reduced_kernel_runs", a_reduced_kernel_runs),
    ];
    trials.extend(WITNESSES.iter().map(|&(name, seeds)| {
        Trial::test(name, move || Ok(check(&Answers::committed()?, seeds.iter().copied())?))
    }));
    trials.extend(groups(0..SLOW).map(|seeds| {
        let (name, slow) = (format!("seeds_{}_to_{}", seeds.start, seeds.end), seeds.end > QUICK);
        Trial::test(name, move || Ok(check(&Answers::committed()?, seeds)?)).with_ignored_flag(slow)
    }));
    trials
}

fn check(answers: &Answers, seeds: impl Iterator<Item = u32> + Clone) -> Result<()> {
    let cases: Vec<_> = seeds.clone().map(|seed| seed.to_string()).collect();
    let judge = |(seed, digest): (u32, Result<u64>)| {
        let error = digest.and_then(|digest| answers.judge(seed, digest)).err()?;
        Some(format!("seed {seed}: {error:#}"))
    };
    let reports: Vec<_> = seeds.zip(runs::on_simulator(&cases)).filter_map(judge).collect();
    ensure!(reports.is_empty(), "{}", reports.join("\n"));
    Ok(())
}

/// Reports on each group as it ends, so that an interrupted run can be taken up from there.
fn check_all(seeds: Range<u32>) -> Result<()> {
    let answers = Answers::committed()?;
    let passed = runs::in_parallel(groups(seeds).collect(), |seeds| {
        let verdict = check(&answers, seeds.clone());
        match &verdict {
            Ok(()) => println!("{seeds:?} agree"),
            Err(error) => println!("{seeds:?} do not all agree\n{error}"),
        }
        verdict.is_ok()
    });
    process::exit(passed.contains(&false).into())
}

/// A change to the generator may touch only seeds that CI does not run.
fn later_seeds_are_as_recorded() -> Result<()> {
    let answers = Answers::committed()?;
    (0..SEEDS)
        .step_by(23)
        .try_for_each(|seed| answers.of(seed).map(drop).context(format!("seed {seed}")))
}

/// One value in each kernel is made wrong. Not every such fault can show: some values are in code
/// that no thread reaches, or lose to another in a `min`, or are overwritten in memory.
fn planted_faults_change_the_output() -> Result<()> {
    let (answers, seeds) = (Answers::committed()?, 0..GROUP);
    let mut random = kernel::Random(1);
    let case = |seed| format!("{seed}/{}", random.below(kernel::generate(seed, None).values));
    let (cases, mut caught): (Vec<_>, _) = (seeds.clone().map(case).collect(), 0);
    for (seed, digest) in seeds.zip(runs::on_simulator(&cases)) {
        answers.of(seed)?;
        caught += u32::from(answers.judge(seed, digest?).is_err());
    }
    ensure!(3 * caught >= 2 * GROUP, "only {caught} of {GROUP} faults changed the output");
    Ok(())
}

fn a_reduced_kernel_runs() -> Result<()> {
    let is_kept = |ptx: &str| ptx.lines().any(|line| line.starts_with("        // store"));
    let mut kernels = (0..).map(|seed| kernel::generate(seed, None).ptx);
    let whole = kernels.find(|ptx| is_kept(ptx)).context("no kernel has a deep store")?;
    let reduced = reduce::reduce(&whole, |ptx| Ok(is_kept(ptx)))?;
    // The store is left, and the two statements around it.
    ensure!(reduced.matches("  // ").count() == 3, "too much is left:\n{reduced}");
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, reduced)?;
    runs::on_simulator(&[file.path().display().to_string()]).remove(0).map(drop)
}
