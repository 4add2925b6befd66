//! [Inline caches](InlineCache): making them for compiled code, filling them, and emptying them.
//!
//! A cache is monomorphic, and is data that the call site loads, not a patched instruction. It is filled with the first
//! receiver class that it sees, and does not keep that class alive.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use locks::{Mutex, rank};
use metadata::{Class, Dead, Method, boot_loader};
use mutator::counters::count;
use vmdata::{Counter, InlineCache, LowAddress, MethodHead};

use crate::{generated, state};

#[derive(Default)]
pub(crate) struct Pool {
    /// The caches of code that has been freed, for reuse.
    unused: Mutex<rank::InlineCaches, Vec<&'static InlineCache>>,
    /// The dummy method that an empty cache calls. Its entry is the miss stub.
    always_misses: OnceLock<LowAddress>,
}

/// All inline caches of one compiled method.
#[derive(Default)]
pub struct InlineCaches(Vec<&'static InlineCache>);

impl InlineCaches {
    pub fn add(&mut self, resolved: LowAddress) -> LowAddress {
        let unused = state().inline_caches.unused.lock().pop();
        let cache = unused.unwrap_or_else(|| boot_loader().loader_data().arena().put(InlineCache::default()));
        cache.resolved.store(resolved.0, Relaxed);
        empty(cache);
        self.0.push(cache);
        LowAddress::of(cache)
    }

    /// Empties the caches whose class is being unloaded. The world is stopped.
    pub(crate) fn forget_unloaded(&self, dead: &Dead) {
        let holds_dead = |cache: &&InlineCache| dead.has_class_at(LowAddress(cache.class.load(Relaxed)));
        self.0.iter().copied().filter(holds_dead).for_each(empty);
    }
}

impl Drop for InlineCaches {
    fn drop(&mut self) {
        state().inline_caches.unused.lock().append(&mut self.0);
    }
}

fn empty(cache: &InlineCache) {
    let always_misses = state().inline_caches.always_misses.get_or_init(|| {
        let checked_entry = generated().entries.inline_cache_miss.get().into();
        LowAddress::of(boot_loader().loader_data().arena().put(MethodHead { checked_entry, ..MethodHead::default() }))
    });
    cache.class.store(0, Relaxed);
    cache.method.store(always_misses.0, Relaxed);
    allow_misses(cache);
}

fn allow_misses(cache: &InlineCache) {
    cache.misses_left.store(state().config.inline_cache_misses, Relaxed);
}

/// Fills the cache if it is empty. Otherwise returns whether it has used up its allowance of misses, and if so renews
/// that.
pub(crate) fn note_miss(cache: &InlineCache, class: &Class, selected: &Method) -> bool {
    if cache.class.compare_exchange(0, class.address().0, Relaxed, Relaxed).is_ok() {
        cache.method.store(selected.address().0, Release);
        count(Counter::InlineCacheFilled);
        return false;
    }
    let is_exhausted = cache.misses_left.load(Relaxed) < 0;
    if is_exhausted {
        allow_misses(cache);
    }
    is_exhausted
}
