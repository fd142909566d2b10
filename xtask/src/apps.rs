//! `cargo xtask apps`: the ladder of packaged programs, and the table of `docs/compatibility.md`.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use zluda_tests::apps::{LADDER, Outcome, Rung, Verdicts};
use zluda_tests::workspace;

use crate::dist;
use crate::setup::{self, Purpose};

const PAGE: &str = "docs/compatibility.md";
const HEAD: &str = "| Program | Workload and judge | Result | `zluda check` | In `test` |\n|---|---|---|---|---|\n";

/// Runs the rungs whose names contain `filter`. Only a whole run that goes as expected writes the page.
pub fn run(filter: Option<&str>) -> Result<()> {
    let rungs = Vec::from_iter(LADDER.iter().filter(|it| it.name.contains(filter.unwrap_or(""))));
    let names = Vec::from_iter(LADDER.iter().map(|it| it.name));
    ensure!(!rungs.is_empty(), "there is no such rung; there are {}", names.join(", "));
    setup::install_for(Purpose::Apps)?;
    dist::build()?;
    let (mut rows, mut failed) = (String::new(), Vec::new());
    let mut verdicts = Verdicts::default();
    for rung in rungs {
        let start = Instant::now();
        let outcome = rung.climb().and_then(|it| Ok((it, verdicts.of(rung)?)));
        print!("{:<26}{:>4} s  ", rung.name, start.elapsed().as_secs());
        match outcome {
            Ok((outcome, verdict)) => {
                println!("{}", result(&outcome));
                rows += &row(rung, &result(&outcome), &verdict);
            }
            Err(error) => {
                println!("FAILED: {error:#}");
                failed.push(rung.name);
            }
        }
    }
    ensure!(failed.is_empty(), "{} did not go as expected", failed.join(", "));
    if filter.is_none() {
        let file = workspace().join(PAGE);
        let page = fs::read_to_string(&file)?;
        let (before, _, after) = split(&page)?;
        fs::write(file, [before, HEAD, &rows, after].concat())?;
        println!("Wrote {PAGE}.");
    }
    Ok(())
}

fn result(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Works(found) => format!("Works: {found}"),
        Outcome::Fails(reason) => format!("**Fails**: {reason}"),
    }
}

fn row(rung: &Rung, result: &str, verdict: &str) -> String {
    let quick = if rung.is_quick { "yes" } else { "no" };
    format!("| {} | {} | {result} | {verdict} | {quick} |\n", rung.program.name, rung.check)
}

/// What comes before the table, its rows, and what follows.
fn split(page: &str) -> Result<(&str, &str, &str)> {
    let (before, rest) = page.split_once(HEAD).with_context(|| format!("{PAGE} has no table"))?;
    let rows = rest.split_inclusive('\n').take_while(|line| line.starts_with('|'));
    let (rows, after) = rest.split_at(rows.map(str::len).sum());
    Ok((before, rows, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_has_the_ladder_as_it_is() {
        let page = fs::read_to_string(workspace().join(PAGE)).unwrap();
        let rows = Vec::from_iter(split(&page).unwrap().1.split_inclusive('\n'));
        assert_eq!(rows.len(), LADDER.len(), "run `cargo xtask apps`");
        for (rung, found) in LADDER.iter().zip(rows) {
            let [result, verdict] = [2, 3].map(|it| found.split(" | ").nth(it).unwrap_or_default());
            assert_eq!(found, row(rung, result, verdict), "run `cargo xtask apps`");
        }
    }
}
