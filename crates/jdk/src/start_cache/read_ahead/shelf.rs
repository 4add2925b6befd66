//! The class files that have been read ahead and not yet defined. The oldest give way, so wrong guesses cost bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use locks::{Mutex, rank};
use metadata::DigestedFile;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

/// The library reads a larger entry piece by piece.
pub const LARGEST_DEFLATED: usize = 64 << 10;
const MOST_BYTES: usize = 2 << 20;

pub struct Entry {
    pub file: DigestedFile,
    /// A whole raw DEFLATE stream that gives the file, or else empty.
    pub(super) deflated: Vec<u8>,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.file.as_slice().len() + self.deflated.len()
    }
}

#[derive(Default)]
struct Shelf {
    /// By position, each with its key in `by_deflated`.
    entries: FxHashMap<usize, (Arc<Entry>, u64)>,
    by_deflated: FxHashMap<u64, usize>,
    /// The positions as they came. Some have been taken.
    arrivals: VecDeque<usize>,
    bytes: usize,
}

static SHELF: LazyLock<Mutex<rank::Leaf, Shelf>> = LazyLock::new(Mutex::default);

impl Shelf {
    /// No position comes twice.
    fn put(&mut self, position: usize, entry: Entry, key: u64) {
        self.bytes += entry.bytes();
        self.entries.insert(position, (Arc::new(entry), key));
        self.by_deflated.insert(key, position);
        self.arrivals.push_back(position);
        while let Some(&oldest) = self.arrivals.front()
            && (self.bytes > MOST_BYTES || !self.entries.contains_key(&oldest))
        {
            self.arrivals.pop_front();
            self.take(oldest);
        }
    }

    fn take(&mut self, position: usize) -> Option<Arc<Entry>> {
        let (entry, key) = self.entries.remove(&position)?;
        self.by_deflated.remove(&key);
        self.bytes -= entry.bytes();
        Some(entry)
    }

    fn find(&self, key: u64) -> Option<Arc<Entry>> {
        Some(self.entries.get(self.by_deflated.get(&key)?)?.0.clone())
    }
}

pub(super) fn put(position: usize, entry: Entry) {
    let key = xxh3_64(&entry.deflated);
    SHELF.lock().put(position, entry, key);
}

pub(super) fn take(position: usize) -> Option<Arc<Entry>> {
    SHELF.lock().take(position)
}

pub(super) fn clear() {
    drop(std::mem::take(&mut *SHELF.lock()));
}

/// The entry that a raw DEFLATE stream inflates to. The stream is not asked for while the shelf is empty.
pub fn find_inflated(deflated: impl FnOnce() -> Vec<u8>) -> Option<Arc<Entry>> {
    let is_empty = SHELF.lock().entries.is_empty();
    let deflated = (!is_empty).then(deflated).filter(|bytes| !bytes.is_empty())?;
    let key = xxh3_64(&deflated);
    let found = SHELF.lock().find(key);
    found.filter(|entry| entry.deflated == deflated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_give_way() {
        let mut shelf = Shelf::default();
        for position in 0..6 {
            let entry = Entry { file: DigestedFile::new(vec![0; MOST_BYTES / 4]), deflated: Vec::new() };
            shelf.put(position, entry, position as u64);
        }
        assert!(shelf.take(3).is_some() && shelf.take(3).is_none());
        assert_eq!([0, 1, 2, 3, 4, 5].map(|key| shelf.find(key).is_some()), [false, false, true, false, true, true]);
        assert_eq!(shelf.bytes, 3 * MOST_BYTES / 4);
    }
}
