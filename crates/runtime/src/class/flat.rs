//! Decides which fields and arrays hold their values flat.
//!
//! A field's layout is fixed when its holder is defined. An array's layout belongs to the instance: each layout other than
//! plain references has a *variant* class, a subtype of the declared array class that shares its name and mirror.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use classfile::{BasicType, ClassFile, FieldFlags, Utf8};
use layout::flat::{self, FlatLayout, Protocol};

use super::{Annotations, Class, Field, Loader};
use crate::exceptions::VIRTUAL_MACHINE_ERROR;
use crate::memory::flat::{Drawback, Sharing};
use crate::{Result, Thread, vm};

/// The classes of fields are not loaded early beneath more pending definitions than this, which bounds the recursion.
const MAX_PENDING_DEFINITIONS: usize = 48;

/// A primitive or a reference in an instance.
#[derive(Clone, Copy)]
pub struct Cell {
    pub offset: u32,
    pub ty: BasicType,
    /// The innermost field that it is, or whose marker or packed word it is.
    pub field: &'static Field,
}

/// A field, or the elements of an array, that holds values of `class` flat.
pub struct Flat {
    pub class: &'static Class,
    pub layout: FlatLayout,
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

/// How an array holds its elements.
#[derive(Clone, Copy, Default)]
pub struct ArrayStorage {
    pub flat: Option<&'static Flat>,
    pub is_null_restricted: bool,
}

impl ArrayStorage {
    /// Whether accesses differ from those of any `Object[]`. The mark of such an array says so.
    pub fn is_special(self) -> bool {
        self.flat.is_some() || self.is_null_restricted
    }
}

/// What flat storage keeps for a class.
#[derive(Default)]
pub struct Storage {
    pub array: ArrayStorage,
    /// The offset of the owner word in an instance that has guarded slots.
    pub owner: Option<u32>,
    pub(crate) sharing: Sharing,
    /// Of a value class: how many arrays got references for each [`Drawback`].
    unflattened_arrays: [AtomicU32; 3],
    cells: OnceLock<&'static [Cell]>,
    elements: OnceLock<std::result::Result<&'static Flat, NotFlat>>,
    /// Of a declared array class: flat, flat and null-restricted, and null-restricted references.
    variants: [OnceLock<&'static Class>; 3],
}

impl Storage {
    pub(crate) fn arrays_with(&self, drawback: Drawback) -> &AtomicU32 {
        &self.unflattened_arrays[drawback as usize]
    }

    /// Whether a line has got references for its arrays of this value class, because of how they are used.
    pub(crate) fn is_steered(&self) -> bool {
        [Drawback::ReadAsObjects, Drawback::MostlyNull].into_iter().any(|it| self.arrays_with(it).load(Relaxed) > 0)
    }
}

/// The class of a field that is to be flat, and how its accesses stay whole.
pub(super) type Plan = std::result::Result<(&'static Class, Protocol), NotFlat>;

/// A field of a class that is being defined.
pub(super) fn plan_field(
    thread: &Thread,
    loader: &'static Loader,
    file: &'static ClassFile<'static>,
    field: &classfile::Field<'static>,
    annotations: Annotations,
    is_hidden: bool,
) -> Result<Plan> {
    let is_strict = field.flags.contains(FieldFlags::STRICT_INIT | FieldFlags::FINAL);
    let obstacle = match field.descriptor.class_name().filter(|_| !field.descriptor.is_array()) {
        None => NotFlat::NoValue,
        _ if !vm().config.flatten_fields => NotFlat::TurnedOff,
        _ if field.flags.is_static() => NotFlat::Static,
        _ if field.flags.contains(FieldFlags::VOLATILE) => NotFlat::Volatile,
        _ if annotations.contains(Annotations::STABLE) || is_hidden && !is_strict => NotFlat::Constant,
        _ if !file.loadable_descriptors.contains(&field.descriptor) => NotFlat::NotListed,
        Some(name) => match load_early(thread, loader, name)? {
            None => NotFlat::LoadedLate,
            Some(class) if !class.is_concrete_value_class() => NotFlat::NoValue,
            Some(class) => match Protocol::choose(vm().model, &class.cell_types(), is_strict) {
                Some(protocol) => return Ok(Ok((class, protocol))),
                None => NotFlat::TooWide,
            },
        },
    };
    Ok(Err(obstacle))
}

/// Failing to load the class is no error here.
fn load_early(thread: &Thread, loader: &'static Loader, name: Utf8) -> Result<Option<&'static Class>> {
    let pending = thread.defining.borrow();
    if pending.len() > MAX_PENDING_DEFINITIONS || pending.iter().any(|&(defined, _)| defined == name) {
        return Ok(None);
    }
    drop(pending);
    loader
        .load(thread, name)
        .or_else(|failure| if failure.is(&VIRTUAL_MACHINE_ERROR) { Err(failure) } else { Ok(None) })
}

impl Field {
    /// What the field takes of its holder.
    pub fn cells(&'static self) -> Vec<Cell> {
        let own = |offset, ty| Cell { offset, ty, field: self };
        let Ok(Flat { class, layout }) = self.flat else { return vec![own(self.offset, self.basic_type())] };
        if layout.protocol == Protocol::Packed {
            return vec![own(layout.start, layout.word_type())];
        }
        let inner = class.cells().iter().zip(&layout.positions).map(|(&cell, &offset)| Cell { offset, ..cell });
        std::iter::once(own(layout.marker_offset(0, 1) as u32, flat::MARKER)).chain(inner).collect()
    }
}

impl Class {
    /// All that an instance holds, field by field and inherited ones first, but for its owner word.
    #[inline]
    pub fn cells(&'static self) -> &'static [Cell] {
        self.storage.cells.get_or_init(|| {
            let cells: Vec<_> = self.fields_inherited_first().flat_map(Field::cells).collect();
            self.arena().put_all(cells.into_iter())
        })
    }

    /// The fields of an instance.
    pub(crate) fn fields_inherited_first(&'static self) -> impl Iterator<Item = &'static Field> {
        let ancestors: Vec<_> = self.ancestry().collect();
        ancestors.into_iter().rev().flat_map(Class::all_fields).filter(|field| !field.flags.is_static())
    }

    pub fn cell_types(&'static self) -> Vec<BasicType> {
        self.cells().iter().map(|cell| cell.ty).collect()
    }

    /// How a flat array holds values of this class.
    pub fn flat_elements(&'static self) -> std::result::Result<&'static Flat, NotFlat> {
        *self.storage.elements.get_or_init(|| {
            if !self.is_concrete_value_class() {
                return Err(NotFlat::NoValue);
            }
            if !vm().config.flatten_arrays {
                return Err(NotFlat::TurnedOff);
            }
            let layout = FlatLayout::array(vm().model, &self.cell_types()).ok_or(NotFlat::TooWide)?;
            Ok(self.arena().put(Flat { class: self, layout }))
        })
    }

    /// The class of flat arrays that are declared as this one, if there can be any.
    #[inline]
    pub fn flat_variant(&'static self) -> Option<&'static Class> {
        let component = self.component().filter(|component| component.is_concrete_value_class())?;
        Some(self.variant(ArrayStorage { flat: Some(component.flat_elements().ok()?), is_null_restricted: false }))
    }

    pub fn flat_variant_if_made(&self) -> Option<&'static Class> {
        self.storage.variants[0].get().copied()
    }

    /// The class of arrays with this one's component and the given storage.
    pub fn variant(&'static self, storage: ArrayStorage) -> &'static Class {
        let declared = self.component().and_then(Class::array_class_if_made).expect("an array class");
        let index = match (storage.flat, storage.is_null_restricted) {
            (None, false) => return declared,
            (Some(_), false) => 0,
            (Some(_), true) => 1,
            (None, true) => 2,
        };
        declared.storage.variants[index].get_or_init(|| declared.create_variant(storage))
    }

    /// The flat field of an instance that `Unsafe` knows by this offset.
    pub fn flat_field_at(&'static self, offset: usize) -> Option<&'static Field> {
        self.instance_fields().find(|field| field.flat.is_ok() && field.offset as usize == offset)
    }
}

/// The offset that stands for a flat field. It is odd, as that of no reference is, and differs from field to field.
pub(super) fn hidden_offset(first_cell: u32) -> u32 {
    2 * first_cell + 1
}
