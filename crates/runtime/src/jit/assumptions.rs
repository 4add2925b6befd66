//! What compiled code takes for granted about the class hierarchy and about call sites, and what happens when it changes.
//!
//! Code is checked, listed as a dependent and made entrant in one step under [`CHANGES`]. A change takes that lock too,
//! so it either fails the check or finds the dependent. Dependents are invalidated with the world stopped, before the
//! new class can have an instance or the new target can be seen.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

use abi::code_metadata::Assumption;
use heap::RawObject;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vmdata::LowAddress;

use super::compiled_code::CompiledCode;
use super::descriptions::{class_at, method_at};
use super::tiering::{self, Outcome};
use crate::class::MethodKind;
use crate::stack::{Frame, FrameKind};
use crate::thread::{StoppedWorld, stop_the_world};
use crate::unloading::Dead;
use crate::{Class, Method, Object, Root, Thread, known};

type Dependents = Vec<(Assumption, &'static CompiledCode)>;

/// Held to change the hierarchy, a call site or any list of dependents. It guards the dependents of call sites.
static CHANGES: Mutex<Dependents> = Mutex::new(Vec::new());

/// What the compiler keeps for a class.
#[derive(Default)]
pub struct ClassState {
    is_listed: AtomicBool,
    /// The direct subclasses that are linked, and no interfaces.
    subclasses: Mutex<Vec<&'static Class>>,
    dependents: Mutex<Dependents>,
}

/// The method that a call of `method` runs in an instance of exactly this class, which has its vtable.
pub(super) fn selection(class: &'static Class, method: &'static Method) -> Option<&'static Method> {
    let selected = class.is_subtype_of(method.holder).then(|| class.select(method).unbridged())?;
    (!selected.is_abstract() && !matches!(selected.kind, MethodKind::Failure(_))).then_some(selected)
}

/// The one answer that every linked class at or below `top` which can have instances gives.
fn unanimous<T: PartialEq>(top: &'static Class, answer: impl Fn(&'static Class) -> Option<T>) -> Option<T> {
    if !top.jit.is_listed.load(SeqCst) {
        return None;
    }
    let (mut pending, mut agreed) = (vec![top], None);
    while let Some(class) = pending.pop() {
        if class.is_instantiable() {
            agreed = Some(answer(class).filter(|own| agreed.as_ref().is_none_or(|agreed| agreed == own))?);
        }
        pending.extend(class.jit.subclasses.lock().iter());
    }
    agreed
}

pub(super) fn unique_target(class: &'static Class, method: &'static Method) -> Option<&'static Method> {
    unanimous(class, |class| selection(class, method))
}

pub(super) fn unique_class(class: &'static Class) -> Option<&'static Class> {
    unanimous(class, Some)
}

fn object_in(thread: &Thread, root: LowAddress) -> Object {
    Root::at(root.get()).and_then(|root| root.get(thread)).expect("compiled code keeps its constants")
}

fn holds(thread: &Thread, assumption: Assumption) -> bool {
    match assumption {
        Assumption::UniqueTarget { class, method, target } => {
            unique_target(class_at(class), method_at(method)) == Some(method_at(target))
        }
        Assumption::UniqueClass { class, only } => unique_class(class_at(class)) == Some(class_at(only)),
        Assumption::AllocatedOwned { class } => !class_at(class).storage.sharing.is_allocated_shared(),
        Assumption::NotSteered { class } => !class_at(class).storage.is_steered(),
        Assumption::KeepsOwnership { .. } => true,
        Assumption::CallSiteTarget { site, target } => object_in(thread, site)
            .reference(&known::call_site::TARGET)
            .is_some_and(|current| current.is_same(&object_in(thread, target))),
    }
}

/// The class that lists the code which makes an assumption about the hierarchy.
fn subject(assumption: Assumption) -> Option<&'static Class> {
    match assumption {
        Assumption::UniqueTarget { class, .. }
        | Assumption::UniqueClass { class, .. }
        | Assumption::AllocatedOwned { class }
        | Assumption::NotSteered { class } => Some(class_at(class)),
        Assumption::CallSiteTarget { .. } | Assumption::KeepsOwnership { .. } => None,
    }
}

/// Puts new code to use, unless its assumptions have failed since they were made.
pub(super) fn publish(thread: &Thread, code: &'static CompiledCode, is_tier_1: bool) -> bool {
    let mut call_sites = CHANGES.lock();
    if !code.metadata.assumptions.iter().all(|&assumption| holds(thread, assumption)) {
        return false;
    }
    for &assumption in &code.metadata.assumptions {
        match subject(assumption) {
            Some(class) => class.jit.dependents.lock().push((assumption, code)),
            None if matches!(assumption, Assumption::KeepsOwnership { .. }) => {}
            None => call_sites.push((assumption, code)),
        }
    }
    tiering::finish(code.method, code.osr_entry.is_some(), Outcome::Compiled { code, is_tier_1 });
    true
}

/// The valid code whose assumption `is_broken`. It stays listed until it is invalid, for threads that race to find it.
fn broken(dependents: &mut Dependents, is_broken: impl Fn(Assumption) -> bool) -> Vec<&'static CompiledCode> {
    dependents.retain(|(_, code)| !code.is_invalid());
    dependents.iter().filter(|&&(assumption, _)| is_broken(assumption)).map(|&(_, code)| code).collect()
}

fn invalidate(world: &StoppedWorld, codes: &[&'static CompiledCode], cause: std::fmt::Arguments) {
    codes.iter().for_each(|code| tiering::retire(code, cause));
    CompiledCode::invalidate(world, codes);
}

/// Called when a class has its vtable and before it can have instances. Threads that race to link it may each call.
pub(crate) fn class_linked(thread: &Thread, class: &'static Class) {
    if class.is_interface() {
        return;
    }
    let changing = CHANGES.lock();
    if !class.jit.is_listed.load(Relaxed) {
        class.superclass.inspect(|superclass| superclass.jit.subclasses.lock().push(class));
        class.jit.is_listed.store(true, SeqCst);
    }
    let is_broken = |assumption| match assumption {
        _ if !class.is_instantiable() => false,
        Assumption::UniqueTarget { method, target, .. } => {
            selection(class, method_at(method)) != Some(method_at(target))
        }
        Assumption::UniqueClass { only, .. } => only != class.address(),
        _ => false,
    };
    let codes = || -> Vec<_> {
        class.ancestry().flat_map(|above| broken(&mut above.jit.dependents.lock(), is_broken)).collect()
    };
    let is_harmless = codes().is_empty();
    drop(changing);
    if !is_harmless {
        // A collection may free code while this waits, so it is found again.
        let world = stop_the_world(thread);
        invalidate(&world, &codes(), format_args!("{class} was linked"));
    }
}

/// Takes code that is about to be freed off the lists of dependents.
pub(super) fn forget_code(dead: &[&'static CompiledCode]) {
    let starts: FxHashSet<_> = dead.iter().map(|code| code.start).collect();
    let forget = |dependents: &mut Dependents| dependents.retain(|(_, code)| !starts.contains(&code.start));
    let classes = dead.iter().flat_map(|code| &code.metadata.assumptions).filter_map(|&assumption| subject(assumption));
    classes.collect::<FxHashSet<_>>().into_iter().for_each(|class| forget(&mut class.jit.dependents.lock()));
    forget(&mut CHANGES.lock());
}

pub(super) fn forget_subclasses(class: &Class, dead: &Dead) {
    class.jit.subclasses.lock().retain(|subclass| !dead.has(subclass));
}

/// Invalidates the code that made an assumption about one class, once that class says otherwise.
pub(crate) fn withdraw(thread: &Thread, assumption: Assumption, cause: std::fmt::Arguments) {
    let class = subject(assumption).expect("an assumption about a class");
    let changing = CHANGES.lock();
    let codes = || broken(&mut class.jit.dependents.lock(), |it| it == assumption);
    let is_harmless = codes().is_empty();
    drop(changing);
    if !is_harmless {
        let world = stop_the_world(thread);
        invalidate(&world, &codes(), cause);
    }
}

/// Deoptimizes the frames of a stopped thread that may take for granted that it owns this object or, without one, any.
/// A frame that waits in a Java call does not.
pub(crate) fn forget_ownership(stopped: &Thread, lost: Option<RawObject>) {
    let mut waits_in_runtime = true;
    for (_, kind) in Frame::walk(stopped) {
        if let FrameKind::Compiled(frame) = kind
            && waits_in_runtime
        {
            let keeps =
                |of_constant| frame.code.metadata.assumptions.contains(&Assumption::KeepsOwnership { of_constant });
            let mut is_affected = keeps(true);
            if keeps(false) {
                frame.visit_roots(&mut |slot| is_affected |= lost.is_none_or(|lost| lost.0 == slot.get()));
            }
            if is_affected {
                frame.patch();
            }
        }
        waits_in_runtime = matches!(kind, FrameKind::CallStub);
    }
}

/// Counts how often all code has been discarded. What was compiled across a change of it is outdated.
static EPOCH: AtomicU32 = AtomicU32::new(0);

pub(super) fn epoch() -> u32 {
    EPOCH.load(SeqCst)
}

/// For changes that code keeps no record of depending on. The caller has already made the change.
pub(crate) fn discard_all_code(world: &StoppedWorld, cause: std::fmt::Arguments) {
    EPOCH.fetch_add(1, SeqCst);
    invalidate(world, &CompiledCode::all().into_iter().filter(|code| !code.is_invalid()).collect::<Vec<_>>(), cause);
}

/// Changes the target of a `CallSite`.
pub fn set_call_site_target(thread: &Thread, site: &Object, target: Option<&Object>) {
    let is_broken = |assumption| match assumption {
        Assumption::CallSiteTarget { site: assumed, target: old } => {
            object_in(thread, assumed).is_same(site) && target.is_none_or(|new| !new.is_same(&object_in(thread, old)))
        }
        _ => false,
    };
    let mut dependents = CHANGES.lock();
    if broken(&mut dependents, is_broken).is_empty() {
        site.set_reference(&known::call_site::TARGET, target);
    } else {
        drop(dependents);
        let world = stop_the_world(thread);
        site.set_reference(&known::call_site::TARGET, target);
        let codes = broken(&mut CHANGES.lock(), is_broken);
        invalidate(&world, &codes, format_args!("a call site changed"));
    }
    fence(SeqCst);
}
