//! A trace in Chrome's Trace Event format, which Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use crate::printable;
use crate::read::{Event, Trace};
use crate::report::demangled;

/// Writes a slice for each call, on its thread's track. These are the host's times, not the GPU's.
pub fn write(trace: &Trace, mut out: impl Write) -> io::Result<()> {
    let mut written = out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#);
    let mut separator = "";
    let mut add = |event: Value| {
        if written.is_ok() {
            written = write!(out, "{separator}\n{}", printable(&event.to_string()));
        }
        separator = ",";
    };
    let first = trace.processes.first().map_or(0, |(_, process)| process.start_unix_us);
    for (file, process) in &trace.processes {
        let (pid, start) = (process.pid, process.start_unix_us.saturating_sub(first) as f64);
        let name = process.command.first();
        add(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
        let slice = |call: &Event, phase| {
            let name = match &call.kernel {
                Some(kernel) if call.function.contains("Launch") => demangled(kernel),
                _ => call.function.to_string(),
            };
            let mut slice = json!({
                "ph": phase,
                "name": name,
                "cat": call.library,
                "pid": pid,
                "tid": call.thread,
                "ts": start + call.time_ns as f64 / 1000.0,
                "args": { "function": call.function, "caller": call.caller },
            });
            for (name, value) in
                [("arguments", call.arguments), ("outputs", call.outputs), ("result", call.result)]
            {
                if let Some(value) = value.and_then(|it| serde_json::from_str(it.get()).ok()) {
                    slice["args"][name] = value;
                }
            }
            slice
        };
        let mut unfinished = BTreeMap::new();
        Trace::events(file, |event| match &*event.event {
            "call" => {
                unfinished.remove(&event.id);
                let mut slice = slice(&event, "X");
                slice["dur"] = (event.duration_ns as f64 / 1000.0).into();
                add(slice);
            }
            // A slice that begins and never ends.
            "pending" => drop(unfinished.insert(event.id, slice(&event, "B"))),
            _ => {}
        });
        unfinished.into_values().for_each(&mut add);
    }
    written?;
    out.write_all(b"\n]}\n")?;
    out.flush()
}
