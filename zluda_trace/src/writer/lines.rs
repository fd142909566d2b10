//! Each event as a line of JSON and a line of text. `docs/tracing.md` describes both.
//!
//! Calls are written by hand and not through `serde`, since a program that makes calls faster than
//! this writes them has to wait.

use std::io::Write;
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::values::Out;
use crate::api::{Library, Signature, Type};
use crate::channel::{Head, Record};
use crate::escape::quoted;
use crate::process::{self, Program};
use crate::{FORMAT, VERSION, printable};

pub struct Function {
    pub signature: Signature,
    name: String,
    /// The members `library` and `function`.
    json: Vec<u8>,
}

impl Function {
    pub fn new(library: &Library, name: &str) -> Self {
        let mut json = Vec::new();
        Out::<true>(&mut json)
            .raw(r#","library":"#)
            .string(library.soname)
            .raw(r#","function":"#)
            .string(name);
        Self { signature: library.signature(name), name: printable(name).into(), json }
    }
}

/// The code that a call is about.
#[derive(Clone, Default)]
pub struct Code {
    pub module: Option<Rc<str>>,
    /// As a JSON string.
    kernel: Option<Rc<[u8]>>,
}

impl Code {
    pub fn new(module: Option<Rc<str>>, kernel: Option<&[u8]>) -> Self {
        Self { module, kernel: kernel.map(quoted) }
    }
}

pub struct Call {
    pub id: u64,
    pub parent: Option<u64>,
    pub head: Head,
    pub function: Rc<Function>,
    pub caller: Rc<[u8]>,
    /// The place and the symbol of each caller, for a function's first call.
    pub frames: Vec<(String, Option<String>)>,
    /// The words and inputs of its record.
    pub arguments: Vec<u8>,
    /// The kernel or module among its arguments, and what that stands for.
    pub handle: Option<u64>,
    pub code: Code,
    pub messages: Vec<String>,
    /// Whether the log has its first half already.
    pub is_opened: bool,
    /// Whether it has been written down as in progress.
    pub is_pending: bool,
}

/// Lines that are not in the files yet.
pub struct Lines {
    pub json: Vec<u8>,
    pub text: Vec<u8>,
    start: u64,
}

impl Lines {
    pub fn start(Program { pid, parent, command }: &Program) -> Self {
        let mut lines = Self { json: Vec::new(), text: Vec::new(), start: process::now() };
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let version = env!("CARGO_PKG_VERSION");
        let members = json!({
            "format": FORMAT,
            "version": VERSION,
            "zluda": version,
            "pid": pid,
            "parent_pid": parent,
            "command": command,
            "start_unix_us": unix.as_micros() as u64,
        });
        lines.event(
            "process",
            members,
            &format!("zluda {version} traces process {pid}: {}", command.join(" ")),
        );
        lines
    }

    fn event(&mut self, name: &str, members: serde_json::Value, text: &str) {
        let _ =
            writeln!(self.json, r#"{{"event":"{name}",{}"#, printable(&members.to_string()[1..]));
        let _ = writeln!(self.text, "# {}", printable(text));
    }

    pub fn library(&mut self, library: &str, target: &str, path: &str) {
        let members = json!({ "library": library, "target": target, "path": path });
        self.event("library", members, &format!("{library} is {path} ({target})"));
    }

    pub fn module(&mut self, name: &str, bytes: usize) {
        let text = format!("module {name} has {bytes} bytes");
        self.event("module", json!({ "module": name, "bytes": bytes }), &text);
    }

    pub fn message(&mut self, head: Head, text: &str) {
        let time = head.time.saturating_sub(self.start);
        self.event(
            "message",
            json!({ "thread": head.thread, "time_ns": time, "text": text }),
            text,
        );
    }

    pub fn end(&mut self, exited: bool) {
        let text = if exited {
            "the process exited"
        } else {
            "the process ended without running its exit handlers"
        };
        self.event("end", json!({ "exited": exited }), text);
    }

    /// Writes the first half of a call into the log, before the calls that it makes.
    pub fn opened(&mut self, call: &mut Call) {
        if !std::mem::replace(&mut call.is_opened, true) {
            let mut out = self.text_head(call, call.head.time);
            arguments(&mut out, call);
            code(out.raw(" ..."), call);
        }
    }

    /// Writes down a call that has not returned.
    pub fn pending(&mut self, call: &mut Call, state: &str) {
        self.opened(call);
        call.is_pending = true;
        self.json_head("pending", call).raw("}\n");
        let text = format!("{} in thread {} {state}", call.function.name, call.head.thread);
        self.messages(call);
        let _ = writeln!(self.text, "# {text}");
    }

    pub fn finished(&mut self, call: &Call, time: u64, mut record: Record) {
        let signature = &call.function.signature;
        let (mut first_word, words, text) = (record, record.raw(16), record.bytes());
        let mut json = self.json_head("call", call);
        json.raw(r#","duration_ns":"#).number(time.saturating_sub(call.head.time));
        result(json.raw(r#","result":"#), &signature.result, words, text);
        if signature.failed(first_word.word()) {
            json.raw(r#","failed":true"#);
        }
        outputs(&mut json, r#","outputs":{"#, signature, record);
        json.raw("}\n");

        let mut out = self.text_head(call, if call.is_opened { time } else { call.head.time });
        if call.is_opened {
            out.raw(" ...");
        } else {
            arguments(&mut out, call);
        }
        if !matches!(signature.result, Type::Opaque) {
            result(out.raw(" = "), &signature.result, words, text);
        }
        outputs(&mut out, " {", signature, record);
        code(&mut out, call);
        self.messages(call);
    }

    fn messages(&mut self, call: &Call) {
        for message in &call.messages {
            let _ = writeln!(self.text, "#   {}", printable(message));
        }
    }

    /// Seconds, the thread, and the function's name, indented by its depth.
    fn text_head(&mut self, call: &Call, time: u64) -> Out<'_, false> {
        let microseconds = time.saturating_sub(self.start) / 1000;
        let mut out = Out(&mut self.text);
        let mut digits = itoa::Buffer::new();
        let fraction = &digits.format(microseconds % 1_000_000 + 1_000_000)[1..];
        out.number(microseconds / 1_000_000).raw(".").raw(fraction);
        out.raw(" [").number(call.head.thread).raw("] ");
        for _ in 0..call.head.depth {
            out.raw("  ");
        }
        out.raw(&call.function.name);
        out
    }

    /// The members that are known before the call returns.
    fn json_head(&mut self, event: &str, call: &Call) -> Out<'_, true> {
        let mut out = Out(&mut self.json);
        out.raw(r#"{"event":""#).raw(event).raw(r#"","id":"#).number(call.id);
        out.raw(r#","thread":"#).number(call.head.thread);
        out.raw(r#","depth":"#).number(call.head.depth);
        if let Some(parent) = call.parent {
            out.raw(r#","parent":"#).number(parent);
        }
        out.raw(r#","time_ns":"#).number(call.head.time.saturating_sub(self.start));
        out.raw(&call.function.json).raw(r#","caller":"#).raw(&call.caller);
        if !call.frames.is_empty() {
            let frames =
                call.frames.iter().map(|(at, symbol)| json!({ "at": at, "symbol": symbol }));
            let frames = serde_json::Value::from_iter(frames).to_string();
            out.raw(r#","stack":"#).raw(&*printable(&frames));
        }
        arguments(out.raw(r#","arguments":"#), call);
        if let Some(kernel) = &call.code.kernel {
            out.raw(r#","kernel":"#).raw(kernel);
        }
        if let Some(module) = &call.code.module {
            out.raw(r#","module":""#).raw(&**module).raw("\"");
        }
        if !call.messages.is_empty() {
            out.raw(r#","messages":"#).raw(&*printable(&json!(call.messages).to_string()));
        }
        out
    }
}

/// An input that could be read stands in place of its address.
fn arguments<const JSON: bool>(out: &mut Out<JSON>, call: &Call) {
    let signature = &call.function.signature;
    let mut inputs = Record(&call.arguments);
    let words = inputs.raw(8 * signature.words.len());
    out.raw(if JSON { "{" } else { "(" });
    for (index, parameter) in signature.parameters.iter().enumerate() {
        out.key(index == 0, parameter.name);
        let input = parameter.pointee.as_ref().filter(|it| !it.is_output);
        match input.and_then(|pointee| Some((pointee, inputs.bytes()?))) {
            Some((pointee, bytes)) => out.pointee(pointee, bytes),
            None => {
                out.value(&parameter.ty, words.get(8 * parameter.words.start..).unwrap_or_default())
            }
        };
    }
    out.raw(if JSON { "}" } else { ")" });
}

fn result<const JSON: bool>(out: &mut Out<JSON>, ty: &Type, words: &[u8], text: Option<&[u8]>) {
    match text {
        Some(text) => out.string(text),
        None => out.value(ty, words),
    };
}

fn outputs<const JSON: bool>(
    out: &mut Out<JSON>,
    opening: &str,
    signature: &Signature,
    mut record: Record,
) {
    let mut is_first = true;
    for parameter in &signature.parameters {
        if let Some(pointee) = parameter.pointee.as_ref().filter(|it| it.is_output)
            && let Some(bytes) = record.bytes()
        {
            out.raw(if is_first { opening } else { "" })
                .key(is_first, parameter.name)
                .pointee(pointee, bytes);
            is_first = false;
        }
    }
    out.raw(if is_first { "" } else { "}" });
}

/// Ends a line of the log.
fn code(out: &mut Out<false>, call: &Call) {
    if let Some(kernel) = &call.code.kernel {
        out.raw(" kernel ").raw(kernel);
    }
    if let Some(module) = &call.code.module {
        out.raw(" module ").raw(&**module);
    }
    out.raw("\n");
}
