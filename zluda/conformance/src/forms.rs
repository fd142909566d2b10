//! `.forms` files: one line for a family of instruction forms, each of which runs on many cases,
//! a thread for each. The forms of a paragraph share kernels, which keeps compiling quick.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use crate::approximate::Tolerance;
use crate::inputs::{self, Kind};
use crate::{Device, Outcome, Shape, patterns};

const CASES: usize = 1024;
const BLOCK: u32 = 128;
const FORMS_PER_KERNEL: usize = 24;
const INPUT_NAMES: [&str; 4] = ["a", "b", "c", "x"];
const RESULT_NAMES: [&str; 4] = ["d", "e", "f", "g"];
/// The words of the input, and of the output, that one case of one form has.
const WORDS: usize = 4;

/// Gives each thread its place in the buffers, and 32 bytes in each writable state space.
const PROLOGUE: &str = "(.param .u64 input, .param .u64 output, .param .u64 scratch) {
  .shared .align 16 .b8 in_shared[4096];
  .local .align 16 .b8 in_local[32];
  .reg .u32 %thread, %block;
  .reg .u64 %in, %out, %global, %shared, %local;
  mov.u32 %thread, LANE;
  mov.u32 %block, %ctaid.x;
  mov.u64 %local, in_local;
  mov.u64 %shared, in_shared;
  mad.wide.u32 %shared, %thread, 32, %shared;
  mad.lo.u32 %thread, %block, BLOCK, %thread;
  ld.param.u64 %in, [input];
  ld.param.u64 %out, [output];
  ld.param.u64 %global, [scratch];
  mad.wide.u32 %in, %thread, 32, %in;
  mad.wide.u32 %out, %thread, 32, %out;
  mad.wide.u32 %global, %thread, 32, %global;
";

struct Form {
    /// The line, with its variables replaced.
    name: String,
    results: Vec<Kind>,
    inputs: Vec<Kind>,
    /// The types of the inputs, as written.
    input_names: String,
    code: String,
    tolerance: Option<Tolerance>,
}

pub struct Forms {
    kernels: Vec<Vec<Form>>,
    /// Whether each case has a block of its own. Its operands are then the same in all lanes, for
    /// which LLVM chooses other, scalar instructions.
    uniform: bool,
}

impl Forms {
    pub fn parse(text: &str, uniform: bool) -> Result<Self> {
        let mut kernels = vec![Vec::new()];
        for line in patterns::expand(text) {
            if line.is_empty() || kernels.last().is_some_and(|it| it.len() == FORMS_PER_KERNEL) {
                kernels.push(Vec::new());
            }
            if !line.is_empty() {
                let form = Form::parse(&line).with_context(|| format!("in `{line}`"))?;
                kernels.last_mut().expect("there is always one").push(form);
            }
        }
        kernels.retain(|forms| !forms.is_empty());
        Ok(Self { kernels, uniform })
    }

    fn block(&self) -> u32 {
        if self.uniform { 1 } else { BLOCK }
    }

    pub fn module(&self) -> String {
        let lane = if self.uniform { "0" } else { "%tid.x" };
        let prologue = PROLOGUE.replace("LANE", lane).replace("BLOCK", &self.block().to_string());
        let mut ptx = ".version 8.3\n.target sm_90\n.address_size 64\n".to_owned();
        for (number, forms) in self.kernels.iter().enumerate() {
            ptx += &format!(".visible .entry forms{number}{prologue}");
            for (index, form) in forms.iter().enumerate() {
                form.write(&mut ptx, index * CASES * WORDS * 8).expect("a string grows");
            }
            ptx += "  ret;\n}\n";
        }
        ptx
    }

    pub fn run(&self, device: &dyn Device) -> Result<Vec<Outcome>> {
        let shape = Shape {
            grid: [CASES as u32 / self.block(), 1, 1],
            block: [self.block(), 1, 1],
            shared_bytes: 0,
        };
        let mut cases = HashMap::new();
        let mut outcomes = Vec::new();
        for (number, forms) in self.kernels.iter().enumerate() {
            let mut input = vec![0; forms.len() * CASES * WORDS];
            for (form, words) in forms.iter().zip(input.chunks_mut(CASES * WORDS)) {
                let cases = cases
                    .entry(&form.input_names)
                    .or_insert_with(|| inputs::cases(&form.inputs, CASES));
                for (operands, words) in cases.iter().zip(words.chunks_mut(WORDS)) {
                    words[..operands.len()].copy_from_slice(operands);
                }
            }
            let output = device.run(&format!("forms{number}"), shape, &input, input.len());
            let output = output.with_context(|| format!("from `{}` on", forms[0].name))?;
            for (form, words) in forms.iter().zip(output.chunks(CASES * WORDS)) {
                outcomes.push(form.outcome(&cases[&form.input_names], words));
            }
        }
        Ok(outcomes)
    }
}

impl Form {
    /// `RESULTS <- INPUTS : CODE`, and for an approximation `~ TOLERANCE`.
    fn parse(line: &str) -> Result<Self> {
        let (types, rest) = line.split_once(" : ").context("no ` : `")?;
        let (results, inputs) = types.split_once("<-").context("no `<-`")?;
        let (code, tolerance) = rest.split_once(" ~ ").map_or((rest, None), |(c, t)| (c, Some(t)));
        let kinds = |names: &str| names.split_whitespace().map(Kind::named).collect::<Result<_>>();
        let form = Self {
            name: line.to_owned(),
            results: kinds(results)?,
            inputs: kinds(inputs)?,
            input_names: inputs.to_owned(),
            code: code.to_owned(),
            tolerance: tolerance
                .map(|text| Tolerance::parse(text, code.contains(".ftz")))
                .transpose()?,
        };
        ensure!((1..=WORDS).contains(&form.results.len()), "one to {WORDS} results");
        ensure!(form.inputs.len() <= WORDS, "at most {WORDS} inputs");
        Ok(form)
    }

    /// A scope that loads the inputs from `offset`, runs the code, and stores the results.
    fn write(&self, ptx: &mut String, offset: usize) -> std::fmt::Result {
        let declare = |ptx: &mut String, name, kind: Kind| match kind.bits() {
            1 => write!(ptx, " .reg .pred {name}; .reg .b32 %{name};"),
            bits => write!(ptx, " .reg .b{bits} {name};"),
        };
        let offsets = || (offset..).step_by(8);
        ptx.push_str("  {");
        for ((name, &kind), at) in INPUT_NAMES.into_iter().zip(&self.inputs).zip(offsets()) {
            declare(ptx, name, kind)?;
            match kind.bits() {
                1 => write!(
                    ptx,
                    " ld.global.nc.b32 %{name}, [%in+{at}]; setp.ne.b32 {name}, %{name}, 0;"
                )?,
                bits => write!(ptx, " ld.global.nc.b{bits} {name}, [%in+{at}];")?,
            }
        }
        for (name, &kind) in RESULT_NAMES.into_iter().zip(&self.results) {
            declare(ptx, name, kind)?;
        }
        write!(ptx, "\n    {}\n   ", self.code)?;
        for ((name, kind), at) in RESULT_NAMES.into_iter().zip(&self.results).zip(offsets()) {
            match kind.bits() {
                1 => write!(
                    ptx,
                    " selp.b32 %{name}, 1, 0, {name}; st.global.b32 [%out+{at}], %{name};"
                )?,
                bits => write!(ptx, " st.global.b{bits} [%out+{at}], {name};")?,
            }
        }
        writeln!(ptx, " }}")
    }

    fn outcome(&self, inputs: &[Vec<u64>], output: &[u64]) -> Outcome {
        let results = output.chunks(WORDS).map(|words| {
            self.results.iter().zip(words).map(|(kind, &bits)| kind.normalize(bits)).collect()
        });
        let cases: Vec<_> = inputs.iter().cloned().zip(results).collect();
        let verdict = self.tolerance.as_ref().map(|limit| limit.judge(self.results[0], &cases));
        Outcome { name: self.name.clone(), cases, verdict }
    }
}
