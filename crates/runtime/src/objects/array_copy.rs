//! `System.arraycopy`, between arrays of any layouts.

use classfile::BasicType;
use mutator::flat::in_safe_order;
use mutator::{Object, Result, Thread};
use vmdata::MOST_UNPOLLED_ELEMENTS;

use super::AnyLayout;
use crate::events;
use crate::events::EventKind;
use crate::exceptions::{ARRAY_INDEX, ARRAY_STORE, Throwing};
use crate::storage;

/// `System.arraycopy`, once both arrays are known not to be null.
pub fn array_copy(
    thread: &mut Thread,
    source: &Object,
    from: i32,
    target: &Object,
    to: i32,
    length: i32,
) -> Result<()> {
    let refuse =
        |thread: &mut Thread, message: String| Err(thread.throw(&ARRAY_STORE, format_args!("arraycopy: {message}")));
    let Some(ty) = source.element_type() else {
        return refuse(thread, format!("source type {} is not an array", source.class()));
    };
    let Some(target_type) = target.element_type() else {
        return refuse(thread, format!("destination type {} is not an array", target.class()));
    };
    let type_name = |ty: BasicType| if ty.is_reference() { "object array" } else { ty.java_name() };
    if ty != target_type {
        return refuse(
            thread,
            format!("type mismatch: can not copy {}[] into {}[]", type_name(ty), type_name(target_type)),
        );
    }
    if let Some(problem) = range_problem(type_name(ty), [(source, from), (target, to)], length) {
        return Err(thread.throw(&ARRAY_INDEX, format_args!("arraycopy: {problem}")));
    }
    let [found, wanted] = [source, target].map(|array| array.class().component().expect("an array"));
    let admits = |element: &Object| element.class().is_subtype_of(wanted);
    if copy_polling(thread, (source, from as usize), (target, to as usize), length as usize, admits)? {
        Ok(())
    } else if wanted.is_subtype_of(found) {
        refuse(
            thread,
            format!(
                "element type mismatch: can not cast one of the elements of {found}[] to the type of the destination \
                 array, {wanted}"
            ),
        )
    } else {
        refuse(thread, format!("type mismatch: can not copy {found}[] into {wanted}[]"))
    }
}

fn range_problem(type_name: &str, arrays: [(&Object, i32); 2], length: i32) -> Option<String> {
    let roles = || ["source", "destination"].into_iter().zip(arrays);
    let describe = |prefix: &str, role: &str, index: i64, array: &Object| {
        format!("{prefix}{role} index {index} out of bounds for {type_name}[{}]", array.length())
    };
    if let Some((role, (array, start))) = roles().find(|(_, (_, start))| *start < 0) {
        return Some(describe("", role, start.into(), array));
    }
    if length < 0 {
        return Some(format!("length {length} is negative"));
    }
    roles().find_map(|(role, (array, start))| {
        let end = i64::from(start) + i64::from(length);
        (end > array.length() as i64).then(|| describe("last ", role, end, array))
    })
}

/// Copies elements between checked ranges of arrays with any layouts. It stops at the first element
/// that `admits` refuses, and says whether there was none.
pub(super) fn copy_polling(
    thread: &mut Thread,
    (source, from): (&Object, usize),
    (target, to): (&Object, usize),
    count: usize,
    admits: impl Fn(&Object) -> bool,
) -> Result<bool> {
    /// Flat elements are wide, and checked ones slow.
    const RUN: usize = MOST_UNPOLLED_ELEMENTS / 8;
    for run in in_safe_order(from, to, count.div_ceil(RUN), source.is_same(target)) {
        let (from, to, length) = (from + run * RUN, to + run * RUN, RUN.min(count - run * RUN));
        let is_special = source.mark().is_special_array() || target.mark().is_special_array();
        if !is_special && source.class().is_subtype_of(target.class()) {
            source.copy_elements(from, target, to, length);
        } else if !copy_between_layouts(thread, (source, from), (target, to), length, &admits)? {
            return Ok(false);
        }
        if count > RUN {
            thread.poll();
        }
    }
    Ok(true)
}

fn copy_between_layouts(
    thread: &mut Thread,
    (source, from): (&Object, usize),
    (target, to): (&Object, usize),
    count: usize,
    admits: impl Fn(&Object) -> bool,
) -> Result<bool> {
    if source.copy_flat_elements(thread, from, target, to, count) {
        return Ok(true);
    }
    if !target.mark().is_special_array() {
        storage::charge_copying_out(thread, source, count);
    }
    let unflattens = source.class().storage.array().flat.is_some()
        && !target.mark().is_special_array()
        && !events::is_wanted(EventKind::ValueCopied);
    let flattens = source.class().storage.array().flat.is_none() && target.class().storage.array().flat.is_some();
    let mut order = in_safe_order(from, to, count, source.is_same(target));
    while let Some(index) = order.next() {
        let element = source.load_element(thread, from + index)?;
        if !element.as_ref().is_none_or(&admits) {
            return Ok(false);
        }
        target.store_element(thread, to + index, element.as_ref())?;
        // The values of a flat array have one class, so once one has passed the store check, the rest need none.
        let next = index + 1;
        let done = match element {
            Some(_) if unflattens => source.unflatten_elements(thread, from + next, target, to + next, count - next),
            _ if flattens => source.flatten_elements(thread, from + next, target, to + next, count - next),
            _ => 0,
        };
        order.by_ref().take(done).for_each(drop);
    }
    Ok(true)
}
