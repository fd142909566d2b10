//! Pointers in a kernel's memory. Any aligned word that points into a region is taken for one.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::device::region_of;
use super::{Device, Memory};
use crate::Capture;
use crate::element::{aligned_words, word_at};
use crate::format::{Kind, Launch, Region};
use crate::ptx::Code;

/// For each region, the offset and the value of each pointer in it.
pub type Stored = Vec<Vec<(usize, u64)>>;

pub fn stored(regions: &[Region], memory: &Memory) -> Stored {
    let of = |(region, bytes): (&Region, &Vec<u8>)| {
        let words = aligned_words(region.address, bytes);
        words.filter(|&(_, word)| region_of(regions, word).is_some()).collect()
    };
    regions.iter().zip(memory).map(of).collect()
}

/// Gives the device its memory, with the pointers moved.
pub fn fill(device: &Device<'_>, memory: &Memory, stored: &Stored) -> Result<()> {
    for (index, (bytes, pointers)) in memory.iter().zip(stored).enumerate() {
        let mut bytes = std::borrow::Cow::from(bytes);
        for &(at, pointer) in pointers {
            bytes.to_mut()[at..at + 8].copy_from_slice(&device.moved(pointer).to_le_bytes());
        }
        device.fill(index, &bytes)?;
    }
    Ok(())
}

/// Takes out of `replayed` the differences that come only from the move.
pub fn restore(
    device: &Device<'_>,
    regions: &[Region],
    [before, captured]: [&Memory; 2],
    stored: &Stored,
    replayed: &mut Memory,
) {
    for (index, replayed) in replayed.iter_mut().enumerate() {
        let (before, captured) = (&before[index], &captured[index]);
        if replayed == captured {
            continue;
        }
        for (at, word) in aligned_words(regions[index].address, captured) {
            if device.relocate(word).is_some_and(|it| Some(it) == word_at(replayed, at)) {
                replayed[at..at + 8].copy_from_slice(&word.to_le_bytes());
            }
        }
        // In reused memory, a kernel may write over one part of a stale pointer.
        for &(start, pointer) in &stored[index] {
            for (at, moved) in (start..).zip(device.moved(pointer).to_le_bytes()) {
                if replayed[at] == moved && captured[at] == before[at] {
                    replayed[at] = captured[at];
                }
            }
        }
    }
}

/// The part of a region from one pointer up to the next.
pub struct Array {
    pub name: String,
    pub region: usize,
    pub bytes: Range<usize>,
}

fn argument_name(launch: &Launch, index: usize, offset: usize) -> String {
    match launch.arguments[index].bytes.0.len() {
        8 => format!("argument {index}"),
        _ => format!("argument {index} (its pointer at byte {offset})"),
    }
}

/// The names of the addresses that the kernel is given, and of the regions' starts.
fn landmarks(launch: &Launch, regions: &[Region]) -> BTreeMap<u64, String> {
    let mut names = BTreeMap::new();
    for (index, argument) in launch.arguments.iter().enumerate() {
        for &at in &argument.pointers {
            let address = word_at(&argument.bytes.0, at).unwrap_or(0);
            // Of two arguments that are the same array, the output tends to be the later.
            names.insert(address, argument_name(launch, index, at));
        }
    }
    for region in regions {
        if let Kind::Variable(name) = &region.kind {
            names.insert(region.address, format!("variable {name}"));
        }
    }
    names
}

/// Words for the byte at `offset` in `region`.
fn describe(names: &BTreeMap<u64, String>, region: &Region, offset: usize) -> String {
    let address = region.address + offset as u64;
    match names.range(region.address..=address).next_back() {
        Some((start, name)) => format!("byte {} of {name}", address - start),
        None => format!("byte {offset} of the allocation at {:#x}", region.address),
    }
}

/// Cuts the regions into arrays. One allocation of a pool holds many, of different types.
pub fn arrays(launch: &Launch, regions: &[Region], stored: &Stored) -> Vec<Array> {
    /// More than these are the links of a structure, and not a table of arrays.
    const MOST_NAMED: usize = 1024;
    let given = landmarks(launch, regions);
    let mut names = given.clone();
    for (region, pointers) in regions.iter().zip(stored).filter(|it| it.1.len() <= MOST_NAMED) {
        for &(at, pointer) in pointers {
            let name = || format!("the target of the pointer at {}", describe(&given, region, at));
            names.entry(pointer).or_insert_with(name);
        }
    }
    let mut arrays = Vec::new();
    for (index, region) in regions.iter().enumerate() {
        let start = region.address;
        names.entry(start).or_insert_with(|| format!("the allocation at {start:#x}"));
        let mut inside = names.range(region.range()).peekable();
        while let Some((address, name)) = inside.next() {
            let end = inside.peek().map_or(region.range().end, |(next, _)| **next);
            let bytes = (address - start) as usize..(end - start) as usize;
            arrays.push(Array { name: name.clone(), region: index, bytes });
        }
    }
    arrays
}

/// The first word that looks like a pointer and was not moved.
pub fn stray_pointer(capture: &Capture, launch: &Launch) -> Option<String> {
    let (regions, memory) =
        (&capture.before.regions, capture.memory(&capture.before.contents).ok()?);
    let code = Code::parse(&capture.code(launch.code).ok()?).ok()?;
    // Linux puts heaps, stacks and mappings here.
    let looks_like_one = |word: u64| matches!(word >> 40, 0x55..=0x7f);
    let unknown = |place: String, word: u64| {
        format!(
            "it may not be replayable: {place} holds {word:#x}, which looks like a pointer to \
             freed memory, the host's own, or the device's heap, and none of those is captured"
        )
    };
    for (index, argument) in launch.arguments.iter().enumerate() {
        for (at, word) in aligned_words(0, &argument.bytes.0) {
            let is_read = code.reads_word(&launch.kernel, index, at);
            if looks_like_one(word) && is_read && !argument.pointers.contains(&at) {
                return Some(unknown(argument_name(launch, index, at), word));
            }
        }
    }
    let names = landmarks(launch, regions);
    let in_memory = |(region, bytes): (&Region, &Vec<u8>), aligned: bool| {
        let offsets = (0..bytes.len())
            .filter(|&at| (region.address + at as u64).is_multiple_of(8) == aligned);
        offsets.filter_map(|at| Some((at, word_at(bytes, at)?))).find_map(|(at, word)| {
            let place = || describe(&names, region, at);
            if aligned {
                let is_stray = looks_like_one(word) && region_of(regions, word).is_none();
                return is_stray.then(|| unknown(place(), word));
            }
            regions.iter().any(|it| it.address >> 36 == word >> 36 && word >> 40 != 0).then(|| {
                format!(
                    "it may not be replayable: {} holds {word:#x}, which looks like a pointer but \
                     is not aligned to 8 bytes, so it was not followed",
                    place()
                )
            })
        })
    };
    let search = |aligned| regions.iter().zip(&memory).find_map(|it| in_memory(it, aligned));
    search(true).or_else(|| search(false))
}
