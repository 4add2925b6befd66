//! Guessing the contents of a new `Object[]` from its *model*: the longest `Object[]` that the allocating method was given,
//! or that its receiver has.
//!
//! A method that has one array and makes another mostly copies between them. That is how collections grow and how sorts
//! get their scratch space, so no method needs to be known by name.

use std::cell::Cell;

use classfile::{BasicType, FieldType};
use code::frames::{self, Activation, Frame, FrameKind};
use metadata::Class;
use mutator::{ClassMirror, Kept, Object, Thread};

use super::origins::is_of_application;
use crate::{config, state_of};

/// Reflection makes an array two calls beneath the method that wants it.
const MOST_METHODS: usize = 3;
/// A shorter array says little: it may be one of varargs.
const LEAST_LENGTH: usize = 16;
/// A longer array that holds references has had its chance to be flat, or shares its values with some other structure.
const MOST_SEARCHED_LENGTH: usize = 256;

/// After so many searches in a row have found references, only one in so many is made for a short array.
const PATIENCE: u32 = 16;
const SITES: usize = 13;

/// How many arrays have got references since one did not, by a hash of the return address.
#[derive(Default)]
pub(super) struct Misses([Cell<u32>; SITES]);

pub(super) enum Model {
    /// It holds only values of this class.
    Values(Kept<Class>),
    References,
}

fn is_of_objects(ty: FieldType) -> bool {
    ty.descriptor() == "[Ljava/lang/Object;"
}

impl Model {
    /// For a new array of this length.
    pub fn find(thread: &Thread, length: usize) -> Option<Self> {
        let site = Frame::top(thread).map_or(0, Frame::pc);
        let misses = &state_of(thread).storage.misses.0[site % SITES];
        let count = misses.get();
        misses.set(count.wrapping_add(1));
        // A short array loses little, and if its list grows, a later search makes up for it.
        if length < MOST_SEARCHED_LENGTH
            && count > PATIENCE
            && !count.is_multiple_of(PATIENCE)
            && !config().stresses_storage
        {
            return Some(Self::References);
        }
        let model = Self::array(thread).and_then(|array| Self::of(thread, &array));
        if !matches!(model, Some(Self::References)) {
            misses.set(0);
        }
        model
    }

    /// Whether the model is declared as this class, which could be flat, and holds references.
    pub fn has_references_for(thread: &Thread, class: &Class) -> bool {
        Self::array(thread).is_some_and(|array| array.class() == class)
    }

    fn array(thread: &Thread) -> Option<Object> {
        let (mut longest, mut methods_left) = (None::<Object>, MOST_METHODS);
        let least = if config().stresses_storage { 1 } else { LEAST_LENGTH };
        for (_, frame) in Frame::walk(thread) {
            frames::inspect(frame, |Activation { method, .. }, _, local| {
                if methods_left == 0 {
                    return;
                }
                methods_left = if is_of_application(method) { 0 } else { methods_left - 1 };
                let mut offer = |array: Option<Object>| {
                    let to_beat = longest.as_ref().map_or(least - 1, Object::length);
                    let is_better =
                        |it: &Object| it.element_type() == Some(BasicType::Reference) && it.length() > to_beat;
                    longest = array.filter(is_better).or(longest.take());
                };
                let (holder, mut slot) = (method.holder().original(), u16::from(!method.is_static()));
                let mut fields = holder.instance_fields().filter(|field| is_of_objects(field.descriptor())).peekable();
                let receiver =
                    (slot == 1 && fields.peek().is_some()).then(|| held_by(thread, frame, local(0))).flatten();
                if let Some(receiver) = receiver.filter(|it| it.class().is_subtype_of(holder)) {
                    fields.for_each(|field| offer(receiver.reference(field)));
                }
                for ty in method.descriptor().parameters() {
                    offer(is_of_objects(ty).then(|| held_by(thread, frame, local(slot))).flatten());
                    slot += ty.basic_type().slots() as u16;
                }
            });
            if methods_left == 0 || longest.is_some() {
                break;
            }
        }
        longest
    }

    /// `None` if the array is all null.
    fn of(thread: &Thread, array: &Object) -> Option<Self> {
        if let Some(flat) = array.class().storage.array().flat {
            return Some(Self::Values(flat.class.keep_alive(thread)));
        }
        if array.length() > MOST_SEARCHED_LENGTH || array.was_flat() && !config().stresses_storage {
            return Some(Self::References);
        }
        let first = array.elements().flatten().next()?;
        let may_be_flat = first.class().flat_arrays().is_ok_and(|arrays| arrays.given_up(true).is_none());
        let are_alike = may_be_flat && array.holds_only(first.class());
        Some(if are_alike { Self::Values(first.class().keep_alive(thread)) } else { Self::References })
    }
}

/// The object at an address that was read from a local. The local may be dead, or have been reused for a number.
fn held_by(thread: &Thread, frame: FrameKind, address: usize) -> Option<Object> {
    let mut found = None;
    frame.visit_roots(&mut |slot| {
        if slot.get() == address && found.is_none() {
            // SAFETY: the slot is a root of this thread's own frame.
            found = unsafe { Object::from_slot(thread, slot.as_ptr()) };
        }
    });
    found
}
