//! `zluda cache`: shows or clears the kernel cache.

use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use ptx_jit::Cache;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda cache
  zluda cache clear

ZLUDA_CACHE_DIR moves the cache, and ZLUDA_CACHE_SIZE, such as 500M or 8G, limits it.")]
pub struct Arguments {
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    /// Give its folder, size and limit
    Show,
    /// Remove every kernel; running programs are not disturbed
    Clear,
}

pub fn of_user() -> Result<Cache> {
    Cache::from_environment()
        .context("there is no home folder; set ZLUDA_CACHE_DIR to a folder that you can write")
}

pub fn main(Arguments { action, json }: Arguments) -> Result<ExitCode> {
    let cache = of_user()?;
    let folder = cache.folder().display();
    if action == Action::Clear {
        cache.clear().with_context(|| format!("cannot clear {folder}"))?;
    }
    let (kernels, bytes) = cache.usage().with_context(|| format!("cannot read {folder}"))?;
    let text = if json {
        let (folder, limit) = (folder.to_string(), cache.limit());
        serde_json::json!({"version": 1, "folder": folder, "kernels": kernels, "bytes": bytes, "limit_bytes": limit}).to_string()
    } else {
        format!(
            "Folder   {folder}\nKernels  {kernels}\nSize     {} of at most {}",
            HumanBytes(bytes),
            HumanBytes(cache.limit())
        )
    };
    crate::print_lines(text.lines()).map(|()| ExitCode::SUCCESS)
}
