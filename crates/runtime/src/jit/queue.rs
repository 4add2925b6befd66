//! The methods that wait to be compiled, and the thread that takes the hottest of them each time.
//!
//! The thread starts with the first request. It is safe but for the moments in which it looks at objects.

use std::sync::Once;

use compiler::LoopEntry;
use parking_lot::{Condvar, Mutex};

use super::compilation::Compiler;
use crate::{Method, Thread, vm};

/// Inlining recurses once for each level.
const STACK_BYTES: usize = 16 << 20;

struct Queue {
    waiting: Vec<(&'static Method, Option<LoopEntry>)>,
    /// Those that wait, and the one being compiled.
    unfinished: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), unfinished: 0 });
static SUBMITTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// Waits for the outcome, and so may collect, unless compilation is in the background.
pub(super) fn submit(thread: &Thread, method: &'static Method, loop_entry: Option<LoopEntry>) {
    static START: Once = Once::new();
    let mut is_started = true;
    START.call_once(|| {
        is_started = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_BYTES).spawn(serve).is_ok();
    });
    assert!(is_started, "the compiler's thread cannot be started");
    let mut queue = QUEUE.lock();
    queue.waiting.push((method, loop_entry));
    queue.unfinished += 1;
    drop(queue);
    SUBMITTED.notify_one();
    if !vm().config.jit.in_background {
        thread.blocking(|| FINISHED.wait_while(&mut QUEUE.lock(), |queue| queue.unfinished > 0));
    }
}

fn serve() {
    crate::memory::recycling::recycle_small_blocks();
    let thread = Thread::attach();
    let mut compiler = Compiler::new(thread);
    super::stress::start();
    thread.leave();
    loop {
        let (method, loop_entry) = take_hottest();
        compiler.compile(method, loop_entry);
        QUEUE.lock().unfinished -= 1;
        FINISHED.notify_all();
    }
}

fn take_hottest() -> (&'static Method, Option<LoopEntry>) {
    let mut queue = QUEUE.lock();
    SUBMITTED.wait_while(&mut queue, |queue| queue.waiting.is_empty());
    let hottest = (0..queue.waiting.len()).max_by_key(|&index| queue.waiting[index].0.jit.heat());
    queue.waiting.swap_remove(hottest.expect("the queue is not empty"))
}
