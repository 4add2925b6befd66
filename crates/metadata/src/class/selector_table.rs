//! Filling [selector tables](vmdata::selector_table). Each class has one: an open-addressing hash table that caches
//! interface dispatch and secondary subtype checks, in place of itables and a scan of secondary supertypes.
//!
//! Readers take no lock. An entry is written once, in one store. A table that would pass half full is copied to a
//! larger one, which one store publishes; the old one stays valid for whoever is probing it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use locks::{Mutex, rank};
use vmdata::LowAddress;
use vmdata::selector_table::{ENTRY_SIZE, HIGH_HALF_SHIFT};

use super::{Class, boot_loader, registry};
use crate::arena::Arena;

const FIRST_CAPACITY: usize = 8;
/// Tables of this size and above are purged when classes are unloaded, since they may be full of those classes'
/// selectors.
const LARGE_CAPACITY: usize = 256;

pub(super) struct Selectors {
    writing: Mutex<rank::SelectorTables, ()>,
    next: AtomicU32,
    empty_table: OnceLock<u64>,
}

impl Default for Selectors {
    fn default() -> Self {
        Self { writing: Mutex::default(), next: ENTRY_SIZE.into(), empty_table: OnceLock::new() }
    }
}

const SELECTORS_END: u32 = 1 << 31;

/// Whether enough selectors are left for all the classes that may be being defined now, and for their arrays.
pub fn has_spare_selectors() -> bool {
    registry().selectors.next.load(Ordering::Relaxed) < SELECTORS_END - SELECTORS_END / 16
}

pub(super) fn new_selector() -> u32 {
    let selector = registry().selectors.next.fetch_add(ENTRY_SIZE, Ordering::Relaxed);
    assert!(selector < SELECTORS_END, "selectors are kept spare");
    selector
}

/// The word of a table that all classes start with, and in which every probe misses.
pub(super) fn empty() -> u64 {
    *registry().selectors.empty_table.get_or_init(|| Table::new(&boot_loader().loader_data.arena, 1).word())
}

#[derive(Clone, Copy)]
struct Table {
    entries: &'static [AtomicU64],
    /// How many are in use. It lies after the last.
    count: &'static AtomicU64,
}

impl Table {
    fn new(arena: &Arena, capacity: usize) -> Self {
        Self::in_words(arena.put_all((0..capacity + 1).map(|_| AtomicU64::new(0))))
    }

    fn in_words(words: &'static [AtomicU64]) -> Self {
        let (count, entries) = words.split_last().expect("a table has a count");
        Self { entries, count }
    }

    fn of(class: &Class) -> Self {
        let word = class.head.selector_table.load(Ordering::Acquire);
        let capacity = (word >> HIGH_HALF_SHIFT) as usize / ENTRY_SIZE as usize + 1;
        // SAFETY: the word came from `Self::word`.
        Self::in_words(unsafe { std::slice::from_raw_parts(LowAddress(word as u32).as_ptr(), capacity + 1) })
    }

    fn word(self) -> u64 {
        let mask = (self.entries.len() as u64 - 1) * u64::from(ENTRY_SIZE);
        mask << HIGH_HALF_SHIFT | u64::from(LowAddress::of(self.entries).0)
    }

    /// The entry that has the selector, or else the empty one where it belongs, with its content.
    fn probe(self, selector: u32) -> (&'static AtomicU64, u64) {
        let first = (selector / ENTRY_SIZE) as usize;
        let entries = (first..).map(|index| &self.entries[index & (self.entries.len() - 1)]);
        let mut contents = entries.map(|entry| (entry, entry.load(Ordering::Acquire)));
        contents.find(|&(_, content)| content == 0 || content as u32 == selector).expect("a table is never full")
    }

    fn answer(self, selector: u32) -> Option<u32> {
        Some(self.probe(selector).1).filter(|&content| content != 0).map(|content| (content >> HIGH_HALF_SHIFT) as u32)
    }

    fn used(self) -> impl Iterator<Item = u64> {
        self.entries.iter().map(|entry| entry.load(Ordering::Relaxed)).filter(|&content| content != 0)
    }

    fn insert(self, content: u64) {
        self.probe(content as u32).0.store(content, Ordering::Release);
        self.count.store(self.count.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }
}

impl Class {
    /// Drops the negative subtype answers from a large table, since they may be about unloaded classes. This only saves
    /// room, as selectors are never reused. The world is stopped, so no generated code is probing.
    pub(super) fn forget_failed_subtype_checks(&self) {
        let _held = registry().selectors.writing.lock();
        let table = Table::of(self);
        if table.entries.len() >= LARGE_CAPACITY {
            let kept: Vec<_> = table.used().filter(|content| content >> HIGH_HALF_SHIFT != 0).collect();
            table.entries.iter().chain([table.count]).for_each(|word| word.store(0, Ordering::Relaxed));
            kept.into_iter().for_each(|content| table.insert(content));
        }
    }

    /// The class's answer for a selector, which is computed and stored if it has none yet.
    pub(super) fn remember(&self, selector: u32, compute: impl FnOnce() -> u32) -> u32 {
        if let Some(answer) = Table::of(self).answer(selector) {
            return answer;
        }
        let answer = compute();
        let _held = registry().selectors.writing.lock();
        let mut table = Table::of(self);
        if let Some(earlier) = table.answer(selector) {
            return earlier;
        }
        if 2 * (table.count.load(Ordering::Relaxed) as usize + 1) > table.entries.len() {
            let larger = Table::new(self.arena(), FIRST_CAPACITY.max(2 * table.entries.len()));
            table.used().for_each(|content| larger.insert(content));
            table = larger;
        }
        table.insert(u64::from(answer) << HIGH_HALF_SHIFT | u64::from(selector));
        self.head.selector_table.store(table.word(), Ordering::Release);
        answer
    }
}
