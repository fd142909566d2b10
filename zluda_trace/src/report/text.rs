//! The report for people.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::{Ending, Kernel, Report, demangled};
use crate::printable;

/// How many kernels are listed, and how much of a name. The JSON has all.
const KERNEL_LIMIT: usize = 25;
const NAME_LIMIT: usize = 200;

/// Writes one line. No string from the trace can end it, or act on the terminal.
macro_rules! line {
    ($f:expr) => { writeln!($f)? };
    ($f:expr, $($format:tt)*) => { writeln!($f, "{}", printable(&format!($($format)*)))? };
}

fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {one}"),
        count => format!("{count} {many}"),
    }
}

fn short(text: &str) -> String {
    match text.char_indices().nth(NAME_LIMIT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_processes(f)?;
        self.write_functions(f)?;
        self.write_kernels(f)?;
        self.write_harmless(f)?;
        line!(f);
        line!(f, "{}", self.verdict());
        Ok(())
    }
}

impl Report {
    fn write_processes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for process in &self.processes {
            line!(f, "Process {}: {}", process.pid, short(&process.command.join(" ")));
            let (calls, launches) = (
                counted(process.calls, "call", "calls"),
                counted(process.launches, "launch", "launches"),
            );
            let libraries = if process.target == "nvidia" { "NVIDIA's" } else { "ZLUDA's" };
            let ending = match process.ending {
                Ending::Exited => "It exited.",
                Ending::Abrupt => "It ended without exiting: a crash, a signal, `_exit` or `exec`.",
                Ending::Unknown => "Its end is not in the trace.",
            };
            line!(f, "  {calls} and {launches}, on {libraries} libraries. {ending}");
            for call in &process.in_progress {
                let kernel = call
                    .kernel
                    .as_ref()
                    .map(|it| format!(" of {}", short(&demangled(it))))
                    .unwrap_or_default();
                line!(
                    f,
                    "  In progress in thread {}: {}{kernel}, from {}",
                    call.thread,
                    call.function,
                    short(&call.caller)
                );
            }
        }
        Ok(())
    }

    fn write_functions(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.missing.is_empty() {
            line!(f);
            line!(f, "Missing functions that the program called");
        }
        let width = self.missing.iter().map(|it| it.function.len()).max().unwrap_or(0).min(60);
        for library in self.missing.chunk_by(|a, b| a.library == b.library) {
            line!(f, "  {}", library[0].library);
            for it in library {
                let calls = counted(it.calls, "call", "calls");
                line!(
                    f,
                    "    {:width$}  {calls}, first from {}",
                    it.function,
                    short(&it.first_caller)
                );
            }
        }
        if !self.failed.is_empty() {
            line!(f);
            line!(f, "Failed calls, the earliest first");
        }
        for it in &self.failed {
            let calls = counted(it.calls, "call", "calls");
            line!(
                f,
                "  {} = {}: {calls}, first from {}",
                it.function,
                it.result,
                short(&it.first_caller)
            );
            for message in &it.messages {
                line!(f, "    {message}");
            }
        }
        Ok(())
    }

    fn write_kernels(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.kernels.is_empty() {
            line!(f);
            line!(f, "Kernels that do not compile");
        }
        // Kernels that fail for one cause are listed as one.
        let (mut causes, mut places) = (Vec::<(&Kernel, usize, u64)>::new(), HashMap::new());
        for it in &self.kernels {
            let place = *places.entry((&it.module, it.line, &it.message)).or_insert(causes.len());
            match causes.get_mut(place) {
                Some((_, others, launches)) => {
                    (*others, *launches) = (*others + 1, *launches + it.launches)
                }
                None => causes.push((it, 0, it.launches)),
            }
        }
        for &(it, others, launches) in causes.iter().take(KERNEL_LIMIT) {
            let name = it
                .kernel
                .as_ref()
                .map_or("the whole module".into(), |name| short(&demangled(name)));
            let others = if others > 0 { format!(", and {others} more") } else { String::new() };
            line!(f, "  {name}{others} ({})", counted(launches, "launch", "launches"));
            match it.line {
                Some(number) => line!(f, "    modules/{}.ptx:{number}: {}", it.module, it.message),
                None => line!(f, "    modules/{}.image: {}", it.module, it.message),
            }
            if let Some(instruction) = &it.instruction {
                line!(f, "      {instruction}");
            }
        }
        if causes.len() > KERNEL_LIMIT {
            line!(f, "  and more, which --json lists");
        }
        Ok(())
    }

    fn write_harmless(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.messages.is_empty() {
            line!(f);
            line!(f, "Other messages");
        }
        for message in &self.messages {
            line!(f, "  {message}");
        }
        let looked_up = &self.looked_up;
        if looked_up.names > 0 {
            line!(f);
            line!(
                f,
                "The program looked up {}. A look-up alone needs nothing of ZLUDA.",
                counted(looked_up.names, "name", "names")
            );
        }
        if !looked_up.private_tables.is_empty() {
            let tables = looked_up.private_tables.join(", ");
            line!(
                f,
                "It used private tables that only NVIDIA's driver has, and may do without them: {tables}."
            );
        }
        Ok(())
    }

    fn verdict(&self) -> String {
        let mut lacks = Vec::new();
        if !self.missing.is_empty() {
            lacks.push(counted(self.missing.len(), "function", "functions"));
        }
        if !self.kernels.is_empty() {
            lacks.push(counted(self.kernels.len(), "kernel", "kernels"));
        }
        let part = if self.problems.is_empty() {
            "this run"
        } else {
            "the part of this run that could be read"
        };
        if self.supported {
            let failures = if self.failed.is_empty() {
                ""
            } else {
                " Some calls failed for other reasons; see above."
            };
            return format!("Nothing is missing for {part}.{failures}");
        }
        if lacks.is_empty() {
            lacks.push("an option of a function".into());
        }
        format!(
            "ZLUDA lacks {} for {part}. To report it, attach the trace's folder.",
            lacks.join(" and ")
        )
    }
}
