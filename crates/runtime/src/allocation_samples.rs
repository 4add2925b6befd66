//! Sampling allocations by their bytes, as in JEP 331.
//!
//! The distance from one sample to the next is exponentially distributed. Generated code allocates without calling the
//! runtime, so the end of the thread's TLAB is lowered to where the next sample is due.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use code::frames::{Frame, FrameKind};
use mutator::{Object, Thread};

use crate::events::{self, Event, EventKind};
use crate::state_of;

/// An agent may set this before the runtime starts.
static INTERVAL: AtomicU32 = AtomicU32::new(512 << 10);

/// One thread's state.
#[derive(Default)]
pub(crate) struct Sampler {
    /// The thread and the interval for which `due` has been drawn.
    drawn_for: Cell<(u64, u32)>,
    /// The thread's count of allocated bytes at the next sample.
    due: Cell<u64>,
    /// The lowered end of the TLAB, and its real one.
    ends: Cell<Option<[usize; 2]>>,
    random: Cell<u64>,
    is_announcing: Cell<bool>,
}

/// The mean number of bytes between samples. With zero, every object is one.
pub fn set_interval(bytes: u32) {
    INTERVAL.store(bytes, Relaxed);
}

/// To be called when a listener has begun or ceased to want samples, or native methods' allocations. A thread notices
/// when its TLAB is used up, and the calling one at once.
pub fn reconsider(thread: &Thread) {
    let is_wanted = [EventKind::AllocationSampled, EventKind::AllocatedNatively].into_iter().any(events::is_wanted);
    mutator::observe_allocations(is_wanted);
    if events::is_wanted(EventKind::AllocationSampled) {
        state_of(thread).sampler.lower_tlab_end(thread);
    }
}

/// Gives the TLAB its real end again, unless it has been taken away or replaced.
#[inline]
pub(crate) fn restore_tlab_end(thread: &Thread) {
    if let Some([_, real]) = state_of(thread).sampler.ends.take().filter(|[low, _]| thread.head.tlab_end.get() == *low)
    {
        thread.head.tlab_end.set(real);
    }
}

pub(crate) fn observe(thread: &mut Thread, object: &Object) {
    let (thread, own) = thread.split();
    let sampler = &state_of(own).sampler;
    // A listener's own objects are not announced, and neither are those that the VM needs in a full heap.
    if own.urgency.get().is_some() || sampler.is_announcing.replace(true) {
        return;
    }
    let top = Frame::top(own).map(Frame::kind);
    if top.is_none_or(|top| matches!(top, FrameKind::Interpreted(frame) if frame.method().is_native())) {
        events::announce(thread, Event::AllocatedNatively { object });
    }
    if events::is_wanted(EventKind::AllocationSampled) {
        if sampler.due(thread) < own.head.allocated_bytes() {
            events::announce(thread, Event::AllocationSampled { object });
            sampler.draw(thread);
        }
        sampler.lower_tlab_end(thread);
    }
    sampler.is_announcing.set(false);
}

impl Sampler {
    fn due(&self, thread: &Thread) -> u64 {
        if self.drawn_for.get() != (thread.id(), INTERVAL.load(Relaxed)) {
            self.draw(thread);
        }
        self.due.get()
    }

    fn draw(&self, thread: &Thread) {
        let interval = INTERVAL.load(Relaxed);
        // A linear congruential generator, whose high bits are good enough for this.
        self.random.set(self.random.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(2 * thread.id() + 1));
        let uniform = ((self.random.get() >> 32) + 1) as f64 / (1u64 << 32) as f64;
        self.due.set(thread.head.allocated_bytes() + (-pxfm::f_log(uniform) * f64::from(interval)) as u64);
        self.drawn_for.set((thread.id(), interval));
    }

    fn lower_tlab_end(&self, thread: &Thread) {
        restore_tlab_end(thread);
        let head = &thread.head;
        heap::zero_rest_of_tlab(head);
        let end = head.tlab_top.get() + self.due(thread).saturating_sub(head.allocated_bytes()) as usize;
        if end < head.tlab_end.get() {
            self.ends.set(Some([end, head.tlab_end.replace(end)]));
        }
    }
}
