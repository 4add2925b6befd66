//! The methods that wait to be compiled, and the thread that takes the hottest of them each time.
//!
//! The thread starts with the first request. It is safe but for the moments in which it looks at objects.

use std::sync::Once;

use compiler::OsrEntry;
use parking_lot::{Condvar, Mutex};

use super::compilation::Compiler;
use super::descriptions::class_at;
use super::environment::VmEnvironment;
use crate::unloading::Dead;
use crate::{Method, Thread, vm};

/// Inlining recurses once for each level.
const STACK_BYTES: usize = 16 << 20;

struct Queue {
    waiting: Vec<(&'static Method, Option<OsrEntry>)>,
    /// Those that wait, and the one being compiled.
    unfinished: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), unfinished: 0 });
static SUBMITTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// Waits for the outcome, and so may collect, unless compilation is in the background.
pub(super) fn submit(thread: &Thread, method: &'static Method, osr_entry: Option<OsrEntry>) {
    static START: Once = Once::new();
    let mut is_started = true;
    START.call_once(|| {
        is_started = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_BYTES).spawn(serve).is_ok();
    });
    assert!(is_started, "the compiler's thread cannot be started");
    let mut queue = QUEUE.lock();
    queue.waiting.push((method, osr_entry));
    queue.unfinished += 1;
    drop(queue);
    SUBMITTED.notify_one();
    if !vm().config.jit.in_background {
        wait_until_idle(thread);
    }
}

pub(super) fn wait_until_idle(thread: &Thread) {
    thread.blocking(|| FINISHED.wait_while(&mut QUEUE.lock(), |queue| queue.unfinished > 0));
}

fn serve() {
    crate::memory::recycling::recycle_small_blocks();
    let thread = Thread::attach();
    let mut compiler = Compiler::new(thread);
    super::stress::start();
    thread.leave();
    loop {
        SUBMITTED.wait_while(&mut QUEUE.lock(), |queue| queue.waiting.is_empty());
        let environment = VmEnvironment::new(thread);
        if let Some((method, osr_entry)) = thread.reenter(|| take_hottest(&environment)) {
            compiler.compile(&environment, method, osr_entry);
            drop(environment);
            super::aging::make_room(thread);
            QUEUE.lock().unfinished -= 1;
            FINISHED.notify_all();
        }
    }
}

/// The queue keeps no class alive, so the compilation does from here on.
fn take_hottest(environment: &VmEnvironment) -> Option<(&'static Method, Option<OsrEntry>)> {
    let mut queue = QUEUE.lock();
    let hottest = (0..queue.waiting.len()).max_by_key(|&index| queue.waiting[index].0.jit().heat())?;
    let (method, osr_entry) = queue.waiting.swap_remove(hottest);
    let seen = osr_entry.iter().flat_map(|entry| &entry.classes).map(|&(_, class)| class_at(class));
    seen.chain([method.holder]).for_each(|class| environment.constants.hold(class));
    Some((method, osr_entry))
}

pub(super) fn forget_unloaded(dead: &Dead) {
    let mut queue = QUEUE.lock();
    queue.unfinished -= queue.waiting.extract_if(.., |(method, _)| dead.has(method.holder)).count();
    for entry in queue.waiting.iter_mut().filter_map(|(_, osr_entry)| osr_entry.as_mut()) {
        entry.classes.retain(|(_, class)| !dead.classes.contains(class));
    }
    FINISHED.notify_all();
}
