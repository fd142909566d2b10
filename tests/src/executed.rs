//! Which forms of instructions the tests have run. `cargo xtask test` names a folder for them, and
//! makes `docs/ptx-support.md` of it once every test has passed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use ptx_parser::Parser;
use ptx_parser::ast::{Instruction, Item, Operand, Statement};

/// The variable that names the folder. Without it nothing is noted.
pub const FOLDER_VARIABLE: &str = "ZLUDA_TEST_FORMS";

#[derive(Default)]
struct Function {
    forms: BTreeSet<String>,
    /// The names in its calls.
    callees: BTreeSet<String>,
}

/// The forms in each function of one module.
#[derive(Default)]
pub struct Executed {
    folder: Option<PathBuf>,
    functions: HashMap<String, Function>,
}

/// An instruction's opcode and modifiers, as they are written.
fn form(instruction: &Instruction<'_>) -> String {
    let words = [instruction.opcode].into_iter().chain(instruction.modifiers.iter().copied());
    words.collect::<Vec<_>>().join(".")
}

impl Executed {
    /// Reads a module whose kernels a test is about to run.
    pub fn of(ptx: &str) -> Result<Self> {
        let Some(folder) = env::var_os(FOLDER_VARIABLE) else { return Ok(Self::default()) };
        let (mut parser, mut functions) = (Parser::open(ptx)?.1, HashMap::new());
        while let Some(item) = parser.next_item()? {
            let Item::Function(syntax) = item else { continue };
            let function: &mut Function = functions.entry(syntax.name.to_owned()).or_default();
            for statement in syntax.body.iter().flatten() {
                let Statement::Instruction(instruction) = statement else { continue };
                function.forms.insert(form(instruction));
                for operand in &instruction.operands {
                    if let ("call", Operand::Name(name)) = (instruction.opcode, operand) {
                        function.callees.insert((*name).to_owned());
                    }
                }
            }
        }
        Ok(Self { folder: Some(folder.into()), functions })
    }

    /// Notes the forms of a kernel that has run, and of the functions that it calls by name.
    pub fn note(&self, kernel: &str) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let (mut seen, mut pending) = (BTreeSet::new(), vec![kernel]);
        let mut forms = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if let Some(function) = self.functions.get(name).filter(|_| seen.insert(name)) {
                forms.extend(function.forms.iter().map(String::as_str));
                pending.extend(function.callees.iter().map(String::as_str));
            }
        }
        write(folder, &Vec::from_iter(forms).join("\n"))
    }
}

/// Notes that a test has seen these `forms` refused, for this reason.
pub fn note_refusal(forms: &str, reason: &str) -> Result<()> {
    let folder = env::var_os(FOLDER_VARIABLE);
    folder.map_or(Ok(()), |folder| write(folder.as_ref(), &format!("{forms}\t{reason}")))
}

/// Notes that a function of our libraries has succeeded in a test's program.
pub(crate) fn note_function(function: &str, program: &str) -> Result<()> {
    let folder = env::var_os(FOLDER_VARIABLE);
    folder.map_or(Ok(()), |folder| write(folder.as_ref(), &format!("{function} {program}")))
}

fn write(folder: &Path, lines: &str) -> Result<()> {
    let (_, file) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
    Ok(fs::write(file, lines)?)
}

/// All that has been noted in a folder.
#[derive(Default)]
pub struct Notes {
    /// The forms that have run.
    pub executed: BTreeSet<String>,
    /// The forms that were refused, by reason.
    pub refused: BTreeMap<String, BTreeSet<String>>,
    /// The programs in which each export has succeeded.
    pub functions: BTreeMap<String, BTreeSet<String>>,
}

impl Notes {
    /// Reads the folder.
    pub fn gather(folder: &Path) -> Result<Self> {
        let mut notes = Self::default();
        for entry in fs::read_dir(folder)? {
            for line in fs::read_to_string(entry?.path())?.lines() {
                match (line.split_once('\t'), line.split_once(' ')) {
                    (Some((forms, why)), _) => {
                        notes.refused.entry(why.into()).or_default().insert(forms.into())
                    }
                    (_, Some((function, program))) => {
                        notes.functions.entry(function.into()).or_default().insert(program.into())
                    }
                    _ => notes.executed.insert(line.into()),
                };
            }
        }
        Ok(notes)
    }
}
