//! Storage that adapts: which arrays start flat, and when flat arrays and fields take the way back to references.
//!
//! A layout is a speculation, as in the storage strategies of V8 and PyPy. No choice made here changes what a program
//! computes. `docs/flat-storage.md` has the rules.

mod budget;
pub(crate) mod contexts;
mod conversion;
mod models;
mod origins;
mod pressure;
mod stress;
mod unloading;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use budget::{charge_copying_out, sample_allocation, sample_runtime_access, sample_shared_store};
use code::dependencies;
pub use conversion::make_room_for;
use locks::{Mutex, rank};
use metadata::{ArrayStorage, Class, Drawback, Flat, FlatArrays, known};
use models::Model;
use mutator::{ClassMirror, Kept, Object, Result, Thread, heap};
use origins::Origin;
pub(crate) use pressure::relieve;
pub(crate) use stress::shake;

use crate::{collection, config};

/// A shorter `Object[]` saves too little by being flat to pay for a call of the runtime.
const LEAST_GENERIC_LENGTH: usize = 64;
/// A flat array up to this size is made whatever the heap holds.
const ALWAYS_FLAT_BYTES: usize = 64 << 10;
/// When so many arrays of a class have got references for one drawback, compiled code gets a chance to forget flat ones.
const COUNTS_TO_REPROFILE: [u32; 3] = [16, 256, 4096];

#[derive(Default)]
pub(crate) struct Storage {
    origins: Mutex<rank::Origins, origins::Origins>,
    budgets: Mutex<rank::Leaf, budget::Budgets>,
    pressure: pressure::Pressure,
    stress: stress::Events,
}

#[derive(Default)]
pub(crate) struct PerThread {
    runtime_accesses: Cell<u32>,
    refills: Cell<u32>,
    misses: models::Misses,
}

/// The shortest `Object[]` that may be flat, if any may.
pub fn least_generic_length() -> Option<usize> {
    let config = config();
    (config.preview && config.flatten_arrays).then_some(if config.stresses_storage { 1 } else { LEAST_GENERIC_LENGTH })
}

/// Whether the runtime picks the layout of arrays that are declared as this class.
pub(crate) fn has_choice(class: &Class) -> bool {
    class.flat_variant().is_some() || least_generic_length().is_some() && is_of_objects(class)
}

fn is_of_objects(class: &Class) -> bool {
    class.component() == Some(known::object::CLASS.loaded())
}

fn arrays_of<'a>(flat: &Flat<'a>) -> &'a FlatArrays<'a> {
    flat.class.flat_arrays().expect("the class has flat arrays")
}

/// An array that is declared as `class`, in the best layout.
pub(crate) fn new_array(thread: &mut Thread, class: &Class, length: usize) -> Result<Object> {
    match class.flat_variant() {
        // Each element that went from a flat scratch array to its model would be put on the heap again.
        Some(_) if length >= origins::LEAST_LENGTH && Model::has_references_for(thread, class) => {
            Object::new_array(thread, class, length)
        }
        Some(variant) => new_array_preferring(thread, variant, length),
        None if least_generic_length().is_some_and(|least| length >= least) && is_of_objects(class) => {
            new_objects(thread, class, length)
        }
        None => Object::new_array(thread, class, length),
    }
}

/// An array of this class or, where flat would be worse, of the same with references.
pub(crate) fn new_array_preferring(thread: &mut Thread, class: &Class, length: usize) -> Result<Object> {
    let Some(flat) = class.storage.array().flat else { return Object::new_array(thread, class, length) };
    let origin = Origin::of(thread, flat.class, length);
    let array = unless(thread, origin.as_ref().and_then(Origin::drawback), class, length)?;
    origin.inspect(|origin| origin.watch(&array, origins::DECLARED));
    Ok(array)
}

/// An `Object[]`, which is flat if its model or its origin says what it is going to hold.
fn new_objects(thread: &mut Thread, class: &Class, length: usize) -> Result<Object> {
    let model = Model::find(thread, length);
    if matches!(model, Some(Model::References)) {
        return Object::new_array(thread, class, length);
    }
    let origin = Origin::of(thread, class, length);
    let (expected, levels): (Option<Kept<Class>>, _) = match model {
        Some(Model::Values(values)) => (Some(values), origins::MODELLED),
        _ => origin.as_ref().and_then(|it| it.expected_class(thread)).map_or((None, 0..0), |it| (Some(it.0), it.1)),
    };
    let variant = expected.as_ref().and_then(|values| values.flat_arrays().ok()?.generic_variant(class));
    if variant.is_some_and(|variant| !variant.loader_data().is_permanent()) {
        collection::precede_markings(unloading::release_emptied_arrays);
    }
    let defeat = origin.as_ref().filter(|_| variant.is_some()).and_then(Origin::defeat);
    let array = unless(thread, defeat, variant.unwrap_or(class), length)?;
    origin.inspect(|origin| origin.watch(&array, levels));
    Ok(array)
}

/// An array of `class` unless that is flat and has a drawback, be it this one or another.
fn unless(thread: &mut Thread, drawback: Option<Drawback>, class: &Class, length: usize) -> Result<Object> {
    let storage = class.storage.array();
    let Some(flat) = storage.flat else { return Object::new_array(thread, class, length) };
    let _kept = flat.class.keep_alive(thread);
    let drawback = (drawback.or_else(|| arrays_of(flat).given_up(class.is_generic_variant())))
        .or_else(|| (!has_room(thread, flat, length)).then_some(Drawback::TooLarge));
    let Some(drawback) = drawback else { return Object::new_array(thread, class, length) };
    let count = arrays_of(flat).unflattened(drawback).fetch_add(1, Relaxed);
    if COUNTS_TO_REPROFILE.contains(&count) && !dependencies::merging_layout(thread, class.address()).is_empty() {
        dependencies::forget_profiled_layout(&thread.stop_the_world(), class.address(), None);
    }
    Object::new_array(thread, class.variant(ArrayStorage { flat: None, ..storage }), length)
}

/// Whether the heap can afford a flat array, which takes all its room at once, even for nulls. An array that does not
/// exist yet cannot take the way back.
fn has_room(thread: &mut Thread, flat: &Flat, length: usize) -> bool {
    let bytes = flat.layout.marker_offset(length, length);
    let fits = |used: usize| used + bytes <= config().heap.max_bytes / 4 * 3;
    let used = || heap().statistics().used_bytes;
    bytes <= ALWAYS_FLAT_BYTES.max(length * metadata::model().reference_size() as usize)
        || fits(used())
        || fits(collection::bytes_after_last_marking()) && {
            collection::collect_until(thread, fits);
            fits(used())
        }
}
