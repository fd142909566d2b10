//! `memory.bin`: compressed chunks, each stored once however many snapshots have it.
//!
//! A chunk is its compressed length (4 bytes), the XXH3-64 of its bytes (8), and an LZ4 block.
//! Bytes that fit one chunk are named by that chunk's offset. More are cut into chunks, and named
//! as the list of those offsets (8 bytes each) is. Numbers are little-endian.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub const CHUNK: usize = 16 << 10;

/// The recorder's side. New chunks are held back until a whole snapshot is known to fit.
#[derive(Default)]
pub struct Store {
    offsets: HashMap<u128, u64>,
    written: u64,
    pending: Vec<u8>,
    pending_keys: Vec<u128>,
}

impl Store {
    /// Adds a piece of something longer to `list`. All but the last must be whole chunks.
    pub fn extend(&mut self, list: &mut Vec<u64>, bytes: &[u8]) {
        list.extend(bytes.chunks(CHUNK).map(|chunk| self.chunk(chunk)));
    }

    /// The name of all that is in `list`, which is not empty.
    pub fn finish(&mut self, mut list: Vec<u64>) -> u64 {
        while list.len() > 1 {
            let bytes: Vec<u8> = list.drain(..).flat_map(u64::to_le_bytes).collect();
            self.extend(&mut list, &bytes);
        }
        list[0]
    }

    fn chunk(&mut self, bytes: &[u8]) -> u64 {
        let key = xxh3_128(bytes);
        *self.offsets.entry(key).or_insert_with(|| {
            let offset = self.written + self.pending.len() as u64;
            let block = lz4_flex::compress(bytes);
            self.pending.extend((block.len() as u32).to_le_bytes());
            self.pending.extend(xxh3_64(bytes).to_le_bytes());
            self.pending.extend(block);
            self.pending_keys.push(key);
            offset
        })
    }

    /// What must be appended to the file.
    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Notes that it has been.
    pub fn commit(&mut self) {
        self.written += std::mem::take(&mut self.pending).len() as u64;
        self.pending_keys.clear();
    }

    /// Forgets it instead.
    pub fn discard(&mut self) {
        self.pending = Vec::new();
        for key in self.pending_keys.drain(..) {
            self.offsets.remove(&key);
        }
    }
}

/// The `size` bytes that have the name `offset`.
pub fn load(file: &mut (impl Read + Seek), offset: u64, size: usize) -> Result<Vec<u8>> {
    if size <= CHUNK {
        return load_chunk(file, offset, size);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).with_context(|| format!("no memory for {size} bytes"))?;
    let list = load(file, offset, size.div_ceil(CHUNK) * 8)?;
    let mut previous = None;
    for &offset in list.as_chunks().0 {
        let length = CHUNK.min(size - bytes.len());
        // Pools are mostly runs of one chunk.
        if previous.replace((offset, length)) == Some((offset, length)) {
            bytes.extend_from_within(bytes.len() - length..);
        } else {
            bytes.extend(load_chunk(file, u64::from_le_bytes(offset), length)?);
        }
    }
    Ok(bytes)
}

fn load_chunk(file: &mut (impl Read + Seek), offset: u64, size: usize) -> Result<Vec<u8>> {
    let (mut length, mut hash, mut block) = ([0; 4], [0; 8], Vec::new());
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| {
        file.read_exact(&mut length)?;
        file.read_exact(&mut hash)?;
        block.resize((u32::from_le_bytes(length) as usize).min(2 * CHUNK), 0);
        file.read_exact(&mut block)
    });
    match read {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            bail!("it is cut short: the chunk at byte {offset} is missing")
        }
        other => other.with_context(|| format!("cannot read the chunk at byte {offset}"))?,
    }
    let bytes = lz4_flex::decompress(&block, size).unwrap_or_default();
    let sound = bytes.len() == size && xxh3_64(&bytes) == u64::from_le_bytes(hash);
    ensure!(sound, "the chunk at byte {offset} is damaged");
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn noise(size: usize) -> Vec<u8> {
        (0..size).map(|index| xxh3_64(&index.to_le_bytes()) as u8).collect()
    }

    fn put(store: &mut Store, file: &mut Vec<u8>, bytes: &[u8]) -> u64 {
        let mut list = Vec::new();
        store.extend(&mut list, bytes);
        let name = store.finish(list);
        file.extend(store.pending());
        store.commit();
        name
    }

    #[test]
    fn every_size_comes_back() {
        let (mut store, mut file) = (Store::default(), Vec::new());
        let two_levels = [noise(100), vec![0; CHUNK * CHUNK / 8], noise(5)].concat();
        for bytes in [1, CHUNK, CHUNK + 1, 3 * CHUNK].map(noise).into_iter().chain([two_levels]) {
            let name = put(&mut store, &mut file, &bytes);
            assert!(load(&mut Cursor::new(&file), name, bytes.len()).unwrap() == bytes);
        }
    }

    #[test]
    fn a_small_change_costs_one_chunk_and_a_discarded_one_nothing() {
        let (mut store, mut file, mut bytes) = (Store::default(), Vec::new(), noise(20 * CHUNK));
        put(&mut store, &mut file, &bytes);
        let first = file.len();
        bytes[5 * CHUNK] ^= 1;
        store.extend(&mut Vec::new(), &bytes);
        store.discard();
        let name = put(&mut store, &mut file, &bytes);
        assert!(file.len() - first < CHUNK + 500);
        assert!(load(&mut Cursor::new(&file), name, bytes.len()).unwrap() == bytes);
    }

    #[test]
    fn damage_is_named() {
        let (mut store, mut file) = (Store::default(), Vec::new());
        let name = put(&mut store, &mut file, &noise(100));
        let error = |file: &[u8], size| load(&mut Cursor::new(file), name, size).unwrap_err();
        assert!(error(&file[..50], 100).to_string().contains("cut short"));
        assert!(error(&file, 101).to_string().contains("damaged"));
        assert!(error(&file, usize::MAX).to_string().contains("no memory"));
        file[60] ^= 1;
        assert!(error(&file, 100).to_string().contains("damaged"));
    }
}
