//! Logging to stderr, filtered by `ZLUDA_LOG`. Under the tracer, warnings and errors also go into
//! the trace, whatever the filter. On Windows, where a program often has no stderr, each line also
//! goes into a file.
//!
//! The subscriber is our own because `tracing-subscriber`'s formatter keeps thread-local buffers,
//! which are gone by the time a program's exit handlers call us.

#[cfg(windows)]
pub mod file;

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::Once;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;

/// Starts logging. Calls after the first do nothing.
#[inline]
pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        let setting = std::env::var("ZLUDA_LOG").unwrap_or_default();
        let filter = parse_filter(&setting);
        let understood = filter.is_some();
        let filter = filter.unwrap_or_else(|| Targets::new().with_default(Level::WARN));
        // This fails only in a Rust program that has chosen its own subscriber, which then stays.
        let _ = tracing::subscriber::set_global_default(Stderr { filter, tracer: find_tracer() });
        if !understood {
            tracing::warn!("ZLUDA_LOG={setting} is ignored; try `info` or `zluda_dnn=debug`");
        }
    });
}

/// Warnings stay on for every target that the setting does not mention.
fn parse_filter(setting: &str) -> Option<Targets> {
    let filter = match setting.trim() {
        "" => Targets::new(),
        setting => setting.parse().ok()?,
    };
    let default = filter.default_level().unwrap_or(LevelFilter::WARN);
    Some(filter.with_default(default))
}

/// The tracer's function that takes a message as UTF-8.
type Tracer = unsafe extern "C" fn(text: *const u8, length: usize);

fn find_tracer() -> Option<Tracer> {
    std::env::var_os("ZLUDA_TRACE_DIR")?;
    let tracer = crate::loader::already_loaded(crate::loader::TRACER)?;
    // SAFETY: the tracer exports the function with this signature, and is never unloaded.
    unsafe { tracer.get(b"zluda_trace_message\0") }.ok().map(|function| *function)
}

struct Stderr {
    filter: Targets,
    tracer: Option<Tracer>,
}

impl Stderr {
    fn prints(&self, metadata: &Metadata<'_>) -> bool {
        self.filter.would_enable(metadata.target(), metadata.level())
    }

    fn tracer_for(&self, metadata: &Metadata<'_>) -> Option<Tracer> {
        self.tracer.filter(|_| *metadata.level() <= Level::WARN)
    }
}

impl Subscriber for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && (self.prints(metadata) || self.tracer_for(metadata).is_some())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let levels = self.filter.iter().map(|(_, level)| level).chain(self.filter.default_level());
        levels.chain(self.tracer.map(|_| LevelFilter::WARN)).max()
    }

    fn event(&self, event: &Event<'_>) {
        let level = match *event.metadata().level() {
            Level::WARN => "warning".into(),
            level => level.as_str().to_lowercase(),
        };
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(message, " {value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let message = message.trim_start();
        if let Some(tracer) = self.tracer_for(event.metadata()) {
            // SAFETY: the text is valid for the call.
            unsafe { tracer(message.as_ptr(), message.len()) }
        }
        if self.prints(event.metadata()) {
            // One write keeps lines whole among threads; a closed stderr is not ours to complain of.
            let _ = std::io::stderr().write_all(format!("zluda: {level}: {message}\n").as_bytes());
            #[cfg(windows)]
            file::append(&format!("{level}: {message}"));
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_stay_on_unless_switched_off() {
        let enabled =
            |setting, target, level| parse_filter(setting).unwrap().would_enable(target, &level);
        assert!(enabled("", "zluda_cuda", Level::WARN));
        assert!(!enabled("", "zluda_cuda", Level::INFO));
        assert!(enabled("zluda_dnn=debug", "zluda_dnn::plan", Level::DEBUG));
        assert!(enabled("zluda_dnn=debug", "zluda_cuda", Level::WARN));
        assert!(!enabled("off", "zluda_cuda", Level::ERROR));
        assert!(parse_filter("zluda_dnn=loud").is_none());
    }
}
