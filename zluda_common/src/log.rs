//! Logging to stderr, filtered by `ZLUDA_LOG`.
//!
//! The subscriber is our own because `tracing-subscriber`'s formatter keeps thread-local buffers,
//! which are gone by the time a program's exit handlers call us.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::Once;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;

/// Starts logging. Calls after the first do nothing.
pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        let setting = std::env::var("ZLUDA_LOG").unwrap_or_default();
        let filter = parse_filter(&setting);
        let understood = filter.is_some();
        let filter = filter.unwrap_or_else(|| Targets::new().with_default(Level::WARN));
        // This fails only in a Rust program that has chosen its own subscriber, which then stays.
        let _ = tracing::subscriber::set_global_default(Stderr(filter));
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

struct Stderr(Targets);

impl Subscriber for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && self.0.would_enable(metadata.target(), metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.iter().map(|(_, level)| level).chain(self.0.default_level()).max()
    }

    fn event(&self, event: &Event<'_>) {
        let level = match *event.metadata().level() {
            Level::WARN => "warning".into(),
            level => level.as_str().to_lowercase(),
        };
        let mut line = format!("zluda: {level}:");
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        line.push('\n');
        // One write keeps lines whole among threads; a closed stderr is not ours to complain of.
        let _ = std::io::stderr().write_all(line.as_bytes());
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
