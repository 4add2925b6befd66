//! Read-ahead of class files: a helper inflates and digests those that the last run took from jars, shortly before the
//! program's loaders read them.
//!
//! Only hashes of the classes' names are saved, in the order of their definition. The helper reads only jars from which this
//! run has defined a class. The loaders still read every file themselves, and what the helper has made is used only for
//! the very bytes that it was made from.

mod reader;
mod shelf;

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use classfile::Utf8;
use locks::{Mutex, rank};
use runtime::loading::{ClassSource, is_too_wrong};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use self::reader::Request;
pub use self::shelf::{Entry, LARGEST_DEFLATED, find_inflated};
use super::store::Store;
use super::{key, sources};
use crate::library::jdk;

/// A program that loads more is past its start. With fewer, a thread costs more than it saves.
const MOST_CLASSES: usize = 1 << 16;
const FEWEST_CLASSES: usize = 64;
/// Classes are asked for in batches. The definition of one brings on its own batch and the next few, so each thread that
/// loads classes has a lead of its own.
const BATCH: usize = 32;
const BATCHES_AHEAD: usize = 3;

struct ReadAhead {
    store: Store,
    /// The position of each class in the last run, by the hash of its name.
    expected: FxHashMap<u64, u32>,
    run: Mutex<rank::Leaf, Run>,
}

#[derive(Default)]
struct Run {
    /// The hashes of this run's classes, in order and as a set.
    classes: Vec<u64>,
    defined: FxHashSet<u64>,
    jars: FxHashSet<u64>,
    asked_batches: FxHashSet<usize>,
    helper: Option<Sender<Request>>,
}

static READ_AHEAD: OnceLock<Option<ReadAhead>> = OnceLock::new();

fn recall() -> Option<ReadAhead> {
    let store = Store::open(&format!("{} jars of {}", key::cached_build(jdk())?, key::program(jdk())))?;
    let saved = store.read().unwrap_or_default();
    let expected: FxHashMap<_, _> = saved.as_chunks().0.iter().map(|&hash| u64::from_le_bytes(hash)).zip(0..).collect();
    let pays = expected.len() >= FEWEST_CLASSES && jdk().has_spare_processor();
    let helper = pays.then(|| reader::spawn(|| READ_AHEAD.wait().as_ref().expect("it has started the helper")));
    Some(ReadAhead { store, expected, run: Mutex::new(Run { helper: helper.flatten(), ..Run::default() }) })
}

/// To be called before a loader defines a class that it has found at this URL. Answers the file, if it has been read ahead.
pub fn before_definition(name: Utf8, source: &str) -> Option<Arc<Entry>> {
    let path = source.strip_prefix("file:").filter(|path| !path.ends_with('/'))?;
    let (ahead, class) = (READ_AHEAD.get_or_init(recall).as_ref()?, xxh3_64(name.as_bytes()));
    let position = ahead.expected.get(&class).map(|&position| position as usize);
    let mut guard = ahead.run.lock();
    let run = &mut *guard;
    if run.classes.len() == MOST_CLASSES || !run.defined.insert(class) {
        return None;
    }
    run.classes.push(class);
    // A helper that has ended is no loss.
    let helper = run.helper.as_ref()?;
    if run.jars.insert(xxh3_64(path.as_bytes())) {
        _ = helper.send(Request::Jar(sources::decode(path)));
    }
    let batches = (position? / BATCH..).take(1 + BATCHES_AHEAD).filter(|&batch| run.asked_batches.insert(batch));
    batches.for_each(|batch| _ = helper.send(Request::Batch(batch)));
    drop(guard);
    shelf::take(position?)
}

/// To be called when the VM ends.
pub fn remember_run() {
    let Some(ReadAhead { store, expected, run }) = READ_AHEAD.get().and_then(Option::as_ref) else { return };
    let classes = run.lock().classes.clone();
    let foreseen = classes.iter().filter(|class| expected.contains_key(class)).count();
    if classes.len() >= FEWEST_CLASSES && is_too_wrong(classes.len() + expected.len() - 2 * foreseen, classes.len()) {
        store.write(|| Some(classes.into_iter().flat_map(u64::to_le_bytes).collect()));
    }
}
