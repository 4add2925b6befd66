//! Which of the numbers that the compiler reads from constant objects may be saved as part of the code.
//!
//! A `static final` field can hold anything that the program has come by: a key, a seed, a setting. So of a program's
//! objects only booleans are saved, which say no more than a branch's profile, and the sizes of its tables. The library adds
//! the offsets, counts and masks of its own structures.

use classfile::BasicType;
use metadata::{Class, Field, model};
use mutator::Object;

use crate::constants::mirrored_class;

const LARGEST_SMALL_NUMBER: u64 = 1024;

/// Whose objects describe code: classes, enums, method handles and the like.
const STRUCTURAL_PACKAGES: [&str; 3] = ["java/lang", "jdk/internal", "sun/invoke"];

pub(super) fn may_save(object: &Object, offset: u32, ty: BasicType, number: i64) -> bool {
    let size = number.unsigned_abs();
    let is_plain = size <= LARGEST_SMALL_NUMBER || size.is_power_of_two() || (size + 1).is_power_of_two();
    ty == BasicType::Boolean || is_plain && is_structural(object, offset)
}

fn is_structural(object: &Object, offset: u32) -> bool {
    if object.element_type().is_some() {
        return offset == model().array_length_offset();
    }
    let statics = mirrored_class(object).into_iter().flat_map(Class::fields).filter(|field| field.flags.is_static());
    let is_of_library = |field: &Field| {
        let (holder, name) = (field.holder(), field.name());
        // Those of boxes, of strings and of bound method handles.
        let is_payload = name == "value" || name == "hash" || name.starts_with("arg");
        let describes_code = STRUCTURAL_PACKAGES.iter().any(|package| holder.name().starts_with(package));
        holder.loader().is_boot() && (field.flags.is_static() || describes_code && !is_payload)
    };
    statics.chain(object.class().instance_fields()).find(|field| field.offset == offset).is_some_and(is_of_library)
}
