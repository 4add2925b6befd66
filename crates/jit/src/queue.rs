//! The compile queues, one for each tier, and the pool of compiler threads. A thread takes the hottest method next. Every
//! third thread serves only tier 1, so that short compilations do not wait behind long ones.
//!
//! Threads start as the queues grow. They are in the safe state except while they read objects or install code, so a
//! compilation does not delay a safepoint.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use code::aging;
use compiler::OsrEntry;
use locks::{Condvar, Mutex, rank};
use metadata::{Class, Dead, Id, Method};
use mutator::{SafeThread, Thread};
use runtime::collection;

use crate::compilation::Compiler;
use crate::constants::{Constants, Held};
use crate::heat::{MethodState, Outcome};
use crate::listing::describe;
use crate::saved::{Renewal, saved_code};
use crate::{config, jit, recycling, stress};

/// Inlining recurses once for each level.
const STACK_BYTES: usize = 16 << 20;
/// Another thread starts when so many methods wait for each that there is.
const BACKLOG_PER_THREAD: usize = 4;

/// Weak: a task is dropped when its class is unloaded.
type Task = (Id<Method>, Option<OsrEntry>);

#[derive(Default)]
pub(crate) struct Queue {
    tasks: Mutex<rank::CompileQueue, Tasks>,
    submitted: Condvar,
    finished: Condvar,
    compiler: OnceLock<Compiler>,
}

#[derive(Default)]
struct Tasks {
    /// For tier 1 and for tier 2, as far as that is known when a task is submitted.
    waiting: [Vec<Task>; 2],
    /// The entries of methods that only want saved code. They take little time, so they go first.
    loads: VecDeque<(Id<Method>, Option<u32>)>,
    /// The number of waiting tasks, plus those that are being compiled.
    unfinished: usize,
    threads: usize,
}

/// Waits for the outcome unless compilation is in the background.
pub(crate) fn submit(thread: &mut Thread, method: &Method, osr_entry: Option<OsrEntry>) {
    let is_tier_2 = osr_entry.is_some() || !MethodState::of(method).expects_tier_1();
    enqueue(thread, |tasks| tasks.waiting[usize::from(is_tier_2)].push((Id::of(method), osr_entry)));
}

/// As [`submit`], but nothing is compiled if no saved code fits.
pub(crate) fn submit_load(thread: &mut Thread, method: &Method, osr_entry: Option<u32>) {
    enqueue(thread, |tasks| tasks.loads.push_back((Id::of(method), osr_entry)));
}

fn enqueue(thread: &mut Thread, add: impl FnOnce(&mut Tasks)) {
    let queue = &jit().queue;
    let mut tasks = queue.tasks.lock();
    add(&mut tasks);
    tasks.unfinished += 1;
    let number = tasks.threads;
    let wants_thread =
        number < config().threads.map_or(1, NonZeroUsize::get) && tasks.unfinished > number * BACKLOG_PER_THREAD;
    tasks.threads += usize::from(wants_thread);
    drop(tasks);
    if wants_thread {
        let builder = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_BYTES);
        // The others can do without this one.
        assert!(builder.spawn(move || serve(number)).is_ok() || number > 0, "the compiler's thread cannot be started");
    }
    queue.submitted.notify_all();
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
    let name = |(method, entry): &Task| {
        // SAFETY: the queue forgets the methods that are unloaded.
        describe(unsafe { method.get(thread) }, entry.as_ref().map(|it| it.bci))
    };
    jit().queue.tasks.lock().waiting.iter().flatten().map(name).collect()
}

fn serve(number: usize) {
    recycling::recycle_small_blocks();
    let (queue, thread, tiers) = (&jit().queue, SafeThread::attach(), if number % 3 == 1 { 1 } else { 2 });
    let compiler = queue.compiler.get_or_init(|| {
        stress::start();
        Compiler::new()
    });
    let mut renewal = (number == 0).then(Renewal::new);
    loop {
        wait_for_work(thread, tiers, renewal.as_mut());
        if do_next_task(compiler, &Constants::new(thread), tiers).is_none() {
            continue;
        }
        if aging::is_room_short() {
            thread.run(collection::unload_soon);
        }
        queue.tasks.lock().unfinished -= 1;
        queue.finished.notify_all();
    }
}

/// Saves and samples when that is due, and returns at the latest when it is due again.
fn wait_for_work(thread: SafeThread, tiers: usize, renewal: Option<&mut Renewal>) {
    let queue = &jit().queue;
    let is_idle = |tasks: &mut Tasks| tasks.loads.is_empty() && tasks.waiting[..tiers].iter().all(Vec::is_empty);
    let next_save = saved_code().and_then(|saved| saved.save_in_time());
    let has_time = is_idle(&mut queue.tasks.lock());
    let next_sample = renewal
        .filter(|_| has_time && saved_code().is_some_and(|saved| saved.has_code_to_renew()))
        .map(|renewal| renewal.sample_in_time(thread));
    queue.submitted.wait_while_until(&mut queue.tasks.lock(), is_idle, next_save.into_iter().chain(next_sample).min());
}

/// Loads of saved code come before compilations. `None` if nothing waits.
fn do_next_task(compiler: &Compiler, constants: &Constants, tiers: usize) -> Option<()> {
    // SAFETY: the constants keep the method's class alive.
    let method_of = |method: Id<Method>| unsafe { method.get(constants) };
    if let Some((method, osr_entry)) = constants.with_thread(take_load) {
        if !compiler.load(constants, method_of(method), osr_entry) {
            MethodState::of(method_of(method)).finish(osr_entry.is_some(), Outcome::NothingSaved);
        }
    } else {
        let (method, osr_entry) = constants.with_thread(|thread, held| take_hottest(thread, held, tiers))?;
        if !compiler.load(constants, method_of(method), osr_entry.as_ref().map(|entry| entry.bci)) {
            compiler.compile(constants, method_of(method), osr_entry);
        }
    }
    Some(())
}

fn take_load(thread: &Thread, held: &mut Held) -> Option<(Id<Method>, Option<u32>)> {
    let load = jit().queue.tasks.lock().loads.pop_front()?;
    // SAFETY: the queue forgets the methods that are unloaded.
    held.hold(thread, unsafe { load.0.get(thread) }.holder());
    Some(load)
}

/// Looks at the queues of the first so many tiers.
fn take_hottest(thread: &Thread, held: &mut Held, tiers: usize) -> Option<Task> {
    let waiting = &mut jit().queue.tasks.lock().waiting;
    // SAFETY: the queue forgets the methods and the classes that are unloaded.
    let (method_of, class_at) = unsafe { (|id: Id<Method>| id.get(thread), |address| Class::at(address)) };
    let places = (0..tiers).flat_map(|tier| (0..waiting[tier].len()).map(move |index| (tier, index)));
    let (tier, index) =
        places.max_by_key(|&(tier, index)| MethodState::of(method_of(waiting[tier][index].0)).heat())?;
    let (method, osr_entry) = waiting[tier].swap_remove(index);
    let seen = osr_entry.iter().flat_map(|entry| &entry.classes).map(|&(_, class)| class_at(class));
    seen.chain([method_of(method).holder()]).for_each(|class| held.hold(thread, class));
    Some((method, osr_entry))
}

pub(crate) fn forget_unloaded(dead: &Dead) {
    let Tasks { waiting, loads, unfinished, .. } = &mut *jit().queue.tasks.lock();
    *unfinished -= loads.len();
    // SAFETY: what is being unloaded is still intact.
    loads.retain(|(method, _)| !dead.has(unsafe { method.get(dead) }.holder()));
    *unfinished += loads.len();
    for queue in waiting {
        // SAFETY: what is being unloaded is still intact.
        *unfinished -= queue.extract_if(.., |(method, _)| dead.has(unsafe { method.get(dead) }.holder())).count();
        for entry in queue.iter_mut().filter_map(|(_, osr_entry)| osr_entry.as_mut()) {
            entry.classes.retain(|&(_, class)| !dead.has_class_at(class));
        }
    }
    jit().queue.finished.notify_all();
}
