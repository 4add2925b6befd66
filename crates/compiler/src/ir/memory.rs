//! How a node describes a memory access: its address, its alias class and its ordering.

use abi::code_metadata::Storage;

/// An alias class. Accesses of different classes never overlap, unless one is [`Alias::Any`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Alias {
    /// Never changes once it can be read.
    Immutable,
    /// An array's length, which is immutable and not negative.
    Length,
    /// The instance or static fields that have this number, which by default is their offset.
    Field(i32),
    /// The elements of arrays with this storage.
    Element(Storage),
    /// The fields of the current thread. They change only in a call, which may return on another carrier thread.
    CurrentThread,
    /// The owner words of objects with guarded flat slots. A loaded one stays valid until a call.
    OwnerWord,
    /// Memory outside the heap, as `Unsafe` writes it.
    OffHeap,
    /// Overlaps everything. The access is never moved or removed.
    Any,
}

impl Alias {
    /// Whether the class is mutable memory that only stores of the same class, or of [`Alias::Any`], can change.
    pub fn is_tracked(self) -> bool {
        !matches!(self, Alias::Immutable | Alias::Length | Alias::Any)
    }
}

/// The memory at `base + index * scale + offset`. An access's arguments start with `(base, index)`.
///
/// `base` is a `Ref` or an `I64`; a null `Ref` counts as zero. `index` is an `I64`, or an `I32` that is not negative,
/// and is the constant zero where there is none. Either may be a constant of any size. No access faults.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub storage: Storage,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    pub offset: i32,
    pub alias: Alias,
    /// Valid only under conditions that the graph does not show, so never hoisted.
    pub pinned: bool,
}

impl Access {
    /// For the bits of that byte that no frame sees change.
    pub const LOW_BYTE_OF_MARK: Access = Access::new(Storage::U8, layout::MarkWord::OFFSET as i32, Alias::Immutable);

    pub const fn new(storage: Storage, offset: i32, alias: Alias) -> Access {
        Access { storage, scale: 1, offset, alias, pinned: false }
    }
}

/// Each is a full fence, and gives the old contents.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum AtomicOp {
    /// `(base, index, expected, new)`. References compare by address.
    CompareExchange,
    /// `(base, index, new)`.
    Exchange,
    /// `(base, index, delta)`. Integers only.
    Add,
}

/// What other threads must see in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum Fence {
    Acquire,
    Release,
    Full,
    /// Earlier stores come before whatever next shows an object to another thread. Every allocation implies one that
    /// lasts until then, so it also covers the stores that fill the object.
    Freeze,
    /// As `Acquire`, but only for loads of [`Alias::Any`], as in a seqlock's reader. Other loads may be reused across it.
    Loads,
    /// A turn of a busy wait. It orders nothing for the CPU, but no load is reused across it.
    SpinWait,
}
