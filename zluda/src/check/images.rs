//! Finds the GPU code in a file.
//!
//! nvcc puts fatbins in sections of their own, but programs that use the driver directly keep
//! fatbins, cubins or PTX text among their data. So the whole file is searched.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use flate2::bufread::GzDecoder;
use memchr::memmem;
use ptx_fatbin::{Error, Image};
use rayon::prelude::*;

use super::binary::{Layout, cubin};

/// How far behind its start a module has its `.target`, comments and all.
const HEADER_LIMIT: usize = 1024;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b\x08";
/// Real PTX shrinks to no less than a hundredth or so. Any file may give the allowance on top.
const RATIO_LIMIT: usize = 500;
const ALLOWANCE: usize = 64 << 20;

/// One image: what a program would load as one module.
pub struct Found {
    pub offset: usize,
    pub code: Code,
}

pub enum Code {
    Ptx(Image, Origin),
    /// A fatbin without PTX: what it holds instead, and its kernels if they can be read.
    NoPtx(String, Option<Vec<String>>),
    /// Machine code outside a fatbin, with these kernels. A program may have PTX for them too.
    Cubin(Vec<String>),
    Damaged(String),
}

/// What it means if PTX does not parse.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The module cannot be loaded.
    Fatbin,
    /// The file is damaged.
    TextFile,
    /// Nothing: the string may be a template that the program fills in.
    String,
}

/// The images of a cubin or fatbin file.
pub fn of_gpu_file(bytes: &[u8]) -> Result<Vec<Found>> {
    if bytes.starts_with(b"\x7fELF") {
        let kernels = cubin(bytes).and_then(|(_, kernels)| kernels);
        let code = of_cubin(bytes, kernels.context("it is a cubin, but damaged or cut short")?);
        return Ok(vec![Found { offset: 0, code }]);
    }
    let whole = 0..bytes.len();
    Ok(find(bytes, &Layout { fatbins: vec![whole], ..Layout::default() }).0)
}

/// The image of a file that is of no binary format that we know.
pub fn of_text_file(bytes: &[u8]) -> Result<Found> {
    const HEAD: usize = 1 << 20;
    let head = Image::from_bytes(&bytes[..bytes.len().min(HEAD)])?.units()[0].text()?;
    ensure!(
        head.contains(".version") && !head.contains('\0'),
        "it is not an ELF or PE program or library, a wheel, a fatbin, or PTX, which has a \
         `.version` directive; if it is some other archive, unpack it and check the folder"
    );
    Ok(Found { offset: 0, code: Code::Ptx(Image::from_bytes(bytes)?, Origin::TextFile) })
}

/// The images in `bytes`, in order, and the parts that are no fatbin.
pub fn find<'a>(bytes: &'a [u8], layout: &Layout) -> (Vec<Found>, Vec<&'a [u8]>) {
    let (mut fatbins, mut gaps, mut end) = (Vec::new(), Vec::new(), 0);
    for start in memmem::find_iter(bytes, &ptx_fatbin::SIGNATURE) {
        if let Some(size) = ptx_fatbin::size_of_first(&bytes[start..]).ok().filter(|_| start >= end)
        {
            gaps.push(end..start);
            end = start + size;
            fatbins.push(start..end);
        }
    }
    gaps.push(end..bytes.len());

    let mut found = of_fatbins(bytes, fatbins, layout);
    found.extend(layout.fatbins.iter().filter_map(|section| stray_bytes(bytes, section, &gaps)));
    let mut budget = ALLOWANCE + bytes.len().saturating_mul(RATIO_LIMIT / 10);
    for gap in &gaps {
        let part = &bytes[gap.clone()];
        let loose = [cubins(part), strings(part), gzipped(part, &mut budget)].into_iter().flatten();
        found.extend(loose.map(|(offset, code)| Found { offset: gap.start + offset, code }));
    }
    found.sort_by_key(|it| it.offset);
    (found, gaps.into_iter().map(|gap| &bytes[gap]).collect())
}

fn of_fatbins(bytes: &[u8], fatbins: Vec<Range<usize>>, layout: &Layout) -> Vec<Found> {
    let within = |sections: &[Range<usize>], offset| sections.iter().any(|it| it.contains(&offset));
    let read = |range: Range<usize>| {
        let code = of_fatbin(&bytes[range.clone()])?;
        // Elsewhere, the signature may have been chance.
        let counts = !matches!(code, Code::Damaged(_)) || within(&layout.fatbins, range.start);
        counts.then_some((range, code))
    };
    let unlinked = fatbins.into_par_iter().filter(|it| !layout.linked.contains(&it.start));
    let (units, alone): (Vec<_>, Vec<_>) = unlinked.filter_map(read).partition(|(range, code)| {
        matches!(code, Code::Ptx(..)) && within(&layout.units, range.start)
    });
    // The runtime hands the driver all units of `nvcc -rdc` as one image.
    let joined: Vec<_> = units.iter().map(|(range, _)| &bytes[range.clone()]).collect();
    let linked =
        units.first().and_then(|(first, _)| Some((first.clone(), of_fatbin(&joined.concat())?)));
    alone
        .into_iter()
        .chain(linked)
        .map(|(range, code)| Found { offset: range.start, code })
        .collect()
}

/// `None` for a fatbin with neither PTX nor kernels, such as nvcc adds to every program that it links.
fn of_fatbin(bytes: &[u8]) -> Option<Code> {
    Some(match Image::from_bytes(bytes) {
        Ok(image) if image.size() > ALLOWANCE + bytes.len().saturating_mul(RATIO_LIMIT) => {
            Code::Damaged(format!("{} bytes claim to hold {} of PTX", bytes.len(), image.size()))
        }
        Ok(image) => Code::Ptx(image, Origin::Fatbin),
        Err(Error::Damaged(why) | Error::TooLarge(why)) => Code::Damaged(why),
        Err(Error::NoPtx(_)) if bytes.len() == ptx_fatbin::EMPTY_SIZE => return None,
        Err(Error::NoPtx(contents)) => {
            let limit = bytes.len().saturating_mul(RATIO_LIMIT);
            let kernels = ptx_fatbin::machine_code(bytes, limit).and_then(|code| cubin(&code)?.1);
            if kernels.as_ref().is_some_and(Vec::is_empty) {
                return None;
            }
            Code::NoPtx(contents, kernels)
        }
    })
}

/// The first bytes of a fatbin section that belong to no fatbin. Only zeros should.
fn stray_bytes(bytes: &[u8], section: &Range<usize>, gaps: &[Range<usize>]) -> Option<Found> {
    let parts = gaps.iter().map(|gap| gap.start.max(section.start)..gap.end.min(section.end));
    let offset = parts.flatten().find(|&offset| bytes[offset] != 0)?;
    let why = match ptx_fatbin::size_of_first(&bytes[offset..]) {
        Err(Error::Damaged(why)) => why,
        _ => "a fatbin's header is not of the known form".into(),
    };
    Some(Found { offset, code: Code::Damaged(why) })
}

/// One with line information has its PTX.
fn of_cubin(bytes: &[u8], kernels: Vec<String>) -> Code {
    let image = Image::from_bytes(bytes).ok().filter(|image| image.size() > 0);
    image.map_or(Code::Cubin(kernels), |image| Code::Ptx(image, Origin::Fatbin))
}

fn cubins(bytes: &[u8]) -> Vec<(usize, Code)> {
    let (mut found, mut end) = (Vec::new(), 0);
    for start in memmem::find_iter(bytes, b"\x7fELF") {
        if let Some((size, kernels)) = (start >= end).then(|| cubin(&bytes[start..])).flatten() {
            end = start + size;
            let whole = bytes.get(start..end).unwrap_or_default();
            let kernels = kernels.filter(|it| !it.is_empty());
            found.extend(kernels.map(|kernels| (start, of_cubin(whole, kernels))));
        }
    }
    found
}

/// Where each PTX module in `bytes` has its `.version`.
fn module_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memmem::find_iter(bytes, ".version").filter(|&start| {
        let head = &bytes[start..bytes.len().min(start + HEADER_LIMIT)];
        let number = head[".version".len()..].trim_ascii_start();
        matches!(number, [b'0'..=b'9', ..]) && memmem::find(head, b".target").is_some()
    })
}

fn strings(bytes: &[u8]) -> Vec<(usize, Code)> {
    let starts: Vec<_> = module_starts(bytes).collect();
    let ends = starts.iter().copied().skip(1).chain([bytes.len()]);
    let module = |(&start, end): (&usize, usize)| {
        let text = &bytes[start..end];
        Some((start, of_string(&text[..module_length(text)])?))
    };
    starts.iter().zip(ends).filter_map(module).collect()
}

fn of_string(text: &[u8]) -> Option<Code> {
    memmem::find(text, b".entry")?;
    Some(Code::Ptx(Image::from_bytes(text).ok()?, Origin::String))
}

/// Where the last braces of a module close. Only C ends a string with a NUL; in other languages
/// the next string follows at once.
fn module_length(text: &[u8]) -> usize {
    let (mut at, mut depth, mut length, mut between_items) = (0, 0_usize, 0, false);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            0 => break,
            b'/' if text.get(at) == Some(&b'/') => {
                at += memchr::memchr2(b'\n', 0, &text[at..]).unwrap_or(text.len() - at);
            }
            _ if byte.is_ascii_whitespace() => {}
            b';' if between_items => length = at,
            _ if between_items && byte != b'.' => break,
            b'{' => depth += 1,
            b'}' if depth <= 1 => (depth, length, between_items) = (0, at, true),
            b'}' => depth -= 1,
            _ => between_items = false,
        }
    }
    length
}

/// PTX that a build has compressed itself. All that is unpacked comes out of `budget`.
fn gzipped(bytes: &[u8], budget: &mut usize) -> Vec<(usize, Code)> {
    let mut module = |start: usize| {
        let mut stream = GzDecoder::new(&bytes[start..]).take(*budget as u64);
        let mut text = Vec::new();
        // A stream that fails at once is charged too, as it may have read far.
        *budget = budget.checked_sub(HEADER_LIMIT * 64)?;
        stream.by_ref().take(HEADER_LIMIT as u64).read_to_end(&mut text).ok()?;
        module_starts(&text).next()?;
        let outcome = stream.read_to_end(&mut text);
        *budget = budget.saturating_sub(text.len());
        Some((start, of_string(&text).filter(|_| outcome.is_ok())?))
    };
    memmem::find_iter(bytes, GZIP_SIGNATURE).filter_map(&mut module).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_ends_where_the_next_string_begins() {
        let module = ".version 7.0\n.target sm_75\n.global .u32 a[1] = {1};\n\
                      .entry k() { // }\n{ ret; } }\n// note\n.entry l() { }";
        for rest in ["", "\n\0.entry m() {}", "\ncannot open {}", "{\"a\": 1}"] {
            assert_eq!(module_length(format!("{module}{rest}").as_bytes()), module.len(), "{rest}");
        }
    }
}
