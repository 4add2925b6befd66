//! Which parameters and results of a method travel as fields in compiled code.
//!
//! A value travels as its *parts*: its word, then each field in order, where a nested value is its own parts. The
//! fields are valid whenever the word is not null. When it is null, so are the references and words among them.

use classfile::BasicType;

use crate::LowAddress;

/// What the first part of a value holds, other than the address of an existing heap copy.
pub mod value_word {
    pub const NULL: usize = 0;
    pub const FIELDS_ONLY: usize = 1;
    /// A method that returns fields has its result's first part in the first result register: null, a heap copy, or the
    /// value's class with this bit set. Only in the last case do the other registers hold the other parts.
    pub const RETURN_TAG: usize = 1;
}

/// One register or stack slot's worth of an argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Types narrower than `int` are extended to 32 bits.
    Plain(BasicType),
    /// See [`value_word`].
    ValueWord,
}

/// The fields of a concrete value class, inherited ones first. A flat one is listed as its marker and its cells.
#[derive(Debug)]
pub struct ValueShape {
    /// The `ClassHead`.
    pub class: LowAddress,
    pub fields: Vec<ValueField>,
}

#[derive(Clone, Copy, Debug)]
pub struct ValueField {
    /// Where a heap copy has the field. A nested value that is not flat is a reference there.
    pub offset: u32,
    pub passed: Passed,
}

impl ValueShape {
    /// A value with more parts than this travels as a reference.
    pub const MAX_PARTS: usize = 24;
}

/// How one parameter, result or field travels. Value shapes compare by address.
#[derive(Clone, Copy, Debug)]
pub enum Passed {
    Plain(BasicType),
    Fields(&'static ValueShape),
}

impl Passed {
    /// Its type when it does not travel as fields.
    pub fn basic_type(self) -> BasicType {
        match self {
            Self::Plain(ty) => ty,
            Self::Fields(_) => BasicType::Reference,
        }
    }

    pub fn parts(self) -> Vec<Part> {
        match self {
            Self::Plain(BasicType::Void) => Vec::new(),
            Self::Plain(ty) => vec![Part::Plain(ty)],
            Self::Fields(value) => std::iter::once(Part::ValueWord)
                .chain(value.fields.iter().flat_map(|field| field.passed.parts()))
                .collect(),
        }
    }

    fn key(self) -> (BasicType, *const ValueShape) {
        match self {
            Self::Plain(ty) => (ty, std::ptr::null()),
            Self::Fields(value) => (BasicType::Reference, value),
        }
    }
}

impl PartialEq for Passed {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Passed {}

impl std::hash::Hash for Passed {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// A method's signature as compiled code sees it. Methods with equal shapes share their adapters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub receiver: Option<Passed>,
    /// Primitives narrower than `int` are listed as `int`.
    pub parameters: Vec<Passed>,
    pub result: Passed,
    /// Whether a vtable, a selector table or an inline cache can lead to the method. If not, it needs no receiver-only
    /// entry, and that convention is the all-references one.
    pub is_dispatched: bool,
}

impl Shape {
    /// The receiver and the parameters, as they travel to this entry.
    pub fn arguments(&self, entry: crate::EntryKind) -> impl Iterator<Item = Passed> {
        let is_needed = self.is_dispatched || entry != crate::EntryKind::ReceiverOnly;
        let entry = if is_needed { entry } else { crate::EntryKind::AllReferences };
        let as_fields_if =
            |keep: bool| move |passed: Passed| if keep { passed } else { Passed::Plain(passed.basic_type()) };
        let receiver = self.receiver.map(as_fields_if(entry == crate::EntryKind::Normal));
        receiver
            .into_iter()
            .chain(self.parameters.iter().copied().map(as_fields_if(entry != crate::EntryKind::AllReferences)))
    }

    pub fn has_values(&self) -> bool {
        self.receiver
            .iter()
            .chain(&self.parameters)
            .chain([&self.result])
            .any(|passed| matches!(passed, Passed::Fields(_)))
    }

    /// Whether a dispatch slot of this shape can hold a method of the other without a bridge.
    pub fn dispatches_like(&self, other: &Self) -> bool {
        self.parameters == other.parameters && self.result == other.result
    }
}
