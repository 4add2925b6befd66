//! `==` and identity hash, for identity objects and for values (JEP 401).
//!
//! Both descend through nested values with a work list, so depth costs no stack. Neither collects.

use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType;
use layout::MarkWord;

use crate::{Object, Thread};

/// Java's `==`.
pub fn substitutable(left: Option<&Object>, right: Option<&Object>) -> bool {
    let mut pending = Vec::new();
    if !compare_shallowly(left, right, &mut pending) {
        return false;
    }
    while let Some((left, right)) = pending.pop() {
        if !compare_shallowly(left.as_ref(), right.as_ref(), &mut pending) {
            return false;
        }
    }
    true
}

type Pair = (Option<Object>, Option<Object>);

/// Compares all but the reference fields of two values, which it adds to `pending`.
fn compare_shallowly(left: Option<&Object>, right: Option<&Object>, pending: &mut Vec<Pair>) -> bool {
    let (Some(left), Some(right)) = (left, right) else { return left.is_none() && right.is_none() };
    if left.is_same(right) {
        return true;
    }
    if !left.is_value() || left.class() != right.class() {
        return false;
    }
    left.class().instance_fields().all(|field| match field.basic_type() {
        BasicType::Reference => {
            pending.push((left.reference(field), right.reference(field)));
            true
        }
        _ => left.primitive_bits(field) == right.primitive_bits(field),
    })
}

/// `System.identityHashCode`. It is never zero or negative.
pub fn identity_hash(thread: &Thread, object: &Object) -> u32 {
    if object.is_value() { value_hash(thread, object) } else { assigned_hash(thread, object) }
}

fn assigned_hash(thread: &Thread, object: &Object) -> u32 {
    let assign = |mark| (MarkWord(mark).hash() == 0).then(|| MarkWord(mark).with_hash(thread.next_identity_hash()).0);
    let _already_assigned = object.with_mark(|mark| mark.fetch_update(Relaxed, Relaxed, assign));
    object.mark().hash()
}

/// The hash of the class's mirror, with each field mixed in.
fn value_hash(thread: &Thread, value: &Object) -> u32 {
    let mix = |hash: u32, word: u32| (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b1);
    let mut hash = None;
    let mut add = |word: u32| hash = Some(hash.map_or(word, |hash| mix(hash, word)));
    let mut pending = vec![value.clone()];
    while let Some(value) = pending.pop() {
        add(assigned_hash(thread, &value.class().mirror(thread)));
        for field in value.class().instance_fields() {
            if field.basic_type() != BasicType::Reference {
                let bits = value.primitive_bits(field);
                add(bits as u32 ^ mix(0, (bits >> 32) as u32));
                continue;
            }
            match value.reference(field) {
                Some(nested) if nested.is_value() => pending.push(nested),
                other => add(other.map_or(0, |object| assigned_hash(thread, &object))),
            }
        }
    }
    hash.map_or(1, |hash| ((hash ^ hash >> 31) & MarkWord::HASH_MASK).max(1))
}
