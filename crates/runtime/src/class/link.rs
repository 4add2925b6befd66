//! Linking (JVMS 5.4): verification, fixing the shapes of a class's methods, and its vtable.
//!
//! Linking may run Java code, so it takes no lock. Threads that race compute the same result, and one is kept.

use std::sync::atomic::Ordering;

use classfile::{ClassFlags, MethodFlags};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::{Class, ClassState, Method, access, constraints};
use crate::exceptions::INCOMPATIBLE_CLASS_CHANGE_ERROR;
use crate::{Result, Thread, jit, vm};

pub(super) struct Linked {
    /// The address of the method, or bridge, in each slot.
    vtable: &'static [LowAddress],
    /// The method that declared each slot, and so gave it its shape.
    declarers: &'static [LowAddress],
}

fn method_at(address: &LowAddress) -> &'static Method {
    // SAFETY: both tables hold only methods.
    unsafe { Method::at(*address) }
}

impl Class {
    #[inline]
    pub fn link(&'static self, thread: &Thread) -> Result<()> {
        if self.state() == ClassState::Loaded { self.link_now(thread) } else { Ok(()) }
    }

    fn link_now(&'static self, thread: &Thread) -> Result<()> {
        thread.check_stack()?;
        crate::unloading::keep_spare(thread, self)?;
        self.superclass.iter().chain(self.interfaces).try_for_each(|supertype| supertype.link(thread))?;
        if vm().config.verify && (!self.loader.is_boot() || vm().config.verify_boot_classes) {
            super::verify::verify(thread, self)?;
        }
        self.fix_signature_values(thread)?;
        if !self.is_interface() {
            let linked = self.build_vtable(thread)?;
            self.publish(linked);
            self.constrain_interface_methods(thread)?;
        }
        jit::class_linked(thread, self);
        let (loaded, linked) = (ClassState::Loaded as u8, ClassState::Linked as u8);
        _ = self.state.compare_exchange(loaded, linked, Ordering::AcqRel, Ordering::Acquire);
        Ok(())
    }

    fn publish(&self, linked: Linked) {
        let vtable = self.linked.get_or_init(|| linked).vtable;
        self.head.vtable.store(LowAddress::of(vtable).0, Ordering::Release);
    }

    /// Gives an array class the methods of `Object`.
    pub(super) fn share_dispatch_of(&self, object: &Class) {
        let linked = object.linked.get().expect("Object is linked before any array class is made");
        self.publish(Linked { ..*linked });
    }

    /// What a virtual call through this slot reaches, which may be a bridge. The class is linked.
    pub fn vtable_entry(&self, index: u32) -> &'static Method {
        method_at(&self.linked.get().expect("a linked class").vtable[index as usize])
    }

    fn build_vtable(&'static self, thread: &Thread) -> Result<Linked> {
        let inherited = self.superclass.and_then(|superclass| superclass.linked.get());
        let (mut vtable, mut declarers) =
            inherited.map_or_else(Default::default, |linked| (linked.vtable.to_vec(), linked.declarers.to_vec()));
        let candidates = || self.methods().iter().filter(|method| method.is_virtual());
        let key = |method: &Method| (method.name, method.descriptor.descriptor());
        let by_signature: FxHashMap<_, _> = candidates().map(|method| (key(method), method)).collect();
        if !self.loader.is_boot() {
            self.check_final_methods(thread, |method| by_signature.get(&key(method)).copied())?;
        }

        let mut own_slots = FxHashMap::default();
        for (index, (entry, declarer)) in vtable.iter_mut().zip(declarers.iter().map(method_at)).enumerate() {
            let Some(&method) = by_signature.get(&key(declarer)) else { continue };
            let occupant = method_at(entry).unbridged();
            if !can_override(method, occupant) && !can_override(method, declarer) {
                continue;
            }
            constraints::require(thread, [self, occupant.holder], constraints::types_of(method.descriptor), method)?;
            let filler = method.for_slot_of(declarer);
            *entry = filler.address();
            // The slot serves as the method's own if whatever overrides the method is sure to take it over.
            if filler == method && is_inheritable_anywhere(method) == is_inheritable_anywhere(declarer) {
                own_slots.entry(method).or_insert(index);
            }
        }
        for method in candidates() {
            let slot = own_slots.get(method).copied().or_else(|| {
                (!method.is_statically_bound()).then(|| {
                    vtable.push(method.address());
                    declarers.push(method.address());
                    vtable.len() - 1
                })
            });
            slot.inspect(|&slot| method.head.vtable_index.store(slot as u32, Ordering::Relaxed));
        }
        let arena = self.arena();
        let declarers = match inherited {
            Some(linked) if linked.declarers.len() == declarers.len() => linked.declarers,
            _ => arena.put_all(declarers.into_iter()),
        };
        Ok(Linked { vtable: arena.put_all(vtable.into_iter()), declarers })
    }

    fn check_final_methods(
        &'static self,
        thread: &Thread,
        own_method_like: impl Fn(&Method) -> Option<&'static Method>,
    ) -> Result<()> {
        let finals =
            self.ancestry().skip(1).flat_map(Class::methods).filter(|method| method.flags.contains(MethodFlags::FINAL));
        let is_overridden =
            |other: &&'static Method| own_method_like(other).is_some_and(|own| can_override(own, other));
        match finals.filter(|method| method.is_virtual()).find(is_overridden) {
            Some(method) => {
                let message = format_args!("class {self} overrides final method {method}");
                Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message))
            }
            None => Ok(()),
        }
    }

    /// Interface methods are selected lazily, where nothing can be thrown, so their loader constraints are imposed here.
    fn constrain_interface_methods(&'static self, thread: &Thread) -> Result<()> {
        let is_alone = |interface: &Class| {
            interface.loader == self.loader && self.superclass.is_none_or(|it| it.superclass.is_none())
        };
        let interfaces =
            self.all_interfaces.iter().filter(|interface| !interface.name.starts_with("java/") && !is_alone(interface));
        if self.loader.is_boot() || self.flags.contains(ClassFlags::ABSTRACT) {
            return Ok(());
        }
        for method in interfaces.flat_map(|interface| interface.methods()).filter(|method| method.is_virtual()) {
            if let Some(selected) = self.select_by_name(method) {
                constraints::require(
                    thread,
                    [selected.holder, method.holder],
                    constraints::types_of(method.descriptor),
                    method,
                )?;
            }
        }
        Ok(())
    }
}

fn is_inheritable_anywhere(method: &Method) -> bool {
    method.flags.intersects(MethodFlags::PUBLIC | MethodFlags::PROTECTED)
}

/// JVMS 5.4.5, for two virtual methods with one name and descriptor, without the transitive case.
fn can_override(method: &Method, other: &Method) -> bool {
    is_inheritable_anywhere(other) || access::same_runtime_package(method.holder, other.holder)
}
