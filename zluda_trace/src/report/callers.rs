//! Who made a call, in words.

use cpp_demangle::DemangleOptions;

use crate::read::Event;

/// A C++ name as its source has it. Any other stays as it is.
pub fn demangled(name: &str) -> String {
    demangle(name, DemangleOptions::new().no_return_type())
}

fn demangle(name: &str, options: DemangleOptions) -> String {
    /// Substitutions let a short name stand for an endless one.
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 16 << 10 { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    let attempt = || {
        let symbol = cpp_demangle::BorrowedSymbol::new(name.as_bytes())
            .ok()
            .filter(|_| name.starts_with("_Z"))?;
        let mut out = Bounded(String::new());
        symbol.structured_demangle(&mut out, &options).ok().map(|()| out.0)
    };
    attempt().unwrap_or_else(|| name.to_owned())
}

/// The program's own place of a call. Where that called the CUDA runtime, its function is named too.
pub fn caller_of(call: &Event) -> String {
    let is_runtime_api = |symbol: &str| {
        symbol
            .strip_prefix("cuda")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    let through =
        call.stack.iter().position(|frame| frame.symbol.as_deref().is_some_and(is_runtime_api));
    let outside = call.stack.iter().skip(through.map_or(0, |index| index + 1));
    let mut caller = match outside.into_iter().find(|frame| !is_in(&frame.at, &["cudart"])) {
        Some(frame) => match &frame.symbol {
            Some(symbol) => format!(
                "{} ({})",
                demangle(symbol, DemangleOptions::new().no_return_type().no_params()),
                frame.at
            ),
            None => frame.at.clone(),
        },
        None => call.caller.to_string(),
    };
    if let Some(function) = through.and_then(|index| call.stack[index].symbol.as_ref()) {
        caller += &format!(", through {function}");
    }
    caller
}

/// Whether a call comes from within a library that we replace, or from NVIDIA's profiler, and so
/// would not be made on ours.
pub fn is_internal(call: &Event) -> bool {
    call.depth > 0
        || is_in(&call.caller, &["cublas", "cudnn", "cupti"])
        || call.caller.starts_with("libcuda.")
}

/// Whether a place is in one of those libraries, in any version, on either system.
fn is_in(place: &str, libraries: &[&str]) -> bool {
    let file = place.rsplit_once('+').map_or(place, |(file, _)| file);
    let name =
        file.strip_prefix("lib").filter(|it| it.contains(".so")).or(file.strip_suffix(".dll"));
    name.is_some_and(|name| libraries.iter().any(|it| name.starts_with(it)))
}
