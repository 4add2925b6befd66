//! Side tables: state that a higher layer keeps for each class or method, of a type that this crate does not know.
//!
//! Each table has one word in every class or method. An entry is made in the class's arena when it is first asked for,
//! and is dropped when the class is unloaded.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Class, Method, registry};
use crate::arena::{Arena, ArenaOnce};

/// The most tables for one kind of key.
const MOST_TABLES: usize = 4;

#[derive(Default)]
pub struct Entries([ArenaOnce; MOST_TABLES]);

/// How many tables there are for classes, and for methods.
#[derive(Default)]
pub(super) struct Counts([AtomicUsize; 2]);

/// Not exported, so only classes and methods are keys.
pub trait Key {
    const KIND: usize;

    fn entries(&self) -> (&Entries, &Arena);
}

impl Key for Class {
    const KIND: usize = 0;

    #[inline]
    fn entries(&self) -> (&Entries, &Arena) {
        (&self.side_entries, self.arena())
    }
}

impl Key for Method {
    const KIND: usize = 1;

    #[inline]
    fn entries(&self) -> (&Entries, &Arena) {
        (&self.details().side_entries, self.holder.arena())
    }
}

pub struct SideTable<K, T> {
    index: usize,
    types: PhantomData<fn(K, T) -> T>,
}

impl<K: Key, T> Default for SideTable<K, T> {
    fn default() -> Self {
        let index = registry().side_tables.0[K::KIND].fetch_add(1, Relaxed);
        assert!(index < MOST_TABLES, "a new side table needs a word in each key");
        Self { index, types: PhantomData }
    }
}

impl<K: Key, T: Default + Send + Sync + 'static> SideTable<K, T> {
    #[inline]
    pub fn of<'a>(&self, key: &'a K) -> &'a T {
        let (entries, arena) = key.entries();
        // SAFETY: no other table has this index, and the arena is the key's.
        unsafe { entries.0[self.index].get_or_init(arena, T::default) }
    }
}
