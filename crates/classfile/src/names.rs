//! The grammar of names (JVMS 4.2) and of field descriptors (4.3.2). An array class is named by its descriptor.

use crate::{BasicType, Utf8};

const MAX_DIMENSIONS: usize = 255;

pub const CONSTRUCTOR: Utf8<'static> = Utf8::new("<init>");
pub const CLASS_INITIALIZER: Utf8<'static> = Utf8::new("<clinit>");
pub const OBJECT: Utf8<'static> = Utf8::new("java/lang/Object");

fn is_unqualified(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

/// Whether `name` may name a field, a local variable or a record component.
pub fn is_field_name(name: Utf8) -> bool {
    is_unqualified(name.0)
}

pub fn is_method_name(name: Utf8) -> bool {
    let has_brackets = name.0.iter().any(|byte| matches!(byte, b'<' | b'>'));
    if has_brackets { name == CONSTRUCTOR || name == CLASS_INITIALIZER } else { is_unqualified(name.0) }
}

/// Whether `name` is the internal name of a class or interface, such as `java/lang/String`.
pub fn is_class_name(name: Utf8) -> bool {
    name.0.split(|&byte| byte == b'/').all(is_unqualified)
}

pub(crate) fn is_field_descriptor(text: Utf8) -> bool {
    let dimensions = text.0.iter().take_while(|&&byte| byte == b'[').count();
    let has_element = match &text.0[dimensions..] {
        [b'L', name @ .., b';'] => is_class_name(Utf8(name)),
        [b'L' | b'V'] => false,
        [letter] => BasicType::from_descriptor_char(*letter).is_some(),
        _ => false,
    };
    has_element && dimensions <= MAX_DIMENSIONS
}

/// Whether `name` may appear in a `Class` constant.
pub fn is_class_or_array_name(name: Utf8) -> bool {
    if name.starts_with("[") { is_field_descriptor(name) } else { is_class_name(name) }
}

/// The package of an internal class name, with slashes; empty for the unnamed package.
pub fn package_of(class: Utf8) -> Utf8 {
    Utf8(&class.0[..memchr::memrchr(b'/', class.0).unwrap_or(0)])
}
