//! The compile queue, and the compiler thread, which always takes the hottest method next.
//!
//! The thread starts with the first request. It is in the safe state except while it reads objects or installs code, so
//! a compilation does not delay a safepoint.

use std::sync::Once;

use code::aging;
use compiler::OsrEntry;
use locks::{Condvar, Mutex, rank};
use metadata::{Class, Dead, Id, Method};
use mutator::{SafeThread, Thread};
use runtime::collection;

use crate::compilation::Compiler;
use crate::constants::{Constants, Held};
use crate::heat::MethodState;
use crate::listing::describe;
use crate::{config, jit, recycling, stress};

/// Inlining recurses once for each level.
const STACK_BYTES: usize = 16 << 20;

pub(crate) struct Queue {
    tasks: Mutex<rank::CompileQueue, Tasks>,
    submitted: Condvar,
    finished: Condvar,
    start: Once,
}

impl Default for Queue {
    fn default() -> Self {
        Self { tasks: Mutex::default(), submitted: Condvar::new(), finished: Condvar::new(), start: Once::new() }
    }
}

#[derive(Default)]
struct Tasks {
    /// Weak: a task is dropped when its class is unloaded.
    waiting: Vec<(Id<Method>, Option<OsrEntry>)>,
    /// The number of waiting tasks, plus the one that is being compiled.
    unfinished: usize,
}

/// Waits for the outcome unless compilation is in the background.
pub(crate) fn submit(thread: &mut Thread, method: &Method, osr_entry: Option<OsrEntry>) {
    let queue = &jit().queue;
    let mut is_started = true;
    queue.start.call_once(|| {
        is_started = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_BYTES).spawn(serve).is_ok();
    });
    assert!(is_started, "the compiler's thread cannot be started");
    let mut tasks = queue.tasks.lock();
    tasks.waiting.push((Id::of(method), osr_entry));
    tasks.unfinished += 1;
    drop(tasks);
    queue.submitted.notify_one();
    if !config().in_background {
        wait_until_idle(thread);
    }
}

pub(crate) fn wait_until_idle(thread: &mut Thread) {
    let queue = &jit().queue;
    thread.blocking(|| queue.finished.wait_while(&mut queue.tasks.lock(), |tasks| tasks.unfinished > 0));
}

/// The methods that wait to be compiled, as listings name them.
pub fn queued_methods(thread: &Thread) -> Vec<String> {
    let name = |(method, entry): &(Id<Method>, Option<OsrEntry>)| {
        // SAFETY: the queue forgets the methods that are unloaded.
        describe(unsafe { method.get(thread) }, entry.as_ref().map(|it| it.bci))
    };
    jit().queue.tasks.lock().waiting.iter().map(name).collect()
}

fn serve() {
    recycling::recycle_small_blocks();
    let (queue, thread) = (&jit().queue, SafeThread::attach());
    let mut compiler = Compiler::new();
    stress::start();
    loop {
        queue.submitted.wait_while(&mut queue.tasks.lock(), |tasks| tasks.waiting.is_empty());
        let constants = Constants::new(thread);
        if let Some((method, osr_entry)) = constants.with_thread(take_hottest) {
            // SAFETY: the constants keep the method's class alive.
            compiler.compile(&constants, unsafe { method.get(&constants) }, osr_entry);
            drop(constants);
            if aging::is_room_short() {
                thread.run(collection::collect_for_metadata);
            }
            queue.tasks.lock().unfinished -= 1;
            queue.finished.notify_all();
        }
    }
}

fn take_hottest(thread: &Thread, held: &mut Held) -> Option<(Id<Method>, Option<OsrEntry>)> {
    let mut tasks = jit().queue.tasks.lock();
    // SAFETY: the queue forgets the methods and the classes that are unloaded.
    let (method_of, class_at) = unsafe { (|id: Id<Method>| id.get(thread), |address| Class::at(address)) };
    let hottest =
        (0..tasks.waiting.len()).max_by_key(|&index| MethodState::of(method_of(tasks.waiting[index].0)).heat())?;
    let (method, osr_entry) = tasks.waiting.swap_remove(hottest);
    let seen = osr_entry.iter().flat_map(|entry| &entry.classes).map(|&(_, class)| class_at(class));
    seen.chain([method_of(method).holder()]).for_each(|class| held.hold(thread, class));
    Some((method, osr_entry))
}

pub(crate) fn forget_unloaded(dead: &Dead) {
    let mut tasks = jit().queue.tasks.lock();
    // SAFETY: what is being unloaded is still intact.
    tasks.unfinished -=
        tasks.waiting.extract_if(.., |(method, _)| dead.has(unsafe { method.get(dead) }.holder())).count();
    for entry in tasks.waiting.iter_mut().filter_map(|(_, osr_entry)| osr_entry.as_mut()) {
        entry.classes.retain(|&(_, class)| !dead.has_class_at(class));
    }
    jit().queue.finished.notify_all();
}
