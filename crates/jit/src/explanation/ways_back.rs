//! The flat storage that has got references: why, and when and where an array was first converted.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use explain::{WayBack, several};
use locks::{Mutex, rank};
use metadata::{Class, Drawback, Field, FlatArrays};
use mutator::Thread;

use super::advice::{for_drawback, source_name};
use super::stacks::Sample;
use crate::jit;

const DRAWBACKS: [(Drawback, &str); 6] = [
    (Drawback::TooLarge, "flat storage would have filled the heap"),
    (Drawback::Mixed, "an Object[] was given an object of another class"),
    (Drawback::ShortOfMemory, "the heap was nearly full, and references took less of it"),
    (Drawback::ReadAsObjects, "generic code kept putting the elements on the heap again"),
    (Drawback::WrittenShared, "several threads kept storing to an Object[]"),
    (Drawback::MostlyNull, "an earlier one from the same line stayed mostly null"),
];

/// The seconds since the start, and the line of the application.
type Moment = (f64, Option<String>);

/// The first conversion that was seen for each class's name and drawback.
#[derive(Default)]
pub(super) struct Conversions(Mutex<rank::Leaf, BTreeMap<(String, u8), Moment>>);

impl Conversions {
    pub fn note(&self, thread: &Thread, class: &Class, drawback: Drawback) {
        if self.first(class, drawback).is_none() {
            // A full heap is not the doing of the thread that finds it so.
            let line = if drawback == Drawback::ShortOfMemory { None } else { Sample::of(thread).line };
            let moment = (runtime::started().elapsed().as_secs_f64(), line);
            self.0.lock().insert((class.to_string(), drawback as u8), moment);
        }
    }

    fn first(&self, class: &Class, drawback: Drawback) -> Option<Moment> {
        self.0.lock().get(&(class.to_string(), drawback as u8)).cloned()
    }
}

/// How many arrays have got references for each drawback that has come up.
pub(super) fn counts(arrays: &FlatArrays) -> impl Iterator<Item = (u32, Drawback)> {
    DRAWBACKS.map(|(it, _)| (arrays.unflattened(it).load(Relaxed), it)).into_iter().filter(|it| it.0 > 0)
}

pub(super) fn commonest(arrays: &FlatArrays) -> Option<Drawback> {
    counts(arrays).max_by_key(|it| it.0).map(|it| it.1)
}

pub(super) fn words(drawback: Drawback) -> &'static str {
    DRAWBACKS.iter().find(|it| it.0 == drawback).map_or("", |it| it.1)
}

/// `fields` are those of the class's type.
pub(super) fn of_class(class: &Class, fields: &[&Field]) -> Vec<WayBack> {
    let way_back = |what: String, drawback, first: Option<Moment>| WayBack {
        reason: format!("{what} got references, as {}", words(drawback)),
        advice: for_drawback(drawback, source_name(&class.to_string())),
        seconds: first.as_ref().map(|first| first.0),
        line: first.and_then(|first| first.1),
    };
    let of_arrays = class.flat_arrays().into_iter().flat_map(counts).map(|(count, drawback)| {
        way_back(several(count.into(), "array"), drawback, jit().heap_copies.conversions.first(class, drawback))
    });
    let is_short = |field: &&&Field| {
        field.flat().is_ok_and(|flat| flat.short_index.is_some()) && field.holder().has_short_instances()
    };
    let of_fields = fields.iter().filter(is_short).map(|it| way_back(it.to_string(), Drawback::ShortOfMemory, None));
    of_arrays.chain(of_fields).collect()
}
