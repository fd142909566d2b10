//! Tells the user why the program stands still, once a compile has taken a while.

use std::cell::Cell;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);
/// Of a mangled name, in characters.
const NAME_LIMIT: usize = 100;

pub struct Notice {
    due: Cell<Option<Instant>>,
    subject: String,
}

impl Notice {
    pub fn none() -> Self {
        Notice { due: None.into(), subject: String::new() }
    }

    pub fn about(subject: &str) -> Self {
        Notice {
            due: Some(Instant::now() + PATIENCE).into(),
            subject: subject.chars().take(NAME_LIMIT).collect(),
        }
    }

    /// When it is to be given, unless it has been.
    pub fn due(&self) -> Option<Instant> {
        self.due.get()
    }

    pub fn give(&self) {
        if self.due.take().is_some() {
            tracing::warn!(
                "still compiling {} for this GPU; `zluda precompile` can do that ahead of a run",
                self.subject
            );
        }
    }
}
