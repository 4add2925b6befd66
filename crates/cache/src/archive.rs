//! A cache file of many entries, which are read one at a time, and to which each run may add.
//!
//! The file is the sealed entries, the sealed index, and the length of that. A run sees the file as it was when the run
//! began. What it adds waits in a nameless file, so that it takes no memory, until both are saved as one.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Folder, Key};

/// Past any of these limits, the entries that have gone unused for longest go.
const MOST_BYTES: u32 = 48 << 20;
const MOST_RANKS: usize = 4;
const MOST_IDLE_SAVES: u8 = 24;

/// Saving copies all entries, so it waits until the new ones are this fraction of them.
const LEAST_GROWTH: u32 = 64;
/// A system call for each new entry would cost a few percent of making it.
const BUFFER_BYTES: usize = 64 << 10;

/// Entries of one group and variant are alternatives, of which the one with the highest rank is best.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    #[serde(with = "postcard::fixint::le")]
    pub group: u64,
    pub variant: u32,
    pub rank: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    label: Label,
    offset: u32,
    length: u32,
    /// How many runs have saved the file since one used this entry.
    idle_saves: u8,
}

pub struct Archive {
    folder: Folder,
    key: Key,
    file: Option<File>,
    /// By group, and in a group by falling rank.
    index: Vec<Entry>,
    /// Where each group starts in the index. Most searches fail, and this takes one cache miss for that.
    groups: FxHashMap<u64, u32>,
    bytes: u32,
    /// For each entry, what `idle_saves` is to be in the next file.
    idle_saves: Vec<AtomicU8>,
    additions: Mutex<Additions>,
}

#[derive(Default)]
struct Additions {
    file: Option<BufWriter<File>>,
    entries: Vec<Entry>,
    bytes: u32,
    unsaved_bytes: u32,
    /// After an error, and at the end.
    is_closed: bool,
}

impl Additions {
    /// Also frees the nameless file's room on the disk.
    fn close(&mut self) {
        *self = Self { is_closed: true, ..Self::default() };
    }
}

impl Archive {
    /// Without a file that is whole, it is empty.
    pub fn open(folder: Folder, key: Key) -> Self {
        let file = folder.open(key);
        let index: Vec<Entry> = file.as_ref().and_then(|file| read_index(file, key)).unwrap_or_default();
        let idle_saves = index.iter().map(|entry| entry.idle_saves.saturating_add(1).into()).collect();
        let (file, bytes) = (file.filter(|_| !index.is_empty()), index.iter().map(|entry| entry.length).sum());
        let groups = index.iter().enumerate().rev().map(|(number, entry)| (entry.label.group, number as u32)).collect();
        Self { folder, key, file, index, groups, bytes, idle_saves, additions: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The numbers of a group's entries, by falling rank.
    pub fn group(&self, group: u64) -> Range<usize> {
        let start = self.groups.get(&group).map_or(self.index.len(), |&start| start as usize);
        start..start + self.index[start..].iter().take_while(|entry| entry.label.group == group).count()
    }

    pub fn label(&self, number: usize) -> Label {
        self.index[number].label
    }

    /// `None` if the entry is damaged. It is then left out of the next file.
    pub fn read(&self, number: usize) -> Option<Vec<u8>> {
        let Entry { offset, length, .. } = self.index[number];
        let contents = read_sealed(self.file.as_ref()?, self.key, offset.into(), length);
        if contents.is_none() {
            self.idle_saves[number].store(u8::MAX, Relaxed);
        }
        contents
    }

    pub fn note_use(&self, number: usize) {
        self.idle_saves[number].store(0, Relaxed);
    }

    fn additions(&self) -> MutexGuard<'_, Additions> {
        self.additions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether [`Self::add`] would do anything, as far as is known.
    pub fn takes_more(&self) -> bool {
        let additions = self.additions();
        !additions.is_closed && additions.bytes < MOST_BYTES
    }

    pub fn add(&self, label: Label, mut contents: Vec<u8>) {
        if !self.takes_more() {
            return;
        }
        self.key.seal(&mut contents);
        let additions = &mut *self.additions();
        let (offset, length) = (additions.bytes, contents.len() as u32);
        let create = || Some(BufWriter::with_capacity(BUFFER_BYTES, self.folder.scratch().ok()?));
        additions.file = additions.file.take().or_else(create);
        if additions.file.as_mut().is_some_and(|file| file.write_all(&contents).is_ok()) {
            additions.entries.push(Entry { label, offset, length, idle_saves: 0 });
            additions.bytes += length;
            additions.unsaved_bytes += length;
        } else {
            additions.close();
        }
    }

    /// Whether enough has been added since the last save to be worth another.
    pub fn wants_saving(&self) -> bool {
        let additions = self.additions();
        !additions.is_closed && additions.unsaved_bytes > (self.bytes + additions.bytes) / LEAST_GROWTH
    }

    /// Replaces the file, if that is wanted. After the last save, nothing more is written.
    pub fn save(&self, is_last: bool) {
        let is_wanted = self.wants_saving();
        let additions = &mut *self.additions();
        if is_wanted && !additions.is_closed {
            additions.unsaved_bytes = 0;
            if self.folder.replace(self.key, |file| self.write(additions, file)).is_err() {
                additions.close();
            }
        }
        additions.is_closed |= is_last;
    }

    /// The entries of the next file, each with whether it is new.
    fn survivors(&self, additions: &Additions) -> Vec<(bool, Entry)> {
        let aged = |(entry, idle): (&Entry, &AtomicU8)| (false, Entry { idle_saves: idle.load(Relaxed), ..*entry });
        let mut all: Vec<_> = self.index.iter().zip(&self.idle_saves).map(aged).collect();
        all.extend(additions.entries.iter().map(|&entry| (true, entry)));
        let kind = |entry: &Entry| (entry.label.group, entry.label.variant);
        all.sort_unstable_by_key(|(_, entry)| (kind(entry), entry.idle_saves, Reverse(entry.label.rank)));
        let alternatives = all.chunk_by(|a, b| kind(&a.1) == kind(&b.1));
        let mut kept: Vec<_> = alternatives.flat_map(|entries| entries.iter().take(MOST_RANKS)).copied().collect();
        kept.sort_unstable_by_key(|(_, entry)| entry.idle_saves);
        let mut bytes = 0;
        kept.retain(|(_, entry)| {
            bytes += entry.length;
            entry.idle_saves <= MOST_IDLE_SAVES && bytes <= MOST_BYTES
        });
        kept
    }

    fn write(&self, additions: &mut Additions, file: &mut File) -> io::Result<()> {
        additions.file.iter_mut().try_for_each(Write::flush)?;
        let added = additions.file.as_ref().map(BufWriter::get_ref);
        let mut kept = self.survivors(additions);
        kept.sort_unstable_by_key(|&(is_new, entry)| (is_new, entry.offset));
        let (mut index, mut offset) = (Vec::new(), 0);
        for adjacent in kept.chunk_by(|a, b| a.0 == b.0 && a.1.offset + a.1.length == b.1.offset) {
            let (start, (is_new, first)) = (offset, adjacent[0]);
            for &(_, entry) in adjacent {
                index.push(Entry { offset, ..entry });
                offset += entry.length;
            }
            let mut source = if is_new { added } else { self.file.as_ref() }.expect("an entry has a file");
            source.seek(SeekFrom::Start(first.offset.into()))?;
            if io::copy(&mut source.take((offset - start).into()), file)? != u64::from(offset - start) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        added.map(|mut added| added.seek(SeekFrom::End(0))).transpose()?;
        index.sort_unstable_by_key(|entry| (entry.label.group, Reverse(entry.label.rank)));
        let mut bytes = postcard::to_stdvec(&index).map_err(io::Error::other)?;
        self.key.seal(&mut bytes);
        bytes.extend((bytes.len() as u32).to_le_bytes());
        file.write_all(&bytes)
    }
}

fn read_sealed(file: &File, key: Key, offset: u64, length: u32) -> Option<Vec<u8>> {
    let mut sealed = vec![0; Some(length).filter(|&length| length <= MOST_BYTES)? as usize];
    file.read_exact_at(&mut sealed, offset).ok()?;
    key.unseal(sealed)
}

fn read_index(file: &File, key: Key) -> Option<Vec<Entry>> {
    let mut length = [0; size_of::<u32>()];
    let end = file.metadata().ok()?.len().checked_sub(length.len() as u64)?;
    file.read_exact_at(&mut length, end).ok()?;
    let length = u32::from_le_bytes(length);
    postcard::from_bytes(&read_sealed(file, key, end.checked_sub(length.into())?, length)?).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    fn open(scratch: &Path) -> Archive {
        Archive::open(Folder(scratch.join("files")), Key::of("key"))
    }

    fn add(archive: &Archive, group: u64, rank: u8) {
        archive.add(Label { group, variant: 0, rank: rank.into() }, vec![rank; 100]);
    }

    fn ranks(archive: &Archive, group: u64) -> Vec<u8> {
        archive.group(group).filter_map(|number| Some(archive.read(number)?[0])).collect()
    }

    #[test]
    fn a_run_keeps_what_earlier_ones_added_and_prefers_what_it_has_used() {
        let scratch = tempfile::tempdir().unwrap();
        let first = open(scratch.path());
        [(5, 1), (9, 7), (5, 4), (5, 2), (5, 3)].into_iter().for_each(|(group, rank)| add(&first, group, rank));
        first.save(true);
        let second = open(scratch.path());
        assert_eq!([5, 6, 9].map(|group| ranks(&second, group)), [vec![4, 3, 2, 1], vec![], vec![7]]);
        second.note_use(second.group(5).end - 1);
        add(&second, 5, 8);
        second.save(true);
        assert_eq!([5, 9].map(|group| ranks(&open(scratch.path()), group)), [vec![8, 4, 3, 1], vec![7]]);
        assert_eq!(ranks(&second, 5), [4, 3, 2, 1]);
    }

    #[test]
    fn a_run_goes_on_adding_after_a_save_that_leaves_out_its_last_entry() {
        let scratch = tempfile::tempdir().unwrap();
        let archive = open(scratch.path());
        (1..=5).rev().for_each(|rank| add(&archive, 5, rank));
        archive.save(false);
        add(&archive, 9, 7);
        archive.save(true);
        assert_eq!([5, 9].map(|group| ranks(&open(scratch.path()), group)), [vec![5, 4, 3, 2], vec![7]]);
    }

    #[test]
    fn a_save_that_fails_gives_back_the_room_of_the_new_entries() {
        let scratch = tempfile::tempdir().unwrap();
        let archive = open(scratch.path());
        add(&archive, 5, 1);
        fs::create_dir(archive.folder.0.join(archive.key.to_string())).unwrap();
        assert!(archive.additions().file.is_some());
        archive.save(false);
        assert!(archive.additions().file.is_none() && !archive.takes_more());
    }

    #[test]
    fn an_entry_that_nobody_uses_goes() {
        let scratch = tempfile::tempdir().unwrap();
        for group in 0..=u64::from(MOST_IDLE_SAVES) + 1 {
            let archive = open(scratch.path());
            add(&archive, group, 1);
            archive.save(true);
        }
        assert_eq!([0, 1].map(|group| ranks(&open(scratch.path()), group).len()), [0, 1]);
    }

    #[test]
    fn any_damage_and_any_cut_only_lose_entries() {
        let scratch = tempfile::tempdir().unwrap();
        let archive = open(scratch.path());
        (1..=2).for_each(|rank| add(&archive, 5, rank));
        archive.save(true);
        let path = fs::read_dir(&archive.folder.0).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x10;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!([vec![], vec![1], vec![2]].contains(&ranks(&open(scratch.path()), 5)), "at {at}");
            }
        }
    }
}
