//! The part of a class that generated code and the collector read.

use std::sync::atomic::{AtomicU32, AtomicU64};

use classfile::BasicType;
use layout::flat::FlatElements;
use layout::{CLASS_ALIGNMENT, MarkWord, ReferenceRange};

use crate::LowAddress;

/// Lies in low memory at [`CLASS_ALIGNMENT`], and is what an object's header points to.
///
/// Subtype checks use a display of superclasses. `S` is a subtype of `T` if the `u32` at `S + T.display_offset` is `T`.
/// If it is not, and `T.display_offset` is [`Self::NOT_IN_DISPLAY`], then `S`'s selector table has the answer under
/// `T.selector`.
#[repr(C)]
pub struct ClassHead {
    /// The mark of a new instance.
    pub initial_mark: MarkWord,
    /// The class's own address.
    pub address: LowAddress,
    /// The superclasses from `Object` down, this one included, as far as they fit; then zeros.
    pub supers: [LowAddress; Self::DISPLAY_DEPTH],
    /// The offset from a subclass's head at which it lists this class.
    pub display_offset: u32,
    /// This class's key in its subtypes' selector tables.
    pub selector: u32,
    /// The address of an array of `u32`, each the address of a `MethodHead`. Set when the class is linked.
    pub vtable: AtomicU32,
    /// See [`selector_table`].
    pub selector_table: AtomicU64,
    /// The bytes of an instance. Zero for an array class.
    pub instance_size: u32,
    /// The root slot that holds the `java.lang.Class`, inside which the static fields lie.
    pub mirror: LowAddress,
    /// The component class of an array of references.
    pub component: LowAddress,
    /// Where a short instance has the references that stand for its wide flat fields.
    pub short_start: u32,
    /// If not null, a head that the collector uses in place of this one, for objects whose mark has the special bit. It
    /// describes short instances, or names the mirror of a flat `Object[]`'s value class, to keep that alive.
    pub special_view: LowAddress,
    /// Whether `Object`'s constructor registers an instance for finalization.
    pub has_finalizer: bool,
    /// A Bloom filter of the offsets of an instance's flat fields.
    pub flat_offsets: u32,
    pub object_map: ObjectMap,
}

const _: () = assert!(size_of::<ClassHead>() <= CLASS_ALIGNMENT);

impl ClassHead {
    pub const DISPLAY_DEPTH: usize = 8;
    /// The `display_offset` of interfaces, arrays of them and very deep classes. A class still finds itself there.
    pub const NOT_IN_DISPLAY: u32 = std::mem::offset_of!(Self, address) as u32;
    /// Where an array class has its element's `BasicType`: right after the tag of its `object_map`.
    pub const ARRAY_ELEMENT_OFFSET: usize = std::mem::offset_of!(Self, object_map) + size_of::<u8>();

    /// An offset that is shifted right by this, modulo 32, is its bit in [`Self::flat_offsets`].
    pub const FLAT_OFFSETS_SHIFT: u32 = 2;

    pub const fn flat_offset_bit(offset: u32) -> u32 {
        1u32.wrapping_shl(offset >> Self::FLAT_OFFSETS_SHIFT)
    }

    /// A head for [`Self::special_view`].
    pub fn view(&self, instance_size: u32, mirror: LowAddress, object_map: ObjectMap) -> Self {
        Self { vtable: 0.into(), selector_table: 0.into(), instance_size, mirror, object_map, ..*self }
    }

    /// The `display_offset` of a class with `depth` superclasses.
    pub const fn display_offset_at(depth: usize) -> u32 {
        if depth < Self::DISPLAY_DEPTH {
            (std::mem::offset_of!(Self, supers) + depth * size_of::<LowAddress>()) as u32
        } else {
            Self::NOT_IN_DISPLAY
        }
    }
}

/// How the collector finds an object's size and references.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum ObjectMap {
    Instance {
        references: &'static [ReferenceRange],
    },
    Array {
        element: BasicType,
    },
    FlatArray(FlatElements),
    /// A `java.lang.ref.Reference`. `references` leaves out `referent` and `discovered`.
    Reference {
        references: &'static [ReferenceRange],
        strength: ReferenceStrength,
        fields: &'static ReferenceFields,
    },
    /// A `java.lang.Class`, followed by static fields. Its size in bytes is the `u32` at `size_offset`. The static
    /// references start at the class's `instance_size`, and their number is the `u32` at `static_count_offset`.
    Mirror {
        references: &'static [ReferenceRange],
        size_offset: u32,
        static_count_offset: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceStrength {
    Soft,
    Weak,
    Final,
    Phantom,
}

/// The offsets of the fields of `java.lang.ref.Reference` that the collector maintains.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceFields {
    pub referent: u32,
    pub next: u32,
    pub discovered: u32,
}

/// A class's hash table of interface method selections and subtype answers, in place of itables and a list of secondary
/// supertypes. A *selector* is the key of an interface method or of a class.
///
/// The word in the class has the table's address in its low half and a byte mask in its high half. An entry is 8 bytes:
/// a selector in the low half and its answer in the high half, or zero. Selectors are non-zero multiples of 8, so a probe
/// starts at byte `selector & mask` and steps by 8, wrapping, until it finds the selector or an empty entry, of which
/// there always is one. The answer is a `MethodHead` address for a method's selector and 1 or 0 for a class's.
pub mod selector_table {
    pub const ENTRY_SIZE: u32 = 8;
    /// Where the mask lies in the class's word, and the answer in an entry.
    pub const HIGH_HALF_SHIFT: u32 = 32;
}
