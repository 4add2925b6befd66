//! Verification types (JVMS 4.10.1.2), and their reading from the constant pool.
//!
//! Class names are interned, so a type is a small value and equal types compare equal.

use super::error::Rejection;
use crate::{BasicType, ClassFile, FieldType, MethodDescriptor, Utf8, names};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The type of one local or stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot above a `Long` or a `Double`.
    SecondHalf,
    Null,
    UninitializedThis,
    /// The result of the `new` at this bci, before its constructor.
    Uninitialized(u16),
    Object(ObjectType),
}

/// A class, an interface or an array. Without dimensions the element is a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ObjectType {
    pub dimensions: u8,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Class(ClassId),
    Primitive(BasicType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClassId(u32);

/// Declares the classes that the rules name, with ids that follow `CURRENT`'s.
macro_rules! known_classes {
    ($($constant:ident = $id:literal, $name:expr;)+) => {
        impl ClassId {
            /// The class being verified, unless that is a known class, when it has the known id.
            pub const CURRENT: Self = Self(0);
            $(pub const $constant: Self = Self($id);)+
        }
        const KNOWN_NAMES: &[Utf8] = &[$($name),+];
    };
}

known_classes! {
    OBJECT = 1, names::OBJECT;
    THROWABLE = 2, Utf8::new("java/lang/Throwable");
    STRING = 3, Utf8::new("java/lang/String");
    CLASS = 4, Utf8::new("java/lang/Class");
    METHOD_HANDLE = 5, Utf8::new("java/lang/invoke/MethodHandle");
    METHOD_TYPE = 6, Utf8::new("java/lang/invoke/MethodType");
    CLONEABLE = 7, Utf8::new("java/lang/Cloneable");
    SERIALIZABLE = 8, Utf8::new("java/io/Serializable");
}

impl Type {
    pub const OBJECT: Self = Self::class(ClassId::OBJECT);

    pub const fn class(class: ClassId) -> Self {
        Self::Object(ObjectType { dimensions: 0, element: Element::Class(class) })
    }

    /// The type on the stack of a primitive, or `Object` for a reference.
    pub const fn of(kind: BasicType) -> Self {
        match kind {
            BasicType::Long => Self::Long,
            BasicType::Float => Self::Float,
            BasicType::Double => Self::Double,
            BasicType::Reference => Self::OBJECT,
            BasicType::Void => Self::Top,
            _ => Self::Int,
        }
    }

    pub const fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    pub const fn slots(self) -> usize {
        1 + self.is_wide() as usize
    }

    /// Whether this is any reference, initialized or not.
    pub const fn is_reference(self) -> bool {
        matches!(self, Self::Null | Self::UninitializedThis | Self::Uninitialized(_) | Self::Object(_))
    }

    pub const fn as_class(self) -> Option<ClassId> {
        match self {
            Self::Object(ObjectType { dimensions: 0, element: Element::Class(class) }) => Some(class),
            _ => None,
        }
    }

    pub const fn dimensions(self) -> u8 {
        if let Self::Object(object) = self { object.dimensions } else { 0 }
    }
}

/// The types in a method descriptor.
pub(super) struct Signature {
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
}

/// What a constant's text was found to mean. Each is read once, however often the code names it.
#[derive(Clone)]
enum Reading {
    Unread,
    Single(Type),
    Method(Rc<Signature>),
}

pub(super) struct Types<'a> {
    file: &'a ClassFile<'a>,
    /// The type of `this` once it is initialized.
    pub current: Type,
    names: Vec<Utf8<'a>>,
    ids: FxHashMap<Utf8<'a>, ClassId>,
    readings: Vec<Reading>,
}

impl<'a> Types<'a> {
    pub fn new(file: &'a ClassFile<'a>, is_hidden: bool) -> Self {
        let names: Vec<_> = [file.name].into_iter().chain(KNOWN_NAMES.iter().copied()).collect();
        let ids: FxHashMap<_, _> = names.iter().copied().zip((0..).map(ClassId)).skip(is_hidden.into()).collect();
        let current = Type::class(if is_hidden { ClassId::CURRENT } else { ids[&file.name] });
        let mut readings = vec![Reading::Unread; file.pool.len()];
        readings[usize::from(file.this_class)] = Reading::Single(current);
        Self { file, current, names, ids, readings }
    }

    pub fn name(&self, class: ClassId) -> Utf8<'a> {
        self.names[class.0 as usize]
    }

    fn intern(&mut self, name: Utf8<'a>) -> ClassId {
        *self.ids.entry(name).or_insert_with(|| {
            self.names.push(name);
            ClassId(self.names.len() as u32 - 1)
        })
    }

    pub fn of_descriptor(&mut self, descriptor: FieldType<'a>) -> Type {
        let dimensions = u8::try_from(descriptor.dimensions()).unwrap_or(u8::MAX);
        let element = match descriptor.element().class_name() {
            Some(name) => Element::Class(self.intern(name)),
            None if dimensions > 0 => Element::Primitive(descriptor.element().basic_type()),
            None => return Type::of(descriptor.basic_type()),
        };
        Type::Object(ObjectType { dimensions, element })
    }

    pub fn signature(&mut self, descriptor: MethodDescriptor<'a>) -> Signature {
        let parameters = descriptor.parameters().map(|parameter| self.of_descriptor(parameter)).collect();
        let result = Some(descriptor.result()).filter(|result| result.basic_type() != BasicType::Void);
        Signature { parameters, result: result.map(|result| self.of_descriptor(result)) }
    }

    /// The type that a `Class` constant names.
    pub fn class_at(&mut self, index: u16) -> Result<Type, Rejection> {
        let name = self.file.pool.class_name(index).ok_or_else(|| self.wrong_constant(index))?;
        Ok(self.single(index, |types| {
            if name.starts_with("[") {
                types.of_descriptor(FieldType::new(name))
            } else {
                Type::class(types.intern(name))
            }
        }))
    }

    /// The type of the field or dynamic constant at `index`, which has this descriptor.
    pub fn value_at(&mut self, index: u16, descriptor: Utf8<'a>) -> Type {
        self.single(index, |types| types.of_descriptor(FieldType::new(descriptor)))
    }

    /// The signature of the method or call site at `index`, which has this descriptor.
    pub fn signature_at(&mut self, index: u16, descriptor: Utf8<'a>) -> Rc<Signature> {
        if let Reading::Method(signature) = &self.readings[usize::from(index)] {
            return signature.clone();
        }
        let signature = Rc::new(self.signature(MethodDescriptor::new(descriptor)));
        self.readings[usize::from(index)] = Reading::Method(signature.clone());
        signature
    }

    fn single(&mut self, index: u16, read: impl FnOnce(&mut Self) -> Type) -> Type {
        if let Reading::Single(known) = self.readings[usize::from(index)] {
            return known;
        }
        let found = read(self);
        self.readings[usize::from(index)] = Reading::Single(found);
        found
    }

    #[cold]
    pub fn wrong_constant(&self, index: u16) -> Rejection {
        let class = self.file.name.to_string().replace('/', ".");
        if (1..self.file.pool.len()).contains(&index.into()) {
            Rejection::new(format_args!("Illegal type at constant pool entry {index} in class {class}"))
        } else {
            Rejection::new(format_args!("Illegal constant pool index {index} in class {class}"))
        }
    }

    pub fn describe(&self, described: Type) -> String {
        let word = match described {
            Type::Top => "top",
            Type::Int => "integer",
            Type::Float => "float",
            Type::Long => "long",
            Type::Double => "double",
            Type::SecondHalf => "second half of a long or double",
            Type::Null => "null",
            Type::UninitializedThis => "uninitializedThis",
            Type::Uninitialized(bci) => return format!("uninitialized {bci}"),
            Type::Object(ObjectType { dimensions, element }) => {
                let brackets = "[".repeat(dimensions.into());
                return match element {
                    Element::Class(class) if dimensions == 0 => format!("'{}'", self.name(class)),
                    Element::Class(class) => format!("'{brackets}L{};'", self.name(class)),
                    Element::Primitive(kind) => format!("'{brackets}{}'", char::from(kind.descriptor_char())),
                };
            }
        };
        word.to_owned()
    }
}
