//! A module of small tests, and its answers.
//!
//! A test is some PTX that one warp runs for each case. `%in` and `%out` point to the case's own
//! global memory, `%own_in` and `%own_out` to the lane's word there, and `tile` is shared memory.
//! A line of answers has a digest of all exact cases, a character for each, and the test's name.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::numbers::{Number, Random};
use crate::products::Product;
use zluda_tests::driver::Driver;

const FORMAT: &str = "# Matrix answers, format 1.";

/// The words of a case's input, of its output, and of `tile`.
pub const WORDS: usize = 1024;

/// About how much text a kernel has.
const KERNEL_BYTES: usize = 8 << 10;

pub struct Suite {
    pub name: &'static str,
    pub header: &'static str,
    pub tests: fn() -> Vec<Test>,
}

pub struct Test {
    pub name: String,
    pub code: String,
    /// The input of each case whose results must be NVIDIA's.
    pub exact: Vec<Vec<u32>>,
    /// A product, and inputs for it whose sums must be rounded.
    pub inexact: Option<(Product, Vec<Vec<u32>>)>,
    /// What the output is made of, and how many words of it there are.
    pub output: (Number, usize),
}

impl Test {
    fn inputs(&self) -> impl Iterator<Item = &Vec<u32>> {
        self.exact.iter().chain(self.inexact.iter().flat_map(|(_, inputs)| inputs))
    }

    fn answer(&self, outputs: &[Vec<u32>]) -> String {
        let mix = |state: u64, word: u64| Random(state ^ word).next();
        let digest = |output: &Vec<u32>| {
            let number = self.output.0;
            number.unpack(output).map(|bits| number.with_one_nan(bits)).fold(0, mix)
        };
        let digests: Vec<_> = outputs[..self.exact.len()].iter().map(digest).collect();
        let marks: String = digests.iter().map(|d| char::from(b'a' + (d % 26) as u8)).collect();
        format!("{:016x} {marks}", digests.into_iter().fold(0, mix))
    }

    fn judge(&self, outputs: &[Vec<u32>], recorded: Option<&str>) -> Result<()> {
        let (found, recorded) = (self.answer(outputs), recorded.context("no answer is recorded")?);
        ensure!(found == recorded, "its answer is {found}, not {recorded}");
        let Some((product, inputs)) = &self.inexact else { return Ok(()) };
        let mut cases = inputs.iter().zip(&outputs[self.exact.len()..]);
        cases.try_for_each(|(input, output)| product.judge(input, output))
    }
}

/// The tests of each kernel, which have equally many cases.
fn kernels(tests: &[Test]) -> Vec<&[Test]> {
    let mut size = 0;
    let together = |last: &Test, next: &Test| {
        size += last.code.len();
        let joins = size < KERNEL_BYTES && last.inputs().count() == next.inputs().count();
        size *= usize::from(joins);
        joins
    };
    tests.chunk_by(together).collect()
}

impl Suite {
    pub fn ptx(&self) -> String {
        let (mut text, bytes) = (format!("{}\n.address_size 64\n", self.header), 4 * WORDS);
        for (number, tests) in kernels(&(self.tests)()).into_iter().enumerate() {
            let _ = writeln!(
                text,
                ".entry {}{number}(.param .u64 memory) {{
.reg .b32 %lane, %case; .reg .b64 %first, %in, %out, %own_in, %own_out;
.shared .align 32 .b8 tile[{bytes}];
mov.u32 %lane, %tid.x; mov.u32 %case, %ctaid.x; ld.param.u64 %first, [memory];
mad.wide.u32 %first, %case, {}, %first;",
                self.name,
                2 * bytes * tests.len()
            );
            for (index, test) in tests.iter().enumerate() {
                let _ = writeln!(
                    text,
                    "add.u64 %in, %first, {}; add.u64 %out, %in, {bytes};
mad.wide.u32 %own_in, %lane, 4, %in; add.u64 %own_out, %own_in, {bytes};\n{{\n{}}}",
                    2 * bytes * index,
                    test.code
                );
            }
            text += "ret;\n}\n";
        }
        text
    }

    /// Each test, with the output of each of its cases.
    fn run(&self, device: &Driver) -> Result<Vec<(Test, Vec<Vec<u32>>)>> {
        let (all, mut outputs) = ((self.tests)(), Vec::new());
        for (number, tests) in kernels(&all).into_iter().enumerate() {
            let cases = tests[0].inputs().count();
            let start = |index, case| 2 * WORDS * (case * tests.len() + index);
            let mut memory = vec![0; start(0, cases)];
            for (index, test) in tests.iter().enumerate() {
                for (case, input) in test.inputs().enumerate() {
                    memory[start(index, case)..][..input.len()].copy_from_slice(input);
                }
            }
            let kernel = format!("{}{number}", self.name);
            device.run_warps(&kernel, cases as u32, &mut memory).context(kernel)?;
            for (index, test) in tests.iter().enumerate() {
                let output = |case| memory[start(index, case) + WORDS..][..test.output.1].to_vec();
                outputs.push((0..cases).map(output).collect());
            }
        }
        Ok(all.into_iter().zip(outputs).collect())
    }

    pub fn dump(&self, device: &Driver) -> Result<()> {
        for (test, outputs) in self.run(device)? {
            for (case, output) in outputs.iter().enumerate() {
                println!("{} {case}: {output:x?}", test.name);
            }
        }
        Ok(())
    }

    /// Also judges the inexact cases, which shows that the reference agrees with that GPU.
    pub fn record(&self, device: &Driver, folder: &Path) -> Result<()> {
        let mut text = format!("{FORMAT} Recorded on {}.\n", device.device_name()?);
        for (test, outputs) in self.run(device)? {
            writeln!(text, "{}\t{}", test.answer(&outputs), test.name)?;
        }
        fs::write(folder.join(self.name).with_extension("answers"), text)?;
        self.check(device, folder)
    }

    pub fn check(&self, device: &Driver, folder: &Path) -> Result<()> {
        let text = fs::read_to_string(folder.join(self.name).with_extension("answers"))?;
        ensure!(text.starts_with(FORMAT), "the answers are in another format");
        let lines = text.lines().filter_map(|line| line.split_once('\t'));
        let answers: HashMap<_, _> = lines.map(|(answer, name)| (name, answer)).collect();
        let (results, mut wrong) = (self.run(device)?, Vec::new());
        for (test, outputs) in &results {
            if let Err(error) = test.judge(outputs, answers.get(&*test.name).copied()) {
                wrong.push(format!("{}: {error}", test.name));
            }
        }
        let total = results.len();
        ensure!(wrong.is_empty(), "{} of {total} are wrong:\n{}", wrong.len(), wrong.join("\n"));
        ensure!(answers.len() == total, "there are {} answers for {total} tests", answers.len());
        Ok(())
    }
}
