//! The class files that earlier runs have found well formed, by a digest of their bytes, and for those that verified too,
//! the [transcript](classfile::replay_transcript).
//!
//! Only files that had all checks are entered, so none of the boot loader's. Failures are not remembered.
//!
//! The saved form is a row of entries in the order of their digests. An entry that no run uses outlives a few rewrites.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use locks::{Mutex, rank};
use metadata::{FileBytes, Provenance};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The limit for the saved entries, and for those that a run adds.
const MOST_BYTES: usize = 2 << 20;
const OLDEST_AGE: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Digest([u8; 16]);

impl Digest {
    /// A generated class is not entered, since it may differ in each run, and its transcript has names from it.
    pub fn of(file: &FileBytes) -> Option<Self> {
        (file.provenance != Provenance::Generated).then(|| Self(file.digest()))
    }

    fn start(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry<'a> {
    digest: Digest,
    /// How many rewrites ago a run last used it.
    age: u8,
    transcript: Option<&'a [u8]>,
}

impl<'a> Entry<'a> {
    /// Each with its offset.
    fn decode_all(bytes: &'a [u8]) -> impl Iterator<Item = (u32, Self)> {
        let mut rest = bytes;
        std::iter::from_fn(move || {
            let (offset, (entry, after)) = (bytes.len() - rest.len(), postcard::take_from_bytes(rest).ok()?);
            rest = after;
            Some((offset as u32, entry))
        })
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        *bytes = postcard::to_extend(self, std::mem::take(bytes)).expect("a vector has room");
    }
}

pub(crate) struct CheckedClasses {
    saved: Vec<u8>,
    /// By the [start](Digest::start) of its digest, where each saved entry lies and whether this run has used it.
    index: FxHashMap<u64, (u32, AtomicBool)>,
    /// This run's new entries. A later one replaces an earlier one.
    added: Mutex<rank::Leaf, Vec<u8>>,
    hits: AtomicUsize,
    misses: AtomicUsize,
}

impl CheckedClasses {
    pub(super) fn new(saved: Vec<u8>) -> Self {
        let places: Vec<_> = Entry::decode_all(&saved).map(|(offset, entry)| (entry.digest.start(), offset)).collect();
        let index = places.into_iter().map(|(start, offset)| (start, (offset, false.into()))).collect();
        Self { saved, index, added: Mutex::default(), hits: 0.into(), misses: 0.into() }
    }

    fn find(&self, digest: Digest) -> Option<Entry<'_>> {
        let (offset, is_used) = self.index.get(&digest.start())?;
        let entry =
            postcard::from_bytes(&self.saved[*offset as usize..]).ok().filter(|it: &Entry| it.digest == digest)?;
        is_used.store(true, Relaxed);
        self.hits.fetch_add(1, Relaxed);
        Some(entry)
    }

    pub fn is_well_formed(&self, digest: Digest) -> bool {
        self.find(digest).is_some()
    }

    pub fn transcript(&self, digest: Digest) -> Option<&[u8]> {
        self.find(digest)?.transcript
    }

    /// The file is well formed and, with a transcript, has verified.
    pub fn add(&self, digest: Digest, transcript: Option<&[u8]>) {
        let mut added = self.added.lock();
        if added.len() < MOST_BYTES {
            self.misses.fetch_add(1, Relaxed);
            Entry { digest, age: 0, transcript }.append_to(&mut added);
        }
    }

    pub(super) fn is_outdated(&self) -> bool {
        // Writing the file costs as much as checking a few classes.
        const FEW: usize = 8;
        let misses = self.misses.load(Relaxed);
        misses > FEW && super::is_too_wrong(misses, self.hits.load(Relaxed))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let added = self.added.lock();
        let aged = Entry::decode_all(&self.saved).map(|(_, entry)| Entry {
            age: if self.index[&entry.digest.start()].1.load(Relaxed) { 0 } else { entry.age + 1 },
            ..entry
        });
        let mut entries: Vec<_> = aged.chain(Entry::decode_all(&added).map(|(_, entry)| entry)).collect();
        // Of a digest's entries, the latest that has a transcript is kept.
        entries.reverse();
        entries.sort_by_key(|entry| (entry.digest, entry.transcript.is_none()));
        entries.dedup_by_key(|entry| entry.digest);
        let encode_up_to = |age| {
            let mut bytes = Vec::new();
            entries.iter().filter(|entry| entry.age <= age).for_each(|entry| entry.append_to(&mut bytes));
            bytes
        };
        let mut bytes = encode_up_to(OLDEST_AGE);
        if bytes.len() > MOST_BYTES {
            bytes = encode_up_to(0);
            // An entry that is cut short ends the row.
            bytes.truncate(MOST_BYTES);
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(number: usize) -> Digest {
        Digest((number as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_le_bytes())
    }

    fn next_run(classes: &CheckedClasses) -> CheckedClasses {
        CheckedClasses::new(classes.encode())
    }

    #[test]
    fn the_next_run_finds_the_latest_transcript() {
        let first = CheckedClasses::new(Vec::new());
        (0..100).for_each(|number| first.add(digest(number), None));
        first.add(digest(7), Some(b"old"));
        first.add(digest(7), None);
        assert!(first.is_outdated());
        let second = next_run(&first);
        assert!((0..100).all(|number| second.is_well_formed(digest(number))) && !second.is_well_formed(digest(100)));
        assert_eq!([7, 8].map(|number| second.transcript(digest(number))), [Some(&b"old"[..]), None]);
        second.add(digest(7), Some(b"new"));
        assert!(!second.is_outdated());
        assert_eq!(next_run(&second).transcript(digest(7)), Some(&b"new"[..]));
    }

    #[test]
    fn unused_entries_go_in_time() {
        let mut classes = CheckedClasses::new(Vec::new());
        (0..2).for_each(|number| classes.add(digest(number), None));
        for _ in 0..=OLDEST_AGE {
            classes = next_run(&classes);
            assert!(classes.is_well_formed(digest(0)) && classes.index.len() == 2);
        }
        assert_eq!(next_run(&classes).index.len(), 1);
    }

    #[test]
    fn the_size_is_bounded() {
        let mut classes = CheckedClasses::new(Vec::new());
        for run in 0..3 {
            (0..5000).for_each(|number| classes.add(digest(5000 * run + number), Some(&[0; 1000])));
            assert!(classes.added.lock().len() < MOST_BYTES + 2000);
            classes = next_run(&classes);
            assert!(classes.saved.len() <= MOST_BYTES && classes.index.len() > 2000);
        }
    }
}
