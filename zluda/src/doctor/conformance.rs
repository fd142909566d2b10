//! `--full`: the recorded cases on the first GPU. Each runs in a child, as a fault spoils its process.

use std::io::{Read, Seek};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressIterator;
use wait_timeout::ChildExt;
use zluda_conformance::{Answers, CASES, Suite};

use super::cuda::Gpu;
use super::report::Check;

pub const CASE_COMMAND: &str = "doctor-case";
const TIME_LIMIT: Duration = Duration::from_secs(600);
const FIX: &str =
    "this is most likely a fault of ZLUDA's; please report it, with the file that is named below";

/// A check for each case. `child` gives this command, ready to run on the GPU.
pub fn run_all(child: impl Fn() -> Result<Command>) -> Result<Vec<Check>> {
    CASES.iter().progress().map(|case| run_apart(child()?, case.name)).collect()
}

fn run_apart(mut command: Command, name: &str) -> Result<Check> {
    let mut log = tempfile::tempfile()?;
    command
        .args([CASE_COMMAND, name])
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    let mut child = command.spawn()?;
    let ending = match child.wait_timeout(TIME_LIMIT)? {
        Some(status) if status.success() => return Ok(Check::ok(name, "as on an NVIDIA GPU")),
        Some(status) => status.to_string(),
        None => child.kill().and_then(|()| child.wait()).map(|_| "it hangs".into())?,
    };
    let mut said = Vec::new();
    log.rewind().and_then(|()| log.take(1 << 20).read_to_end(&mut said))?;
    Ok(Check::failed(name, format!("{ending}\n{}", String::from_utf8_lossy(&said)), FIX))
}

/// The one line that stands for all the `cases`.
pub fn summary(cases: &[Check]) -> Check {
    let wrong = Vec::from_iter(cases.iter().filter(|it| it.is_failure()).map(Check::name));
    match wrong.len() {
        0 => Check::ok(
            "conformance",
            format!("all {} cases give an NVIDIA GPU's answers", cases.len()),
        ),
        count => Check::failed(
            "conformance",
            format!("{count} of {} cases fail: {}", cases.len(), wrong.join(", ")),
            FIX,
        ),
    }
}

/// The child's side.
pub fn run_case(name: &str) -> Result<ExitCode> {
    let case = CASES.iter().find(|it| it.name == name).context("there is no such case")?;
    let (suite, gpu) =
        (Suite::parse(name, case.text, false)?, Gpu::open(0)?.context("there is no GPU")?);
    Answers::parse(case.answers)?.judge(suite.run(&gpu.load(&suite.ptx())?)?)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_fails_or_crashes_is_named_with_what_it_said() {
        let script = r#"case $1 in bits.forms) echo 3 are wrong >&2; exit 1;; half.forms) kill -KILL $$;; esac"#;
        let cases = run_all(|| {
            let mut shell = Command::new("sh");
            shell.args(["-c", script]);
            Ok(shell)
        });
        let cases = cases.unwrap();
        let (all, line) = (
            serde_json::to_string(&cases).unwrap(),
            serde_json::to_string(&summary(&cases)).unwrap(),
        );
        assert!(all.contains("3 are wrong") && all.contains("SIGKILL"), "{all}");
        assert!(
            line.contains("cases fail: bits.forms, half.forms") && line.contains("failed"),
            "{line}"
        );
    }
}
