//! Allocation site feedback. An *origin* learns from its last array how to lay out its next.
//!
//! An origin is an allocation site with its callers, at three *levels*: up to the innermost method of the application, up to
//! the next, and up to the third. The deepest level that knows anything answers. So a new caller gets what its siblings have
//! shown, and a generic class with several users still tells them apart.
//!
//! Arrays are watched through weak roots. One is sampled when its origin makes the next, before collections, which may free it,
//! and while values are being allocated, since a queue is empty again by the end.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Once;

use metadata::{Class, Drawback, Method};
use mutator::{ClassMirror, Kept, Object, Thread, WeakRoot};
use rustc_hash::{FxHashMap, FxHasher};

use crate::events::{self, Event, EventKind, Listener};
use crate::{config, runtime, stack};

const LEVELS: usize = 3;
const MOST_METHODS: usize = 40;
/// Shorter arrays are not worth a walk of the stack.
pub(super) const LEAST_LENGTH: usize = 256;
const MOST_WATCHED: usize = 32;
const MOST_VERDICTS: usize = 16_384;
/// An array is sampled before this many collections, and so many times in between.
const SAMPLINGS: u8 = 3;
const EARLY_SAMPLINGS: u8 = 32;
/// With fewer values than this share of its elements, an array is better off with references.
const SPARSE_BELOW: f32 = 1.0 / 8.0;

/// The levels that are to blame if an array that is flat by its declared type, or by its model, has to take the way back.
pub(super) const DECLARED: Range<usize> = 0..LEVELS;
pub(super) const MODELLED: Range<usize> = LEVELS - 1..LEVELS;

/// A hash for each level. A collision or a stale one only costs a wrong guess.
#[derive(PartialEq, Clone, Copy)]
pub(super) struct Origin([u64; LEVELS]);

enum Verdict {
    /// Its arrays have held values of one class, whose mirror this is.
    Values(WeakRoot),
    /// Its last array was never much filled. A fuller one changes this verdict.
    Sparse,
    /// Its arrays have held objects with identity, or several classes.
    Various,
    /// A flat one has had to take the way back.
    Defeated(Drawback),
}

struct Watched {
    array: WeakRoot,
    origin: Origin,
    /// The levels on whose word it is flat.
    to_blame: Range<usize>,
    samplings_left: u8,
    early_samplings_left: u8,
    /// The largest share of its elements that was seen to be filled.
    most_filled: f32,
}

#[derive(Default)]
pub(super) struct Origins {
    watched: VecDeque<Watched>,
    verdicts: Verdicts,
}

#[derive(Default)]
struct Verdicts(FxHashMap<u64, Verdict>);

pub(super) fn is_of_application(method: &Method) -> bool {
    !method.holder().loader().is_boot() && !method.is_hidden()
}

impl Origin {
    /// That of an array which the thread is about to make, if it is long enough to matter. `kind` tells apart the arrays of
    /// one reflective site.
    pub fn of(thread: &Thread, kind: &Class, length: usize) -> Option<Self> {
        if length < LEAST_LENGTH && !config().stresses_storage {
            return None;
        }
        let (mut hasher, mut callers) = (FxHasher::default(), stack::activations(thread).take(MOST_METHODS));
        kind.hash(&mut hasher);
        let origin = Self(std::array::from_fn(|level| {
            callers
                .by_ref()
                .inspect(|at| (at.method, at.bci).hash(&mut hasher))
                .find(|at| is_of_application(at.method));
            level.hash(&mut hasher);
            hasher.finish()
        }));
        let Origins { watched, verdicts } = &mut *runtime().storage.origins.lock();
        let is_related = |it: &&mut Watched| it.origin.0[0] == origin.0[0] && it.samplings_left > 0;
        watched.iter_mut().rfind(is_related).into_iter().for_each(|last| last.sample(thread, verdicts));
        Some(origin)
    }

    fn with_verdict<T>(&self, levels: Range<usize>, read: impl FnOnce(usize, &Verdict) -> Option<T>) -> Option<T> {
        let verdicts = &runtime().storage.origins.lock().verdicts.0;
        levels.rev().find_map(|level| Some((level, verdicts.get(&self.0[level])?))).and_then(|it| read(it.0, it.1))
    }

    /// The reason not to make an array flat that is declared with a value class.
    pub fn drawback(&self) -> Option<Drawback> {
        self.with_verdict(DECLARED, |_, verdict| match *verdict {
            Verdict::Sparse => Some(Drawback::MostlyNull),
            Verdict::Defeated(drawback) => Some(drawback),
            Verdict::Values(_) | Verdict::Various => None,
        })
    }

    /// The reason not to follow a model.
    pub fn defeat(&self) -> Option<Drawback> {
        self.with_verdict(MODELLED, |_, verdict| if let Verdict::Defeated(why) = *verdict { Some(why) } else { None })
    }

    /// The value class that an `Object[]` is expected to hold, with the levels that are to blame if it does not.
    pub fn expected_class(&self, thread: &Thread) -> Option<(Kept<Class>, Range<usize>)> {
        self.with_verdict(0..LEVELS, |level, verdict| match verdict {
            Verdict::Values(mirror) => Some((Class::of_mirror(&mirror.get(thread)?).keep_alive(thread), 0..level + 1)),
            _ => None,
        })
    }

    pub fn watch(&self, array: &Object, to_blame: Range<usize>) {
        static LISTENING: Once = Once::new();
        LISTENING.call_once(|| _ = events::listen(&Sampler));
        let Some(array) = WeakRoot::try_new(array) else { return };
        let watched = &mut runtime().storage.origins.lock().watched;
        // The one before stays, since an array that dies young is judged only by the next collection.
        let siblings = watched.iter().enumerate().filter(|(_, it)| it.origin == *self).map(|it| it.0);
        if let Some(index) = siblings.rev().nth(1).or((watched.len() == MOST_WATCHED).then_some(0)) {
            watched.remove(index);
        }
        watched.push_back(Watched {
            array,
            origin: *self,
            to_blame,
            samplings_left: SAMPLINGS,
            early_samplings_left: EARLY_SAMPLINGS,
            most_filled: 0.0,
        });
    }
}

/// Tells the array's origin that it has taken the way back. Says whether the origin is still known.
pub(super) fn blame(thread: &Thread, array: &Object, drawback: Drawback) -> bool {
    let Origins { watched, verdicts } = &mut *runtime().storage.origins.lock();
    let found = watched.iter().find(|it| it.array.get(thread).is_some_and(|it| it.is_same(array)));
    for key in found.iter().filter(|_| !config().stresses_storage).flat_map(|it| &it.origin.0[it.to_blame.clone()]) {
        verdicts.set(*key, Verdict::Defeated(drawback));
    }
    found.is_some()
}

/// The thread has been putting values on the heap, perhaps for an array that could hold them flat.
pub(super) fn sample_early(thread: &Thread) {
    let Some(mut origins) = runtime().storage.origins.try_lock() else { return };
    let Origins { watched, verdicts } = &mut *origins;
    for it in watched.iter_mut().filter(|it| it.samplings_left > 0 && it.early_samplings_left > 0) {
        it.early_samplings_left -= 1;
        it.sample(thread, verdicts);
    }
}

impl Verdicts {
    fn set(&mut self, key: u64, verdict: Verdict) {
        if self.0.len() == MOST_VERDICTS {
            self.0.clear();
        }
        self.0.insert(key, verdict);
    }

    /// Revises each level that has not made up its mind against flat arrays.
    fn revise(&mut self, origin: Origin, mut revised: impl FnMut(Option<&WeakRoot>) -> Option<Verdict>) {
        for key in origin.0 {
            let verdict = match self.0.get(&key) {
                Some(Verdict::Various | Verdict::Defeated(_)) if !config().stresses_storage => None,
                Some(Verdict::Values(mirror)) => revised(Some(mirror)),
                _ => revised(None),
            };
            verdict.into_iter().for_each(|verdict| self.set(key, verdict));
        }
    }
}

impl Watched {
    fn sample(&mut self, thread: &Thread, verdicts: &mut Verdicts) {
        let Some(array) = self.array.get(thread) else { return };
        let length = array.length();
        // An odd stride does not alias with a pattern whose period is a power of two.
        let indexes = (0..length).step_by((length / (32 + length / 1024).min(1024)) | 1);
        let (samples, mut filled, mut are_alike) = (indexes.len(), 0, true);
        let mut mirror = array.class().storage.array().flat.map(|flat| flat.class.mirror(thread));
        for index in indexes {
            if let Some(place) = array.flat_element(index) {
                filled += usize::from(!place.is_null());
            } else if let Some(element) = array.element(index) {
                let class = Class::of_mirror(mirror.get_or_insert_with(|| element.class().mirror(thread)));
                (filled, are_alike) = (filled + 1, element.is_value() && element.class() == class);
                if !are_alike {
                    break;
                }
            }
        }
        self.most_filled = self.most_filled.max(filled as f32 / samples.max(1) as f32);
        if !are_alike {
            verdicts.revise(self.origin, |_| Some(Verdict::Various));
        } else if let Some(mirror) = mirror.filter(|_| self.most_filled >= SPARSE_BELOW) {
            verdicts.revise(self.origin, |known| match known.and_then(|known| known.get(thread)) {
                Some(known) => (!known.is_same(&mirror)).then_some(Verdict::Various),
                None => WeakRoot::try_new(&mirror).map(Verdict::Values),
            });
        } else {
            return;
        }
        self.samplings_left = 0;
    }
}

struct Sampler;

impl Listener for Sampler {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::CollectionStarted, EventKind::CollectionEnded]
    }

    /// Only an array's death shows that it is not waiting to be filled. One that was never seen to hold anything may have
    /// been filled and emptied in between.
    fn hear(&self, thread: &Thread, event: Event) {
        let Origins { watched, verdicts } = &mut *runtime().storage.origins.lock();
        for it in watched.iter_mut().filter(|it| it.samplings_left > 0) {
            if matches!(event, Event::CollectionStarted { .. }) {
                it.sample(thread, verdicts);
                continue;
            }
            it.samplings_left -= 1;
            if it.array.is_null() && it.most_filled > 0.0 {
                verdicts.revise(it.origin, |_| Some(Verdict::Sparse));
            }
        }
        watched.retain(|it| !it.array.is_null());
    }
}
