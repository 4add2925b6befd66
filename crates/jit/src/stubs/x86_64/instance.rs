//! The objects of ciphers and digests, as a stub gets them.

use std::cell::Cell;
use std::marker::PhantomData;

use classfile::BasicType;
use heap::RawObject;
use metadata::known::KnownClass;
use metadata::{Class, Field};
use mutator::{Primitive, barriers};

use super::super::array::Array;
use super::super::class_of;

/// An object that is not null, as a stub gets it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Instance(usize);

impl Instance {
    fn class(&self) -> &Class {
        // SAFETY: it is an object.
        unsafe { class_of(RawObject(self.0)) }
    }

    pub fn is_a(self, class: &KnownClass) -> bool {
        self.class().name() == class.name() && self.class().loader().is_boot()
    }

    /// The address of a field of this type, which the object must have.
    fn place<T>(self, field: &Field, ty: BasicType) -> *mut T {
        assert!(field.basic_type() == ty && self.class().is_subtype_of(field.holder()));
        RawObject(self.0).field(field.offset as usize)
    }

    pub fn object(self, field: &Field) -> Option<Instance> {
        self.place::<u8>(field, BasicType::Reference);
        // SAFETY: the object has a reference there.
        let held = unsafe { barriers::load(RawObject(self.0).slot(field.offset as usize)) };
        (!held.is_null()).then_some(Instance(held.0))
    }

    /// `None` too if the field holds anything else than such an array.
    pub fn array<T: Primitive>(self, field: &Field) -> Option<Array<T>> {
        let is_array = |held: &Instance| held.class().component().map(Class::basic_type) == Some(T::TYPE);
        self.object(field).filter(is_array).map(|held| Array(held.0, PhantomData))
    }

    pub fn int(self, field: &Field) -> i32 {
        // SAFETY: the object has an `int` there.
        unsafe { self.place::<i32>(field, BasicType::Int).read() }
    }

    pub fn set_int(self, field: &Field, value: i32) {
        // SAFETY: as above.
        unsafe { self.place::<i32>(field, BasicType::Int).write(value) }
    }
}

impl Array<i8> {
    /// For input and output that may be one array.
    #[inline]
    pub fn cells(&self) -> &[Cell<u8>] {
        // SAFETY: the array stays where it is, any bits are valid, and a cell is laid out as its contents.
        unsafe { &*(self.view::<u8>() as *const [Cell<u8>]) }
    }
}
