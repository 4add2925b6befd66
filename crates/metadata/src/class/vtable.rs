//! A class's vtable, and the checks of overriding that come with it (JVMS 5.4.5).
//!
//! Threads that race to link a class compute the same table, and one is kept.

use std::sync::atomic::Ordering;

use classfile::{ClassFlags, MethodFlags};
use vmdata::LowAddress;

use super::constraints::Violation;
use super::{Class, Method, constraints};

#[derive(Clone, Copy)]
pub(super) struct Vtable {
    /// The address of the method, or bridge, in each slot.
    methods: &'static [LowAddress],
    /// The method that declared each slot, and so gave it its shape.
    declarers: &'static [LowAddress],
}

pub enum LinkError<'a> {
    OverridesFinal(&'a Method),
    /// A loader constraint is violated by a class that this method's descriptor names.
    Constraint(Violation<'a>, &'a Method),
}

fn constrain<'a>(classes: [&'a Class; 2], method: &'a Method) -> Result<(), LinkError<'a>> {
    constraints::require(classes, constraints::types_of(method.descriptor))
        .map_err(|it| LinkError::Constraint(it, method))
}

/// The method in an entry of `methods` or `declarers`.
fn method_at<'a>(address: &LowAddress) -> &'a Method {
    // SAFETY: those hold only methods of the class and of its supertypes, which callers here borrow.
    unsafe { Method::at(*address) }
}

impl Class {
    /// Gives a class that is no interface its vtable. Its superclass has one, and its signature values are fixed.
    pub fn link_methods(&self) -> Result<(), LinkError<'_>> {
        self.publish(self.vtable.get().copied().map_or_else(|| self.build_vtable(), Ok)?);
        self.constrain_interface_methods()
    }

    /// That may be so before the class is linked.
    pub fn has_vtable(&self) -> bool {
        self.vtable.get().is_some()
    }

    fn publish(&self, linked: Vtable) {
        let vtable = self.vtable.get_or_init(|| linked).methods;
        self.head.vtable.store(LowAddress::of(vtable).0, Ordering::Release);
    }

    /// Gives an array class the methods of `Object`.
    pub(super) fn share_dispatch_of(&self, object: &Class) {
        let linked = object.vtable.get().expect("Object is linked before any array class is made");
        self.publish(*linked);
    }

    /// What a virtual call through this slot reaches, which may be a bridge. The class is linked.
    pub fn vtable_entry(&self, index: u32) -> &Method {
        method_at(&self.vtable.get().expect("a linked class").methods[index as usize])
    }

    fn build_vtable(&self) -> Result<Vtable, LinkError<'_>> {
        let inherited = self.superclass.and_then(|superclass| superclass.vtable.get());
        let (mut vtable, mut declarers) =
            inherited.map_or_else(Default::default, |linked| (linked.methods.to_vec(), linked.declarers.to_vec()));
        let candidates = || self.methods().iter().filter(|method| method.is_virtual());
        let own_method_like = |other: &Method| {
            self.declared_method(other.name, other.descriptor.descriptor()).filter(|method| method.is_virtual())
        };
        // The boot loader's classes in the image were compiled together, unlike the libraries that `jlink` adds.
        if !self.loader.is_boot() || !self.ancestry().all(|class| class.source().is_some_and(|file| file.is_in_image)) {
            self.check_final_methods(own_method_like)?;
        }

        let mut own_slots = vec![None; self.methods().len()];
        let position = |method: &Method| usize::from(method.index().expect("a declared method"));
        for (index, (entry, declarer)) in vtable.iter_mut().zip(declarers.iter().map(method_at)).enumerate() {
            let Some(method) = own_method_like(declarer) else { continue };
            if !self.former_occupants(index).any(|other| can_override(method, other)) {
                continue;
            }
            constrain([self, method_at(entry).unbridged().holder], method)?;
            let filler = method.for_slot_of(declarer);
            *entry = filler.address();
            // The method needs no new slot if the same methods will override it and this slot.
            let is_open = self.former_occupants(index).any(is_inheritable_anywhere);
            if filler == method && is_inheritable_anywhere(method) == is_open {
                own_slots[position(method)].get_or_insert(index);
            }
        }
        for method in candidates() {
            let slot = own_slots[position(method)].or_else(|| {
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
        Ok(Vtable { methods: arena.put_all(vtable.into_iter()), declarers })
    }

    /// The methods that a slot has in the superclasses, back to its declarer. Overriding is transitive, so a method that can
    /// override any of them takes the slot.
    fn former_occupants(&self, index: usize) -> impl Iterator<Item = &Method> {
        let entries = self.ancestry().skip(1).map_while(move |class| class.vtable.get()?.methods.get(index));
        entries.map(|entry| method_at(entry).unbridged())
    }

    fn check_final_methods<'a>(
        &'a self,
        own_method_like: impl Fn(&Method) -> Option<&'a Method>,
    ) -> Result<(), LinkError<'a>> {
        let finals =
            self.ancestry().skip(1).flat_map(Class::methods).filter(|method| method.flags.contains(MethodFlags::FINAL));
        let is_overridden = |other: &&Method| own_method_like(other).is_some_and(|own| can_override(own, other));
        finals
            .filter(|method| method.is_virtual())
            .find(is_overridden)
            .map_or(Ok(()), |it| Err(LinkError::OverridesFinal(it)))
    }

    /// Interface methods are selected lazily, where nothing can be thrown, so their loader constraints are imposed
    /// here.
    fn constrain_interface_methods(&self) -> Result<(), LinkError<'_>> {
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
                constrain([selected.holder, method.holder], method)?;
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
    is_inheritable_anywhere(other) || method.holder.is_in_runtime_package_of(other.holder)
}
