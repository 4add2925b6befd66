//! Method selection (JVMS 5.4.6): which method a call reaches in a receiver's class.
//!
//! Where selection fails, the result is a synthetic method that throws the error when it is called.

use classfile::{MethodFlags, Utf8};
use rustc_hash::FxHashSet;
use vmdata::LowAddress;

use super::{Class, Failure, Method, MethodKind, SelectionError};
use crate::id::extend;

impl Class {
    /// The method that a virtual or interface call of `resolved` reaches in this linked class. It may be a bridge.
    pub fn select<'a>(&'a self, resolved: &'a Method) -> &'a Method {
        if resolved.is_statically_bound() {
            resolved
        } else if resolved.holder.is_interface() {
            let address = self.remember(resolved.head.selector, || self.select_for_interface(resolved).address().0);
            // SAFETY: the answer for a method's selector is a method.
            unsafe { Method::at(LowAddress(address)) }
        } else {
            self.vtable_entry(resolved.vtable_index().expect("a method that can be overridden has a slot"))
        }
    }

    fn select_for_interface<'a>(&'a self, resolved: &'a Method) -> &'a Method {
        let fail = |error, message| self.failure(resolved, error, message);
        let interface = resolved.holder;
        if !self.is_subtype_of(interface) {
            let message = format!("Class {self} does not implement the requested interface {interface}");
            return fail(SelectionError::IncompatibleClassChange, message);
        }
        match self.select_by_name(resolved) {
            Some(method) if !method.flags.contains(MethodFlags::PUBLIC) => {
                fail(SelectionError::IllegalAccess, format!("'{}'", method.signature()))
            }
            Some(method) => method.for_slot_of(resolved),
            None => self.missing_default(resolved),
        }
    }

    /// The method of a class that overrides an interface's, or else the one default method that applies.
    pub fn select_by_name(&self, resolved: &Method) -> Option<&Method> {
        let (name, descriptor) = (resolved.name, resolved.descriptor.descriptor());
        let in_classes =
            self.ancestry().find_map(|class| class.declared_method(name, descriptor).filter(|it| it.is_virtual()));
        in_classes.or_else(|| self.sole_default_method(name, descriptor))
    }

    pub(super) fn sole_default_method(&self, name: Utf8, descriptor: Utf8) -> Option<&Method> {
        match self.default_methods(name, descriptor)[..] {
            [method] => Some(method),
            _ => None,
        }
    }

    /// The maximally specific superinterface methods that are not abstract.
    fn default_methods(&self, name: Utf8, descriptor: Utf8) -> Vec<&Method> {
        let all: Vec<_> = self.superinterface_methods(name, descriptor).collect();
        let mut refined = FxHashSet::default();
        for method in &all {
            // If an interface is in the set already, so are all its superinterfaces.
            if all.len() > 1 && !refined.contains(method.holder) {
                refined.extend(method.holder.all_interfaces.iter().copied());
            }
        }
        all.iter().copied().filter(|method| !method.is_abstract() && !refined.contains(method.holder)).collect()
    }

    pub(super) fn superinterface_methods(&self, name: Utf8, descriptor: Utf8) -> impl Iterator<Item = &Method> {
        let methods =
            self.all_interfaces.iter().filter_map(move |interface| interface.declared_method(name, descriptor));
        methods.filter(|method| method.is_virtual())
    }

    /// The failure for a class that has no default method for `resolved`, or several.
    fn missing_default<'a>(&'a self, resolved: &'a Method) -> &'a Method {
        let defaults = self.default_methods(resolved.name, resolved.descriptor.descriptor());
        if defaults.is_empty() {
            return self.failure(resolved, SelectionError::AbstractMethod, self.lacks_implementation_of(resolved));
        }
        let names: Vec<_> = defaults.iter().map(|method| format!("{}.{}", method.holder.name, method.name)).collect();
        self.failure(
            resolved,
            SelectionError::IncompatibleClassChange,
            format!("Conflicting default methods: {}", names.join(" ")),
        )
    }

    /// The message of an `AbstractMethodError`.
    pub fn lacks_implementation_of(&self, method: &Method) -> String {
        let kind = if method.holder.is_interface() { "interface" } else { "abstract class" };
        let signature = super::method::signature_text(&method.name.to_string(), method.descriptor);
        format!(
            "Receiver class {self} does not define or inherit an implementation of the resolved method 'abstract \
             {signature}' of {kind} {}.",
            method.holder
        )
    }

    fn failure<'a>(&'a self, slot: &'a Method, error: SelectionError, message: String) -> &'a Method {
        // SAFETY: only a call of `slot` reaches the result, and its caller keeps that method alive.
        let slot = unsafe { extend(slot) };
        slot.stand_in(self, MethodKind::Failure(self.arena().keep(Failure { error, message, slot })))
    }

    /// The method that `invokespecial` in this class reaches, when it names `resolved` in the class `named`.
    pub fn select_special<'a>(&'a self, named: &'a Class, resolved: &'a Method) -> &'a Method {
        if resolved.is_constructor() {
            return resolved;
        }
        let is_super_call = !named.is_interface() && named != self.original() && self.is_subtype_of(named);
        let start = self.superclass.filter(|_| is_super_call).unwrap_or(named);
        let (name, descriptor) = (resolved.name, resolved.descriptor.descriptor());
        let declared = |class: &'a Class| class.declared_method(name, descriptor).filter(|method| !method.is_static());
        let is_inherited = |method: &&Method| {
            method.holder == start || !start.is_interface() || method.flags.contains(MethodFlags::PUBLIC)
        };
        let found = start.ancestry().filter_map(declared).find(is_inherited);
        found.or_else(|| start.sole_default_method(name, descriptor)).unwrap_or_else(|| start.missing_default(resolved))
    }
}
