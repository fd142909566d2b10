//! The record of dispatches that `ZLUDA_SIM_STATS` asks for: one line of JSON for each.
//!
//! A line is appended by a single write, so queues and processes can share a file. Fields may be
//! added; any other change needs a new [`VERSION`].

use crate::loader::LoadedKernel;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Once;
use zluda_sim_isa::{Dispatch, Statistics};

const PATH: &str = "ZLUDA_SIM_STATS";
const VERSION: u32 = 1;

#[derive(serde::Serialize)]
struct Line<'a> {
    version: u32,
    kernel: &'a str,
    instructions: u64,
    /// In work-items, as HSA counts.
    grid: [u32; 3],
    workgroup: [u16; 3],
    wave_size: u32,
    waves: u64,
    bytes_read: u64,
    bytes_written: u64,
    memory_instructions: u64,
    vector_registers: u32,
    waves_per_simd: u32,
    scratch_bytes: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write the statistics to {}: {cause}", path.display())]
pub struct Unwritable {
    path: PathBuf,
    cause: io::Error,
}

#[derive(Debug)]
pub struct StatsFile {
    path: PathBuf,
    file: File,
    complained: Once,
}

impl StatsFile {
    /// Opens the file that the environment names, if it names one.
    pub fn chosen() -> Result<Option<Self>, Unwritable> {
        let Some(path) = std::env::var_os(PATH).filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let path = PathBuf::from(path);
        match File::options().append(true).create(true).open(&path) {
            Ok(file) => Ok(Some(StatsFile { path, file, complained: Once::new() })),
            Err(cause) => Err(Unwritable { path, cause }),
        }
    }

    pub fn record(&self, kernel: &LoadedKernel, dispatch: &Dispatch, statistics: &Statistics) {
        let line = Line {
            version: VERSION,
            kernel: &kernel.name,
            instructions: statistics.instructions,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            wave_size: kernel.descriptor.wave_size(),
            waves: statistics.waves,
            bytes_read: statistics.bytes_read,
            bytes_written: statistics.bytes_written,
            memory_instructions: statistics.memory_instructions,
            vector_registers: statistics.vector_registers,
            waves_per_simd: statistics.waves_per_simd,
            scratch_bytes: dispatch.private_segment_size,
        };
        if let Err(cause) = self.append(&line) {
            let error = Unwritable { path: self.path.clone(), cause };
            self.complained.call_once(|| tracing::error!("{error}"));
        }
    }

    fn append(&self, line: &Line) -> io::Result<()> {
        let mut text = serde_json::to_vec(line)?;
        text.push(b'\n');
        (&self.file).write_all(&text)
    }
}
