//! The exceptions of the checks that instructions make: null, division, bounds, casts and array stores.
//!
//! Compiled code whose handler drops such an exception makes none. It throws a stand-in, which has only the class, and
//! which no program can see. HotSpot's preallocated exceptions differ in that they reach any handler.

use std::sync::OnceLock;

use code::speculation;
use metadata::Class;
use metadata::known::KnownClass;
use mutator::{Object, Root, Thread, Thrown};
use vmdata::{LowAddress, RuntimeCall};

use super::{ARITHMETIC, ARRAY_INDEX, ARRAY_STORE, CLASS_CAST, NULL_POINTER, Throwing};
use crate::loading::access;
use crate::runtime;

pub(crate) enum FailedCheck<'a> {
    Null,
    Division,
    Bounds { index: i32, length: i32 },
    Cast { actual: &'a Class, wanted: &'a Class },
    ArrayStore(&'a Class),
}

const CHECKS: [(RuntimeCall, &KnownClass); 5] = [
    (RuntimeCall::ThrowNullPointer, &NULL_POINTER),
    (RuntimeCall::ThrowDivisionByZero, &ARITHMETIC),
    (RuntimeCall::ThrowIndexOutOfBounds, &ARRAY_INDEX),
    (RuntimeCall::ThrowClassCast, &CLASS_CAST),
    (RuntimeCall::ThrowArrayStore, &ARRAY_STORE),
];

/// One for each of [`CHECKS`] that has ever failed.
#[derive(Default)]
pub(crate) struct StandIns([OnceLock<Root>; CHECKS.len()]);

/// The root slot of the stand-in for what a runtime call throws, once that has been thrown.
pub fn stand_in(throw: RuntimeCall) -> Option<LowAddress> {
    let index = CHECKS.iter().position(|check| check.0 == throw)?;
    runtime().stand_ins.0[index].get().map(|root| root.address())
}

impl FailedCheck<'_> {
    pub fn throw(self, thread: &mut Thread) -> Thrown {
        speculation::note_failed_check(thread);
        let thrown = match self {
            Self::Null => thread.throw_without_message(&NULL_POINTER),
            Self::Division => thread.throw(&ARITHMETIC, "/ by zero"),
            Self::Bounds { index, length } => {
                thread.throw(&ARRAY_INDEX, format_args!("Index {index} out of bounds for length {length}"))
            }
            Self::Cast { actual, wanted } => {
                let places = access::describe_places(thread, actual, wanted);
                thread.throw(&CLASS_CAST, format_args!("class {actual} cannot be cast to class {wanted} ({places})"))
            }
            Self::ArrayStore(class) => thread.throw(&ARRAY_STORE, class),
        };
        keep_stand_in(thread, thrown.0.class());
        thrown
    }
}

fn keep_stand_in(thread: &mut Thread, class: &Class) {
    let mut slots = CHECKS.iter().zip(&runtime().stand_ins.0);
    if let Some((_, slot)) = slots.find(|(check, slot)| slot.get().is_none() && check.1.if_loaded() == Some(class))
        && let Ok(object) = Object::allocate(thread, class)
    {
        slot.get_or_init(|| Root::new(Some(&object)));
    }
}
