//! The VM's side of the library's pool of strings, by which events refer to long strings that repeat.
//!
//! The library reports a string once in each generation. So an event must begin and end in one generation, and its
//! buffer keeps that generation's table. A new generation starts with each chunk, and when the table is too large.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};

use locks::{Mutex, rank};
use mutator::{Result, Thread};
use recording::{Constant, StringTable};
use runtime::prelude::*;

use super::state::recorder;

metadata::known_classes! {
    library_pool = "jdk/jfr/internal/StringPool" {
        field GENERATION = "generation";
    }
}

const MOST_BYTES: usize = 2 << 20;

struct Pool {
    table: Arc<StringTable>,
    /// What every table starts with: the methods that are traced, whose ids the library also writes unseen.
    standing: Vec<Constant>,
    standing_bytes: usize,
}

static POOL: LazyLock<Mutex<rank::Leaf, Pool>> =
    LazyLock::new(|| Mutex::new(Pool { table: StringTable::new(0), standing: Vec::new(), standing_bytes: 0 }));
static GENERATION: AtomicU64 = AtomicU64::new(0);
static IS_FULL: AtomicBool = AtomicBool::new(false);

/// Done before any event is written, so that no virtual thread is suspended for it in the middle of one.
pub fn initialize(thread: &mut Thread) -> Result<()> {
    library_pool::CLASS.initialize(thread).map(drop)
}

pub fn is_current(table: &StringTable) -> bool {
    table.generation == GENERATION.load(Acquire)
}

pub fn current() -> Arc<StringTable> {
    POOL.lock().table.clone()
}

pub fn add(id: u64, units: &[u16]) {
    let (string, pool) = (recorder().encoder.string(id, units), POOL.lock());
    IS_FULL.store(pool.table.add(string) > MOST_BYTES + pool.standing_bytes, Relaxed);
}

pub fn add_standing(constant: Constant) {
    let mut pool = POOL.lock();
    pool.standing_bytes += constant.weight();
    pool.standing.push(constant.clone());
    pool.table.add(constant);
}

/// The tables so far keep them.
pub fn remove_standing(is_removed: impl Fn(u64) -> bool) {
    let mut pool = POOL.lock();
    pool.standing.retain(|constant| !is_removed(constant.id()));
    pool.standing_bytes = pool.standing.iter().map(Constant::weight).sum();
}

pub fn is_full() -> bool {
    IS_FULL.load(Relaxed)
}

pub fn start_generation(thread: &Thread) {
    let Some(class) = library_pool::CLASS.if_loaded() else { return };
    let (statics, field) = (class.mirror(thread), &*library_pool::GENERATION);
    let mut pool = POOL.lock();
    let generation = pool.table.generation + 1;
    // The library's number changes first. Whoever sees it and reports a string waits for the lock, and so for the table.
    statics.set(field, generation as i16);
    pool.table = StringTable::new(generation);
    pool.standing.iter().for_each(|constant| _ = pool.table.add(constant.clone()));
    IS_FULL.store(false, Relaxed);
    GENERATION.store(generation, Release);
}
