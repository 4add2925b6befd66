//! The VM's own counters, under HotSpot's names. What Flatwhite lacks has no counter, and `jstat` shows a dash for it.
//!
//! As with G1, all survivors count as the second survivor space.

use std::time::{Duration, SystemTime};

use heap::{Generations, Occupancy, Statistics};
use locks::{Mutex, rank};
use metadata::Method;
use mutator::{Thread, heap};
use runtime::events::{Event, EventKind, Listener};
use runtime::loading::Phase;

use super::region::Kind;
use super::with_region;
use crate::library::jdk;
use crate::properties;

const LONGEST_CONSTANT: usize = 4096;
const LONGEST_VARIABLE: usize = 159;
const NO_COLLECTION: &str = "No GC";

fn set(name: &str, kind: Kind, value: impl TryInto<i64>) {
    let counter = with_region(|region| region.find(name).unwrap_or_else(|| region.add(name, kind, None)));
    counter.write(&value.try_into().unwrap_or(i64::MAX).to_ne_bytes());
}

/// A tick is a nanosecond.
fn set_time(name: &str, time: Duration) {
    set(name, Kind::TICKS, time.as_nanos());
}

fn set_text(name: &str, text: &str) {
    let add = |region: &mut super::Region| region.add(name, Kind::TEXT, Some(LONGEST_VARIABLE + 1));
    let counter = with_region(|region| region.find(name).unwrap_or_else(|| add(region)));
    counter.write(&text.as_bytes()[..text.floor_char_boundary(LONGEST_VARIABLE)]);
}

fn add_text(name: &str, text: impl AsRef<[u8]>) {
    let text = &text.as_ref()[..text.as_ref().len().min(LONGEST_CONSTANT)];
    with_region(|region| region.add(name, Kind::TEXT.constant(), Some(text.len() + 1))).write(text);
}

pub fn add_constants() {
    let (jdk, started) = (jdk(), SystemTime::now() - runtime::started().elapsed());
    set("sun.os.hrt.frequency", Kind::HERTZ, Duration::from_secs(1).as_nanos());
    let since_epoch = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    set("sun.rt.createVmBeginTime", Kind::NUMBER.constant(), since_epoch.as_millis());
    add_text("sun.rt.javaCommand", properties::given(jdk, "sun.java.command"));
    add_text("java.rt.vmArgs", jdk.options.input_arguments.join(&b' '));
    add_text("java.rt.vmFlags", "");
    // Tools index it. Only its first place has a meaning.
    add_text("sun.rt.jvmCapabilities", format!("{:0<64}", u8::from(jdk.options.tools.allows_attaching)));
    let all = properties::all(jdk);
    let of_vm =
        ["name", "vendor", "version", "info", "specification.name", "specification.vendor", "specification.version"];
    let others = ["java.home", "java.class.path", "java.library.path"].map(String::from);
    for name in of_vm.map(|name| format!("java.vm.{name}")).into_iter().chain(others) {
        let value = all.iter().rfind(|property| property.0 == name.as_bytes());
        value.inspect(|(_, value)| add_text(&format!("java.property.{name}"), value));
    }
    // No class comes from an archive, and the columns of `jstat -class` are sums with these.
    for (name, kind) in [("java.cls.shared{}Classes", Kind::EVENTS), ("sun.cls.shared{}Bytes", Kind::BYTES)] {
        ["Loaded", "Unloaded"].into_iter().for_each(|how| set(&name.replace("{}", how), kind.constant(), 0));
    }
    for (name, text) in
        [("generation.0", "young"), ("generation.1", "old"), ("collector.0", "young"), ("collector.1", "full")]
    {
        add_text(&format!("sun.gc.{name}.name"), text);
    }
}

pub fn sample() {
    let recent = RECENT.0.lock().clone();
    set_text("sun.gc.cause", recent.cause.as_deref().unwrap_or(NO_COLLECTION));
    set_text("sun.gc.lastCause", recent.last_cause.as_deref().unwrap_or(NO_COLLECTION));
    // The heap is locked for as long as a collection takes.
    if recent.cause.is_none() {
        sample_heap();
    }
    sample_classes_and_threads();
    set("sun.ci.totalCompiles", Kind::EVENTS, recent.compiled.count);
    set("sun.ci.totalBailouts", Kind::EVENTS, recent.failed.count);
    set("sun.ci.totalInvalidates", Kind::EVENTS, recent.invalidated);
    set_time("java.ci.totalTime", jit::compilation_time());
    set("sun.ci.lastSize", Kind::BYTES, recent.compiled.bytecode_size);
    for (prefix, last) in [("sun.ci.last", &recent.compiled), ("sun.ci.lastFailed", &recent.failed)] {
        set(&format!("{prefix}Type"), Kind::NUMBER, last.kind);
        set_text(&format!("{prefix}Method"), &last.method);
    }
}

fn sample_heap() {
    let (Generations { eden, survivors, old }, tenuring) = (heap().generations(), heap().tenuring());
    let Statistics { max_bytes, young, full, .. } = heap().statistics();
    for (generation, spaces) in [&[eden, Occupancy::default(), survivors][..], &[old]].into_iter().enumerate() {
        let prefix = format!("sun.gc.generation.{generation}");
        set(&format!("{prefix}.spaces"), Kind::NUMBER.constant(), spaces.len());
        set_sizes(&prefix, spaces.iter().map(|space| space.committed).sum(), max_bytes);
        for (index, space) in spaces.iter().enumerate() {
            let (prefix, is_unused) = (format!("{prefix}.space.{index}"), index == 1);
            set_sizes(&prefix, space.committed, if is_unused { 0 } else { max_bytes });
            set(&format!("{prefix}.used"), Kind::BYTES, space.used);
        }
    }
    for (index, totals) in [young, full].into_iter().enumerate() {
        set(&format!("sun.gc.collector.{index}.invocations"), Kind::EVENTS, totals.count);
        set_time(&format!("sun.gc.collector.{index}.time"), totals.time);
    }
    set("sun.gc.policy.tenuringThreshold", Kind::NUMBER, tenuring.age);
    set("sun.gc.policy.maxTenuringThreshold", Kind::NUMBER.constant(), tenuring.most_age);
    set("sun.gc.policy.desiredSurvivorSize", Kind::BYTES, tenuring.desired_survivor_bytes);
}

/// Regions and arenas are taken as they are needed, so nothing has a least size.
fn set_sizes(prefix: &str, committed: usize, most: usize) {
    set(&format!("{prefix}.minCapacity"), Kind::BYTES.constant(), 0);
    set(&format!("{prefix}.capacity"), Kind::BYTES, committed);
    set(&format!("{prefix}.maxCapacity"), Kind::BYTES.constant(), most);
}

fn sample_classes_and_threads() {
    let (counts, (used, limit), turnover) = (jdk().statistics.counts(), metadata::usage(), metadata::turnover());
    set_sizes("sun.gc.metaspace", used, limit);
    set("sun.gc.metaspace.used", Kind::BYTES, used);
    set("java.cls.loadedClasses", Kind::EVENTS, counts.classes_defined);
    set("java.cls.unloadedClasses", Kind::EVENTS, counts.classes_unloaded);
    set("sun.cls.loadedBytes", Kind::BYTES, turnover.taken);
    set("sun.cls.unloadedBytes", Kind::BYTES, turnover.freed);
    set_time("sun.cls.time", Phase::Loading.total_time());
    set_time("sun.cls.classVerifyTime", Phase::Verifying.total_time());
    set_time("sun.cls.classInitTime", Phase::Initializing.total_time());
    set("java.threads.started", Kind::EVENTS, counts.threads_started);
    set("java.threads.live", Kind::NUMBER, counts.live_threads);
    set("java.threads.livePeak", Kind::NUMBER, counts.peak_threads);
    let safepoints = mutator::thread::usage::safepoints();
    set("sun.rt.safepoints", Kind::EVENTS, safepoints.count);
    set_time("sun.rt.safepointTime", safepoints.time);
    set_time("sun.rt.safepointSyncTime", safepoints.time_to_stop);
}

/// What only events tell.
pub struct Recent(Mutex<rank::Leaf, Facts>);

pub static RECENT: Recent = Recent(Mutex::new(Facts {
    cause: None,
    last_cause: None,
    compiled: Compilations::NONE,
    failed: Compilations::NONE,
    invalidated: 0,
}));

#[derive(Clone)]
struct Facts {
    /// Of the collection that is under way.
    cause: Option<String>,
    last_cause: Option<String>,
    compiled: Compilations,
    failed: Compilations,
    invalidated: u64,
}

/// How many there were, and what the last was.
#[derive(Clone)]
struct Compilations {
    count: u64,
    method: String,
    bytecode_size: usize,
    /// 1 for a whole method, and 2 for on-stack replacement.
    kind: u8,
}

impl Compilations {
    const NONE: Self = Self { count: 0, method: String::new(), bytecode_size: 0, kind: 0 };

    fn add(&mut self, method: &Method, is_osr: bool) {
        *self = Self {
            count: self.count + 1,
            method: format!("{} {}", method.holder().name(), method.name()),
            bytecode_size: method.code().map_or(0, |code| code.bytecode.len()),
            kind: 1 + u8::from(is_osr),
        };
    }
}

impl Listener for Recent {
    fn kinds(&self) -> &[EventKind] {
        use EventKind::*;
        &[CollectionStarted, CollectionEnded, MethodCompiled, CompilationFailed, CodeRetired]
    }

    fn hear(&self, _: &Thread, event: Event) {
        let mut facts = self.0.lock();
        match event {
            Event::CollectionStarted { cause, .. } => facts.cause = Some(cause.into()),
            Event::CollectionEnded { .. } => facts.last_cause = facts.cause.take(),
            Event::MethodCompiled { code, .. } => facts.compiled.add(code.method(), code.osr_entry.is_some()),
            Event::CompilationFailed { method, is_osr } => facts.failed.add(method, is_osr),
            Event::CodeRetired { .. } => facts.invalidated += 1,
            _ => {}
        }
    }
}
