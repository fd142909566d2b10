//! The last write to each word of global memory in a dispatch, and the value before it.
//!
//! That stands in for the caches and for stores under way. Memory itself always has the newest
//! value. A load that nothing obliges to see it gets the one before: while the store is in flight,
//! or if any wave's load may have cached the line before the store landed. A line that nobody has
//! loaded is in no cache, and AMD's device heap counts on that.
//!
//! Forgetting a write is always sound: everybody then sees it.

use std::collections::HashMap;

/// Orders writes and invalidations. A dispatch starts at 0, with empty caches.
pub type Time = u64;

/// When a store lands that nobody has waited for or looked at.
pub const IN_FLIGHT: Time = Time::MAX;

const LINE_WORDS: usize = 32;

/// A wave of the dispatch. Far-apart workgroups may share a number, and then see more.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct WaveId(u32);

impl WaveId {
    pub fn new(workgroup: u64, wave: u32) -> Self {
        WaveId((workgroup as u32) << 5 | wave)
    }

    /// Its place in its workgroup.
    pub fn index(self) -> u32 {
        self.0 & 31
    }

    pub fn shares_workgroup(self, other: WaveId) -> bool {
        self.0 >> 5 == other.0 >> 5
    }
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Write {
    pub old: u32,
    pub new: u32,
    pub writer: WaveId,
    /// When it reached the L2 cache, which all waves share.
    pub landed: Time,
    /// When its line was last loaded before that.
    pub cached: Option<Time>,
}

/// A word is named by its host address, divided by four.
#[derive(Default)]
pub struct History {
    now: Time,
    writes: Lines<[Write; LINE_WORDS], { 1 << 16 }>,
    /// When a load last may have brought each line into a cache.
    loads: Lines<Option<Time>, { 1 << 20 }>,
}

impl History {
    /// A time after all that has happened so far.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub fn get(&mut self, word: usize) -> Option<&mut Write> {
        Some(&mut self.writes.get(word)?[word % LINE_WORDS])
    }

    /// Notes a store that is about to be issued.
    pub fn record(&mut self, word: usize, old: u32, writer: WaveId) {
        let write = Write { old, new: old, writer, landed: IN_FLIGHT, cached: None };
        self.writes.entry(word)[word % LINE_WORDS] = write;
    }

    /// Notes a load that goes through the caches.
    pub fn cache(&mut self, word: usize) {
        *self.loads.entry(word) = Some(self.now);
    }

    /// Lands a word's write, if it is in flight and `wanted`.
    pub fn land(&mut self, word: usize, wanted: impl FnOnce(&Write) -> bool) {
        if let Some(write) = self.writes.get(word).map(|line| &mut line[word % LINE_WORDS])
            && write.landed == IN_FLIGHT
            && wanted(write)
        {
            (write.landed, write.cached) = (self.now, self.loads.get(word).and_then(|time| *time));
        }
    }
}

/// A value for each of at most `LIMIT` cache lines. One more makes it forget them all.
#[derive(Default)]
struct Lines<T, const LIMIT: usize> {
    places: HashMap<usize, usize>,
    values: Vec<T>,
    /// The line last looked up, and its place.
    recent: Option<(usize, Option<usize>)>,
}

impl<T: Default, const LIMIT: usize> Lines<T, LIMIT> {
    fn place(&mut self, line: usize) -> Option<usize> {
        match self.recent {
            Some((recent, place)) if recent == line => place,
            _ => self.recent.insert((line, self.places.get(&line).copied())).1,
        }
    }

    fn get(&mut self, word: usize) -> Option<&mut T> {
        self.place(word / LINE_WORDS).map(|place| &mut self.values[place])
    }

    fn entry(&mut self, word: usize) -> &mut T {
        let line = word / LINE_WORDS;
        let place = self.place(line).unwrap_or_else(|| {
            if self.values.len() == LIMIT {
                self.places.clear();
                self.values.clear();
            }
            let place = self.values.len();
            self.values.push(T::default());
            self.places.insert(line, place);
            self.recent = Some((line, Some(place)));
            place
        });
        &mut self.values[place]
    }
}
