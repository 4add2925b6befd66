//! `java.lang.String` to and from Rust, and the table of interned strings, which holds them weakly.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use classfile::{BasicType, Utf8};
use hashbrown::HashTable;
use heap::RawObject;
use locks::{Sharded, rank};
use metadata::known;
use rustc_hash::FxBuildHasher;

use crate::object::{Object, Result};
use crate::root_types::WeakRoot;
use crate::thread::Thread;
use crate::upcalls::Shortage;
use crate::{barriers, model, mutator};

const LATIN1: i8 = 0;
const UTF16: i8 = 1;

pub fn new(thread: &mut Thread, text: &str) -> Result<Object> {
    if text.is_ascii() {
        from_bytes(thread, text.as_bytes(), LATIN1)
    } else {
        from_utf16(thread, &text.encode_utf16().collect::<Vec<_>>())
    }
}

pub fn from_utf8(thread: &mut Thread, text: Utf8) -> Result<Object> {
    let (coder, bytes) = encode_utf8(text);
    from_bytes(thread, &bytes, coder)
}

pub fn from_utf16(thread: &mut Thread, units: &[u16]) -> Result<Object> {
    let (coder, bytes) = encode(units);
    from_bytes(thread, &bytes, coder)
}

fn encode_utf8(text: Utf8<'_>) -> (i8, Cow<'_, [u8]>) {
    if text.0.is_ascii() {
        return (LATIN1, text.0.into());
    }
    let (coder, bytes) = encode(&text.utf16().collect::<Vec<_>>());
    (coder, bytes.into())
}

fn encode(units: &[u16]) -> (i8, Vec<u8>) {
    match units.iter().map(|&unit| u8::try_from(unit).ok()).collect() {
        Some(latin1) => (LATIN1, latin1),
        None => (UTF16, units.iter().flat_map(|unit| unit.to_ne_bytes()).collect()),
    }
}

fn from_bytes(thread: &mut Thread, bytes: &[u8], coder: i8) -> Result<Object> {
    let value = Object::new_byte_array(thread, bytes)?;
    let string = Object::allocate(thread, known::string::CLASS.loaded())?;
    string.set_reference(&known::string::VALUE, Some(&value));
    string.set(&known::string::CODER, coder);
    Ok(string)
}

fn value_of(string: &Object) -> Object {
    string.reference(&known::string::VALUE).expect("a string has a value")
}

/// The length in UTF-16 units.
pub fn length(string: &Object) -> usize {
    value_of(string).length() >> string.get::<i8>(&known::string::CODER)
}

pub fn to_utf16(string: &Object) -> Vec<u16> {
    region(string, 0..length(string))
}

/// # Panics
/// If the string lacks some of these UTF-16 units.
pub fn region(string: &Object, units: Range<usize>) -> Vec<u16> {
    let coder = string.get::<i8>(&known::string::CODER);
    let mut bytes = vec![0i8; units.len() << coder];
    value_of(string).read_range(units.start << coder, &mut bytes);
    match coder {
        LATIN1 => bytes.into_iter().map(|byte| byte.cast_unsigned().into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|pair| u16::from_ne_bytes(pair.map(i8::cast_unsigned))).collect(),
    }
}

/// The `byte[]` of a string that is stored as UTF-16.
pub fn utf16_storage(string: &Object) -> Option<Object> {
    (string.get::<i8>(&known::string::CODER) == UTF16).then(|| value_of(string))
}

/// The text in modified UTF-8.
pub fn to_utf8(string: &Object) -> Vec<u8> {
    utf8_region(string, 0..length(string))
}

/// As [`region`], in modified UTF-8.
pub fn utf8_region(string: &Object, units: Range<usize>) -> Vec<u8> {
    let is_plain = |bytes: &Vec<u8>| bytes.iter().fold(true, |all, byte| all & (1..0x80).contains(byte));
    let latin1 = (string.get::<i8>(&known::string::CODER) == LATIN1).then(|| value_of(string).bytes_in(units.clone()));
    latin1.filter(is_plain).unwrap_or_else(|| Utf8::encode(region(string, units)))
}

/// The text, with a replacement character for each lone surrogate.
pub fn to_rust(string: &Object) -> String {
    String::from_utf16_lossy(&to_utf16(string))
}

#[derive(Default)]
pub(crate) struct InternTable(Sharded<rank::InternedStrings, Interned>);

#[derive(Default)]
struct Interned {
    /// Each with the hash of its content, which spares reading most others.
    strings: HashTable<(u64, WeakRoot)>,
    /// The size at which entries for collected strings are next dropped.
    sweep_at: usize,
}

/// A string's coder and bytes.
type Content<'a> = (i8, &'a [u8]);

impl Interned {
    fn find(&self, thread: &Thread, hash: u64, wanted: Content) -> Option<Object> {
        let roots = self.strings.iter_hash(hash).filter(|entry| entry.0 == hash);
        roots.filter_map(|(_, root)| root.get(thread)).find(|other| content_of(thread, other) == wanted)
    }

    /// `None` if there is no memory for it.
    fn insert(&mut self, hash: u64, string: &Object) -> Option<()> {
        /// About a shard's share of what the library's start interns.
        const FIRST_CAPACITY: usize = 56;
        const FIRST_SWEEP: usize = 1 << 9;
        if self.strings.len() >= self.sweep_at.max(FIRST_SWEEP) {
            self.strings.retain(|(_, root)| !root.is_null());
            self.sweep_at = 2 * self.strings.len();
        }
        // A string that dies and is interned again and again must not lengthen its probe sequence.
        if let Ok(dead) = self.strings.find_entry(hash, |(other, root)| *other == hash && root.is_null()) {
            dead.remove();
        }
        let room = if self.strings.is_empty() { FIRST_CAPACITY } else { 1 };
        self.strings.try_reserve(room, |entry| entry.0).ok()?;
        self.strings.insert_unique(hash, (hash, WeakRoot::try_new(string)?), |entry| entry.0);
        Some(())
    }
}

/// # Safety
/// `string` is a string, and nothing collects while the result is used.
#[inline]
unsafe fn content_at<'a>(string: RawObject) -> Content<'a> {
    // SAFETY: the caller's promise, and a string's bytes never change.
    unsafe {
        let value = barriers::load(string.slot(known::string::VALUE.offset as usize));
        assert!(!value.is_null(), "a string has a value");
        let first = value.field(model().array_base(BasicType::Byte) as usize);
        (
            *string.field(known::string::CODER.offset as usize),
            std::slice::from_raw_parts(first, value.array_length(model())),
        )
    }
}

fn content_of<'a>(_: &'a Thread, string: &Object) -> Content<'a> {
    assert!(string.class() == known::string::CLASS.loaded());
    // SAFETY: it is a string, and nothing collects while the thread is borrowed.
    unsafe { content_at(string.current()) }
}

/// The interned string with this one's content, if there is one and its shard of the table is free.
///
/// # Safety
/// `string` is a string.
pub unsafe fn try_find_interned(thread: &Thread, string: RawObject) -> Option<RawObject> {
    // SAFETY: the caller's promise, and nothing collects while the thread is borrowed.
    let wanted = unsafe { content_at(string) };
    let hash = FxBuildHasher.hash_one(wanted);
    mutator().interned.0.of(hash).try_lock()?.find(thread, hash, wanted).map(|found| found.current())
}

fn find_interned(thread: &Thread, wanted: Content) -> Option<Object> {
    let hash = FxBuildHasher.hash_one(wanted);
    mutator().interned.0.of(hash).lock().find(thread, hash, wanted)
}

/// The interned string for a constant, if there is one already. It allocates nothing on the heap.
pub fn find_literal(thread: &Thread, text: Utf8) -> Option<Object> {
    let (coder, bytes) = encode_utf8(text);
    find_interned(thread, (coder, &bytes))
}

pub fn is_interned(thread: &Thread, string: &Object) -> bool {
    find_interned(thread, content_of(thread, string)).is_some_and(|found| found.is_same(string))
}

/// How many interned strings are alive, and the bytes that they take on the heap.
pub fn interned_totals(thread: &Thread) -> (usize, usize) {
    let tables = mutator().interned.0.lock_all();
    let strings = tables.iter().flat_map(|table| &table.strings).filter_map(|(_, root)| root.get(thread));
    strings.fold((0, 0), |(count, bytes), string| (count + 1, bytes + string.size() + value_of(&string).size()))
}

/// The one string with this one's content.
pub fn intern(thread: &mut Thread, string: Object) -> Result<Object> {
    try_intern(thread, string).ok_or_else(|| mutator().upcalls.out_of_memory(thread, Shortage::NativeMemory))
}

fn try_intern(thread: &Thread, string: Object) -> Option<Object> {
    let wanted = content_of(thread, &string);
    let hash = FxBuildHasher.hash_one(wanted);
    let mut table = mutator().interned.0.of(hash).lock();
    table.find(thread, hash, wanted).or_else(|| table.insert(hash, &string).map(|()| string))
}

/// The interned string for a name or a constant.
pub fn literal(thread: &mut Thread, text: Utf8) -> Result<Object> {
    if let Some(string) = find_literal(thread, text) {
        return Ok(string);
    }
    let string = from_utf8(thread, text)?;
    intern(thread, string)
}
