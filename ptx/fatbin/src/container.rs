//! The fatbin container: a 16-byte header, then entries, each a header and a payload.

use std::cmp::Reverse;

use crate::compression::{Compression, decompress};
use crate::unit::Unit;
use crate::{Error, damaged};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
pub const HEADER_SIZE: usize = 16;

/// The compute capability that the driver reports.
const OUR_ARCHITECTURE: u32 = 86;

const ENTRY_HEADER_SIZE: usize = 64;
const KIND_PTX: u16 = 1;
const KIND_MACHINE_CODE: u16 = 2;
const KIND_LTO: u16 = 8;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_SCRAMBLED: u64 = 0x1_0000;
/// An `a` or `f` target, such as `sm_90a`, whose code uses what only that GPU has.
const FLAGS_SPECIFIC_TARGET: u64 = 0x10_0000 | 0x20_0000;

/// What an entry holds.
#[derive(Clone, Copy)]
pub struct Content {
    kind: u16,
    architecture: u32,
}

/// The best PTX of a container, or else what it has.
pub enum Choice {
    Ptx(Unit),
    None(Vec<Content>),
}

struct Entry<'a> {
    header: &'a [u8; ENTRY_HEADER_SIZE],
    /// With the strings that follow its fields.
    whole_header: &'a [u8],
    payload: &'a [u8],
}

/// The method, the data, and the size that it must give.
type Compressed<'a> = (Compression, &'a [u8], u64);

fn field<const N: usize>(header: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| header[offset + index])
}

impl<'a> Entry<'a> {
    /// Takes the first entry off `rest`.
    fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let header = rest.first_chunk::<ENTRY_HEADER_SIZE>()?;
        let header_size = u32::from_le_bytes(field(header, 4)) as usize;
        let payload_size = usize::try_from(u64::from_le_bytes(field(header, 8))).ok()?;
        let (whole_header, body) =
            rest.split_at_checked(header_size).filter(|_| header_size >= ENTRY_HEADER_SIZE)?;
        let (payload, after) = body.split_at_checked(payload_size)?;
        *rest = after;
        Some(Self { header, whole_header, payload })
    }

    fn content(&self) -> Content {
        let kind = u16::from_le_bytes(field(self.header, 0));
        Content { kind, architecture: u32::from_le_bytes(field(self.header, 28)) }
    }

    fn flags(&self) -> u64 {
        u64::from_le_bytes(field(self.header, 40))
    }

    /// Least is best: the newest at or below our architecture, else the oldest above it.
    fn rank(&self) -> impl Ord + use<> {
        let architecture = self.content().architecture;
        // The minor version comes first, so this orders by major and then minor.
        let isa_version = u32::from_le_bytes(field(self.header, 24));
        (
            architecture > OUR_ARCHITECTURE,
            architecture.abs_diff(OUR_ARCHITECTURE),
            self.flags() & FLAGS_SPECIFIC_TARGET != 0,
            Reverse(isa_version),
        )
    }

    fn compressed(&self) -> Result<Option<Compressed<'a>>, Error> {
        let compression = match self.flags() & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => return Ok(None),
            FLAG_LZ4 => Compression::Lz4,
            FLAG_ZSTD => Compression::Zstd,
            _ => return Err(damaged("an entry claims to be both LZ4 and zstd")),
        };
        let compressed_size = u32::from_le_bytes(field(self.header, 16)) as usize;
        let bytes = (self.payload.get(..compressed_size))
            .ok_or_else(|| damaged("an entry's compressed data is longer than the entry"))?;
        Ok(Some((compression, bytes, u64::from_le_bytes(field(self.header, 56)))))
    }

    fn unit(&self) -> Result<Unit, Error> {
        let unit = match self.compressed()? {
            Some((compression, bytes, size)) => Unit::compressed(compression, bytes, size)?,
            None => Unit::from_padded_text(self.payload)?,
        };
        Ok(unit.in_entry(self.content().architecture, self.source_name().unwrap_or_default()))
    }

    /// The file that it was compiled from. nvcc gives that in debug and `-rdc` builds.
    fn source_name(&self) -> Option<&'a [u8]> {
        let [offset, length] = [32, 36].map(|at| u32::from_le_bytes(field(self.header, at)));
        self.whole_header.get(offset as usize..)?.get(..length as usize)
    }
}

/// The size of the container that begins with `header`, and where its entries start.
pub fn extent(header: &[u8; HEADER_SIZE]) -> Result<(usize, usize), Error> {
    let version = u16::from_le_bytes(field(header, 4));
    let start = usize::from(u16::from_le_bytes(field(header, 6)));
    if field(header, 0) != MAGIC {
        return Err(damaged("a fatbin does not begin with the magic number"));
    }
    if version != 1 || start < HEADER_SIZE {
        return Err(damaged(format!("a fatbin has version {version} and a {start}-byte header")));
    }
    let entries = u64::from_le_bytes(field(header, 8));
    let size = isize::try_from(entries).ok().and_then(|size| size.checked_add_unsigned(start));
    let size = size.ok_or_else(|| damaged(format!("a fatbin claims to hold {entries} bytes")))?;
    Ok((size.cast_unsigned(), start))
}

/// The entries of each container in `bytes`. Zeros may pad between containers.
pub fn split(mut bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut containers = Vec::new();
    while let Some(first) = bytes.iter().position(|&byte| byte != 0) {
        let (entries, rest) = split_first(&bytes[first..])?;
        containers.push(entries);
        bytes = rest;
    }
    Ok(containers)
}

/// The entries of the container with which `bytes` begin, and what follows it.
pub fn split_first(bytes: &[u8]) -> Result<(&[u8], &[u8]), Error> {
    let header = bytes.first_chunk().ok_or_else(|| damaged("a fatbin's header is cut short"))?;
    let (size, start) = extent(header)?;
    let (container, rest) = bytes.split_at_checked(size).ok_or_else(|| {
        damaged(format!("a fatbin of {size} bytes is cut short at {}", bytes.len()))
    })?;
    Ok((&container[start..], rest))
}

/// Chooses among the entries of one container.
pub fn choose(mut bytes: &[u8]) -> Result<Choice, Error> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let number = entries.len() + 1;
        let misfit = || damaged(format!("entry {number} does not fit in its fatbin"));
        entries.push(Entry::take(&mut bytes).ok_or_else(misfit)?);
    }
    let best = (entries.iter())
        .filter(|entry| entry.content().kind == KIND_PTX && entry.flags() & FLAG_SCRAMBLED == 0)
        .min_by_key(|entry| entry.rank());
    Ok(match best {
        Some(entry) => Choice::Ptx(entry.unit()?),
        None => Choice::None(entries.iter().map(Entry::content).collect()),
    })
}

/// The machine code of one container that is nearest to our architecture, if it fits in `limit` bytes.
pub fn machine_code(mut bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    let best = std::iter::from_fn(|| Entry::take(&mut bytes))
        .filter(|it| it.content().kind == KIND_MACHINE_CODE && it.flags() & FLAG_SCRAMBLED == 0)
        .min_by_key(Entry::rank)?;
    match best.compressed().ok()? {
        Some((method, bytes, size)) => {
            decompress(method, bytes, size.try_into().ok().filter(|&size| size <= limit)?).ok()
        }
        None => Some(best.payload.to_vec()),
    }
}

/// Words for what an image without PTX holds.
pub fn describe(contents: &[Content]) -> String {
    let kinds = [
        (KIND_MACHINE_CODE, "NVIDIA machine code"),
        (KIND_LTO, "LTO IR"),
        (KIND_PTX, "scrambled text"),
    ];
    let mut parts = Vec::new();
    for (kind, name) in kinds {
        let mut architectures: Vec<_> =
            contents.iter().filter(|it| it.kind == kind).map(|it| it.architecture).collect();
        architectures.sort_unstable();
        architectures.dedup();
        let targets: Vec<_> = architectures.iter().map(|number| format!("sm_{number}")).collect();
        if !targets.is_empty() {
            parts.push(format!("{name} for {}", targets.join(", ")));
        }
    }
    if parts.is_empty() { "a fatbin without code".into() } else { parts.join(" and ") }
}
