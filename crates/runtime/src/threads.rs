//! How platform threads start and end, as Java sees it.

use std::time::{Duration, SystemTime};

use locks::{Condvar, Mutex, rank};
use metadata::known;
use mutator::thread::{NATIVE_STACK_MARGIN, Peer, Unstarted};
use mutator::{Object, Result, SafeThread, Thread, ThreadStatus, Thrown, arguments, strings};
use os::errln;
use rustc_hash::FxHashSet;

use crate::calls::CallingKnown;
use crate::events::{Event, EventKind};
use crate::exceptions::{ILLEGAL_THREAD_STATE, INTERRUPTED, Throwing};
use crate::{config, debuggees, events, monitors, runtime, sync};

/// The stack for Java frames where neither the thread nor the configuration asks for a size above zero.
pub const DEFAULT_STACK_SIZE: usize = 1 << 20;

/// The smallest stack for Java frames that a thread is given, whatever it asks for.
const MIN_JAVA_STACK: usize = 96 << 10;

const NO_THREAD: &str = "unable to create native thread: possibly out of memory or process/resource limits reached";

/// The non-daemon threads, which keep the VM alive.
#[derive(Default)]
pub(crate) struct UserThreads {
    all: Mutex<rank::Leaf, FxHashSet<Peer>>,
    ended: Condvar,
}

impl UserThreads {
    fn remove(&self, thread: Peer) {
        if self.all.lock().remove(&thread) {
            self.ended.notify_all();
        }
    }
}

/// Marks a thread as started, once its `java.lang.Thread` is constructed.
pub fn begin(current: &Thread, thread: Peer, object: &Object) {
    let fields = fields_of(object);
    fields.set(&known::thread_fields::STATUS, ThreadStatus::Runnable as i32);
    events::emit(current, Event::ThreadStarted { object });
    if !fields.boolean(&known::thread_fields::DAEMON) {
        runtime().user_threads.all.lock().insert(thread);
    }
}

/// `Thread.start0`.
pub fn start(thread: &mut Thread, object: &Object) -> Result<()> {
    start_with(thread, object, |thread| known::thread::RUN.call(thread, arguments![thread.object().as_ref()]).map(drop))
}

/// Starts a thread that runs `body` in place of its `run` method.
pub fn start_with(
    thread: &mut Thread,
    object: &Object,
    body: impl FnOnce(&mut Thread) -> Result<()> + Send + 'static,
) -> Result<()> {
    let fields = fields_of(object);
    if fields.get::<i32>(&known::thread_fields::STATUS) != ThreadStatus::New as i32 {
        return Err(thread.throw_without_message(&ILLEGAL_THREAD_STATE));
    }
    if !SafeThread::has_room_for_another() {
        return Err(refusal(thread));
    }
    let requested = usize::try_from(fields.get::<i64>(&known::thread_fields::STACK_SIZE)).unwrap_or(0);
    let wanted = [requested, config().stack_size].into_iter().find(|&size| size > 0);
    // The upper bound is more than any system grants, yet small enough that adding to it cannot overflow.
    let java_stack = wanted.unwrap_or(DEFAULT_STACK_SIZE).clamp(MIN_JAVA_STACK, 1 << 62);
    let (name, stack_bytes) = (name_of(object).replace('\0', ""), java_stack + NATIVE_STACK_MARGIN);
    // It is listed here, so that it is among the live threads as soon as this returns.
    let child = Unstarted::new(thread, |thread, child| {
        child.adopt(object);
        begin(thread, child, object);
    });
    let run = |thread: &mut Thread| {
        enter(thread);
        body(thread).err()
    };
    // SAFETY: nothing follows on that thread.
    child.spawn(name, stack_bytes, |safe| unsafe { detach(safe, run) }).map_err(|child| {
        object.set(&known::thread::EETOP, 0i64);
        fields.set(&known::thread_fields::STATUS, ThreadStatus::New as i32);
        events::emit(thread, Event::ThreadEnded { object, allocated_bytes: 0 });
        runtime().user_threads.remove(child.peer());
        child.abandon(thread);
        refusal(thread)
    })
}

fn refusal(thread: &mut Thread) -> Thrown {
    events::announce(thread, Event::ThreadRefused { message: NO_THREAD });
    thread.out_of_memory(NO_THREAD)
}

/// The first step of a platform thread that has [begun](begin).
pub fn enter(thread: &mut Thread) {
    debuggees::thread_entering(thread);
    events::announce(thread, Event::ThreadEntering {});
}

/// Runs `last`, which answers the thread's uncaught exception. Then ends the thread as Java sees it, and detaches it.
///
/// # Safety
/// The thread has no Java frames, and no copy of `safe` is used again.
pub unsafe fn detach(safe: SafeThread, last: impl FnOnce(&mut Thread) -> Option<Thrown> + Send) {
    safe.run(|thread| {
        let uncaught = last(thread);
        end_in_java(thread, uncaught);
    });
    // SAFETY: the caller's promise, and the only handles left are JNI's, which are dropped there.
    unsafe { safe.detach(|peer| runtime().user_threads.remove(peer)) }
}

fn end_in_java(thread: &mut Thread, uncaught: Option<Thrown>) {
    let Some(object) = &thread.carrier_object() else { return };
    if let Some(Thrown(exception)) = uncaught
        && let Err(Thrown(failure)) = known::thread::DISPATCH_UNCAUGHT.call(thread, arguments![object, &exception])
    {
        errln!(
            "\nException: {} thrown from the UncaughtExceptionHandler in thread \"{}\"",
            failure.class(),
            name_of(object)
        );
    }
    // Nobody is left to catch what the clean-up throws.
    _ = known::thread::EXIT.call(thread, arguments![object]);
    events::announce(thread, Event::ThreadLeaving {});
    monitors::release_all(thread);
    _ = sync::with_lock(thread, object, |thread| {
        events::emit(thread, Event::ThreadEnded { object, allocated_bytes: thread.head.allocated_bytes() });
        thread.peer().set_status(thread, ThreadStatus::Terminated);
        object.set(&known::thread::EETOP, 0i64);
        debuggees::thread_ended(thread, object);
        sync::notify_all(thread, object)
    });
}

fn fields_of(thread_object: &Object) -> Object {
    thread_object.reference(&known::thread::HOLDER).expect("a platform thread has a field holder")
}

fn name_of(thread_object: &Object) -> String {
    thread_object.reference(&known::thread::NAME).map(|name| strings::to_rust(&name)).unwrap_or_default()
}

/// `Thread.sleep`.
pub fn sleep(thread: &mut Thread, duration: Duration) -> Result<()> {
    if thread.sleep(duration) { Err(thread.throw(&INTERRUPTED, "sleep interrupted")) } else { Ok(()) }
}

/// `Unsafe.park`. `time` is a deadline in milliseconds since the epoch, or else nanoseconds, where zero means for ever.
pub fn park(thread: &mut Thread, is_absolute: bool, time: i64) {
    let since = events::is_wanted(EventKind::Parked).then(os::clock::monotonic);
    let length = u64::try_from(time).unwrap_or(0);
    thread.park(if is_absolute {
        Some(Duration::from_millis(length).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
    } else {
        (time != 0).then(|| Duration::from_nanos(length))
    });
    since.inspect(|&since| events::emit(thread, Event::Parked { is_absolute, time, since }));
}

/// The `java.lang.Thread` of every platform thread that is alive.
pub fn live_thread_objects(thread: &mut Thread) -> Vec<Object> {
    thread.peers().into_iter().filter_map(|peer| thread.object_of(peer)).collect()
}

/// Waits until every other thread that is not a daemon has ended.
pub fn wait_for_other_user_threads(thread: &mut Thread) {
    let (own, UserThreads { all, ended }) = (thread.peer(), &runtime().user_threads);
    thread.blocking(|| ended.wait_while(&mut all.lock(), |all| all.iter().any(|&other| other != own)));
}
