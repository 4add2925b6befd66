//! Taking one array the way back, because of what a thread does with it.
//!
//! The world stops, since any thread may be between its test of the array's class and its access.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use code::dependencies;
use code::frames::{CompiledFrame, Frame};
use metadata::{Class, Drawback};
use mutator::flat::{FlatPlace, Unflattener};
use mutator::thread::StoppedWorld;
use mutator::{ClassMirror, Object, Result, Thread};

use super::{arrays_of, budget, origins, pressure};
use crate::collection;
use crate::events::{self, Event};
use crate::exceptions::{HEAP_EXHAUSTED, Throwing};
use crate::heap_walk::HeapWalk;

/// Sees to it that a place of `holder` can take the value, which has passed the array store check.
pub fn make_room_for(thread: &mut Thread, holder: &Object, place: FlatPlace, value: Option<&Object>) -> Result<()> {
    if place.admits(value) || try_converting(thread, holder, Drawback::Mixed) {
        return Ok(());
    }
    pressure::free_all(&mut thread.stop_the_world());
    if try_converting(thread, holder, Drawback::Mixed) { Ok(()) } else { Err(thread.exhausted(HEAP_EXHAUSTED)) }
}

/// Says whether the array holds references afterwards. It stays flat if the heap has no room for its values.
pub(super) fn try_converting(thread: &mut Thread, array: &Object, drawback: Drawback) -> bool {
    let (start, mut world) = (Instant::now(), thread.stop_the_world());
    let Some(flat) = array.class().storage.array().flat else { return true };
    let layout = array.class().address();
    let class = flat.class.keep_alive(world.thread());
    if Unflattener::size_with_references(array).is_none() {
        return false;
    }
    let convert = |world: &StoppedWorld| convert(&mut Unflattener::new(world), array, drawback);
    if !convert(&world) {
        collection::collect_stopped(&mut world, "Flat Array Conversion");
        if !convert(&world) {
            return false;
        }
    }
    if drawback != Drawback::Mixed {
        let reader = Frame::top(world.thread()).and_then(CompiledFrame::of).map(|frame| frame.code);
        dependencies::forget_profiled_layout(&world, layout, reader);
    }
    let has_origin_learned = origins::blame(world.thread(), array, drawback);
    if budget::charge_conversion(&class, drawback, start.elapsed(), has_origin_learned) {
        give_up_generic_arrays(&world, &class, drawback);
    }
    forget_layouts(&world);
    true
}

/// The caller has to [forget layouts](forget_layouts) before the world goes on.
pub(super) fn convert(unflattener: &mut Unflattener, array: &Object, drawback: Drawback) -> bool {
    let Some(flat) = array.class().storage.array().flat else { return true };
    // SAFETY: see above.
    let is_done = unsafe { unflattener.unflatten(array) };
    arrays_of(flat).unflattened(drawback).fetch_add(is_done.into(), Relaxed);
    if is_done {
        events::emit(unflattener.thread(), Event::ArrayUnflattened { class: flat.class, drawback });
    }
    is_done
}

pub(super) fn forget_layouts(world: &StoppedWorld) {
    CompiledFrame::all(world).for_each(dependencies::forget_layouts);
}

pub(super) fn is_generic_array_of(array: &Class, values: &Class) -> bool {
    array.is_generic_variant() && array.storage.array().flat.is_some_and(|flat| flat.class == values)
}

/// Makes all `Object[]`s hold the class's values by reference, now and later.
pub(super) fn give_up(thread: &mut Thread, class: &Class, drawback: Drawback) {
    let world = thread.stop_the_world();
    give_up_generic_arrays(&world, class, drawback);
    forget_layouts(&world);
}

/// Like the bulk revocation of biased locking, this spares the remaining arrays a stop each.
fn give_up_generic_arrays(world: &StoppedWorld, class: &Class, drawback: Drawback) {
    let Some(arrays) = class.flat_arrays().ok().filter(|arrays| arrays.given_up(true).is_none()) else { return };
    arrays.give_up(true, drawback);

    let (walk, mut unflattener) = (HeapWalk::new(world), Unflattener::new(world));
    for array in walk.all_objects().iter().filter(|it| is_generic_array_of(it.class(), class)) {
        array.to_handle(world.thread()).inspect(|array| _ = convert(&mut unflattener, array, drawback));
    }
    if let Some(variant) = arrays.generic_variant_if_made() {
        dependencies::forget_profiled_layout(world, variant.address(), None);
    }
}
