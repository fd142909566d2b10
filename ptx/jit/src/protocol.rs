//! What a program and its worker say to each other. Both ends come from one build.
//!
//! One socket or pipe is the worker's standard input and its standard error. A message is a NUL, a magic
//! number, a length and a postcard body; text between messages is whatever the loader, LLVM or a
//! panic printed, and explains a crash. The worker sends a [`Hello`], then a [`Reply`] to each
//! [`Request`].

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use ptx_ir::{Diagnostic, DiagnosticKind, Excerpt, Launch};
use serde::{Deserialize, Serialize};

pub use crate::code_object::Slot;
use crate::{CodeObject, Digest};

/// The argument that makes `zluda_worker` serve. Its number changes with the messages.
pub const SERVE: &str = "--serve-4";
/// The export of `zluda_worker.dll` that `rundll32` calls. It gets the same argument.
pub const ENTRY: &str = "zluda_worker_main";

const MAGIC: [u8; 8] = *b"\0zluda\x01\xff";
/// The most stray text that is tolerated before a message.
const CHATTER_LIMIT: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    identity: Digest,
}

impl Hello {
    /// The greeting of the worker whose file is `program`.
    pub fn new(program: &Path) -> io::Result<Self> {
        Ok(Self { identity: crate::identity::of(program)? })
    }

    pub(crate) fn identity(&self) -> Digest {
        self.identity
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// A SHA-256 that stands for the module's text.
    pub module: Digest,
    /// One kernel, with slots for the variables; or else all, with the variables inside.
    pub kernel: Option<String>,
    pub gfx: String,
    pub split_grid: bool,
    pub spills_shared: bool,
    #[serde(with = "LaunchFields")]
    pub launch: Launch,
    /// Only find out whether the kernel can be translated. The answer has no code.
    pub only_checks: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Launch")]
struct LaunchFields {
    block: Option<[u16; 3]>,
    is_narrow: bool,
    device_words: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    pub job: Job,
    /// The module's text, after a [`Reply::NeedSource`].
    pub source: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Compiled(CodeObject),
    Refused(#[serde(with = "DiagnosticFields")] Diagnostic),
    NeedSource,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Diagnostic")]
struct DiagnosticFields {
    #[serde(with = "DiagnosticKinds")]
    kind: DiagnosticKind,
    kernel: Option<String>,
    line: Option<u32>,
    text: String,
    message: String,
    file: Option<Box<str>>,
    excerpt: Option<Box<Excerpt>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DiagnosticKind")]
enum DiagnosticKinds {
    Malformed,
    Unsupported,
    Internal,
    Warning,
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("postcard fails only on sequences of unknown length")
}

pub fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(|_| io::ErrorKind::InvalidData.into())
}

pub fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = encode(message);
    stream.write_all([MAGIC, (body.len() as u64).to_le_bytes()].as_flattened())?;
    stream.write_all(&body)
}

/// The body of the next message. Text that precedes it is appended to `chatter`.
pub fn receive(stream: &mut impl BufRead, chatter: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let read = stream.by_ref().take(CHATTER_LIMIT).read_until(MAGIC[0], chatter)?;
    if chatter.pop_if(|last| *last == MAGIC[0]).is_none() {
        let ended = (read as u64) < CHATTER_LIMIT;
        return Err(
            if ended { io::ErrorKind::UnexpectedEof } else { io::ErrorKind::InvalidData }.into()
        );
    }
    let (mut magic, mut length) = (MAGIC, [0; 8]);
    stream.read_exact(&mut magic[1..])?;
    if magic != MAGIC {
        return Err(io::ErrorKind::InvalidData.into());
    }
    stream.read_exact(&mut length)?;
    let (length, mut body) = (u64::from_le_bytes(length), Vec::new());
    if stream.take(length).read_to_end(&mut body)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_text_is_kept_apart_from_messages() {
        let mut stream = b"warning\n".to_vec();
        send(&mut stream, &"first\0").unwrap();
        stream.extend(b"LLVM ERROR");
        let (mut stream, mut chatter) = (&stream[..], Vec::new());
        assert_eq!(
            decode::<&str>(&receive(&mut stream, &mut chatter).unwrap()).unwrap(),
            "first\0"
        );
        let end = receive(&mut stream, &mut chatter).unwrap_err();
        assert_eq!(end.kind(), io::ErrorKind::UnexpectedEof);
        assert_eq!(chatter, b"warning\nLLVM ERROR");
    }

    #[test]
    fn a_false_length_allocates_nothing() {
        let stream = [MAGIC, u64::MAX.to_le_bytes()].concat();
        let end = receive(&mut &stream[..], &mut Vec::new()).unwrap_err();
        assert_eq!(end.kind(), io::ErrorKind::UnexpectedEof);
    }
}
