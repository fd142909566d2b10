//! Running Cargo and other programs.

use std::env;
use std::process::Command;

pub use zluda_setup::process::*;

/// Cargo, at the root of the sources.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(zluda_tests::workspace());
    // `cargo run` sets these for us. Build scripts that watch them would run again at every
    // change between `cargo xtask` and plain `cargo`.
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|it| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}
