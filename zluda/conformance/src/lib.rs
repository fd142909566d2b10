//! The files of `tests/ptx`: PTX, with the answers that an NVIDIA GPU gave. The tests run them on the
//! simulator, and `zluda doctor --full` on a user's GPU. `docs/compiler-tests.md` describes them.

mod answers;
mod approximate;
mod device;
mod forms;
mod inputs;
mod kernels;
pub mod patterns;

use anyhow::{Result, ensure};

pub use answers::{Answers, dump};
pub use device::{Device, SCRATCH_BYTES, Shape};
use forms::Forms;

/// What one form or one launch produced.
pub struct Outcome {
    /// The form's text, or the launch's.
    name: String,
    /// For each case its inputs, if it has any of its own, and its results.
    cases: Vec<(Vec<u64>, Vec<u64>)>,
    /// What is wrong with an approximate form's results; `None` for one that has recorded answers.
    verdict: Option<Result<()>>,
}

/// The text of a file, ready to run.
pub struct Suite<'a> {
    text: &'a str,
    forms: Option<Forms>,
}

impl<'a> Suite<'a> {
    /// With `is_uniform`, each case of a `.forms` file has a block of its own.
    pub fn parse(file_name: &str, text: &'a str, is_uniform: bool) -> Result<Self> {
        let forms =
            file_name.ends_with(".forms").then(|| Forms::parse(text, is_uniform)).transpose()?;
        Ok(Suite { text, forms })
    }

    /// The module to load, unless the file is CUDA C++.
    pub fn ptx(&self) -> String {
        self.forms.as_ref().map_or_else(|| self.text.into(), Forms::module)
    }

    /// Runs every form or launch.
    pub fn run(&self, device: &dyn Device) -> Result<Vec<Outcome>> {
        let outcomes = match &self.forms {
            Some(forms) => forms.run(device)?,
            None => kernels::run(self.text, device)?,
        };
        ensure!(!outcomes.is_empty(), "the file has no test");
        Ok(outcomes)
    }
}

/// A file that is built in.
pub struct Case {
    /// Its name.
    pub name: &'static str,
    /// Its content.
    pub text: &'static str,
    /// That of the `.answers` file beside it.
    pub answers: &'static str,
}

/// Every `.forms` and `.ptx` file.
pub static CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

#[cfg(test)]
mod tests {
    use super::*;

    struct Idle;

    impl Device for Idle {
        fn run(&self, _: &str, _: Shape, _: &[u64], length: usize) -> Result<Vec<u64>> {
            Ok(vec![0; length])
        }
    }

    #[test]
    fn a_gpu_that_does_nothing_passes_no_case() {
        assert!(CASES.len() > 20);
        for Case { name, text, answers } in CASES {
            let outcomes = Suite::parse(name, text, false).unwrap().run(&Idle).unwrap();
            assert!(Answers::parse(answers).unwrap().judge(outcomes).is_err(), "{name}");
        }
    }
}
