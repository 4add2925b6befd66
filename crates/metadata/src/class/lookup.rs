//! Finding a field or a method by name, in the order of JVMS 5.4.3.2 to 5.4.3.4.

use classfile::{MethodFlags, Utf8};

use super::{Class, Field, Method, polymorphic};

impl Class {
    /// Field lookup: searches the class, then its interfaces depth first, then its superclass in the same way.
    pub fn find_field(&self, name: Utf8, descriptor: Utf8) -> Option<&Field> {
        self.ancestry().find_map(|class| {
            let mut searched = [class].into_iter().chain(class.own_interfaces());
            searched.find_map(|holder| holder.declared_field(name, descriptor))
        })
    }

    /// The method of a class or of an interface. For a signature-polymorphic one, any descriptor finds its declaration.
    pub fn find_method(&self, name: Utf8, descriptor: Utf8) -> Option<&Method> {
        let is_inherited = |method: &&Method| {
            method.holder == self
                || !method.is_constructor()
                    && (!self.is_interface() || method.flags.contains(MethodFlags::PUBLIC) && !method.is_static())
        };
        let declared =
            |class| polymorphic::declaration(class, name).or_else(|| class.declared_method(name, descriptor));
        self.ancestry()
            .find_map(|class| declared(class).filter(is_inherited))
            .or_else(|| self.sole_default_method(name, descriptor))
            .or_else(|| self.superinterface_methods(name, descriptor).next())
    }
}
