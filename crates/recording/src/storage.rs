//! Where events wait for a chunk: in a small buffer of their thread, and then in one queue of bounded size.
//!
//! When the queue is full its oldest buffers go. That makes it the ring of a recording in memory. A recording on disk
//! empties it long before.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::buffer::Buffer;
use crate::constant::Key;

/// A thread's buffer is also full when, with its constants, it weighs this many times the size for events.
const WEIGHT_FACTOR: usize = 8;

#[derive(Default)]
pub struct Storage {
    pub capacity: AtomicUsize,
    pub thread_buffer_bytes: AtomicUsize,
    of_threads: Mutex<Vec<ThreadBuffer>>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    buffers: VecDeque<Buffer>,
    /// How many of the buffers have each constant. Its weight counts once.
    holders: FxHashMap<Key, u32>,
    weight: usize,
    dropped_bytes: usize,
}

impl Queue {
    fn push(&mut self, buffer: Buffer) {
        self.weight += buffer.own_weight();
        for (&key, constant) in &buffer.constants {
            let holders = self.holders.entry(key).or_default();
            self.weight += if *holders == 0 { constant.weight() } else { 0 };
            *holders += 1;
        }
        self.buffers.push_back(buffer);
    }

    fn drop_oldest(&mut self) {
        let Some(oldest) = self.buffers.pop_front() else { return };
        self.weight -= oldest.own_weight();
        self.dropped_bytes += oldest.events.len();
        for (key, constant) in &oldest.constants {
            let holders = self.holders.get_mut(key).expect("the buffer was counted");
            *holders -= 1;
            if *holders == 0 {
                self.holders.remove(key);
                self.weight -= constant.weight();
            }
        }
    }
}

/// Its lock is contended only while all buffers are taken.
#[derive(Clone, Default)]
pub struct ThreadBuffer(Arc<Mutex<Buffer>>);

impl Storage {
    /// It is never given back, so it should pass from a thread that ends to a later one.
    pub fn new_thread_buffer(&self) -> ThreadBuffer {
        let buffer = ThreadBuffer::default();
        self.of_threads.lock().push(buffer.clone());
        buffer
    }

    /// Lets `fill` add to a thread's buffer. Says whether that has made the queue so long that it should be written.
    pub fn write(&self, own: &ThreadBuffer, fill: impl FnOnce(&mut Buffer)) -> bool {
        let (mut buffer, size) = (own.0.lock(), self.thread_buffer_bytes.load(Relaxed));
        fill(&mut buffer);
        if buffer.events.len() < size && buffer.weight() / WEIGHT_FACTOR < size {
            return false;
        }
        // The thread's lock is kept, so that `take_all` finds the events in one place or the other.
        let (mut queue, capacity) = (self.queue.lock(), self.capacity.load(Relaxed));
        buffer.events.shrink_to_fit();
        queue.push(std::mem::take(&mut *buffer));
        while queue.weight > capacity && queue.buffers.len() > 1 {
            queue.drop_oldest();
        }
        queue.weight > capacity / 8
    }

    pub fn take_full(&self) -> Vec<Buffer> {
        let mut queue = self.queue.lock();
        queue.weight = 0;
        queue.holders.clear();
        std::mem::take(&mut queue.buffers).into()
    }

    /// Takes every event that was written before the call, those of each thread in their order.
    pub fn take_all(&self) -> Vec<Buffer> {
        let (mut all, of_threads) = (self.take_full(), self.of_threads.lock().clone());
        for own in of_threads {
            let mut buffer = own.0.lock();
            all.extend(self.take_full());
            all.extend((!buffer.events.is_empty()).then(|| std::mem::take(&mut *buffer)));
        }
        all
    }

    /// The bytes of events that the queue has dropped since the last call.
    pub fn take_dropped_bytes(&self) -> usize {
        std::mem::take(&mut self.queue.lock().dropped_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_keeps_the_newest_events_and_counts_the_rest() {
        let storage = Storage { capacity: 40.into(), thread_buffer_bytes: 10.into(), ..Storage::default() };
        let own = storage.new_thread_buffer();
        (0..105).for_each(|event| _ = storage.write(&own, |buffer| buffer.add(&[event], [])));
        let kept: Vec<u8> = storage.take_all().into_iter().flat_map(|buffer| buffer.events).collect();
        assert_eq!((kept, storage.take_dropped_bytes()), ((60..105).collect(), 60));
        assert!(storage.take_all().is_empty());
    }

    #[test]
    fn a_constant_that_buffers_share_counts_once() {
        let storage = Storage { capacity: 2000.into(), thread_buffer_bytes: 1.into(), ..Storage::default() };
        let (own, shared) = (storage.new_thread_buffer(), crate::Constant::new((1, 1), vec![0; 1000], Vec::new()));
        (0..30).for_each(|event| _ = storage.write(&own, |buffer| buffer.add(&[event], [shared.clone()])));
        assert_eq!((storage.take_all().len(), storage.take_dropped_bytes()), (30, 0));
    }
}
