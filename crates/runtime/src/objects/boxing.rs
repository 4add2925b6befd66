//! Primitives in their wrapper classes.

use classfile::BasicType;
use metadata::known::{KnownClass, KnownField};
use metadata::known_classes;
use mutator::{Argument, Instances, Object, Result, Thread, Value};

use crate::loading::LoadingKnown;

known_classes! {
    boolean = "java/lang/Boolean" { field VALUE = "value"; }
    byte = "java/lang/Byte" { field VALUE = "value"; }
    character = "java/lang/Character" { field VALUE = "value"; }
    short = "java/lang/Short" { field VALUE = "value"; }
    integer = "java/lang/Integer" { field VALUE = "value"; }
    long = "java/lang/Long" { field VALUE = "value"; }
    float = "java/lang/Float" { field VALUE = "value"; }
    double = "java/lang/Double" { field VALUE = "value"; }
}

/// Indexed by `BasicType`.
static WRAPPERS: [(&KnownClass, &KnownField); 8] = [
    (&boolean::CLASS, &boolean::VALUE),
    (&byte::CLASS, &byte::VALUE),
    (&character::CLASS, &character::VALUE),
    (&short::CLASS, &short::VALUE),
    (&integer::CLASS, &integer::VALUE),
    (&long::CLASS, &long::VALUE),
    (&float::CLASS, &float::VALUE),
    (&double::CLASS, &double::VALUE),
];

/// A value of type `ty` as an object: a new wrapper for a primitive, and null for `void`.
pub fn to_object(thread: &mut Thread, ty: BasicType, value: Argument) -> Result<Option<Object>> {
    match value {
        Value::Void => Ok(None),
        Value::Reference(object) => Ok(object.cloned()),
        primitive => {
            let (class, field) = WRAPPERS[ty as usize];
            let wrapper = class.allocate(thread)?;
            wrapper.write(field, primitive);
            Ok(Some(wrapper))
        }
    }
}

/// The type and value in a wrapper.
pub fn unbox(object: &Object) -> Option<(BasicType, Value)> {
    let (_, field) = WRAPPERS.iter().find(|(class, _)| class.is_instance(object))?;
    Some((field.basic_type(), object.read(field)))
}
