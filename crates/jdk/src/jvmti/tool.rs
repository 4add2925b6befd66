//! `jvmtiEnv`: one agent's capabilities, callbacks and storage, and the phase that the VM is in.
//!
//! An environment is never freed, so a thread may go on with one that another has disposed of.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use locks::{Mutex, rank};
use mutator::{GlobalRoot, WeakRoot};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::jni::native_prefixes;
use crate::library::jdk;

bitflags::bitflags! {
    /// The bits of `jvmtiCapabilities`, without `can_` and `generate_`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Can: u64 {
        const TAG_OBJECTS = 1 << 0;
        const FIELD_MODIFICATION_EVENTS = 1 << 1;
        const FIELD_ACCESS_EVENTS = 1 << 2;
        const GET_BYTECODES = 1 << 3;
        const GET_SYNTHETIC_ATTRIBUTE = 1 << 4;
        const GET_OWNED_MONITOR_INFO = 1 << 5;
        const GET_CURRENT_CONTENDED_MONITOR = 1 << 6;
        const GET_MONITOR_INFO = 1 << 7;
        const POP_FRAME = 1 << 8;
        const REDEFINE_CLASSES = 1 << 9;
        const SIGNAL_THREAD = 1 << 10;
        const GET_SOURCE_FILE_NAME = 1 << 11;
        const GET_LINE_NUMBERS = 1 << 12;
        const GET_SOURCE_DEBUG_EXTENSION = 1 << 13;
        const ACCESS_LOCAL_VARIABLES = 1 << 14;
        const MAINTAIN_ORIGINAL_METHOD_ORDER = 1 << 15;
        const SINGLE_STEP_EVENTS = 1 << 16;
        const EXCEPTION_EVENTS = 1 << 17;
        const FRAME_POP_EVENTS = 1 << 18;
        const BREAKPOINT_EVENTS = 1 << 19;
        const SUSPEND = 1 << 20;
        const REDEFINE_ANY_CLASS = 1 << 21;
        const GET_CURRENT_THREAD_CPU_TIME = 1 << 22;
        const GET_THREAD_CPU_TIME = 1 << 23;
        const METHOD_ENTRY_EVENTS = 1 << 24;
        const METHOD_EXIT_EVENTS = 1 << 25;
        const ALL_CLASS_HOOK_EVENTS = 1 << 26;
        const COMPILED_METHOD_LOAD_EVENTS = 1 << 27;
        const MONITOR_EVENTS = 1 << 28;
        const VM_OBJECT_ALLOC_EVENTS = 1 << 29;
        const NATIVE_METHOD_BIND_EVENTS = 1 << 30;
        const GARBAGE_COLLECTION_EVENTS = 1 << 31;
        const OBJECT_FREE_EVENTS = 1 << 32;
        const FORCE_EARLY_RETURN = 1 << 33;
        const GET_OWNED_MONITOR_STACK_DEPTH_INFO = 1 << 34;
        const GET_CONSTANT_POOL = 1 << 35;
        const SET_NATIVE_METHOD_PREFIX = 1 << 36;
        const RETRANSFORM_CLASSES = 1 << 37;
        const RETRANSFORM_ANY_CLASS = 1 << 38;
        const RESOURCE_EXHAUSTION_HEAP_EVENTS = 1 << 39;
        const RESOURCE_EXHAUSTION_THREADS_EVENTS = 1 << 40;
        const EARLY_VMSTART = 1 << 41;
        const EARLY_CLASS_HOOK_EVENTS = 1 << 42;
        const SAMPLED_OBJECT_ALLOC_EVENTS = 1 << 43;
        const SUPPORT_VIRTUAL_THREADS = 1 << 44;
        const SUPPORT_VALUE_OBJECTS = 1 << 45;
    }
}

/// The values of `jvmtiEvent`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    VmInit = 50,
    VmDeath = 51,
    ThreadStart = 52,
    ThreadEnd = 53,
    ClassFileLoadHook = 54,
    ClassLoad = 55,
    ClassPrepare = 56,
    VmStart = 57,
    Exception = 58,
    ExceptionCatch = 59,
    SingleStep = 60,
    FramePop = 61,
    Breakpoint = 62,
    FieldAccess = 63,
    FieldModification = 64,
    MethodEntry = 65,
    MethodExit = 66,
    NativeMethodBind = 67,
    CompiledMethodLoad = 68,
    CompiledMethodUnload = 69,
    DynamicCodeGenerated = 70,
    DataDumpRequest = 71,
    MonitorWait = 73,
    MonitorWaited = 74,
    MonitorContendedEnter = 75,
    MonitorContendedEntered = 76,
    ResourceExhausted = 80,
    GarbageCollectionStart = 81,
    GarbageCollectionFinish = 82,
    ObjectFree = 83,
    VmObjectAlloc = 84,
    SampledObjectAlloc = 86,
    VirtualThreadStart = 87,
    VirtualThreadEnd = 88,
}

impl Kind {
    /// The position of its callback in `jvmtiEventCallbacks`.
    pub const fn index(self) -> usize {
        self as usize - Self::VmInit as usize
    }

    pub const fn bit(self) -> u64 {
        1 << self.index()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    OnLoad,
    Primordial,
    /// The start phase for agents that can have it early, and the primordial one for others.
    EarlyStart,
    Start,
    Live,
    Dead,
}

static PHASE: AtomicU8 = AtomicU8::new(Phase::OnLoad as u8);

impl Phase {
    pub fn now() -> Self {
        use Phase::*;
        [OnLoad, Primordial, EarlyStart, Start, Live, Dead][usize::from(PHASE.load(SeqCst))]
    }

    pub(super) fn begin(self) {
        PHASE.store(self as u8, SeqCst);
    }
}

/// In the order of their creation. It is locked before any tool's state.
static TOOLS: Mutex<rank::Agents, Vec<&'static Tool>> = Mutex::new(Vec::new());

#[repr(C)]
pub struct Tool {
    functions: &'static usize,
    /// The major version of JVMTI that the agent has asked for.
    pub(super) version: i32,
    pub(super) is_disposed: AtomicBool,
    pub(super) capabilities: AtomicU64,
    pub(super) storage: AtomicUsize,
    pub(super) callbacks: [AtomicUsize; Kind::VirtualThreadEnd.index() + 1],
    /// The [bits](Kind::bit) of the events that are enabled for all threads.
    pub(super) enabled: AtomicU64,
    /// By the id of the `java.lang.Thread`.
    pub(super) threads: Mutex<rank::Leaf, FxHashMap<i64, OfThread>>,
    pub(super) native_prefixes: Mutex<rank::Leaf, Vec<Vec<u8>>>,
    /// By the identity hash of the object.
    pub(super) tags: Mutex<rank::Tags, FxHashMap<u32, Tags>>,
}

type Tags = SmallVec<[(Tagged, i64); 1]>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct OfThread {
    pub enabled: u64,
    pub storage: usize,
}

/// A value has no identity that could end, so its tag lasts until it is removed.
pub(super) enum Tagged {
    Identity(WeakRoot),
    Value(GlobalRoot),
}

/// Whether a version that is given to `GetEnv` asks for JVMTI.
pub fn is_jvmti_version(version: i32) -> bool {
    version & 0x7000_0000 == 0x3000_0000
}

impl Tool {
    pub(super) fn new(functions: &'static [usize], version: i32) -> Option<&'static Self> {
        let (major, minor) = (version >> 16 & 0xfff, version >> 8 & 0xff);
        let is_known = if major == 1 { minor <= 2 } else { (9..=jdk().home.release.into()).contains(&major) };
        if !is_known || !matches!(Phase::now(), Phase::OnLoad | Phase::Live) {
            return None;
        }
        let tool = Box::leak(Box::new(Self {
            functions: &functions[0],
            version: major,
            is_disposed: false.into(),
            capabilities: 0.into(),
            storage: 0.into(),
            callbacks: std::array::from_fn(|_| 0.into()),
            enabled: 0.into(),
            threads: Mutex::default(),
            native_prefixes: Mutex::default(),
            tags: Mutex::default(),
        }));
        TOOLS.lock().push(tool);
        Some(tool)
    }

    pub fn all() -> SmallVec<[&'static Self; 4]> {
        SmallVec::from_slice(&TOOLS.lock())
    }

    /// Runs `change` while no other thread adds a tool or calls this.
    pub(super) fn with_all<R>(change: impl FnOnce(&mut Vec<&'static Self>) -> R) -> R {
        change(&mut TOOLS.lock())
    }

    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    pub(super) fn capabilities(&self) -> Can {
        Can::from_bits_retain(self.capabilities.load(Relaxed))
    }

    pub(super) fn can(&self, capability: Can) -> bool {
        self.capabilities().contains(capability)
    }

    /// The phase as this agent sees it.
    pub(super) fn phase(&self) -> Phase {
        match Phase::now() {
            Phase::EarlyStart if self.can(Can::EARLY_VMSTART) => Phase::Start,
            Phase::EarlyStart => Phase::Primordial,
            phase => phase,
        }
    }

    pub(super) fn of_thread(&self, id: i64) -> OfThread {
        self.threads.lock().get(&id).copied().unwrap_or_default()
    }

    pub(super) fn change_thread(&self, id: i64, change: impl FnOnce(&mut OfThread)) {
        let mut threads = self.threads.lock();
        change(threads.entry(id).or_default());
        if threads[&id] == OfThread::default() {
            threads.remove(&id);
        }
    }

    /// The agent's callback, if it has one and has enabled the event for all threads or for this one.
    pub(super) fn callback(&self, kind: Kind, thread_id: Option<i64>) -> Option<usize> {
        let is_enabled = |enabled: u64| enabled & kind.bit() != 0;
        let is_wanted = is_enabled(self.enabled.load(Relaxed))
            || thread_id.is_some_and(|id| is_enabled(self.of_thread(id).enabled));
        Some(self.callbacks[kind.index()].load(Relaxed)).filter(|&callback| is_wanted && callback != 0)
    }

    /// Gives JNI the prefixes of native methods, after a change to a tool's prefixes or to its place in the order of
    /// transformation. Tools that cannot retransform come first.
    pub(super) fn publish_native_prefixes(all: &[&Self]) {
        let mut tools = all.to_vec();
        tools.sort_by_key(|tool| tool.can(Can::RETRANSFORM_CLASSES));
        native_prefixes::set(tools.iter().flat_map(|tool| tool.native_prefixes.lock().clone()).collect());
    }
}
