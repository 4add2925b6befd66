//! The entries of constant pools: threads, classes, methods, stack traces and the like, which events name by id.
//!
//! A constant is immutable, and owns those that it names. Events own theirs too, so whatever chunk an event ends up in
//! can be given all that it needs, and a constant is freed with the last event or cache that has it.

use std::sync::Arc;

#[derive(Clone)]
pub struct Constant(Arc<Entry>);

struct Entry {
    key: Key,
    bytes: Box<[u8]>,
    named: Box<[Constant]>,
}

/// The id of the type, and the id within it. One key always stands for one thing, in every chunk.
pub(crate) type Key = (u64, u64);

impl Constant {
    pub(crate) fn new(key: Key, bytes: Vec<u8>, named: Vec<Constant>) -> Self {
        Self(Arc::new(Entry { key, bytes: bytes.into(), named: named.into() }))
    }

    pub fn id(&self) -> u64 {
        self.0.key.1
    }

    pub(crate) fn key(&self) -> Key {
        self.0.key
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub(crate) fn named(&self) -> &[Constant] {
        &self.0.named
    }

    /// The memory that it takes, without the constants that it names.
    pub fn weight(&self) -> usize {
        size_of::<Entry>() + self.0.bytes.len() + size_of_val(&*self.0.named)
    }
}
