//! Resolves an instruction before it has run, for compiled code that has it resolved (JVMS 5.4 allows that).
//!
//! It is done only where the program cannot tell: no loader is asked, no class is linked or initialized, no loader
//! constraint is imposed, no string is interned, and nothing is thrown. So it runs no Java code, and any attached thread can do it.

use classfile::bytecode::{self, Instruction, InvokeKind};
use classfile::{Constant, FieldType, MemberKind, MemberRef, MethodFlags};
use metadata::{Class, ClassState, Method, Resolution, ResolutionKey, constraints, polymorphic};
use mutator::{LoaderRoots, Thread, strings};

use crate::loading::{Resolving, access};

/// Leaves the site as it is unless all that it needs is at hand. The method has been prepared.
pub fn resolve(thread: &mut Thread, method: &Method, bci: u32) {
    if is_at_hand(thread, method, bci).is_some() {
        assert!(super::resolve(thread, method, bci).is_ok(), "nothing was left to fail");
    }
}

fn is_at_hand(thread: &mut Thread, method: &Method, bci: u32) -> Option<()> {
    let (user, (instruction, _)) = (method.holder(), bytecode::decode(method.code()?.bytecode, bci).ok()?);
    match instruction {
        Instruction::LoadConstant { index, .. } => match user.pool().get(index) {
            Constant::Class { .. } => class(thread, user, index).is_some(),
            Constant::Integer(_) | Constant::Long(_) | Constant::Float(_) | Constant::Double(_) => true,
            Constant::String { .. } => string(thread, user, index).is_some(),
            _ => false,
        },
        Instruction::GetStatic(index) => field(thread, method, index, true, false)?,
        Instruction::PutStatic(index) => field(thread, method, index, true, true)?,
        Instruction::GetField(index) => field(thread, method, index, false, false)?,
        Instruction::PutField(index) => field(thread, method, index, false, true)?,
        Instruction::Invoke(kind, index) => kind != InvokeKind::Dynamic && call(thread, user, kind, index)?,
        Instruction::New(index) => {
            class(thread, user, index).is_some_and(|it| it.is_instantiable() && it.is_initialized())
        }
        Instruction::NewPrimitiveArray(_) => true,
        Instruction::NewReferenceArray(index) => class(thread, user, index)?.array_class_if_made().is_some(),
        Instruction::NewMultiArray { class: index, .. }
        | Instruction::CheckCast(index)
        | Instruction::InstanceOf(index) => class(thread, user, index).is_some(),
        _ => false,
    }
    .then_some(())
}

/// Records what `find` gives, so that no failure of another thread can be recorded later.
fn record(
    user: &Class,
    index: u16,
    find: impl for<'c> FnOnce(&'c Class) -> Option<Resolution<'c>>,
) -> Option<Resolution<'_>> {
    Some(user.resolution(ResolutionKey::Constant(index), |user| find(user).ok_or(())).ok()?.0)
}

fn class<'a>(thread: &Thread, user: &'a Class, index: u16) -> Option<&'a Class> {
    let resolution = record(user, index, |user| {
        let name = user.pool().class_name(index)?;
        let class = match name {
            _ if user.file()?.name == name => user.original(),
            _ if name.starts_with("[") => {
                Class::find_type(FieldType::new(name), |name| user.loader().find_loaded(name))?
            }
            _ => user.loader().find_loaded(name)?,
        };
        access::obstacle_to_class(thread, user, class).is_none().then_some(Resolution::Class(class))
    });
    if let Resolution::Class(class) = resolution? { Some(class) } else { None }
}

/// If the string were interned now, `intern` would no longer answer the program's own.
fn string<'a>(thread: &Thread, user: &'a Class, index: u16) -> Option<Resolution<'a>> {
    record(user, index, |user| {
        let string = strings::find_literal(thread, user.pool().string(index)?)?;
        Some(Resolution::Object(user.loader_data().root(Some(&string))))
    })
}

fn field(thread: &mut Thread, method: &Method, index: u16, is_static: bool, is_write: bool) -> Option<bool> {
    let resolution = record(method.holder(), index, |user| {
        let MemberRef { class_index, name, descriptor, .. } = user.member_ref(index);
        let named = class(thread, user, class_index)?;
        let field = named.find_field(name, descriptor)?;
        may_use(thread, user, named, field.holder(), field.flags.bits(), [field.descriptor()])?
            .then_some(Resolution::Field(field))
    });
    let Resolution::Field(field) = resolution? else { return None };
    let is_allowed = !(is_write && field.is_final()) || super::obstacle_to_final_write(method, field).is_none();
    Some(is_allowed && field.flags.is_static() == is_static && (!is_static || field.holder().is_initialized()))
}

fn call(thread: &mut Thread, user: &Class, kind: InvokeKind, index: u16) -> Option<bool> {
    let resolution = record(user, index, |user| {
        let MemberRef { class_index, name, descriptor, kind, .. } = user.member_ref(index);
        let named =
            class(thread, user, class_index).filter(|it| it.is_interface() == (kind == MemberKind::InterfaceMethod))?;
        let method = named.find_method(name, descriptor)?;
        let types = constraints::types_of(method.descriptor());
        (named.is_array() && name == "clone"
            || may_use(thread, user, named, method.holder(), method.flags.bits(), types)?)
        .then_some(Resolution::Method(method))
    });
    let Resolution::Method(method) = resolution? else { return None };
    let is_ready = if method.is_static() {
        method.holder().is_initialized()
    } else {
        method.holder().state() >= ClassState::Linked
    };
    Some(is_ready && method.is_static() != kind.has_receiver() && !polymorphic::is_polymorphic(method))
}

/// Whether the member is accessible, and the loaders are known to agree on its `types`.
fn may_use<'t>(
    thread: &mut Thread,
    user: &Class,
    named: &Class,
    holder: &Class,
    flags: u16,
    types: impl IntoIterator<Item = FieldType<'t>>,
) -> Option<bool> {
    let user = user.original();
    if user != holder && MethodFlags::from_bits_retain(flags).contains(MethodFlags::PRIVATE) {
        [user, holder].into_iter().try_for_each(|member| find_nest_host(thread, member))?;
    }
    let is_agreed = |name| user.loaded_class(name).is_some_and(|class| holder.loaded_class(name) == Some(class));
    let mut names = types.into_iter().filter_map(|ty| ty.element().class_name());
    let agree = user.loader() == holder.loader() || names.all(|name| name.starts_with("java/") || is_agreed(name));
    Some(agree && access::may_use_member(thread, user, named, holder, flags).ok()?)
}

fn find_nest_host(thread: &mut Thread, member: &Class) -> Option<()> {
    if let Some(claim) = member.file()?.nest_host.filter(|_| !member.is_hidden) {
        class(thread, member, claim)?;
    }
    member.nest_host(thread).ok().map(drop)
}
