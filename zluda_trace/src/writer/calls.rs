//! Follows a process's records: which calls are running in each thread, and what handles stand for.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::rc::Rc;

use super::lines::{Call, Code, Function, Lines};
use super::modules::Modules;
use super::objects::Objects;
use super::values::unsigned;
use crate::api::{DRIVER, Library};
use crate::channel::{Head, Kind, Record};
use crate::escape::quoted;
use crate::process::Program;

/// A call that has run for this long is written down before it ends.
const SLOW_NS: u64 = 1_000_000_000;

pub struct Calls {
    pub lines: Lines,
    pub modules: Modules,
    objects: Objects,
    /// [`Objects::place`] of each return address, as a JSON string.
    callers: BTreeMap<u64, Rc<[u8]>>,
    functions: BTreeMap<u64, Rc<Function>>,
    images: HashMap<u64, Rc<str>>,
    handles: BTreeMap<u64, Code>,
    /// The calls in progress in each thread, outermost first.
    running: BTreeMap<u32, Vec<Call>>,
    /// The buffer of the call that ended last, for the next.
    spare: Vec<u8>,
    count: u64,
    exited: bool,
}

impl Calls {
    pub fn new(folder: &Path, program: &Program) -> Self {
        Self {
            lines: Lines::start(program),
            modules: Modules::new(folder),
            objects: Objects::default(),
            callers: BTreeMap::new(),
            functions: BTreeMap::new(),
            images: HashMap::new(),
            handles: BTreeMap::new(),
            running: BTreeMap::new(),
            spare: Vec::new(),
            count: 0,
            exited: false,
        }
    }

    pub fn add(&mut self, head: Head, mut record: Record) -> io::Result<()> {
        match head.kind {
            Kind::Enter => self.enter(head, record),
            Kind::Leave => {
                let stack = self.running.entry(head.thread).or_default();
                unwind(stack, head.depth + 1, &mut self.lines);
                if let Some(call) = stack.pop() {
                    self.lines.finished(&call, head.time, record);
                    self.spare = call.arguments;
                }
            }
            Kind::Library => self.lines.library(&record.text(), &record.text(), &record.text()),
            Kind::Function => {
                let (number, library) = (record.word(), Library::named(&record.text()));
                let function = Function::new(library.unwrap_or(DRIVER), &record.text());
                self.functions.insert(number, Rc::new(function));
            }
            Kind::Object => {
                let (base, addresses) = (record.word(), record.word()..record.word());
                if self.objects.add(base, addresses, record.text().into()) {
                    self.callers.clear();
                }
            }
            Kind::Image => {
                let number = record.word();
                let name = Rc::<str>::from(self.modules.save(record.0)?);
                self.lines.module(&name, record.0.len());
                self.images.insert(number, name.clone());
                if let Some(call) = self.innermost(head.thread) {
                    call.code.module = Some(name);
                }
            }
            Kind::Handle => {
                let (handle, module) = (record.word(), self.images.get(&record.word()).cloned());
                let code = Code::new(module, record.bytes());
                if let Some(call) =
                    self.innermost(head.thread).filter(|it| it.handle == Some(handle))
                {
                    call.code = code.clone();
                }
                self.handles.insert(handle, code);
            }
            Kind::Message => match self.innermost(head.thread) {
                Some(call) => call.messages.push(record.text()),
                None => self.lines.message(head, &record.text()),
            },
            Kind::Exit => self.exited = true,
        }
        Ok(())
    }

    fn innermost(&mut self, thread: u32) -> Option<&mut Call> {
        self.running.get_mut(&thread)?.last_mut()
    }

    fn enter(&mut self, head: Head, mut record: Record) {
        let Some(function) = self.functions.get(&record.word()).cloned() else { return };
        let address = record.word();
        let place = || quoted(self.objects.place(address).as_bytes());
        let caller = self.callers.entry(address).or_insert_with(place).clone();
        let frame = |address| {
            (self.objects.place(address), self.objects.symbol(address).map(str::to_owned))
        };
        let frames =
            record.bytes().unwrap_or_default().chunks_exact(8).map(unsigned).map(frame).collect();

        let handle = function.signature.code.and_then(|index| {
            Some(unsigned(
                record.0.get(8 * function.signature.parameters[index].words.start..)?.get(..8)?,
            ))
        });
        let code = handle.and_then(|handle| self.handles.get(&handle)).cloned().unwrap_or_default();
        let mut arguments = std::mem::take(&mut self.spare);
        record.0.clone_into(&mut arguments);
        self.count += 1;
        let id = self.count;

        let stack = self.running.entry(head.thread).or_default();
        unwind(stack, head.depth, &mut self.lines);
        let parent = stack.last_mut().map(|parent| {
            self.lines.opened(parent);
            parent.id
        });
        stack.push(Call {
            id,
            parent,
            head,
            function,
            caller,
            frames,
            arguments,
            handle,
            code,
            messages: Vec::new(),
            is_opened: false,
            is_pending: false,
        });
    }

    /// Writes down the calls that have run long, so that the trace of a hang names them.
    pub fn note_slow_calls(&mut self, now: u64) {
        self.running.retain(|_, stack| !stack.is_empty());
        for call in self.running.values_mut().flatten() {
            if !call.is_pending && now.saturating_sub(call.head.time) >= SLOW_NS {
                self.lines.pending(call, "is still running");
            }
        }
    }

    /// The process has ended.
    pub fn end(&mut self) {
        for call in self.running.values_mut().flatten() {
            self.lines.pending(call, "was in progress when the process ended");
        }
        self.lines.end(self.exited);
    }
}

/// Leaves at most `depth` of a thread's running calls. An exception may have ended the others.
fn unwind(stack: &mut Vec<Call>, depth: u16, lines: &mut Lines) {
    for mut abandoned in stack.drain(usize::from(depth).min(stack.len())..) {
        lines.pending(&mut abandoned, "never returned");
    }
}
