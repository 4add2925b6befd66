//! Class hierarchy analysis (CHA), and the dependencies of compiled code: its assumptions about the hierarchy, about
//! call sites and about flat storage, and the methods that it has inlined.
//!
//! New code has its assumptions checked, is listed as a dependent and is made entrant in one step, under one lock and
//! those of all call sites. A change takes one of those too, so either the check sees the change or the change finds the dependent. Dependents are
//! invalidated with the world stopped, before the new class can have an instance or the new target can be seen.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

use abi::code_metadata::Assumption;
use locks::{Mutex, MutexGuard, Sharded, rank};
use metadata::{Class, Dead, Id, Method, MethodKind, RootSlot, SideTable, known};
use mutator::identity::identity_hash;
use mutator::thread::StoppedWorld;
use mutator::{Object, Raw, SlotAccess, Thread, ThreadData};
use rustc_hash::{FxHashMap, FxHashSet};
use vmdata::LowAddress;

use crate::cache::CompiledCode;
use crate::frames::{CompiledFrame, Frame, FrameKind};
use crate::{installed, state};

type Dependents = Vec<(Assumption, &'static CompiledCode)>;

#[derive(Default)]
pub(crate) struct Dependencies {
    /// Held to change the hierarchy or a class's list of dependents.
    changes: Mutex<rank::Dependencies, ()>,
    /// By the identity hash of the site.
    of_call_sites: Sharded<rank::CallSites, Dependents>,
    of_classes: SideTable<Class, OfClass>,
    /// The methods that the compilations under way have read, each with how many have.
    consulted: Mutex<rank::Leaf, FxHashMap<Id<Method>, u32>>,
    /// How often one of those has changed. A compilation during which this changed is out of date.
    epoch: AtomicU32,
}

#[derive(Default)]
struct OfClass {
    is_listed: AtomicBool,
    /// The direct subclasses that are linked. Interfaces are not listed. The list does not keep a class alive.
    subclasses: Mutex<rank::ClassDependents, Vec<Id<Class>>>,
    dependents: Mutex<rank::ClassDependents, Dependents>,
}

fn lists(class: &Class) -> &OfClass {
    state().dependencies.of_classes.of(class)
}

fn changes() -> MutexGuard<'static, ()> {
    state().dependencies.changes.lock()
}

/// The method that a call of `method` selects in a receiver of exactly this class, unless the call would throw. The
/// class has its vtable.
pub fn selection<'a>(class: &'a Class, method: &'a Method) -> Option<&'a Method> {
    let selected = class.is_subtype_of(method.holder()).then(|| class.select(method).unbridged())?;
    (!selected.is_abstract() && !matches!(selected.kind(), MethodKind::Failure(_))).then_some(selected)
}

/// The result of `answer`, if it is the same for every linked, instantiable class at or below `top`.
fn unanimous<'a, T: PartialEq>(
    scope: &'a Thread,
    top: &'a Class,
    answer: impl Fn(&'a Class) -> Option<T>,
) -> Option<T> {
    if !lists(top).is_listed.load(SeqCst) {
        return None;
    }
    let (mut pending, mut agreed) = (vec![top], None);
    while let Some(class) = pending.pop() {
        if class.is_instantiable() {
            agreed = Some(answer(class).filter(|own| agreed.as_ref().is_none_or(|agreed| agreed == own))?);
        }
        // SAFETY: the list forgets the classes that are unloaded.
        pending.extend(lists(class).subclasses.lock().iter().map(|subclass| unsafe { subclass.get(scope) }));
    }
    agreed
}

/// The only method that a call of `method` can select in a receiver of `class` or of a subclass, as of now.
pub fn unique_target<'a>(scope: &'a Thread, class: &'a Class, method: &'a Method) -> Option<&'a Method> {
    unanimous(scope, class, |class| selection(class, method))
}

/// The only instantiable class at or below `class`, as of now.
pub fn unique_class<'a>(scope: &'a Thread, class: &'a Class) -> Option<&'a Class> {
    unanimous(scope, class, Some)
}

/// Turns the addresses in one compiled method's assumptions into references. What they name lives as long as the code.
#[derive(Clone, Copy)]
struct Names<'a>(PhantomData<&'a CompiledCode>);

impl<'a> Names<'a> {
    fn of(_: &'a CompiledCode) -> Self {
        Self(PhantomData)
    }

    fn class(self, address: LowAddress) -> &'a Class {
        // SAFETY: callers in this file pass only addresses from that code's assumptions.
        unsafe { Class::at(address) }
    }

    fn method(self, address: LowAddress) -> &'a Method {
        // SAFETY: see `class`.
        unsafe { Method::at(address) }
    }

    fn object(self, thread: &Thread, slot: LowAddress) -> Object {
        // SAFETY: see `class`.
        unsafe { RootSlot::at(slot.get()) }.get(thread).expect("compiled code keeps its constants")
    }

    fn holds(self, thread: &Thread, assumption: Assumption) -> bool {
        match assumption {
            Assumption::UniqueTarget { class, method, target } => {
                unique_target(thread, self.class(class), self.method(method)) == Some(self.method(target).original())
            }
            Assumption::UniqueClass { class, only } => {
                unique_class(thread, self.class(class)) == Some(self.class(only))
            }
            Assumption::AllocatedOwned { class } => !self.class(class).storage.is_allocated_shared(),
            Assumption::MakesFlatArrays { class } => {
                self.class(class).flat_arrays().is_ok_and(|arrays| arrays.given_up(false).is_none())
            }
            Assumption::NoShortInstances { class } => !self.class(class).has_short_instances(),
            Assumption::KeepsOwnership { .. }
            | Assumption::KnowsConstantLayout
            | Assumption::ReadsFlat { .. }
            | Assumption::MergesLayout { .. } => true,
            Assumption::CallSiteTarget { site, target } => {
                let current = self.object(thread, site).reference(&known::call_site::TARGET);
                current.is_some_and(|current| current.is_same(&self.object(thread, target)))
            }
        }
    }

    /// The class whose list of dependents has the code that makes this assumption.
    fn subject(self, assumption: Assumption) -> Option<&'a Class> {
        match assumption {
            Assumption::UniqueTarget { class, .. }
            | Assumption::UniqueClass { class, .. }
            | Assumption::AllocatedOwned { class }
            | Assumption::MakesFlatArrays { class }
            | Assumption::NoShortInstances { class } => Some(self.class(class)),
            Assumption::CallSiteTarget { .. }
            | Assumption::KeepsOwnership { .. }
            | Assumption::KnowsConstantLayout
            | Assumption::ReadsFlat { .. }
            | Assumption::MergesLayout { .. } => None,
        }
    }
}

/// To be read before a compilation, for [`publish`].
pub fn epoch() -> u32 {
    state().dependencies.epoch.load(SeqCst)
}

/// The methods that a compilation has read.
#[derive(Default)]
pub struct Consulted(FxHashSet<Id<Method>>);

impl Consulted {
    /// To be called before the compiler reads anything of a method that [`invalidate_code_of`] may be called for.
    ///
    /// # Safety
    /// The method stays alive until this value is dropped.
    pub unsafe fn add(&mut self, method: &Method) {
        if self.0.insert(Id::of(method)) {
            *state().dependencies.consulted.lock().entry(Id::of(method)).or_default() += 1;
        }
    }
}

impl Drop for Consulted {
    fn drop(&mut self) {
        state().dependencies.consulted.lock().retain(|method, readers| {
            *readers -= u32::from(self.0.contains(method));
            *readers > 0
        });
    }
}

/// Makes new code entrant, unless its assumptions have failed or a method has changed since the compiler read it.
pub fn publish(thread: &Thread, code: &CompiledCode, begun_in: u32) -> bool {
    let (_changing, mut call_sites, names) =
        (changes(), state().dependencies.of_call_sites.lock_all(), Names::of(code));
    if epoch() != begun_in || !code.metadata.assumptions.iter().all(|&assumption| names.holds(thread, assumption)) {
        return false;
    }
    for &assumption in &code.metadata.assumptions {
        // SAFETY: sweeping calls `forget_code`.
        let dependent = (assumption, unsafe { code.listed() });
        if let Assumption::CallSiteTarget { site, .. } = assumption {
            call_sites[locks::shard_of(identity_hash(thread, &names.object(thread, site)).into())].push(dependent);
        }
        names.subject(assumption).inspect(|class| lists(class).dependents.lock().push(dependent));
    }
    installed::make_entrant(code);
    true
}

/// The valid dependents whose assumption `is_broken`. They stay listed until they are invalid, so that a thread which
/// races with this one finds them too.
fn broken<'a>(
    _scope: &'a Thread,
    dependents: &mut Dependents,
    is_broken: impl Fn(Names, Assumption) -> bool,
) -> Vec<&'a CompiledCode> {
    dependents.retain(|(_, code)| !code.is_invalid());
    dependents
        .iter()
        .filter(|&&(assumption, code)| is_broken(Names::of(code), assumption))
        .map(|&(_, code)| code)
        .collect()
}

/// Invalidates the code that `find` returns, if any. `find` is called under `changing`, and again once the world has
/// stopped, since a collection may free code in between.
fn invalidate_any(
    thread: &mut Thread,
    changing: MutexGuard<()>,
    find: impl Fn(&Thread) -> Vec<&CompiledCode>,
    cause: std::fmt::Arguments,
) {
    let is_harmless = find(thread).is_empty();
    drop(changing);
    if !is_harmless {
        let world = thread.stop_the_world();
        installed::invalidate(&world, &find(world.thread()), cause);
    }
}

/// Called when a class has its vtable and before it can have instances. Threads that race to link it may each call.
pub fn class_linked(thread: &mut Thread, class: &Class) {
    if class.is_interface() {
        return;
    }
    let changing = changes();
    if !lists(class).is_listed.load(Relaxed) {
        class.superclass().inspect(|superclass| lists(superclass).subclasses.lock().push(Id::of(class)));
        lists(class).is_listed.store(true, SeqCst);
    }
    let is_broken = |names: Names, assumption| match assumption {
        _ if !class.is_instantiable() => false,
        Assumption::UniqueTarget { method, target, .. } => {
            selection(class, names.method(method)) != Some(names.method(target).original())
        }
        Assumption::UniqueClass { only, .. } => only != class.address(),
        _ => false,
    };
    invalidate_any(
        thread,
        changing,
        |thread| {
            class.ancestry().flat_map(|above| broken(thread, &mut lists(above).dependents.lock(), is_broken)).collect()
        },
        format_args!("{class} was linked"),
    );
}

/// Invalidates the code that made this assumption about a class. The caller has already changed the class.
pub fn withdraw(thread: &mut Thread, class: &Class, assumption: Assumption, cause: std::fmt::Arguments) {
    invalidate_any(
        thread,
        changes(),
        |thread| broken(thread, &mut lists(class).dependents.lock(), |_, it| it == assumption),
        cause,
    );
}

/// As [`withdraw`], with the world stopped already.
pub fn withdraw_now(world: &StoppedWorld, class: &Class, assumption: Assumption, cause: std::fmt::Arguments) {
    let codes = broken(world.thread(), &mut lists(class).dependents.lock(), |_, it| it == assumption);
    installed::invalidate(world, &codes, cause);
}

/// Changes the target of a `CallSite`.
pub fn set_call_site_target(thread: &mut Thread, site: &Object, target: Option<&Object>) {
    let is_broken = |thread: &Thread, names: Names, assumption| match assumption {
        Assumption::CallSiteTarget { site: assumed, target: old } => {
            names.object(thread, assumed).is_same(site)
                && target.is_none_or(|new| !new.is_same(&names.object(thread, old)))
        }
        _ => false,
    };
    let shard = state().dependencies.of_call_sites.of(identity_hash(thread, site).into());
    let mut dependents = shard.lock();
    if broken(thread, &mut dependents, |names, it| is_broken(thread, names, it)).is_empty() {
        site.set_reference(&known::call_site::TARGET, target);
    } else {
        drop(dependents);
        let world = thread.stop_the_world();
        site.set_reference(&known::call_site::TARGET, target);
        let codes = broken(world.thread(), &mut shard.lock(), |names, it| is_broken(world.thread(), names, it));
        installed::invalidate(&world, &codes, format_args!("a call site changed"));
    }
    fence(SeqCst);
}

/// Invalidates the code that is, or may have inlined, a method that `is_changed`, and discards the compilations under
/// way if any has read one. The caller has already made the change.
pub fn invalidate_code_of(world: &StoppedWorld, is_changed: impl Fn(&Method) -> bool, cause: std::fmt::Arguments) {
    // SAFETY: a compilation keeps what it has consulted, and code is freed no later than its classes.
    let has_changed = |methods: &[Id<Method>]| methods.iter().any(|method| is_changed(unsafe { method.get(world) }));
    let consulted: Vec<_> = state().dependencies.consulted.lock().keys().copied().collect();
    if has_changed(&consulted) {
        state().dependencies.epoch.fetch_add(1, SeqCst);
    }
    let mut affected = CompiledCode::all(world.thread());
    affected.retain(|code| !code.is_invalid() && has_changed(&code.needs.methods));
    if !affected.is_empty() {
        installed::invalidate(world, &affected, cause);
    }
}

/// The code that does extra work for other arrays because it also expects this class of flat ones.
pub fn merging_layout(scope: &Thread, arrays: LowAddress) -> Vec<&CompiledCode> {
    let mut codes = CompiledCode::all(scope);
    codes.retain(|code| !code.is_invalid() && code.metadata.assumptions.contains(&Assumption::MergesLayout { arrays }));
    codes
}

/// Has that code compiled anew, and `reader` too, since such arrays have become rare. Sites that have seen nothing else keep
/// them in their profiles, except those of `reader`.
pub fn forget_profiled_layout(world: &StoppedWorld, arrays: LowAddress, reader: Option<&CompiledCode>) {
    let mut codes = merging_layout(world.thread(), arrays);
    let of_others = codes.iter().flat_map(|code| code.needs.methods.iter().map(|method| (method, false)));
    let of_reader = reader.iter().flat_map(|code| code.needs.methods.iter().map(|method| (method, true)));
    for (method, everywhere) in of_others.chain(of_reader).collect::<FxHashSet<_>>() {
        // SAFETY: code is freed no later than its classes.
        unsafe { method.get(world) }
            .forget_layouts(|class, has_references| class == arrays && (has_references || everywhere));
    }
    codes.extend(reader.filter(|reader| !reader.is_invalid() && !codes.iter().any(|it| std::ptr::eq(*it, *reader))));
    installed::invalidate(world, &codes, format_args!("flat arrays were given up"));
}

/// Deoptimizes the frames of a stopped thread that may assume that it still owns `lost`, or any object if that is
/// `None`. Only a frame that has called the runtime can be affected: after a Java call, code checks ownership again.
pub fn forget_ownership(stopped: &ThreadData, lost: Option<Raw>) {
    let mut waits_in_runtime = true;
    for (_, kind) in Frame::walk(stopped) {
        if let FrameKind::Compiled(frame) = kind
            && waits_in_runtime
        {
            let keeps =
                |of_constant| frame.code.metadata.assumptions.contains(&Assumption::KeepsOwnership { of_constant });
            // A frame that holds no object may still remember its thread's old owner id.
            let mut is_affected = keeps(true) || keeps(false) && lost.is_none();
            if let Some(lost) = lost.filter(|_| keeps(false)) {
                frame.visit_roots(&mut |slot| is_affected |= lost.address() == slot.get());
            }
            if is_affected {
                frame.patch();
            }
        }
        waits_in_runtime = matches!(kind, FrameKind::CallStub);
    }
}

/// Deoptimizes a frame if it may know of an array that it is flat, though it no longer is. Code knows nothing of an array
/// that it does not hold, and its constants are in no stack map.
pub fn forget_layouts(frame: CompiledFrame) {
    let mut is_affected = frame.code.metadata.assumptions.contains(&Assumption::KnowsConstantLayout);
    // SAFETY: the slots are roots.
    frame.visit_roots(&mut |slot| is_affected |= unsafe { mutator::flat::was_flat(heap::RawObject(slot.get())) });
    if is_affected {
        frame.patch();
    }
}

/// Takes code that is about to be freed off the lists of dependents.
pub(crate) fn forget_code(dead: &[&CompiledCode]) {
    let starts: FxHashSet<_> = dead.iter().map(|code| code.start).collect();
    let forget = |dependents: &mut Dependents| dependents.retain(|(_, code)| !starts.contains(&code.start));
    let subjects =
        dead.iter().flat_map(|code| code.metadata.assumptions.iter().filter_map(|&it| Names::of(code).subject(it)));
    subjects.collect::<FxHashSet<_>>().into_iter().for_each(|class| forget(&mut lists(class).dependents.lock()));
    state().dependencies.of_call_sites.iter().for_each(|shard| forget(&mut shard.lock()));
}

pub(crate) fn forget_subclasses(dead: &Dead) {
    let superclasses = dead.classes().filter_map(Class::superclass);
    for class in superclasses.filter(|class| !dead.has(class)).collect::<FxHashSet<_>>() {
        lists(class).subclasses.lock().retain(|subclass| !dead.has_class_at(subclass.address()));
    }
}
