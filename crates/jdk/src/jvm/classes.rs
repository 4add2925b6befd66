//! What `java.lang.Class` asks about a class and its relatives. What an agent may change comes from the latest version.

use classfile::AnnotationFormat::{Declarations, Types};
use classfile::{InnerClass, Utf8};
use metadata::{Class, known};
use mutator::{Object, Result, Thread, strings};
use runtime::exceptions::{INCOMPATIBLE_CLASS_CHANGE_ERROR, VIRTUAL_MACHINE_ERROR};
use runtime::prelude::*;
use runtime::redefinition::KeepLatest;

use super::exports;
use crate::reflection::{annotation_bytes, class_array, new_constant_pool, optional_string};

/// `Class.getName`, which the mirror then keeps.
pub(super) fn class_name(thread: &mut Thread, class: &Class) -> Result<Object> {
    let mirror = class.mirror(thread);
    let name = match mirror.reference(&known::class::NAME) {
        Some(name) => name,
        None => strings::literal(thread, Utf8(&class.binary_name()))?,
    };
    mirror.set_reference(&known::class::NAME, Some(&name));
    Ok(name)
}

fn inner_classes(class: &Class) -> impl Iterator<Item = InnerClass> {
    class.file().map(|file| file.inner_classes).unwrap_or_default()
}

/// Whether a `Class` constant of `user` has the name of `class`.
fn names(user: &Class, index: u16, class: &Class) -> bool {
    user.pool().class_name(index) == Some(class.name())
}

fn own_entry(class: &Class) -> Option<InnerClass> {
    class.file()?.own_entry
}

/// Loads the classes that an attribute lists. Those that fail to load are left out, as reflection specifies.
fn loadable<'a>(thread: &mut Thread, class: &'a Class, indexes: impl Iterator<Item = u16>) -> Result<Vec<&'a Class>> {
    let load = |index| match class.resolve_class(thread, index) {
        Err(error) if !error.is(&VIRTUAL_MACHINE_ERROR) => None,
        outcome => Some(outcome),
    };
    indexes.filter_map(load).collect()
}

exports!(
    fn JVM_InitClassName(thread: &mut Thread, class: &Class) -> Result<Object> {
        class_name(thread, class)
    }

    fn JVM_GetClassInterfaces(thread: &mut Thread, class: &Class) -> Result<Object> {
        class_array(thread, class.interfaces())
    }

    fn JVM_IsInterface(_thread: &mut Thread, class: &Class) -> Result<bool> {
        Ok(class.is_interface())
    }

    fn JVM_IsHiddenClass(_thread: &mut Thread, class: &Class) -> Result<bool> {
        Ok(class.is_hidden && !class.is_array())
    }

    fn JVM_IsRecord(_thread: &mut Thread, class: &Class) -> Result<bool> {
        Ok(class.is_record())
    }

    fn JVM_GetClassAccessFlags(_thread: &mut Thread, class: &Class) -> Result<i32> {
        Ok(class.class_file_flags().into())
    }

    fn JVM_GetClassFileVersion(thread: &mut Thread, class: &Class) -> Result<i32> {
        let version = class.element().latest(thread).file().map(|file| (file.version.minor, file.version.major));
        let (minor, major) = version.unwrap_or((0, runtime::config().class_file_version));
        Ok(i32::from(minor) << 16 | i32::from(major))
    }

    fn JVM_GetClassSignature(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let version = class.keep_latest(thread);
        optional_string(thread, version.file().and_then(|file| file.signature))
    }

    fn JVM_GetClassAnnotations(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let version = &*class.keep_latest(thread);
        annotation_bytes(thread, version, Declarations, version.file().and_then(|file| file.annotations.visible))
    }

    fn JVM_GetClassTypeAnnotations(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let version = &*class.keep_latest(thread);
        annotation_bytes(thread, version, Types, version.file().and_then(|file| file.annotations.visible_type))
    }

    fn JVM_GetClassConstantPool(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        class.file().map(|_| new_constant_pool(thread, class)).transpose()
    }

    fn JVM_GetDeclaredClasses(thread: &mut Thread, class: &Class) -> Result<Object> {
        let class = &*class.keep_latest(thread);
        let members = inner_classes(class).filter(|entry| names(class, entry.outer, class));
        let members: Result<Vec<_>> = members.map(|entry| class.resolve_class(thread, entry.inner)).collect();
        class_array(thread, &members?)
    }

    fn JVM_GetDeclaringClass(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let class = &*class.keep_latest(thread);
        let Some(entry) = own_entry(class).filter(|entry| entry.outer != 0) else { return Ok(None) };
        let outer = &*class.resolve_class(thread, entry.outer)?.keep_latest(thread);
        if !inner_classes(outer).any(|entry| names(outer, entry.inner, class) && names(outer, entry.outer, outer)) {
            let message = format_args!("{outer} and {class} disagree on InnerClasses attribute");
            return Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
        }
        Ok(Some(outer.mirror(thread)))
    }

    fn JVM_GetSimpleBinaryName(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let class = &*class.keep_latest(thread);
        optional_string(thread, own_entry(class).and_then(|entry| class.pool().utf8(entry.simple_name)))
    }

    /// The enclosing class, then the name and descriptor of the method, if there is one.
    fn JVM_GetEnclosingMethodInfo(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let class = &*class.keep_latest(thread);
        let Some(enclosing) = class.file().and_then(|file| file.enclosing_method) else { return Ok(None) };
        let info = known::object::CLASS.new_array(thread, 3)?;
        info.set_element(0, Some(&class.resolve_class(thread, enclosing.class)?.mirror(thread)));
        info.set_element(1, optional_string(thread, enclosing.method.map(|method| method.name))?.as_ref());
        info.set_element(2, optional_string(thread, enclosing.method.map(|method| method.descriptor))?.as_ref());
        Ok(Some(info))
    }

    fn JVM_GetNestHost(thread: &mut Thread, class: &Class) -> Result<Object> {
        class.nest_host(thread).map(|host| host.mirror(thread))
    }

    fn JVM_GetNestMembers(thread: &mut Thread, class: &Class) -> Result<Object> {
        let host = class.nest_host(thread)?;
        let mut members = vec![host];
        for member in loadable(thread, host, host.file().map(|file| file.nest_members).unwrap_or_default())? {
            if member.nest_host(thread)? == host {
                members.push(member);
            }
        }
        class_array(thread, &members)
    }

    fn JVM_AreNestMates(thread: &mut Thread, first: &Class, second: &Class) -> Result<bool> {
        Ok(first.nest_host(thread)? == second.nest_host(thread)?)
    }

    fn JVM_GetPermittedSubclasses(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let permitted = class.file().and_then(|file| file.permitted_subclasses);
        permitted.map(|indexes| loadable(thread, class, indexes).and_then(|it| class_array(thread, &it))).transpose()
    }
);
