//! Threads as events name them, the threads that are excluded from recordings, and each thread's buffer.

use std::cell::{OnceCell, RefCell};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use locks::{Mutex, RwLock, rank};
use metadata::known;
use mutator::thread::{Peer, PerThread};
use mutator::{Object, Thread, strings};
use recording::{Buffer, Constant, ThreadBuffer, fields};
use rustc_hash::{FxHashMap, FxHashSet};

use super::state::recorder;

metadata::known_classes! {
    thread_fields = "java/lang/Thread$FieldHolder" {
        field GROUP = "group";
    }
    thread_group = "java/lang/ThreadGroup" {
        field PARENT = "parent";
        field NAME = "name";
    }
}

/// A thread's id is that of its `Thread`. Those of the VM that have none are numbered from here.
const FIRST_VM_THREAD: u64 = 1 << 48;
const MOST_CACHED_GROUPS: usize = 1024;

#[derive(Default)]
struct Local {
    buffer: OnceCell<ThreadBuffer>,
    /// The last thread that ran here, which may be a virtual one.
    identity: RefCell<Option<Constant>>,
}

fn local(thread: &Thread) -> &Local {
    static TABLE: LazyLock<PerThread<Local>> = LazyLock::new(PerThread::default);
    TABLE.of(thread)
}

/// Adds to the thread's buffer, and says whether enough waits to be worth writing.
pub fn write(thread: &Thread, fill: impl FnOnce(&mut Buffer)) -> bool {
    let storage = &recorder().storage;
    storage.write(local(thread).buffer.get_or_init(|| storage.new_thread_buffer()), fill)
}

pub fn id_of(object: &Object) -> u64 {
    object.get::<i64>(&known::thread::ID) as u64
}

/// The current thread, which is the virtual one if one is mounted.
pub fn current(thread: &Thread) -> Constant {
    // A thread that attaches runs the constructor of its own `Thread`.
    let object = thread.object().filter(|it| id_of(it) != 0 && it.reference(&known::thread::NAME).is_some());
    let id = object.as_ref().map_or(FIRST_VM_THREAD + thread.id(), id_of);
    let mut identity = local(thread).identity.borrow_mut();
    identity.take_if(|known| known.id() != id);
    let of_vm = || {
        let own = std::thread::current();
        let fields = fields!["osName": own.name(), "osThreadId": thread.peer().os_id(), "javaThreadId": 0];
        recorder().encoder.constant("java.lang.Thread", id, &fields)
    };
    identity.get_or_insert_with(|| object.as_ref().map_or_else(of_vm, constant)).clone()
}

pub fn is_virtual(object: &Object) -> bool {
    object.class().superclass().is_some_and(|it| it.name() == "java/lang/BaseVirtualThread")
}

pub fn constant(object: &Object) -> Constant {
    let (name, is_virtual) =
        (object.reference(&known::thread::NAME).map(|it| strings::to_rust(&it)), is_virtual(object));
    let group = match object.reference(&known::thread::HOLDER) {
        Some(holder) => holder.reference(&thread_fields::GROUP).map(group),
        None => Some(named_group(None, Some("VirtualThreads".into()))),
    };
    let fields = fields![
        "osName": name.as_ref().filter(|_| !is_virtual),
        "osThreadId": Peer::of(object).filter(|_| !is_virtual).map_or(0, Peer::os_id),
        "javaName": name.as_ref(),
        "javaThreadId": id_of(object),
        "group": group.as_ref(),
        "virtual": is_virtual,
    ];
    recorder().encoder.constant("java.lang.Thread", id_of(object), &fields)
}

fn group(innermost: Object) -> Constant {
    let groups: Vec<_> = std::iter::successors(Some(innermost), |it| it.reference(&thread_group::PARENT)).collect();
    let names = groups.iter().map(|it| it.reference(&thread_group::NAME).map(|name| strings::to_rust(&name)));
    names.rfold(None, |parent, name| Some(named_group(parent, name))).expect("there is a group")
}

fn named_group(parent: Option<Constant>, name: Option<String>) -> Constant {
    type Key = (Option<u64>, Option<String>);
    static KNOWN: LazyLock<Mutex<rank::Leaf, FxHashMap<Key, Constant>>> = LazyLock::new(Mutex::default);
    let (mut known, encoder) = (KNOWN.lock(), &recorder().encoder);
    if known.len() >= MOST_CACHED_GROUPS {
        known.clear();
    }
    let make = |(_, name): &Key| {
        let fields = fields!["parent": parent.as_ref(), "name": name.as_ref()];
        encoder.constant("jdk.types.ThreadGroup", encoder.new_id(), &fields)
    };
    known.entry((parent.as_ref().map(Constant::id), name)).or_insert_with_key(make).clone()
}

/// The library excludes a thread while it reads a stream or runs a command, and then includes it again.
static EXCLUDED: LazyLock<RwLock<rank::Leaf, FxHashSet<u64>>> = LazyLock::new(RwLock::default);
static HAS_EXCLUDED: AtomicBool = AtomicBool::new(false);

pub fn set_excluded(id: u64, is_excluded: bool) {
    let mut excluded = EXCLUDED.write();
    _ = if is_excluded { excluded.insert(id) } else { excluded.remove(&id) };
    HAS_EXCLUDED.store(!excluded.is_empty(), Relaxed);
}

pub fn is_excluded(id: u64) -> bool {
    HAS_EXCLUDED.load(Relaxed) && EXCLUDED.read().contains(&id)
}
