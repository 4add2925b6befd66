//! The objects of ciphers and digests, as a stub gets them.

use std::marker::PhantomData;

use classfile::BasicType;
use heap::RawObject;
use metadata::known::KnownClass;
use metadata::{Class, Field};
use mutator::{Primitive, barriers};

use super::array::Array;
use super::class_of;

/// The address of an object, which is not null and does not move during `'call`, the call of a stub.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Instance<'call>(RawObject, PhantomData<&'call ()>);

impl<'call> Instance<'call> {
    fn class(&self) -> &Class {
        // SAFETY: it is an object.
        unsafe { class_of(&self.0) }
    }

    /// Whether its class is this one of the boot loader, or extends it.
    pub fn is_a(self, class: &KnownClass) -> bool {
        self.class().ancestry().any(|own| own.name() == class.name() && own.loader().is_boot())
    }

    /// The address of a field of this type, which the object must have.
    fn place<T>(self, field: &Field, ty: BasicType) -> *mut T {
        assert!(field.basic_type() == ty && self.class().is_subtype_of(field.holder()));
        debug_assert_eq!(field.displacement(), 0);
        self.0.field(field.offset as usize)
    }

    pub fn object(self, field: &Field) -> Option<Self> {
        self.place::<u8>(field, BasicType::Reference);
        // SAFETY: the object has a reference there.
        let held = unsafe { barriers::load(self.0.slot(field.offset as usize)) };
        (!held.is_null()).then_some(Self(held, PhantomData))
    }

    /// `None` if the field is null or holds anything but an array of `T`.
    pub fn array<T: Primitive>(self, field: &Field) -> Option<Array<'call, T>> {
        let is_array = |held: &Instance| held.class().component().map(Class::basic_type) == Some(T::TYPE);
        let held = self.object(field).filter(is_array)?;
        // SAFETY: it is an array of `T`, and nothing collects during `'call`.
        Some(unsafe { Array::from_raw(held.0) })
    }

    pub fn int(self, field: &Field) -> i32 {
        // SAFETY: the object has an `int` there.
        unsafe { self.place::<i32>(field, BasicType::Int).read() }
    }

    #[cfg_attr(target_arch = "aarch64", expect(dead_code, reason = "no stub for this CPU writes a field"))]
    pub fn set_int(self, field: &Field, value: i32) {
        // SAFETY: as above.
        unsafe { self.place::<i32>(field, BasicType::Int).write(value) }
    }
}
