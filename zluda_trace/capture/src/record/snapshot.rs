//! Finds the memory that a call can reach, and saves it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::allocations::Allocations;
use super::folder::{Folder, TooLarge};
use crate::api::Library;
use crate::element::aligned_words;
use crate::format::Region;
use crate::store::CHUNK;
use crate::sums::Sums;

/// How much is copied from the GPU at a time.
const PIECE: usize = 256 * CHUNK;

/// However small the size limit, a call may reach this much: pools compress well.
const LEAST_REACH: u64 = 2 << 30;

/// The regions found so far, and the starts of those not yet saved.
#[derive(Default)]
struct Found {
    regions: BTreeMap<u64, Region>,
    unsaved: Vec<u64>,
}

impl Found {
    fn holds(&self, address: u64) -> bool {
        let below = self.regions.range(..=address).next_back();
        below.is_some_and(|(_, region)| region.range().contains(&address))
    }

    /// Adds the parts of `region` that no other has. A module's variables may share an allocation.
    fn add(&mut self, region: &Region) {
        let (mut start, end) = (region.address, region.range().end);
        let below_end = self.regions.range(..end).rev().map(|(_, other)| other.range());
        let taken: Vec<_> = below_end.take_while(|other| start < other.end).collect();
        for other in taken.into_iter().rev().chain(std::iter::once(end..end)) {
            if start < other.start {
                let (size, kind) = (other.start - start, region.kind.clone());
                self.regions.insert(start, Region { address: start, size, kind });
                self.unsaved.push(start);
            }
            start = other.end;
        }
    }

    fn follow(&mut self, driver: Library, allocations: &Allocations, pointer: u64) -> bool {
        // A pointer just past an array, as an end iterator is, belongs to that array.
        [pointer, pointer.wrapping_sub(1)].into_iter().any(|address| {
            self.holds(address)
                || allocations.find(driver, address).map(|region| self.add(&region)).is_some()
        })
    }
}

pub struct Snapshot<'a> {
    pub driver: Library,
    pub folder: &'a mut Folder,
    allocations: &'a Allocations,
    found: Found,
}

impl<'a> Snapshot<'a> {
    pub fn new(driver: Library, allocations: &'a Allocations, folder: &'a mut Folder) -> Self {
        Self { driver, folder, allocations, found: Found::default() }
    }

    pub fn add(&mut self, region: &Region) {
        self.found.add(region);
    }

    /// Adds the allocation that `word` points into, and says whether there is one.
    pub fn follow(&mut self, word: u64) -> bool {
        self.found.follow(self.driver, self.allocations, word)
    }

    /// Adds just the bytes that the operands span, as a library reads no others.
    pub fn add_operands(&mut self, sums: &Sums) -> Result<()> {
        let mut spans = Vec::new();
        for view in sums.operands.iter().flatten() {
            let span = view.extent()?;
            if !span.is_empty() {
                let whole = self.allocations.find(self.driver, span.start);
                let whole = whole.filter(|whole| span.end <= whole.range().end);
                let missing = || format!("{} is not within one allocation", view.name);
                spans.push((span, whole.with_context(missing)?.kind));
            }
        }
        spans.sort_by_key(|(span, _)| span.start);
        spans.dedup_by(|(next, _), (span, _)| {
            let overlaps = next.start < span.end;
            span.end = if overlaps { span.end.max(next.end) } else { span.end };
            overlaps
        });
        for (span, kind) in spans {
            let region = Region { address: span.start, size: span.end - span.start, kind };
            self.found.unsaved.push(span.start);
            self.found.regions.insert(span.start, region);
        }
        Ok(())
    }

    /// Saves every region, and those that `stored_pointers` lead to. Gives them and their contents.
    pub fn take(self, stored_pointers: bool) -> Result<(Vec<Region>, Vec<u64>)> {
        let Self { driver, folder, allocations, mut found } = self;
        let (may_point, most) = (allocations.filter(), folder.limit().max(LEAST_REACH));
        let (mut contents, mut reached) = (BTreeMap::new(), 0);
        while let Some(start) = found.unsaved.pop() {
            let region = found.regions[&start].clone();
            reached += region.size;
            if reached > most {
                return Err(TooLarge::Reach(most).into());
            }
            let scan = |address, bytes: &[u8]| {
                if stored_pointers {
                    for (_, word) in aligned_words(address, bytes).filter(|it| may_point(it.1)) {
                        found.follow(driver, allocations, word);
                    }
                }
            };
            contents.insert(start, save(driver, folder, &region, scan)?);
        }
        Ok((found.regions.into_values().collect(), contents.into_values().collect()))
    }
}

/// Stores a region's bytes, shows them to `scan` with their address, and gives their name.
pub fn save(
    driver: Library,
    folder: &mut Folder,
    region: &Region,
    mut scan: impl FnMut(u64, &[u8]),
) -> Result<u64> {
    let (mut list, mut buffer, end) = (Vec::new(), Vec::new(), region.range().end);
    for address in region.range().step_by(PIECE) {
        // A word may straddle two pieces.
        buffer.resize((end - address).min(PIECE as u64 + 7) as usize, 0);
        driver.download(address, &mut buffer).context("its memory could not be read")?;
        scan(address, &buffer);
        folder.store(&mut list, &buffer[..buffer.len().min(PIECE)])?;
    }
    Ok(folder.finish(list))
}
