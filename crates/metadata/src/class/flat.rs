//! Which fields and arrays hold their values flat.
//!
//! A field's layout is fixed when its holder is defined. An array's layout belongs to the instance: each layout other
//! than plain references has a *variant* class, a subtype of the declared array class that shares its name and mirror.
//! `Object[]` has a *generic* variant for each value class.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use classfile::BasicType;
use layout::flat::{self, FlatLayout, Protocol};
use vmdata::ClassHead;

use super::wide::WideFields;
use super::{Class, Field};
use crate::id::extend;
use crate::low::LowOnce;
use crate::{config, model};

/// A primitive or a reference in an instance.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub offset: u32,
    pub ty: BasicType,
    /// The innermost field that the cell belongs to, as its value, its null marker or its packed word.
    pub field: &'a Field,
}

/// A field, or the elements of an array, that holds values of `class` flat.
pub struct Flat<'a> {
    pub class: &'a Class,
    pub layout: FlatLayout,
    /// For a [wide](super::wide) field, which of a short instance's references stands for it.
    pub short_index: Option<u32>,
    /// See [`Field::displacement`]. Only a packed field has one.
    pub displacement: u32,
}

/// The flat arrays of one value class.
pub struct FlatArrays<'a> {
    pub flat: Flat<'a>,
    generic_variant: OnceLock<&'static Class>,
    /// Why new arrays get references, if they do: those that are declared with the class, and `Object[]`s.
    given_up: [OnceLock<Drawback>; 2],
    /// How many arrays got references for each [`Drawback`].
    unflattened: [AtomicU32; Drawback::COUNT],
    /// See [`copies`](super::copies). Zero until it is needed.
    pub(super) context: AtomicU8,
}

impl FlatArrays<'_> {
    pub fn given_up(&self, is_generic: bool) -> Option<Drawback> {
        self.given_up[usize::from(is_generic)].get().copied()
    }

    pub fn give_up(&self, is_generic: bool, drawback: Drawback) {
        self.given_up[usize::from(is_generic)].get_or_init(|| drawback);
    }

    pub fn unflattened(&self, drawback: Drawback) -> &AtomicU32 {
        &self.unflattened[drawback as usize]
    }

    pub fn generic_variant_if_made(&self) -> Option<&Class> {
        self.generic_variant.get().copied()
    }

    /// An `Object[]` whose elements were smaller than a reference could not take the way back in place.
    pub fn may_be_generic(&self) -> bool {
        self.flat.layout.stride >= model().reference_size()
    }

    /// The class of `Object[]`s that hold these values flat, if there may be any.
    pub fn generic_variant(&self, objects: &Class) -> Option<&Class> {
        self.may_be_generic().then(|| {
            *self.generic_variant.get_or_init(|| {
                // SAFETY: the variant lies in the arena of the value class, as this record does.
                let flat = unsafe { std::mem::transmute::<&Flat, &'static Flat<'static>>(&self.flat) };
                objects.create_variant(ArrayStorage { flat: Some(flat), is_null_restricted: false })
            })
        })
    }
}

/// Why a field or an array holds references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotFlat {
    /// Its type is no concrete value class.
    NoValue,
    TurnedOff,
    Static,
    Volatile,
    /// The compiler folds the field as a constant reference.
    Constant,
    /// The holder's `LoadableDescriptors` lacks the class.
    NotListed,
    /// The class could not be loaded before the holder.
    LoadedLate,
    TooWide,
}

/// Why an array that could be flat holds references.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Drawback {
    TooLarge,
    ReadAsObjects,
    MostlyNull,
    /// It was given an object of another class.
    Mixed,
    /// Threads kept storing to it, each time under a seqlock.
    WrittenShared,
    /// The heap was nearly full, and references take less of it.
    ShortOfMemory,
}

impl Drawback {
    const COUNT: usize = Self::ShortOfMemory as usize + 1;
}

/// How an array holds its elements.
#[derive(Clone, Copy, Default)]
pub struct ArrayStorage<'a> {
    pub flat: Option<&'a Flat<'a>>,
    pub is_null_restricted: bool,
}

impl ArrayStorage<'_> {
    /// Whether accesses differ from those of a plain `Object[]`. A bit in the mark word of such an array says so.
    pub fn is_special(self) -> bool {
        self.flat.is_some() || self.is_null_restricted
    }
}

/// What flat storage keeps for a class.
#[derive(Default)]
pub struct Storage {
    pub(super) array: ArrayStorage<'static>,
    /// The offset of the owner word in an instance that has guarded slots.
    pub owner: Option<u32>,
    /// Whether new instances start without an owner, since they keep passing between threads.
    is_allocated_shared: AtomicBool,
    pub(super) wide: Option<Box<WideFields>>,
    derived: LowOnce<Derived>,
}

/// What few classes are asked for.
#[derive(Default)]
struct Derived {
    cells: OnceLock<&'static [Cell<'static>]>,
    arrays: OnceLock<Result<&'static FlatArrays<'static>, NotFlat>>,
    /// Of a declared array class: flat, flat and null-restricted, and null-restricted references.
    variants: [OnceLock<&'static Class>; 3],
}

impl Storage {
    #[inline]
    pub fn array(&self) -> ArrayStorage<'_> {
        self.array
    }

    #[inline]
    pub fn is_allocated_shared(&self) -> bool {
        self.is_allocated_shared.load(Relaxed)
    }

    pub fn allocate_shared(&self) {
        self.is_allocated_shared.store(true, Relaxed);
    }
}

/// The value class of a field that is to be flat, and the protocol that keeps its accesses from tearing.
pub type FieldPlan<'a> = Result<(&'a Class, Protocol), NotFlat>;

impl Field {
    /// The cells that the field takes up in an instance that is not short.
    pub fn cells(&self) -> Vec<Cell<'_>> {
        let own = |offset, ty| Cell { offset, ty, field: self };
        let Ok(Flat { class, layout, .. }) = self.flat else { return vec![own(self.offset, self.basic_type())] };
        if layout.protocol == Protocol::Packed {
            return vec![own(layout.start, layout.word_type())];
        }
        let inner = class.cells().iter().zip(&layout.positions).map(|(&cell, &offset)| Cell { offset, ..cell });
        std::iter::once(own(layout.marker_offset(0, 1) as u32, flat::MARKER)).chain(inner).collect()
    }
}

impl Class {
    #[inline]
    fn derived(&self) -> &Derived {
        self.storage.derived.get_or_init(|| self.arena().keep(Derived::default()))
    }

    /// All cells of an instance, field by field and inherited ones first. The owner word is not among them.
    #[inline]
    pub fn cells(&self) -> &[Cell<'_>] {
        self.derived().cells.get_or_init(|| {
            // SAFETY: the cells name fields of this class, and of those that it extends or holds flat.
            let cells: Vec<_> = unsafe { extend(self) }.fields_inherited_first().flat_map(Field::cells).collect();
            self.arena().put_all(cells.into_iter())
        })
    }

    /// The instance fields, those of superclasses first.
    pub fn fields_inherited_first(&self) -> impl Iterator<Item = &Field> {
        let ancestors: Vec<_> = self.ancestry().collect();
        ancestors.into_iter().rev().flat_map(Class::all_fields).filter(|field| !field.flags.is_static())
    }

    /// The flat field of an instance that has this offset.
    #[inline]
    pub fn flat_field_at(&self, offset: usize) -> Option<&Field> {
        if self.head.flat_offsets & ClassHead::flat_offset_bit(offset as u32) == 0 {
            return None;
        }
        self.instance_fields().find(|field| field.offset as usize == offset && field.flat.is_ok())
    }

    pub fn cell_types(&self) -> Vec<BasicType> {
        self.cells().iter().map(|cell| cell.ty).collect()
    }

    /// How a flat array holds values of this class.
    pub fn flat_elements(&self) -> Result<&Flat<'_>, NotFlat> {
        self.flat_arrays().map(|arrays| &arrays.flat)
    }

    pub fn flat_arrays(&self) -> Result<&FlatArrays<'_>, NotFlat> {
        if !self.is_concrete_value_class() {
            return Err(NotFlat::NoValue);
        }
        *self.derived().arrays.get_or_init(|| {
            if !config().flatten_arrays {
                return Err(NotFlat::TurnedOff);
            }
            let layout = FlatLayout::array(model(), &self.cell_types()).ok_or(NotFlat::TooWide)?;
            // SAFETY: it lies in the class's own arena.
            let flat = Flat { class: unsafe { extend(self) }, layout, short_index: None, displacement: 0 };
            let (generic_variant, given_up, unflattened, context) = Default::default();
            Ok(self.arena().keep(FlatArrays { flat, generic_variant, given_up, unflattened, context }))
        })
    }

    /// The class of flat arrays that are declared as this one, if there can be any.
    #[inline]
    pub fn flat_variant(&self) -> Option<&Class> {
        let component = self.component().filter(|component| component.is_concrete_value_class())?;
        Some(self.variant(ArrayStorage { flat: Some(component.flat_elements().ok()?), is_null_restricted: false }))
    }

    pub fn flat_variant_if_made(&self) -> Option<&Class> {
        self.storage.derived.get()?.variants[0].get().copied()
    }

    /// Whether some `Object[]` may hold values of this class flat.
    pub fn has_generic_variant(&self) -> bool {
        self.flat_arrays_if_made().is_some_and(|arrays| arrays.generic_variant.get().is_some())
    }

    fn flat_arrays_if_made(&self) -> Option<&'static FlatArrays<'static>> {
        self.storage.derived.get()?.arrays.get()?.ok()
    }

    /// Whether this is a variant of `Object[]`.
    pub fn is_generic_variant(&self) -> bool {
        self.storage.array.flat.is_some_and(|flat| Some(flat.class) != self.component())
    }

    /// The class of arrays with this one's component and the given storage, which is no generic variant.
    pub fn variant(&self, storage: ArrayStorage) -> &Class {
        let declared = self.component().and_then(Class::array_class_if_made).expect("an array class");
        let index = match (storage.flat, storage.is_null_restricted) {
            (None, false) => return declared,
            (Some(_), false) => 0,
            (Some(_), true) => 1,
            (None, true) => 2,
        };
        declared.derived().variants[index].get_or_init(|| {
            // The component's own record of its layout, which lives as long as the variant will.
            let flat =
                storage.flat.and(self.component()).and_then(|component| Some(&component.flat_arrays_if_made()?.flat));
            assert_eq!(flat.is_some(), storage.flat.is_some(), "a flat array has its component's layout");
            declared.create_variant(ArrayStorage { flat, is_null_restricted: storage.is_null_restricted })
        })
    }
}
