//! The machine types of values, and what is known of a reference beyond its machine type.

use abi::code_metadata::Storage;
use classfile::BasicType;
use vmdata::{LowAddress, Part};

/// The machine type of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum Type {
    /// The node has no result.
    Void,
    I32,
    /// Also the address of metadata, such as a class or a method.
    I64,
    F32,
    F64,
    /// Null or the full address of an object.
    Ref,
    /// A value's extra word or tagged result: zero, odd, or else a reference.
    Word,
    /// Numbers in [lanes](super::vector).
    Vector,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    pub fn of_basic(ty: BasicType) -> Type {
        match ty {
            BasicType::Void => Type::Void,
            BasicType::Long => Type::I64,
            BasicType::Float => Type::F32,
            BasicType::Double => Type::F64,
            BasicType::Reference => Type::Ref,
            _ => Type::I32,
        }
    }

    pub fn of_part(part: Part) -> Type {
        match part {
            Part::Plain(ty) => Type::of_basic(ty),
            Part::ValueWord => Type::Word,
        }
    }

    /// The type that a load from `storage` gives and a store to it takes.
    pub fn of(storage: Storage) -> Type {
        match storage {
            Storage::I8 | Storage::U8 | Storage::I16 | Storage::U16 | Storage::I32 => Type::I32,
            Storage::I64 | Storage::U32 => Type::I64,
            Storage::F32 => Type::F32,
            Storage::F64 => Type::F64,
            Storage::Ref | Storage::Root => Type::Ref,
        }
    }
}

/// How a field or element of this type is stored.
pub fn storage_of(ty: BasicType) -> Storage {
    match ty {
        BasicType::Boolean | BasicType::Byte | BasicType::Void => Storage::I8,
        BasicType::Char => Storage::U16,
        BasicType::Short => Storage::I16,
        BasicType::Int => Storage::I32,
        BasicType::Long => Storage::I64,
        BasicType::Float => Storage::F32,
        BasicType::Double => Storage::F64,
        BasicType::Reference => Storage::Ref,
    }
}

/// What is known of a reference. The class says nothing of null.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct RefType {
    pub class: Option<LowAddress>,
    pub exact: bool,
    pub non_null: bool,
}

impl RefType {
    pub const NON_NULL: RefType = RefType { class: None, exact: false, non_null: true };

    pub fn instance(class: LowAddress) -> RefType {
        RefType { class: Some(class), exact: true, non_null: true }
    }

    pub fn exact_class(self) -> Option<LowAddress> {
        self.class.filter(|_| self.exact)
    }
}
