//! Answers requests: parse, translate, link. The program of Linux and the DLL of Windows share it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use ptx_ir::{Diagnostic, DiagnosticKind, Module};
use ptx_jit::CodeObject;
use ptx_jit::protocol::{self, Hello, Job, Reply, Request, Slot};
use ptx_link::Variables;
use ptx_llvm::Kernels;

/// The stack to serve on. LLVM recurses over long chains of instructions, and only the part in use
/// takes memory.
pub const STACK_SIZE: usize = 256 << 20;
/// With no request for this long, the worker leaves and its memory goes back. A program that waits
/// for all its children also waits no longer than this.
const IDLE_LIMIT: Duration = Duration::from_secs(20);
/// How many parsed modules are kept.
const MODULE_LIMIT: usize = 8;

/// Parsed modules by the digest of their text, the last used first.
type Modules = VecDeque<([u8; 32], Module)>;

/// Serves until the program has had nothing to ask for a while, or hangs up. `limit_wait` sets how
/// long a read from `connection` may take.
pub fn serve(
    mut connection: impl Read + Write + Copy,
    own_file: &Path,
    limit_wait: impl Fn(Option<Duration>) -> io::Result<()>,
) -> io::Result<()> {
    protocol::send(&mut connection, &Hello::new(own_file)?)?;
    let (mut requests, mut modules) = (BufReader::new(connection), Modules::new());
    loop {
        let body = protocol::receive(&mut requests, &mut Vec::new())?;
        let reply = answer(protocol::decode(&body)?, &mut modules).unwrap_or_else(Reply::Refused);
        drop(body);
        protocol::send(&mut connection, &reply)?;
        // Only a finished job starts the clock: the program may be suspended in the middle of one.
        if !matches!(reply, Reply::NeedSource) {
            limit_wait(Some(IDLE_LIMIT))?;
            if requests.fill_buf().map_or(true, <[u8]>::is_empty) {
                return Ok(());
            }
            limit_wait(None)?;
        }
    }
}

fn answer(Request { job, source }: Request, modules: &mut Modules) -> Result<Reply, Diagnostic> {
    let known = modules.iter().position(|(digest, _)| *digest == job.module);
    let module = match (known.and_then(|index| modules.remove(index)), source) {
        (Some((_, module)), _) => module,
        (None, Some(source)) => Module::parse(source.to_owned())?,
        (None, None) => return Ok(Reply::NeedSource),
    };
    let code = compile(&module, &job);
    modules.push_front((job.module, module));
    modules.truncate(MODULE_LIMIT);
    code.map(Reply::Compiled)
}

fn compile(module: &Module, job: &Job) -> Result<CodeObject, Diagnostic> {
    if let Some(name) = job.kernel.as_ref().filter(|_| job.only_checks) {
        return module.lower(name).map(|_| CodeObject::new(Vec::new(), Vec::new()));
    }
    let (kernels, variables) = match &job.kernel {
        Some(name) => (Kernels::One(name), Variables::Outside),
        None => (Kernels::All, Variables::Inside),
    };
    let options = ptx_llvm::Options {
        gfx: job.gfx.clone(),
        split_grid: job.split_grid,
        spills_shared: job.spills_shared,
        launch: job.launch,
    };
    let (object, warnings) = ptx_llvm::compile_with_warnings(module, kernels, &options)?;
    let linked =
        ptx_link::link(&object, &module.interface().variables, variables).map_err(|error| {
            let kind = match error {
                ptx_link::Error::Undefined(_)
                | ptx_link::Error::PartialPointer(_)
                | ptx_link::Error::TooLarge => DiagnosticKind::Unsupported,
                ptx_link::Error::Unexpected(_) => DiagnosticKind::Internal,
            };
            Diagnostic { kernel: job.kernel.clone(), ..Diagnostic::new(kind, error.to_string()) }
        })?;
    let slots = (linked.slots.into_iter())
        .map(|ptx_link::Slot { offset, variable, addend }| Slot { offset, variable, addend });
    Ok(CodeObject::new(linked.elf, slots.collect()).with_warnings(&warnings))
}
