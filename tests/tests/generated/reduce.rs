//! Shrinks a kernel by deleting statements, which leaves it deterministic.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

/// Deletes each statement without which `command FILE` still succeeds.
pub fn by_command(ptx: &str, program: &str, arguments: &[&str]) -> Result<String> {
    let file = tempfile::Builder::new().suffix(".ptx").tempfile()?;
    reduce(ptx, |ptx| {
        fs::write(&file, ptx)?;
        let mut command = Command::new(program);
        Ok(command.args(arguments).arg(file.path()).stdout(Stdio::null()).status()?.success())
    })
}

pub fn reduce(ptx: &str, mut is_of_interest: impl FnMut(&str) -> Result<bool>) -> Result<String> {
    ensure!(is_of_interest(ptx)?, "the whole kernel does not pass the test");
    let mut lines: Vec<_> = ptx.split_inclusive('\n').collect();
    loop {
        let (before, mut first) = (lines.len(), 0);
        while first < lines.len() {
            let rest =
                statement_end(&lines, first).map(|end| [&lines[..first], &lines[end..]].concat());
            match rest {
                Some(rest) if is_of_interest(&rest.concat())? => lines = rest,
                _ => first += 1,
            }
        }
        if lines.len() == before {
            return Ok(lines.concat());
        }
    }
}

/// Where the statement that begins at the line `first` ends, if one does.
fn statement_end(lines: &[&str], first: usize) -> Option<usize> {
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let begins = |line: &str| line.starts_with(' ') && line.trim_start().starts_with("//");
    let own = begins(lines[first]).then(|| indentation(lines[first]))?;
    (first + 1..lines.len()).find(|&index| {
        let line = lines[index];
        indentation(line) < own || indentation(line) == own && begins(line)
    })
}
