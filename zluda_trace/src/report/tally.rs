//! Counts a trace's calls, and sorts them into missing, failed and harmless.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::callers::{caller_of, is_internal};
use super::kernels::{Kernels, is_launch};
use super::{Ending, Failed, InProgress, IsImplemented, LookedUp, Missing, Process, Report};
use crate::api::{DRIVER, private};
use crate::read::{self, Event, Trace};

/// How many different messages are kept for one failure, or for the run.
const MESSAGE_LIMIT: usize = 5;

struct Count {
    calls: u64,
    /// Which was the first, and who made it.
    first: (usize, String),
    messages: Vec<String>,
}

pub struct Tally<'a> {
    is_implemented: IsImplemented<'a>,
    pub kernels: Kernels,
    missing: BTreeMap<(String, String), Count>,
    failed: BTreeMap<(String, String, String), Count>,
    /// Each name that was looked up, and whether it was found.
    looked_up: BTreeMap<String, bool>,
    private_tables: BTreeSet<String>,
    messages: Vec<String>,
}

impl<'a> Tally<'a> {
    pub fn new(is_implemented: IsImplemented<'a>) -> Self {
        let (kernels, missing, failed, looked_up, private_tables, messages) = Default::default();
        Self { is_implemented, kernels, missing, failed, looked_up, private_tables, messages }
    }

    pub(super) fn add(
        &mut self,
        file: &Path,
        header: &read::Process,
        problems: &mut Vec<String>,
    ) -> Process {
        let mut process = Process {
            pid: header.pid,
            command: header.command.clone(),
            file: read::name_of(file),
            ..Process::default()
        };
        // A call that is written down as pending is counted then, and not again when it returns.
        let mut pending = BTreeMap::new();
        let mut last_id = 0;
        let found = Trace::events(file, |event| match &*event.event {
            "call" | "pending" => {
                let is_new = pending.remove(&event.id).is_none();
                last_id = last_id.max(event.id);
                process.calls += u64::from(is_new);
                process.launches += u64::from(is_new && is_launch(&event.function));
                if !is_internal(&event) {
                    self.add_call(&event, is_new);
                }
                if event.event == "pending" {
                    let (library, function) =
                        (event.library.to_string(), event.function.to_string());
                    let caller = caller_of(&event);
                    pending.insert(
                        event.id,
                        InProgress {
                            thread: event.thread,
                            library,
                            function,
                            kernel: event.kernel,
                            caller,
                        },
                    );
                }
            }
            "library" => process.target = event.target,
            "message" => keep(&mut self.messages, &[event.text]),
            "end" => process.ending = if event.exited { Ending::Exited } else { Ending::Abrupt },
            _ => {}
        });
        if process.ending == Ending::Unknown && found.is_empty() {
            problems.push(format!(
                "{} has no last line: it is cut short, or the process still runs",
                process.file
            ));
        }
        if process.ending != Ending::Unknown && found.is_empty() && last_id != process.calls {
            problems.push(format!("{} has {} of its {last_id} calls", process.file, process.calls));
        }
        problems.extend(found);
        process.in_progress = pending.into_values().collect();
        process
    }

    fn add_call(&mut self, call: &Event, is_new: bool) {
        self.kernels.add(call, is_new);
        let function = &*call.function;
        if function.starts_with("cuGetProcAddress") {
            if let Some(name) = Event::member(call.arguments, "symbol").as_str() {
                *self.looked_up.entry(name.into()).or_default() |=
                    !Event::member(call.outputs, "pfn").is_null();
            }
            return;
        }
        let is_implemented = match function.split_once('[') {
            None => (self.is_implemented)(&call.library, function),
            Some((table, _)) => match private::is_implemented(function) {
                Some(is_implemented) => is_implemented,
                None => {
                    self.private_tables.insert(table.into());
                    return;
                }
            },
        };
        let key = || (call.library.to_string(), function.to_owned());
        if !is_implemented {
            count(&mut self.missing, key(), call, is_new);
        } else if call.failed && !is_harmless(call) {
            let (library, function) = key();
            count(&mut self.failed, (library, function, call.result_text().into()), call, true);
        } else {
            keep(&mut self.messages, &call.messages);
        }
    }

    pub fn finish(self) -> Report {
        let base_name =
            |function: &str| function.split(['_', '@']).next().unwrap_or_default().to_owned();
        let called: BTreeSet<_> =
            self.missing.keys().map(|(_, function)| base_name(function)).collect();
        let has_any_form = |name: &str| {
            ["", "_v2", "_v3", "_v4"]
                .iter()
                .any(|suffix| (self.is_implemented)(DRIVER.soname, &format!("{name}{suffix}")))
        };
        let names = |found: bool| {
            self.looked_up.iter().filter(move |it| *it.1 == found).map(|it| it.0.clone())
        };
        let looked_up = LookedUp {
            names: self.looked_up.len(),
            not_called: names(true)
                .filter(|name| !called.contains(name) && !has_any_form(name))
                .collect(),
            not_found: names(false).collect(),
            private_tables: self.private_tables.into_iter().collect(),
        };
        let missing = self.missing.into_iter().map(|((library, function), count)| Missing {
            library,
            function,
            calls: count.calls,
            first_caller: count.first.1,
        });
        // The first failure is most often the cause of the others.
        let mut failed: Vec<_> = self.failed.into_iter().collect();
        failed.sort_by_key(|(_, count)| count.first.0);
        let failed = failed.into_iter().map(|((library, function, result), count)| Failed {
            library,
            function,
            result,
            calls: count.calls,
            first_caller: count.first.1,
            messages: count.messages,
        });
        Report {
            missing: missing.collect(),
            failed: failed.collect(),
            looked_up,
            messages: self.messages,
            ..Report::default()
        }
    }
}

fn count<Key: Ord>(counts: &mut BTreeMap<Key, Count>, key: Key, call: &Event, is_new: bool) {
    let order = counts.len();
    let count = counts.entry(key).or_insert_with(|| Count {
        calls: 0,
        first: (order, caller_of(call)),
        messages: Vec::new(),
    });
    count.calls += u64::from(is_new);
    keep(&mut count.messages, &call.messages);
}

fn keep(kept: &mut Vec<String>, messages: &[String]) {
    for message in messages {
        if kept.len() < MESSAGE_LIMIT && !kept.contains(message) {
            kept.push(message.clone());
        }
    }
}

/// Statuses that answer a question, or that every healthy run of the CUDA runtime has.
fn is_harmless(call: &Event) -> bool {
    matches!(&*call.function, "cuGetExportTable" | "STORE[1]" | "STORE[2]")
        || matches!(call.result_text(), "CUDA_ERROR_NOT_READY" | "CUDA_ERROR_DEINITIALIZED")
        || (call.function.starts_with("cuCtxGet")
            && call.result_text() == "CUDA_ERROR_INVALID_CONTEXT")
}
