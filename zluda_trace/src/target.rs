//! Whose libraries the tracer forwards to.

use std::path::Path;
use std::str::FromStr;

/// Whose libraries do the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Ours.
    Zluda,
    /// NVIDIA's.
    Nvidia,
}

impl Target {
    /// The variable that overrides the choice by machine.
    pub const VARIABLE: &str = "ZLUDA_TRACE_TARGET";

    /// What the variable says; else NVIDIA's on a machine that has their GPU and no Radeon.
    pub fn chosen() -> Self {
        let setting = std::env::var(Self::VARIABLE).ok().filter(|it| !it.is_empty());
        match setting.map(|it| it.parse()) {
            Some(Ok(target)) => return target,
            Some(Err(why)) => tracing::warn!("{} is ignored: {why}", Self::VARIABLE),
            None => {}
        }
        let exists = |path| Path::new(path).exists();
        let has_nvidia = exists("/dev/nvidiactl") || exists("/usr/lib/wsl/lib/nvidia-smi");
        if has_nvidia && !exists("/dev/kfd") { Self::Nvidia } else { Self::Zluda }
    }

    /// Its name in settings and traces.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zluda => "zluda",
            Self::Nvidia => "nvidia",
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Zluda, Self::Nvidia].into_iter();
        all.find(|it| it.name().eq_ignore_ascii_case(name)).ok_or("write `zluda` or `nvidia`")
    }
}
