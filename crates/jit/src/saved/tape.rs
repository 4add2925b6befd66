//! The record of a compilation's questions, which one run writes and a later one reads.
//!
//! A question is followed by what is remembered of its answer, and by 32 bits of the answer's digest. Those stop a reader
//! at the first difference, before a symbol can stand for a thing of another kind. The tape ends with 64 bits of all digests.

use std::hash::{Hash, Hasher};

use abi::code_metadata::DeoptReason;
use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vmdata::Symbol;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// What the [`Environment`](compiler::environment::Environment) is asked about a symbol. A number is an index of a bytecode,
/// an offset, or the position of an enum's constant.
#[derive(Clone, Hash, Serialize, Deserialize)]
pub(super) enum Topic {
    Settings,
    Class,
    IsSubtype(Symbol),
    InstanceFields,
    UniqueClass,
    BasicArrayClass(u8),
    ArrayClassOfMirror,
    Method,
    Select(Symbol),
    UniqueTarget(Symbol),
    CopyOf(u8),
    IsCopy,
    InlineCache,
    FieldSite(u32),
    CallSite(u32),
    ConstantSite(u32),
    NewSite(u32),
    TypeCheckSite(u32),
    ElementSite(u32),
    CatchClass(u16),
    Counts(u32),
    HasFailed(u32, DeoptReason),
    /// Classes that were seen by something else than the interpreter's profiles.
    SeenClasses,
    Mirror,
    MirroredClass,
    ClassOf,
    Read(u32, u8),
    BoxCache,
    UnseenException(u8),
    IntrinsicStub(String),
}

pub(super) type Question = (Symbol, Topic);

/// Collects bytes, since a good hash function is fastest when it gets them all at once.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_64(&self.0)
    }
}

#[derive(Default)]
pub(super) struct Tape {
    bytes: Vec<u8>,
    /// How far it has been read. `None` while it is written.
    position: Option<usize>,
    /// Where the current question starts in a tape that is written.
    start: usize,
    answer: Bytes,
    /// The digest of the things that have got their symbols during the current question, if any have.
    introduced: Option<u64>,
    total: u64,
    written: FxHashSet<u64>,
    differs: bool,
}

impl Tape {
    pub fn for_reading(bytes: Vec<u8>) -> Self {
        Self { bytes, position: Some(0), ..Self::default() }
    }

    pub fn is_read(&self) -> bool {
        self.position.is_some()
    }

    pub fn differs(&self) -> bool {
        self.differs
    }

    pub fn write(&mut self, value: &impl Serialize) {
        self.bytes = postcard::to_extend(value, std::mem::take(&mut self.bytes)).expect("a vector takes anything");
    }

    /// An answer that differs may read other things than were written for it, and so may fail.
    pub fn read<T: DeserializeOwned>(&mut self) -> Option<T> {
        let rest = &self.bytes[self.position.expect("the tape is for reading")..];
        let read = postcard::take_from_bytes(rest).ok().filter(|_| !self.differs);
        self.differs = read.is_none();
        let (value, rest) = read?;
        self.position = Some(self.bytes.len() - rest.len());
        Some(value)
    }

    /// `None` at the end, or after an answer that differs.
    pub fn next_question(&mut self) -> Option<Question> {
        self.read()?
    }

    pub fn begin(&mut self, question: &Question) {
        self.answer.0.clear();
        self.note(question);
        if !self.is_read() {
            self.start = self.bytes.len();
            self.write(&Some(question));
        }
    }

    /// Adds to the digest of the current answer.
    pub fn note(&mut self, part: &impl Hash) {
        part.hash(&mut self.answer);
    }

    pub fn introduce(&mut self, identity: u64) {
        self.introduced = Some(xxh3_64_with_seed(&identity.to_le_bytes(), self.introduced.unwrap_or(0)));
    }

    /// A question is left out if no code can rely on its answer, or if it is a repeat.
    pub fn end(&mut self, is_relied_on: bool) {
        let (of_answer, introduced) = (self.answer.finish(), self.introduced.take());
        let digest = of_answer ^ introduced.unwrap_or(0);
        let check = (digest as u32).to_le_bytes();
        if self.is_read() {
            self.differs |= self.read() != Some(check);
        } else if is_relied_on && self.written.insert(of_answer) || introduced.is_some() {
            self.write(&check);
        } else {
            return self.bytes.truncate(self.start);
        }
        self.total = xxh3_64_with_seed(&digest.to_le_bytes(), self.total);
    }

    /// The bytes, which end with `result`.
    pub fn finish(mut self, result: &impl Serialize) -> Vec<u8> {
        self.write(&(None::<Question>, self.total, result));
        self.bytes
    }

    /// After the last question, the result, if all answers were as before.
    pub fn result<T: DeserializeOwned>(&mut self) -> Option<T> {
        (self.read() == Some(self.total)).then(|| self.read())?
    }
}
