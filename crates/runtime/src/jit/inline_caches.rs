//! The runtime's side of [inline caches](InlineCache): who owns them, filling them, and giving up on them.
//!
//! A cache serves the first class that comes. Others dispatch through a stub, which is slower than a table in line, so a
//! site that keeps missing is compiled again with tables. A cache does not keep its class alive.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use abi::code_metadata::DeoptReason;
use parking_lot::Mutex;
use vmdata::{Counter, InlineCache, LowAddress, MethodHead};

use super::descriptions::method_at;
use super::{CompiledFrame, speculation_failed};
use crate::counters::count;
use crate::stack::Frame;
use crate::unloading::Dead;
use crate::{Class, Method, Thread, vm};

/// The misses that are worth a compilation, as a multiple of the calls that are.
const MISS_THRESHOLD_FACTOR: u32 = 250;

/// The caches of code that is gone.
static UNUSED: Mutex<Vec<&'static InlineCache>> = Mutex::new(Vec::new());

/// All inline caches of one compiled method.
#[derive(Default)]
pub(super) struct InlineCaches(Vec<&'static InlineCache>);

impl InlineCaches {
    pub fn add(&mut self, resolved: LowAddress) -> LowAddress {
        let cache =
            UNUSED.lock().pop().unwrap_or_else(|| vm().boot_loader().loader_data.arena.put(InlineCache::default()));
        cache.resolved.store(resolved.0, Relaxed);
        empty(cache);
        self.0.push(cache);
        LowAddress::of(cache)
    }

    /// The world is stopped.
    pub fn forget_unloaded(&self, dead: &Dead) {
        let holds_dead = |cache: &&InlineCache| dead.classes.contains(&LowAddress(cache.class.load(Relaxed)));
        self.0.iter().copied().filter(holds_dead).for_each(empty);
    }
}

impl Drop for InlineCaches {
    fn drop(&mut self) {
        UNUSED.lock().append(&mut self.0);
    }
}

fn empty(cache: &InlineCache) {
    static ALWAYS_MISSES: LazyLock<LowAddress> = LazyLock::new(|| {
        let checked_entry = vm().code.entries.inline_cache_miss.get().into();
        LowAddress::of(vm().boot_loader().loader_data.arena.put(MethodHead { checked_entry, ..MethodHead::default() }))
    });
    cache.class.store(0, Relaxed);
    cache.method.store(ALWAYS_MISSES.0, Relaxed);
    allow_misses(cache);
}

fn allow_misses(cache: &InlineCache) {
    let misses = vm().config.jit.threshold.saturating_mul(MISS_THRESHOLD_FACTOR);
    cache.misses_left.store(misses.try_into().unwrap_or(i32::MAX), Relaxed);
}

/// [`InlineCacheMiss`](vmdata::RuntimeCall::InlineCacheMiss).
pub(crate) fn inline_cache_missed(thread: &Thread, cache: &InlineCache, class: &'static Class) -> &'static Method {
    let selected = class.select(method_at(LowAddress(cache.resolved.load(Relaxed))));
    if cache.class.compare_exchange(0, class.address().0, Relaxed, Relaxed).is_ok() {
        cache.method.store(selected.address().0, Release);
        count(Counter::InlineCacheFilled);
    } else if cache.misses_left.load(Relaxed) < 0 {
        allow_misses(cache);
        give_up(thread);
    }
    selected
}

/// Retires the calling code. Its frame leaves it too once the call returns, since that may be in a loop that never ends.
fn give_up(thread: &Thread) {
    let frame = Frame::walk(thread).find_map(|(frame, _)| CompiledFrame::of(frame)).expect("compiled code has called");
    let site = frame.scopes().next().expect("a call has a state");
    speculation_failed(frame.code, method_at(site.method), site.bci.into(), DeoptReason::InlineCache);
    frame.patch();
    count(Counter::InlineCacheGivenUp);
}
