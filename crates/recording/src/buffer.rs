//! A run of whole events, together with all that they name, so that it can be written to any chunk or dropped.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::constant::{Constant, Key};

#[derive(Default)]
pub struct Buffer {
    pub(crate) events: Vec<u8>,
    pub(crate) constants: FxHashMap<Key, Constant>,
    pub(crate) string_tables: Vec<Arc<StringTable>>,
    weight_of_constants: usize,
}

impl Buffer {
    pub fn add(&mut self, event: &[u8], constants: impl IntoIterator<Item = Constant>) {
        self.events.extend_from_slice(event);
        for constant in constants {
            self.constants.entry(constant.key()).or_insert_with(|| {
                self.weight_of_constants += constant.weight();
                constant
            });
        }
    }

    /// The events may name any string of the table.
    pub fn add_strings(&mut self, table: &Arc<StringTable>) {
        if self.string_tables.last().is_none_or(|last| !Arc::ptr_eq(last, table)) {
            self.string_tables.push(table.clone());
        }
    }

    /// The memory that it keeps, as if it shared no constant with another buffer.
    pub(crate) fn weight(&self) -> usize {
        self.own_weight() + self.weight_of_constants
    }

    /// The memory that it takes without its constants.
    pub(crate) fn own_weight(&self) -> usize {
        self.events.len() + self.constants.len() * size_of::<(Key, Constant)>()
    }
}

/// The strings that the library has pooled during one of its generations. It reports a string only the first time, and
/// then uses its id unseen.
pub struct StringTable {
    pub generation: u64,
    /// With their total weight.
    strings: Mutex<(Vec<Constant>, usize)>,
}

impl StringTable {
    pub fn new(generation: u64) -> Arc<Self> {
        Arc::new(Self { generation, strings: Mutex::default() })
    }

    /// Returns the weight of all strings so far.
    pub fn add(&self, string: Constant) -> usize {
        let (strings, weight) = &mut *self.strings.lock();
        *weight += string.weight();
        strings.push(string);
        *weight
    }

    pub(crate) fn after(&self, count: usize) -> Vec<Constant> {
        self.strings.lock().0[count..].to_vec()
    }
}
