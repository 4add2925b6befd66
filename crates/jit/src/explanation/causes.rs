//! Says why a value needs a heap copy, in words and as the obstacle that [`advice`](super::advice) answers.

use classfile::bytecode::{self, Instruction, InvokeKind};
use classfile::{FieldType, MethodDescriptor, Utf8};
use compiler::environment::Need;
use layout::flat::MAX_MUTABLE_BYTES;
use metadata::{Class, Drawback, Field, Method, NotFlat, dotted};
use runtime::events::CopyCause;

use super::advice::{Library, Obstacle};
use super::layouts::{field_obstacle, obstacle};
use super::stacks::{Position, file_and_line, is_of_jdk};
use super::{simple_type, with_article, without_package};

pub(super) type Cause = (String, Obstacle);

/// `at` is the instruction that needs a reference.
pub(super) fn of_need(class: &Class, at: Position, need: Need) -> Cause {
    // SAFETY: the compiler names only fields that it was told of.
    let field = |address| unsafe { Field::at(address) };
    match need {
        Need::Constructor => ("its constructor was not inlined".into(), Obstacle::Constructor),
        Need::Merge if class.value_shape().is_none() => {
            ("kept in a variable, and too wide for registers".into(), Obstacle::TooManyFields)
        }
        Need::Merge => ("kept in a variable that may also hold other classes".into(), Obstacle::Variable),
        Need::Field(address) => stored_in_field(class, field(address)),
        Need::Element { array } => stored_in_array(class, array.map(field)),
        Need::Other => by_instruction(class, at),
    }
}

pub(super) fn of_runtime(cause: CopyCause) -> Cause {
    match cause {
        CopyCause::FlatLoad => ("read from flat storage by code that handles any Object".into(), Obstacle::Load),
        CopyCause::Return => ("returned to a call that takes any Object".into(), Obstacle::Call),
    }
}

fn member(holder: Utf8, name: Utf8) -> String {
    format!("{}.{name}", without_package(&dotted(holder)))
}

/// A lambda's class has no name in the source, so it goes by the method that it calls.
fn lambda(class: &Class) -> Option<String> {
    if !class.is_hidden || !class.to_string().contains("$$Lambda") {
        return None;
    }
    let code = class.methods().iter().find(|method| !method.is_constructor() && !method.is_static())?.code()?;
    let calls = code.instructions().filter_map(|(_, instruction)| match instruction {
        Instruction::Invoke(kind, index) if kind != InvokeKind::Dynamic => Some(class.member_ref(index)),
        _ => None,
    });
    // The other calls box and unbox, or go through a method handle.
    let target = calls.min_by_key(|call| call.class.starts_with("java/lang/"))?;
    let body = class.loaded_class(target.class).and_then(|it| it.declared_method(target.name, target.descriptor));
    Some(match body {
        Some(body) if target.name.starts_with("lambda$") => format!("the lambda at {}", file_and_line((body, 0))),
        _ if target.class.starts_with("java/lang/invoke/") => "a lambda".into(),
        _ if target.name == "<init>" => format!("{}::new", without_package(&dotted(target.class))),
        _ => format!("{}::{}", without_package(&dotted(target.class)), target.name),
    })
}

fn method_name(method: &Method) -> String {
    lambda(method.holder()).unwrap_or_else(|| member(method.holder().name(), method.name()))
}

fn is_declared_as(class: &Class, user: &Class, ty: FieldType) -> bool {
    !ty.is_array() && ty.class_name().and_then(|name| user.loaded_class(name)) == Some(class)
}

/// The value may be inside the one that is stored.
fn stored_in_field(class: &Class, field: &Field) -> Cause {
    let (holder, name) = (field.holder(), member(field.holder().name(), field.name()));
    if let Some(lambda) = lambda(holder) {
        return (format!("captured by {lambda}"), Obstacle::NotFlat(NotFlat::Constant));
    }
    let (words, obstacle) = match field.flat() {
        Err(why) if why != NotFlat::NoValue && is_declared_as(class, holder, field.descriptor()) => {
            (format!("stored in {name}, which is not flat: {}", field_obstacle(field, why)), Obstacle::NotFlat(why))
        }
        Err(_) => {
            let obstacle = match class.flat_elements() {
                Err(NotFlat::TooWide) => Obstacle::NotFlat(NotFlat::TooWide),
                _ if field.flags.is_static() => Obstacle::NotFlat(NotFlat::Static),
                _ if field.is_volatile() => Obstacle::NotFlat(NotFlat::Volatile),
                _ => Obstacle::Field,
            };
            (format!("stored in {name}, {}", with_article(&simple_type(field.descriptor()))), obstacle)
        }
        Ok(flat) if flat.class == class && holder.has_short_instances() => {
            (format!("stored in {name}, which took the way back"), Obstacle::WayBack(Drawback::ShortOfMemory))
        }
        Ok(_) => (format!("held by reference in the value that is stored in {name}"), Obstacle::Inside),
    };
    (words, if is_of_jdk(holder) { Obstacle::LibraryField(Library::of(&holder.to_string())) } else { obstacle })
}

fn stored_in_array(class: &Class, origin: Option<&Field>) -> Cause {
    let not_flat = |place: &str, why| {
        (format!("stored in {place}, which is not flat: {}", obstacle(why, MAX_MUTABLE_BYTES)), Obstacle::NotFlat(why))
    };
    let Some(field) = origin else {
        return match class.flat_elements() {
            Ok(_) => ("stored in an array of references, such as an Object[]".into(), Obstacle::Array),
            Err(why) => not_flat("an array", why),
        };
    };
    let place =
        format!("{}, {}", member(field.holder().name(), field.name()), with_article(&simple_type(field.descriptor())));
    match (class.flat_elements(), is_declared_as(class, field.holder(), field.descriptor().element())) {
        (Err(why), true) => not_flat(&place, why),
        (Err(why), false) => (format!("stored in {place}"), Obstacle::NotFlat(why)),
        (Ok(_), true) => (format!("stored in {place}"), Obstacle::DeclaredArray),
        (Ok(_), false) => (format!("stored in {place}"), Obstacle::Array),
    }
}

fn by_instruction(class: &Class, (method, bci): Position) -> Cause {
    let holder = method.holder();
    let as_reference = |call: String, obstacle, declared: &mut dyn Iterator<Item = FieldType>| {
        let mut exact = declared.filter(|&ty| is_declared_as(class, holder, ty));
        match exact.next().filter(|_| class.value_shape().is_none()) {
            Some(_) => (
                format!("{call}, which was not inlined, and the value is too wide for registers"),
                Obstacle::TooManyFields,
            ),
            None => (format!("{call}, which was not inlined, as an Object or an interface"), obstacle),
        }
    };
    let instruction = method.code().and_then(|code| bytecode::decode(code.bytecode, bci).ok());
    match instruction.map(|decoded| decoded.0) {
        Some(Instruction::Invoke(InvokeKind::Dynamic, _)) => {
            ("passed to a dynamic call site".into(), Obstacle::Dynamic)
        }
        Some(Instruction::Invoke(_, index)) => {
            let callee = holder.member_ref(index);
            let name = lambda(holder).unwrap_or_else(|| member(callee.class, callee.name));
            let descriptor = MethodDescriptor::new(holder.pool().descriptor(index).expect("a call names a descriptor"));
            let obstacle = match holder.loaded_class(callee.class).is_some_and(is_of_jdk) {
                true => Obstacle::LibraryCall(Library::of(&dotted(callee.class))),
                false => Obstacle::Call,
            };
            as_reference(format!("passed to {name}"), obstacle, &mut descriptor.parameters())
        }
        Some(Instruction::Return(_)) => {
            let call = format!("returned from {}", method_name(method));
            as_reference(call, Obstacle::Call, &mut [method.descriptor().result()].into_iter())
        }
        Some(Instruction::ArrayStore(_)) => stored_in_array(class, None),
        _ => ("used where only a reference will do".into(), Obstacle::Variable),
    }
}
