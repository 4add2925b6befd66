//! Threads at one moment, with their stacks and locks: for management beans, and as the text of `jstack`.

mod text;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metadata::{Class, known};
use mutator::thread::StoppedWorld;
use mutator::{Object, Thread, ThreadData, ThreadStatus, holds};
use runtime::heap_walk::HeapWalk;
use runtime::inspection::{self, Stack};
use runtime::prelude::*;
use runtime::{natives, stack, sync, virtual_threads};
use rustc_hash::{FxHashMap, FxHashSet};
pub use text::{Details, text, text_of_platform_threads};

metadata::known_classes! {
    java_thread = "java/lang/Thread" {
        field PARK_BLOCKER = "parkBlocker";
    }
    synchronizer = "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        field OWNER = "exclusiveOwnerThread";
    }
}

pub struct ThreadState {
    pub object: Object,
    /// A [`ThreadStatus`].
    pub status: i32,
    pub stack: Stack,
    /// The virtual thread that it carries.
    pub mounted: Option<(Object, Stack)>,
    /// Whether it runs foreign code.
    pub is_in_native: bool,
    /// The locks of `java.util.concurrent` that it owns, if they were asked for.
    pub synchronizers: Vec<Object>,
    /// The monitor or the park blocker that it waits for.
    pub awaited: Option<Object>,
    /// The thread that holds `awaited`.
    pub owner: Option<Object>,
    pub blocked_count: u64,
    pub waited_count: u64,
    mounted_synchronizers: Vec<Object>,
    /// `None` for a virtual thread.
    native: Option<NativeThread>,
}

/// A platform thread as the VM and the kernel know it.
struct NativeThread {
    address: usize,
    os_id: u32,
    cpu_time: Duration,
    elapsed: Duration,
    allocated_bytes: u64,
    /// Zero if it has no Java frame.
    top_frame: usize,
}

impl NativeThread {
    fn of(stopped: &ThreadData) -> Self {
        let (os_id, elapsed) = (stopped.peer().os_id(), stopped.usage.age());
        Self {
            address: stopped.head.address.get(),
            os_id,
            cpu_time: stopped.usage.cpu_time(false),
            elapsed,
            allocated_bytes: stopped.head.allocated_bytes(),
            top_frame: stopped.head.exit_fp.get(),
        }
    }
}

impl ThreadState {
    pub fn id(&self) -> i64 {
        self.object.get(&known::thread::ID)
    }

    /// Its own object, and that of its virtual thread.
    fn threads(&self) -> impl Iterator<Item = &Object> {
        [&self.object].into_iter().chain(self.mounted.iter().map(|mounted| &mounted.0))
    }

    /// A virtual thread that parks while it is pinned parks its carrier, but has the blocker itself.
    fn with_park_blocker(mut self) -> Self {
        if self.is_parked() {
            self.awaited = self.threads().last().and_then(|it| it.reference(&java_thread::PARK_BLOCKER));
            self.owner = self.awaited.as_ref().and_then(synchronizer_owner);
        }
        self
    }

    fn has_status(&self, statuses: &[ThreadStatus]) -> bool {
        statuses.iter().any(|&status| status as i32 == self.status)
    }

    pub fn is_parked(&self) -> bool {
        is_parked(self.status)
    }
}

pub fn is_parked(status: i32) -> bool {
    status == ThreadStatus::Parked as i32 || status == ThreadStatus::ParkedTimed as i32
}

/// The thread that owns a park blocker, if that is a lock.
pub fn synchronizer_owner(blocker: &Object) -> Option<Object> {
    synchronizer::CLASS.is_instance(blocker).then(|| blocker.reference(&synchronizer::OWNER))?
}

/// What is wanted of the platform threads. The world stands still for as long as that takes.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// The ids of the threads. `None` stands for all.
    pub ids: Option<&'a FxHashSet<i64>>,
    /// How many of its methods each stack has at least.
    pub depth: usize,
    /// They cost a search of the heap.
    pub with_synchronizers: bool,
}

impl Query<'_> {
    pub const ALL: Self = Self { ids: None, depth: usize::MAX, with_synchronizers: false };
}

pub fn capture(thread: &mut Thread, query: Query) -> Vec<ThreadState> {
    let world = thread.stop_the_world();
    let mut states = platform_states(&world, &Found::search(&world, query.with_synchronizers, false), query);
    find_monitor_owners(&world, &mut states);
    states
}

pub fn capture_one(thread: &mut Thread, target: &Object) -> Option<ThreadState> {
    let ids = FxHashSet::from_iter([target.get(&known::thread::ID)]);
    capture(thread, Query { ids: Some(&ids), ..Query::ALL }).pop()
}

/// Every platform thread, followed by the virtual threads that are not mounted and hold a monitor, a synchronizer that was asked
/// for, or a lock that a listed thread waits for. The heap is searched for the first kind only if there is one.
fn capture_with_virtual(thread: &mut Thread, with_synchronizers: bool) -> Vec<ThreadState> {
    let world = thread.stop_the_world();
    let found = Found::search(&world, with_synchronizers, virtual_threads::has_suspended_owners());
    let mut states = platform_states(&world, &found, Query::ALL);
    let owners = states.iter().filter_map(|state| state.owner.clone());
    let owners = owners.chain(found.synchronizers.values().flatten().filter_map(synchronizer_owner));
    let mut pending: Vec<_> = owners.chain(found.monitor_owners.iter().cloned()).collect();
    let address = |object: &Object| object.raw(world.thread()).address();
    let mut listed: FxHashSet<_> = states.iter().flat_map(ThreadState::threads).map(address).collect();
    let platform_threads = states.len();
    while let Some(object) = pending.pop() {
        if listed.insert(address(&object))
            && let Some(state) = unmounted_state(&world, &found, object)
        {
            pending.extend(state.owner.clone());
            states.push(state);
        }
    }
    states[platform_threads..].sort_by_key(ThreadState::id);
    find_monitor_owners(&world, &mut states);
    states
}

/// What only a search of the heap finds.
#[derive(Default)]
struct Found {
    /// The locks of `java.util.concurrent`, by the id of their owner.
    synchronizers: FxHashMap<i64, Vec<Object>>,
    /// The virtual threads that hold monitors.
    monitor_owners: Vec<Object>,
}

impl Found {
    fn search(world: &StoppedWorld, for_synchronizers: bool, for_monitor_owners: bool) -> Self {
        let ownable = synchronizer::CLASS.if_loaded().filter(|_| for_synchronizers);
        let threads = known::thread::CLASS.if_loaded().filter(|_| for_monitor_owners);
        let mut found = Self::default();
        if ownable.or(threads).is_some() {
            HeapWalk::new(world).for_each_reachable(|object| {
                let as_instance = |class: Option<&Class>| {
                    class
                        .filter(|class| object.class().is_subtype_of(class))
                        .and_then(|_| object.to_handle(world.thread()))
                };
                let holds_monitors = |it: &Object| inspection::is_suspended_with_monitors(world.thread(), it);
                if let Some((owner, lock)) = as_instance(ownable).and_then(|it| Some((synchronizer_owner(&it)?, it))) {
                    found.synchronizers.entry(owner.get(&known::thread::ID)).or_default().push(lock);
                }
                found.monitor_owners.extend(as_instance(threads).filter(holds_monitors));
            });
        }
        found
    }

    fn synchronizers_of(&self, owner: &Object) -> Vec<Object> {
        self.synchronizers.get(&owner.get(&known::thread::ID)).cloned().unwrap_or_default()
    }
}

fn platform_states(world: &StoppedWorld, found: &Found, query: Query) -> Vec<ThreadState> {
    let (thread, waiters) = (world.thread(), FxHashMap::from_iter(sync::waiters(world)));
    let is_wanted = |object: &Object| query.ids.is_none_or(|ids| ids.contains(&object.get(&known::thread::ID)));
    let state_of = |stopped: &ThreadData| {
        let object = thread.object_of(stopped.peer()).filter(is_wanted)?;
        let stack = Stack::top_of_platform_thread(thread, stopped, query.depth.max(1));
        let current = stopped.current.get(thread);
        let mounted = current.and_then(|it| Stack::of_virtual_thread(world, &it).map(|stack| (it, stack)));
        let status = object.reference(&known::thread::HOLDER)?.get(&known::thread_fields::STATUS);
        let in_foreign_function = |at: stack::Activation| natives::foreign_function(at.method).load(Relaxed) != 0;
        let state = ThreadState {
            status,
            is_in_native: status == ThreadStatus::Runnable as i32
                && stopped.peer() != thread.peer()
                && stack.activations().next().is_some_and(in_foreign_function),
            stack,
            synchronizers: found.synchronizers_of(&object),
            mounted_synchronizers: mounted.as_ref().map(|it| found.synchronizers_of(&it.0)).unwrap_or_default(),
            mounted,
            awaited: waiters.get(&stopped.peer()).cloned(),
            owner: None,
            blocked_count: stopped.usage.blocked_count.get(),
            waited_count: stopped.usage.waited_count.get(),
            native: Some(NativeThread::of(stopped)),
            object,
        };
        Some(state.with_park_blocker())
    };
    world.threads().filter_map(state_of).collect()
}

fn unmounted_state(world: &StoppedWorld, found: &Found, object: Object) -> Option<ThreadState> {
    let stack = Stack::of_virtual_thread(world, &object)?;
    let state = ThreadState {
        status: virtual_threads::status_of(&object).unwrap_or(ThreadStatus::Runnable) as i32,
        is_in_native: false,
        synchronizers: found.synchronizers_of(&object),
        mounted: None,
        mounted_synchronizers: Vec::new(),
        awaited: stack.awaited.clone(),
        stack,
        owner: None,
        blocked_count: 0,
        waited_count: 0,
        native: None,
        object,
    };
    Some(state.with_park_blocker())
}

/// The owner is a platform thread, or a virtual one that has a state.
fn find_monitor_owners(world: &StoppedWorld, states: &mut [ThreadState]) {
    let (thread, mut owners) = (world.thread(), FxHashMap::default());
    let address = |object: &Object| object.raw(thread).address();
    let monitor_of = |state: &ThreadState| state.awaited.as_ref().filter(|_| !state.is_parked()).map(address);
    if states.iter().all(|state| monitor_of(state).is_none()) {
        return;
    }
    for stopped in world.threads() {
        for monitor in holds::holds_of(thread, stopped, 0..usize::MAX) {
            owners.extend(thread.object_of(stopped.peer()).map(|owner| (address(&monitor), owner)));
        }
    }
    for state in states.iter().filter(|state| state.native.is_none()) {
        owners.extend(state.stack.monitors.iter().map(|monitor| (address(monitor), state.object.clone())));
    }
    for state in states {
        if let Some(monitor) = monitor_of(state) {
            state.owner = owners.get(&monitor).cloned();
        }
    }
}

/// The cycles of threads in which each waits for a lock of the next.
pub fn deadlocks(states: &[ThreadState], with_synchronizers: bool) -> Vec<Vec<&ThreadState>> {
    let id = |object: &Object| object.get::<i64>(&known::thread::ID);
    let numbered = states.iter().enumerate().flat_map(|(index, state)| state.threads().map(move |it| (id(it), index)));
    let index_of: FxHashMap<_, _> = numbered.collect();
    let next = |index: usize| {
        let state = &states[index];
        let counts = state.has_status(&[ThreadStatus::Blocked]) || with_synchronizers && state.is_parked();
        let owner = state.owner.as_ref().filter(|_| counts)?;
        index_of.get(&id(owner)).copied()
    };
    let (mut seen, mut cycles) = (vec![false; states.len()], Vec::new());
    for start in 0..states.len() {
        let (mut path, mut at) = (Vec::new(), Some(start));
        while let Some(index) = at.filter(|&index| !std::mem::replace(&mut seen[index], true)) {
            path.push(index);
            at = next(index);
        }
        if let Some(first) = path.iter().position(|&index| Some(index) == at) {
            cycles.push(path[first..].iter().map(|&index| &states[index]).collect());
        }
    }
    cycles
}
