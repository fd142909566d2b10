//! The records in `calls.jsonl`. Numbers of CUDA's enums are stored as CUDA's headers give them.
//!
//! Old captures must stay readable: add only fields with defaults, or raise [`VERSION`].

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "zluda-capture";
pub const VERSION: u32 = 1;

/// The folder within a trace. It holds one folder for each process, with the files below.
pub const FOLDER: &str = "captures";
pub const CALLS: &str = "calls.jsonl";
pub const MEMORY: &str = "memory.bin";

/// A record names its code by number, so it cannot choose a path.
pub fn code_file(number: u32) -> String {
    format!("code-{number}.ptx")
}

/// The first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
    pub program: String,
    /// Microseconds since 1970.
    pub started: u64,
    pub gpu: String,
}

/// Every other line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Before(Before),
    After(After),
    Skipped(Skipped),
}

/// A call that is about to be made.
#[derive(Serialize, Deserialize)]
pub struct Before {
    /// Its place among the process's calls that matched the pattern, from 1.
    pub number: u64,
    pub library: String,
    pub function: String,
    pub work: Work,
    /// In order of address. None is empty, and none overlaps another.
    pub regions: Vec<Region>,
    /// Where each region's bytes are in the memory file.
    pub contents: Vec<u64>,
}

/// How that call ended.
#[derive(Serialize, Deserialize)]
pub struct After {
    pub number: u64,
    #[serde(flatten)]
    pub end: End,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// As in [`Before`].
    Contents(Vec<u64>),
    /// The name of the status that the call, or the wait for it, gave.
    Failed(String),
    /// Why the output was not saved.
    Unsaved(String),
}

/// Calls that matched the pattern and were not captured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    /// The kernel or function.
    pub name: String,
    /// The reason, for people.
    pub why: String,
    /// How many calls. It is the last field, so that the recorder can raise it in place.
    pub count: u64,
}

/// A range of memory, at its address in the program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    pub address: u64,
    pub size: u64,
    pub kind: Kind,
}

impl Region {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Device,
    Managed,
    /// Pinned or registered.
    Host,
    /// The module's variable of this name.
    Variable(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Launch(Launch),
    Gemm(Box<Gemm>),
    Convolution(Box<Convolution>),
}

/// Bytes, in hexadecimal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "hex")] pub Vec<u8>);

#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// See [`code_file`].
    pub code: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub cluster: Option<[u32; 3]>,
    pub arguments: Vec<Argument>,
    pub architectures: Option<Architectures>,
}

/// The `__CUDA_ARCH__`, over 10, of two builds of a kernel. An image may hold many.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Architectures {
    /// That which the GPU ran.
    pub ran: u32,
    /// That in the code file.
    pub saved: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Argument {
    pub bytes: Bytes,
    /// The offsets of the words that point into a region.
    pub pointers: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Gemm {
    pub transa: u32,
    pub transb: u32,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub batch: i64,
    pub alpha: Bytes,
    pub beta: Bytes,
    /// A, B and C.
    pub matrices: [Matrices; 3],
    /// Stated by the call, or implied by its name.
    pub compute_type: u32,
    pub algorithm: i32,
    pub pointer_mode: u32,
    pub math_mode: u32,
}

/// One operand of a GEMM, in all of its batch.
#[derive(Serialize, Deserialize)]
pub struct Matrices {
    /// One, unless the function takes an array of pointers.
    pub addresses: Vec<u64>,
    pub data_type: u32,
    pub leading: i64,
    pub stride: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Convolution {
    /// In the order of the function's arguments, so the output is last.
    pub tensors: [Tensor; 3],
    pub padding: Vec<i32>,
    pub stride: Vec<i32>,
    pub dilation: Vec<i32>,
    pub groups: i32,
    pub mode: u32,
    pub compute_type: u32,
    pub math_type: u32,
    pub algorithm: u32,
    pub alpha: Bytes,
    pub beta: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct Tensor {
    pub address: u64,
    pub data_type: u32,
    pub dimensions: Vec<i32>,
    #[serde(flatten)]
    pub layout: Layout,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Strides(Vec<i32>),
    /// A filter's `cudnnTensorFormat_t`.
    Format(u32),
}
