//! `==` and identity hash, for identity objects and for values (JEP 401).
//!
//! Both read a value's primitive fields as plain words, which they may since the padding of an object stays zero. They
//! descend through nested values with a work list, so depth costs no stack. Neither collects, so addresses stay good.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use heap::RawObject;
use layout::{MarkWord, ObjectModel, ReferenceRange, ValueHash};
use smallvec::SmallVec;
use vmdata::{ClassHead, ObjectMap};

use crate::object::Object;
use crate::thread::Thread;
use crate::{barriers, model};

/// The offset of a reference in an instance, or of four bytes of primitive fields and padding.
enum Word {
    Bits(usize),
    Reference(usize),
}

/// Visits the words after the header of an instance until `visit` returns `false`. Returns whether it accepted them
/// all.
#[inline]
fn all_words(class: &ClassHead, model: ObjectModel, mut visit: impl FnMut(Word) -> bool) -> bool {
    let ObjectMap::Instance { references } = class.object_map else { unreachable!("a value is a plain instance") };
    let size = model.reference_size();
    let mut offset = model.header_size();
    while offset < class.instance_size {
        let covers = |range: &ReferenceRange| offset.wrapping_sub(range.offset) < range.count * size;
        let (word, length) = match references.iter().any(covers) {
            true => (Word::Reference(offset as usize), size),
            false => (Word::Bits(offset as usize), size_of::<u32>() as u32),
        };
        if !visit(word) {
            return false;
        }
        offset += length;
    }
    true
}

/// Java's `==`.
pub fn substitutable(left: Option<&Object>, right: Option<&Object>) -> bool {
    // SAFETY: handles hold objects.
    unsafe { substitutable_at(Object::current_or_null(left), Object::current_or_null(right)) }
}

/// # Safety
/// Both are null or objects, and the thread is running.
#[inline]
pub unsafe fn substitutable_at(mut left: RawObject, mut right: RawObject) -> bool {
    let model = model();
    let mut pending = SmallVec::<[(RawObject, RawObject); 8]>::new();
    loop {
        // SAFETY: the caller's promise, and fields are read only where the objects' one class has them.
        let is_alike = unsafe {
            left == right
                || !left.is_null()
                    && !right.is_null()
                    && left.mark().is_value()
                    && std::ptr::eq(left.class(model), right.class(model))
                    && all_words(left.class(model), model, |word| match word {
                        Word::Bits(offset) => left.field::<u32>(offset).read() == right.field::<u32>(offset).read(),
                        Word::Reference(offset) => {
                            pending.push((barriers::load(left.slot(offset)), barriers::load(right.slot(offset))));
                            true
                        }
                    })
        };
        match pending.pop() {
            Some(next) if is_alike => (left, right) = next,
            _ => return is_alike,
        }
    }
}

impl Object {
    /// Stores `new` if the slot holds what is `==` to `expected`, and returns what it held.
    ///
    /// # Safety
    /// The object has a reference at this offset.
    pub unsafe fn compare_and_exchange_at(
        &self,
        offset: usize,
        expected: Option<&Object>,
        new: Option<&Object>,
    ) -> Option<Object> {
        let slot = self.current().slot(offset);
        // SAFETY: the caller's promise.
        let held: RawObject = unsafe {
            let mut tried = Self::current_or_null(expected);
            loop {
                let held = barriers::compare_and_exchange(slot, tried, Self::current_or_null(new));
                // It may be another heap copy of the expected value.
                if held == tried || !substitutable_at(held, tried) {
                    break held;
                }
                tried = held;
            }
        };
        // SAFETY: a reference slot holds an object or null.
        unsafe { self.another(held) }
    }
}

/// `System.identityHashCode`. It is never zero or negative.
pub fn identity_hash(thread: &Thread, object: &Object) -> u32 {
    // SAFETY: a handle holds an object.
    unsafe { identity_hash_at(thread, object.current()) }
}

/// The hash of an identity object, if one has been assigned.
pub fn assigned_identity_hash(object: &Object) -> Option<u32> {
    Some(object.mark().hash()).filter(|&hash| hash != 0 && !object.is_value())
}

/// Gives an identity object this hash if it has none yet, and says whether it has it now.
pub fn impose_identity_hash(object: &Object, hash: u32) -> bool {
    !object.is_value() && object.with_mark(|mark| hash_or_assign(mark, || hash)) == hash
}

fn hash_or_assign(mark: &AtomicU64, new_hash: impl Fn() -> u32) -> u32 {
    let assign = |mark| (MarkWord(mark).hash() == 0).then(|| MarkWord(mark).with_hash(new_hash()).0);
    let _already_assigned = mark.fetch_update(Relaxed, Relaxed, assign);
    MarkWord(mark.load(Relaxed)).hash()
}

/// # Safety
/// `object` is an object, and the thread is running. The same goes for the two functions below.
pub unsafe fn identity_hash_at(thread: &Thread, object: RawObject) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { if object.mark().is_value() { value_hash(thread, object) } else { assigned_hash(thread, object) } }
}

unsafe fn assigned_hash(thread: &Thread, object: RawObject) -> u32 {
    // SAFETY: the caller's promise.
    hash_or_assign(unsafe { object.mark_cell() }, || thread.next_identity_hash())
}

/// The hash of the class's mirror, with each field mixed in. A value without fields has only zero padding, which mixes
/// to zero, so it has just the hash of its mirror.
unsafe fn value_hash(thread: &Thread, value: RawObject) -> u32 {
    let (model, mut hash) = (model(), ValueHash::default());
    let mut add = |word: u32| hash.add(word);
    // SAFETY: the caller's promise; a class's root slot holds its mirror.
    let hash_of_class = |value: RawObject| unsafe { assigned_hash(thread, *value.class(model).mirror.as_ptr()) };
    let (of_class, mut pending) = (hash_of_class(value), SmallVec::<[RawObject; 8]>::from_slice(&[value]));
    while let Some(value) = pending.pop() {
        // SAFETY: the caller's promise; fields are read where the class has them.
        unsafe {
            all_words(value.class(model), model, |word| {
                match word {
                    Word::Bits(offset) => add(value.field::<u32>(offset).read()),
                    Word::Reference(offset) => match barriers::load(value.slot(offset)) {
                        RawObject::NULL => add(0),
                        nested if nested.mark().is_value() => {
                            add(hash_of_class(nested));
                            pending.push(nested);
                        }
                        other => add(assigned_hash(thread, other)),
                    },
                }
                true
            });
        }
    }
    hash.finish(of_class)
}
