//! Turns the runtime's events into those of a recording. It subscribes only to what the enabled types need.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use abi::code_metadata::DeoptReason;
use classfile::bytecode::opcode;
use code::CompiledCode;
use code::frames::Activation;
use heap::{CollectionKind, Outcome};
use locks::{Mutex, rank};
use metadata::Class;
use mutator::{Object, Thread, heap};
use recording::{Constant, Value, fields};
use runtime::events::{self, Event, EventKind, Listener, Subscription};
use runtime::virtual_threads::{self, Pinned};
use rustc_hash::FxHashMap;

use super::emission::{Wanted, is_enabled};
use super::state::{recorder, ticks, ticks_at};
use super::{classes, threads};

metadata::known_classes! {
    java_thread = "java/lang/Thread" {
        field PARK_BLOCKER = "parkBlocker";
    }
}

pub const YOUNG_COLLECTOR: &str = "Copy";
pub const OLD_COLLECTOR: &str = "MarkSweepCompact";
const COMPILERS: [&str; 2] = ["tier 1", "tier 2"];

/// The types of a recording's events, and what they are made from.
const SOURCES: &[(&[&str], &[EventKind])] = {
    use EventKind::*;
    &[
        (&["jdk.ThreadStart"], &[ThreadStarted, ThreadEntering, ThreadEnded]),
        (&["jdk.ThreadEnd"], &[ThreadLeaving]),
        (&["jdk.ThreadPark"], &[Parked]),
        (&["jdk.JavaMonitorEnter"], &[MonitorEntered, MonitorReleasing, MonitorWaiting]),
        (&["jdk.JavaMonitorWait"], &[MonitorWaited]),
        (&["jdk.VirtualThreadPinned"], &[Parked, MonitorEntered, MonitorWaited]),
        (&["jdk.ObjectAllocationSample"], &[AllocatingSlowly]),
        (&["jdk.ClassDefine"], &[ClassLoaded]),
        (&["jdk.Compilation"], &[MethodCompiled]),
        (&["jdk.Deoptimization"], &[MethodCompiled, SpeculationFailed]),
        (&["jdk.GarbageCollection", "jdk.GCPhasePause", "jdk.GCHeapSummary"], &[CollectionStarted, CollectionEnded]),
        (&["jdk.YoungGarbageCollection", "jdk.OldGarbageCollection"], &[CollectionStarted, CollectionEnded]),
        (&["jdk.SystemGC"], &[CollectionStarted, CollectionEnded]),
    ]
};

/// The identity hash of a monitor, and the thread that released it.
type LastOwner = Mutex<rank::Leaf, Option<(u32, Constant)>>;

/// What is known when something begins, and is reported when it ends.
#[derive(Default)]
struct Memory {
    /// The parent and its stack trace, by the id of the thread that it starts.
    starters: Mutex<rank::Leaf, FxHashMap<u64, (Constant, Option<Constant>)>>,
    /// The number and the tier of each compilation, by the address of its code.
    compilations: Mutex<rank::Leaf, FxHashMap<usize, (u32, u8)>>,
    /// The last threads to release monitors, each at the place that the monitor's identity hash selects.
    owners: [LastOwner; 32],
    /// The ticks and the tenuring age at the start of the collection that is under way.
    collection: Mutex<rank::Leaf, Option<(u64, u32)>>,
}

static MEMORY: LazyLock<Memory> = LazyLock::new(Memory::default);

thread_local! {
    static LAST_PARK: Cell<Option<Duration>> = const { Cell::new(None) };
    /// The thread's id and the recorder's session, with the bytes that it had allocated at its last sample in those.
    static SAMPLED: Cell<((u64, u64), u64)> = const { Cell::new(((0, 0), 0)) };
}

/// To be called when a type has been enabled or disabled, or recording begins or ends.
pub fn update_subscription() {
    static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();
    let needed = SOURCES.iter().filter(|(names, _)| names.iter().any(|name| is_enabled(name)));
    let kinds: Vec<EventKind> = needed.flat_map(|(_, kinds)| kinds.iter().copied()).collect();
    SUBSCRIPTION.get_or_init(|| events::listen(&*MEMORY)).set(&kinds);
    if !kinds.contains(&EventKind::ThreadEntering) {
        MEMORY.starters.lock().clear();
    }
    if !kinds.contains(&EventKind::MethodCompiled) {
        MEMORY.compilations.lock().clear();
    }
}

impl Listener for Memory {
    fn kinds(&self) -> &[EventKind] {
        &[]
    }

    fn hear(&self, thread: &Thread, event: Event) {
        _ = match event {
            Event::ThreadStarted { object } => self.thread_started(thread, object),
            Event::ThreadEntering {} => self.thread_entering(thread),
            Event::ThreadLeaving {} => thread_leaving(thread),
            Event::ThreadEnded { object, .. } => self.starters.lock().remove(&threads::id_of(object)).map(drop),
            Event::Parked { is_absolute, time, since } => parked(thread, is_absolute, time, since),
            Event::MonitorReleasing { object } | Event::MonitorWaiting { object, .. } => self.releasing(thread, object),
            Event::MonitorEntered { object, since } => self.monitor_entered(thread, object, since),
            Event::MonitorWaited { object, timeout, timed_out, since } => {
                monitor_waited(thread, object, timeout, timed_out, since)
            }
            Event::AllocatingSlowly { class, bytes } => allocating(thread, class, bytes as u64),
            Event::ClassLoaded { class, source } => class_defined(thread, class, source),
            Event::MethodCompiled { code, number, tier, time, .. } => self.compiled(thread, code, number, tier, time),
            Event::SpeculationFailed { code, at, reason } => self.deoptimizing(thread, code, at, reason),
            Event::CollectionStarted { number, .. } => {
                *self.collection.lock() = Some((ticks(), heap().tenuring().age));
                summarize_heap(thread, number, "Before GC")
            }
            Event::CollectionEnded { number, cause, outcome } => self.collected(thread, number, cause, outcome),
            _ => None,
        };
    }
}

fn lasting(name: &str, since: Duration) -> Option<Wanted> {
    Wanted::between(name, ticks_at(since), ticks())
}

/// Each function gives `None` if it has recorded nothing.
impl Memory {
    fn thread_started(&self, thread: &Thread, child: &Object) -> Option<()> {
        let event = Wanted::now("jdk.ThreadStart").filter(|_| thread.object().is_some_and(|it| !it.is_same(child)))?;
        let starter = (threads::current(thread), event.stack_trace(thread));
        self.starters.lock().insert(threads::id_of(child), starter).map(drop)
    }

    fn thread_entering(&self, thread: &Thread) -> Option<()> {
        let own = threads::current(thread);
        let (parent, trace) = self.starters.lock().remove(&own.id()).unzip();
        let trace = trace.flatten();
        let fields = fields!["thread": &own, "parentThread": parent.as_ref(), "stackTrace": trace.as_ref()];
        Wanted::now("jdk.ThreadStart").map(|event| event.commit(thread, &fields))
    }

    fn owner_of(&self, monitor: &Object) -> (u32, &LastOwner) {
        let hash = monitor.mark().hash();
        (hash, &self.owners[hash as usize % self.owners.len()])
    }

    fn releasing(&self, thread: &Thread, monitor: &Object) -> Option<()> {
        // A monitor that has no hash has never had a queue.
        let ((hash, place), own) = (Some(self.owner_of(monitor)).filter(|it| it.0 != 0)?, threads::current(thread));
        place.lock().replace((hash, own)).map(drop)
    }

    fn monitor_entered(&self, thread: &Thread, monitor: &Object, since: Duration) -> Option<()> {
        report_if_pinned(thread, "Contended monitor enter", since);
        let (event, (hash, place)) = (lasting("jdk.JavaMonitorEnter", since)?, self.owner_of(monitor));
        let owner = place.lock().take_if(|owner| owner.0 == hash).map(|owner| owner.1);
        let (class, address) = (classes::class(thread, monitor.class()), monitor.raw(thread).address());
        event.commit(thread, &fields!["monitorClass": class, "previousOwner": owner.as_ref(), "address": address]);
        Some(())
    }

    fn compiled(&self, thread: &Thread, code: &CompiledCode, number: u32, tier: u8, time: Duration) -> Option<()> {
        self.compilations.lock().insert(code.start.get(), (number, tier));
        let event = lasting("jdk.Compilation", os::clock::monotonic().saturating_sub(time))?;
        let fields = fields![
            "compileId": number,
            "compiler": Value::Name(COMPILERS[usize::from(tier - 1)]),
            "method": classes::method(thread, code.method()),
            "compileLevel": tier,
            "succeded": true,
            "isOsr": code.osr_entry.is_some(),
            "codeSize": code.size,
        ];
        event.commit_for_vm(thread, &fields);
        Some(())
    }

    fn deoptimizing(&self, thread: &Thread, code: &CompiledCode, at: Activation, reason: DeoptReason) -> Option<()> {
        let (event, reason) = (Wanted::now("jdk.Deoptimization")?, format!("{reason:?}"));
        let (number, tier) = self.compilations.lock().get(&code.start.get()).copied().unzip();
        let instruction = at.method.code().and_then(|code| opcode::name(code.bytecode[at.bci as usize]));
        let fields = fields![
            "compileId": number,
            "compiler": tier.map(|tier| Value::Name(COMPILERS[usize::from(tier - 1)])),
            "method": classes::method(thread, at.method),
            "lineNumber": at.line_number(),
            "bci": at.bci,
            "instruction": instruction.as_deref().map(Value::Name),
            "reason": Value::Name(&reason),
            "action": Value::Name("reinterpret"),
        ];
        event.commit(thread, &fields);
        Some(())
    }

    fn collected(&self, thread: &Thread, number: u64, cause: &str, outcome: &Outcome) -> Option<()> {
        let (end, (start, tenuring_age)) = (ticks(), self.collection.lock().take()?);
        let (generation, collector) = match outcome.has_marked_all() {
            false => ("jdk.YoungGarbageCollection", YOUNG_COLLECTOR),
            true => ("jdk.OldGarbageCollection", OLD_COLLECTOR),
        };
        let commit = |name, fields: &[_]| Wanted::between(name, start, end).map(|it| it.commit_for_vm(thread, fields));
        let (name, why, pause) = (Value::Name(collector), Value::Name(cause), end - start);
        let whole = fields!["gcId": number, "name": name, "cause": why, "sumOfPauses": pause, "longestPause": pause];
        commit("jdk.GarbageCollection", &whole);
        commit(generation, &fields!["gcId": number, "tenuringThreshold": tenuring_age]);
        commit("jdk.GCPhasePause", &fields!["gcId": number, "name": "GC Pause"]);
        if cause == "System.gc()" {
            commit("jdk.SystemGC", &fields!["invokedConcurrent": outcome.kind == CollectionKind::Young]);
        }
        summarize_heap(thread, number, "After GC")
    }
}

fn summarize_heap(thread: &Thread, number: u64, when: &str) -> Option<()> {
    let (event, reserved, now) = (Wanted::now("jdk.GCHeapSummary")?, heap().reserved(), heap().statistics());
    let space = fields![
        "start": reserved.start,
        "committedEnd": reserved.start + now.committed_bytes,
        "committedSize": now.committed_bytes,
        "reservedEnd": reserved.end,
        "reservedSize": reserved.len(),
    ];
    let (when, space) = (Value::Name(when), Value::Struct(&space));
    event.commit_for_vm(thread, &fields!["gcId": number, "when": when, "heapSpace": space, "heapUsed": now.used_bytes]);
    Some(())
}

fn thread_leaving(thread: &Thread) -> Option<()> {
    Wanted::now("jdk.ThreadEnd").map(|event| event.commit(thread, &fields!["thread": &threads::current(thread)]))
}

fn parked(thread: &Thread, is_absolute: bool, time: i64, since: Duration) -> Option<()> {
    LAST_PARK.set(Some(since));
    let event = lasting("jdk.ThreadPark", since)?;
    let blocker = thread.object()?.reference(&java_thread::PARK_BLOCKER);
    let fields = fields![
        "parkedClass": blocker.as_ref().map(|it| classes::class(thread, it.class())),
        "timeout": (!is_absolute && time != 0).then_some(time),
        "until": is_absolute.then_some(time),
        "address": blocker.as_ref().map_or(0, |it| it.raw(thread).address()),
    ];
    event.commit(thread, &fields);
    Some(())
}

fn monitor_waited(
    thread: &Thread,
    monitor: &Object,
    timeout: Option<Duration>,
    timed_out: bool,
    since: Duration,
) -> Option<()> {
    report_if_pinned(thread, "Object.wait", since);
    // The library's own threads wait on objects of this class.
    let is_hidden = monitor.class().name() == "jdk/jfr/internal/management/HiddenWait";
    let event = lasting("jdk.JavaMonitorWait", since).filter(|_| !is_hidden)?;
    let fields = fields![
        "monitorClass": classes::class(thread, monitor.class()),
        "timeout": timeout.map_or(0, |it| it.as_millis() as u64),
        "timedOut": timed_out,
        "address": monitor.raw(thread).address(),
    ];
    event.commit(thread, &fields);
    Some(())
}

/// For the library's notice that a virtual thread has just parked its carrier.
pub fn note_pinned_park(thread: &Thread, operation: &str) {
    LAST_PARK.take().inspect(|&since| _ = report_pinned(thread, operation, since, virtual_threads::pinned(thread)));
}

fn report_if_pinned(thread: &Thread, operation: &str, since: Duration) {
    if thread.object().is_some_and(|it| threads::is_virtual(&it))
        && let Some(reason) = virtual_threads::pinned(thread)
    {
        report_pinned(thread, operation, since, Some(reason));
    }
}

fn report_pinned(thread: &Thread, operation: &str, since: Duration, reason: Option<Pinned>) -> Option<()> {
    let event = lasting("jdk.VirtualThreadPinned", since)?;
    let reason = reason.map(|reason| match reason {
        Pinned::Native => "Native or VM frame on stack",
        Pinned::CriticalSection => "In critical section",
    });
    let carrier = threads::constant(&thread.carrier_object()?);
    event.commit(thread, &fields!["blockingOperation": operation, "pinnedReason": reason, "carrierThread": &carrier]);
    Some(())
}

/// An allocation that leaves the TLAB stands for all that its thread has allocated since the last sample.
fn allocating(thread: &Thread, class: &Class, bytes: u64) -> Option<()> {
    let (period, before) = ((thread.id(), recorder().sessions.load(Relaxed)), thread.head.allocated_bytes());
    if SAMPLED.get().0 != period {
        SAMPLED.set((period, before));
    }
    let event = Wanted::now("jdk.ObjectAllocationSample")?.throttled()?;
    let weight = (before + bytes).checked_sub(SAMPLED.replace((period, before + bytes)).1)?;
    event.commit(thread, &fields!["objectClass": classes::class(thread, class), "weight": weight]);
    Some(())
}

fn class_defined(thread: &Thread, class: &Class, source: Option<&str>) -> Option<()> {
    let event = Wanted::now("jdk.ClassDefine")?;
    let (defined, loader) = (classes::class(thread, class), classes::loader_of(thread, class));
    event.commit(thread, &fields!["definedClass": defined, "definingClassLoader": loader, "source": source]);
    Some(())
}
