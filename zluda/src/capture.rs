//! The options with which `zluda trace` captures calls.

use std::path::Path;
use std::process::Command;

use zluda_capture::options::{self, LIMIT_VARIABLE, PATTERN_VARIABLE, Pattern};

#[derive(clap::Args)]
pub struct Options {
    /// Save the kernel launches, GEMMs and convolutions whose names match, for `zluda replay`
    ///
    /// PATTERN is a regular expression, in which `*` also works as in the shell. It may match
    /// anywhere in a name, in any case. The captures hold the program's data.
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern)]
    capture: Vec<String>,
    /// The most that the captures may take on disk, such as 200M [default: 1G]
    #[arg(long, value_name = "SIZE", requires = "capture", value_parser = options::parse_limit)]
    capture_limit: Option<u64>,
}

fn check_pattern(text: &str) -> Result<String, String> {
    Pattern::parse(text).map(|_| text.into())
}

impl Options {
    pub fn pass_to(&self, command: &mut Command) {
        if !self.capture.is_empty() {
            command.env(PATTERN_VARIABLE, self.capture.join("|"));
        }
        command.envs(self.capture_limit.map(|limit| (LIMIT_VARIABLE, limit.to_string())));
    }

    /// For when the program has ended.
    pub fn warn_if_none(&self, trace: &Path) {
        if !self.capture.is_empty() && !trace.join(zluda_capture::FOLDER).exists() {
            let pattern = self.capture.join("|");
            eprintln!(
                "zluda: warning: nothing was captured, as no call's name matches {pattern:?}"
            );
        }
    }
}
