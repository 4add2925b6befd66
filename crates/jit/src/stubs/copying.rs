//! The stubs that copy between arrays.

use classfile::BasicType;
use heap::RawObject;
use metadata::{Class, model};
use mutator::barriers::copy_whole_elements;
use mutator::{barriers, flat};
use vmdata::ObjectMap;

use super::class_of;

pub unsafe extern "C" fn move_elements(to: *mut u8, from: *mut u8, bytes: usize) {
    // SAFETY: compiled code has checked both ranges against their arrays.
    unsafe { copy_whole_elements(from, to, bytes) }
}

/// Decides the usual case itself: two arrays of references of one class.
pub unsafe extern "C" fn try_arraycopy(
    from: RawObject,
    from_index: i32,
    to: RawObject,
    to_index: i32,
    count: i32,
) -> i32 {
    let model = model();
    if from.is_null() || to.is_null() || from_index | to_index < 0 || count as usize > vmdata::MOST_UNPOLLED_ELEMENTS {
        return 0;
    }
    // SAFETY: both are objects.
    let (source, target) = unsafe { (class_of(&from), class_of(&to)) };
    if !source.is_array() || !target.is_array() {
        return 0;
    }
    let (from_index, to_index, count) = (from_index as usize, to_index as usize, count as usize);
    // SAFETY: both are arrays.
    if unsafe { from_index + count > from.array_length(model) || to_index + count > to.array_length(model) } {
        return 0;
    }
    let is_plain = matches!(source.head.object_map, ObjectMap::Array { element: BasicType::Reference })
        && !source.storage.array().is_special();
    if source != target || !is_plain {
        // SAFETY: both are arrays that have these ranges.
        return unsafe { copy_unlike([source, target], (from, from_index), (to, to_index), count) };
    }
    let (base, size) = (model.array_base(BasicType::Reference) as usize, model.reference_size() as usize);
    // SAFETY: both ranges are inside their arrays, and the target may hold whatever the source does.
    unsafe {
        barriers::copy(BasicType::Reference, (from, base + from_index * size), (to, base + to_index * size), count)
    };
    1
}

/// # Safety
/// Both are arrays of these classes, and have these ranges.
#[inline(never)]
unsafe fn copy_unlike(
    [source, target]: [&Class; 2],
    (from, from_index): (RawObject, usize),
    (to, to_index): (RawObject, usize),
    count: usize,
) -> i32 {
    if source.storage.array().is_special() || target.storage.array().is_special() {
        // SAFETY: the caller's promise.
        return unsafe { flat::try_copy_alike([source, target], (from, from_index), (to, to_index), count) }.into();
    }
    let (model, element) = (model(), source.component().expect("an array").basic_type());
    let size = model.size_of(element) as usize;
    let offset_of = |index: usize| model.array_base(element) as usize + index * size;
    if !source.is_subtype_of(target) {
        let wanted = target.component().filter(|wanted| element.is_reference() && !wanted.is_primitive());
        let Some(wanted) = wanted else { return 0 };
        // A copy that stops midway can be repeated from the start, as the arrays are distinct.
        for index in 0..count {
            // SAFETY: both slots are in their arrays, and the element is checked before it is stored.
            unsafe {
                let held = barriers::load(from.slot(offset_of(from_index + index)));
                if !held.is_null() && !class_of(&held).is_subtype_of(wanted) {
                    return 0;
                }
                barriers::store(to.slot(offset_of(to_index + index)), held);
            }
        }
        return 1;
    }
    // SAFETY: both ranges are inside their arrays, and the target may hold whatever the source does.
    unsafe { barriers::copy(element, (from, offset_of(from_index)), (to, offset_of(to_index)), count) };
    1
}
