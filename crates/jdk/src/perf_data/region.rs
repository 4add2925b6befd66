//! The memory of the counters, in version 2.0 of the format that `jvmstat` reads: a prologue, and then an entry for each
//! counter, with a header, its name and its value. Numbers are in the CPU's byte order.
//!
//! Java code writes the values of its own counters through direct buffers, so the memory is atomic words, and never freed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

pub const BYTES: usize = 64 << 10;
pub const PROLOGUE_BYTES: usize = 32;
const HEADER_BYTES: usize = 20;
const WORD: usize = size_of::<u64>();

/// What a counter measures, and how it changes, as `jvmstat` numbers them.
#[derive(Clone, Copy)]
pub struct Kind {
    pub units: u8,
    pub variability: u8,
}

impl Kind {
    const CONSTANT: u8 = 1;
    const MONOTONIC: u8 = 2;
    const VARIABLE: u8 = 3;
    const STRING: u8 = 5;

    pub const NUMBER: Self = Self { units: 1, variability: Self::VARIABLE };
    pub const BYTES: Self = Self { units: 2, variability: Self::VARIABLE };
    pub const TICKS: Self = Self { units: 3, variability: Self::MONOTONIC };
    pub const EVENTS: Self = Self { units: 4, variability: Self::MONOTONIC };
    pub const TEXT: Self = Self { units: Self::STRING, variability: Self::VARIABLE };
    pub const HERTZ: Self = Self { units: 6, variability: Self::CONSTANT };

    pub const fn constant(self) -> Self {
        Self { variability: Self::CONSTANT, ..self }
    }

    /// Whether `jvmstat` can read a `long`, or else a text, of this kind. One bad entry would hide all others.
    pub fn suits(self, is_text: bool) -> bool {
        let is_known =
            (1..=Self::HERTZ.units).contains(&self.units) && (1..=Self::VARIABLE).contains(&self.variability);
        is_known && (!is_text || self.units == Self::STRING && self.variability != Self::MONOTONIC)
    }
}

/// The value of one counter.
#[derive(Clone, Copy)]
pub struct Counter(&'static [AtomicU64]);

impl Counter {
    pub fn address(self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }

    /// The rest becomes zero.
    ///
    /// # Panics
    /// If the bytes do not fit.
    pub fn write(self, bytes: &[u8]) {
        assert!(bytes.len() <= size_of_val(self.0));
        for (word, part) in self.0.iter().zip(bytes.chunks(WORD).chain(std::iter::repeat(&[][..]))) {
            let mut padded = [0; WORD];
            padded[..part.len()].copy_from_slice(part);
            word.store(u64::from_ne_bytes(padded), Relaxed);
        }
    }
}

pub struct Region {
    words: &'static [AtomicU64],
    used: usize,
    /// The bytes of the entries that found no room.
    overflow: usize,
    entries: u32,
    by_name: FxHashMap<Box<str>, Counter>,
}

fn zeros(bytes: usize) -> &'static [AtomicU64] {
    // SAFETY: zeros are valid integers. Fresh memory costs nothing until it is touched.
    Box::leak(unsafe { Box::new_zeroed_slice(bytes.div_ceil(WORD)).assume_init() })
}

impl Region {
    pub fn new() -> Self {
        let region =
            Self { words: zeros(BYTES), used: PROLOGUE_BYTES, overflow: 0, entries: 0, by_name: FxHashMap::default() };
        region.write_prologue();
        region
    }

    pub fn address(&self) -> *mut u8 {
        Counter(self.words).address()
    }

    pub fn find(&self, name: &str) -> Option<Counter> {
        self.by_name.get(name).copied()
    }

    /// Adds a `long`, or a text with room for so many bytes. If the region is full the counter works, but no tool sees it.
    pub fn add(&mut self, name: &str, kind: Kind, text_bytes: Option<usize>) -> Counter {
        let value_bytes = text_bytes.unwrap_or(WORD).next_multiple_of(WORD);
        let value_offset = (HEADER_BYTES + name.len() + 1).next_multiple_of(WORD);
        let bytes = value_offset + value_bytes;
        let counter = if let Some(entry) = self.words.get(self.used / WORD..(self.used + bytes) / WORD) {
            let number = |value: usize| (value as u32).to_ne_bytes();
            let is_supported = name.starts_with("java.") || name.starts_with("com.sun.");
            let traits =
                [if text_bytes.is_some() { b'B' } else { b'J' }, is_supported.into(), kind.units, kind.variability];
            let header =
                [number(bytes), number(HEADER_BYTES), number(text_bytes.unwrap_or(0)), traits, number(value_offset)];
            Counter(entry).write(&[header.as_flattened(), name.as_bytes()].concat());
            (self.used, self.entries) = (self.used + bytes, self.entries + 1);
            Counter(&entry[value_offset / WORD..])
        } else {
            self.overflow = self.overflow.saturating_add(bytes).min(i32::MAX as usize);
            Counter(zeros(value_bytes))
        };
        self.write_prologue();
        self.by_name.insert(name.into(), counter);
        counter
    }

    /// A copy of the part that is in use.
    pub fn contents(&self) -> Vec<u8> {
        self.words[..self.used / WORD].iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect()
    }

    fn write_prologue(&self) {
        const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
        let (byte_order, version, is_accessible) = (u8::from(cfg!(target_endian = "little")), [2, 0], 1);
        let [used, overflow, first_entry] =
            [self.used, self.overflow, PROLOGUE_BYTES].map(|it| (it as u32).to_ne_bytes());
        let changed = (runtime::started().elapsed().as_nanos() as u64).to_ne_bytes();
        let parts: [&[u8]; 9] = [
            &MAGIC,
            &[byte_order],
            &version,
            &[is_accessible],
            &used,
            &overflow,
            &changed,
            &first_entry,
            &self.entries.to_ne_bytes(),
        ];
        Counter(&self.words[..PROLOGUE_BYTES / WORD]).write(&parts.concat());
    }
}
