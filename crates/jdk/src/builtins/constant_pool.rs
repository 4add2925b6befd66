//! `jdk.internal.reflect.ConstantPool`, through which the library parses annotations.
//!
//! The releases differ in the parameters between the receiver and the index, so the index is taken from the last slot.

use classfile::{Constant, ConstantPool, MemberKind, Utf8};
use metadata::{Class, known};
use mutator::{Object, Result, Thread, Value, strings};
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::natives::{Arguments, Builtin, FromSlots};
use runtime::prelude::*;

use crate::reflection::{self, class_of_constant_pool, constant_tag};

pub fn find(_name: &str) -> Option<Builtin> {
    Some(answer)
}

fn answer(thread: &mut Thread, arguments: &Arguments) -> Result<Value> {
    let method = arguments.method();
    let receiver = Object::from_slots(thread, arguments, 0)?;
    let class = &*class_of_constant_pool(thread, &receiver)?;
    let (pool, question) = (class.pool(), method.name().as_str().unwrap_or_default());
    if question == "getSize0" {
        return Ok(Value::Int(class.merged_pool_size() as i32));
    }
    let index = u16::try_from(i32::from_slots(thread, arguments, method.head.argument_slots - 1)?).ok();
    let index = index.filter(|&index| index != 0 && usize::from(index) < class.merged_pool_size());
    let index = index.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "Constant pool index out of bounds"))?;
    let found = entry(thread, class, pool, question, index).transpose()?;
    found.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "Wrong type at constant pool index"))
}

/// `None` if the constant is not of a kind that the question is for.
fn entry(thread: &mut Thread, class: &Class, pool: &ConstantPool, question: &str, index: u16) -> Option<Result<Value>> {
    let texts = |thread: &mut Thread, texts: &[Utf8]| {
        known::string::CLASS.array_of(thread, texts, |thread, &text| strings::from_utf8(thread, text)).map(Value::from)
    };
    Some(match (question, class.merged_constant(index)) {
        ("getTagAt0", constant) => Ok(constant_tag(constant).into()),
        ("getIntAt0", Constant::Integer(value)) => Ok(value.into()),
        ("getLongAt0", Constant::Long(value)) => Ok(value.into()),
        ("getFloatAt0", Constant::Float(value)) => Ok(value.into()),
        ("getDoubleAt0", Constant::Double(value)) => Ok(value.into()),
        ("getUTF8At0", Constant::Utf8(text)) => strings::from_utf8(thread, text).map(Value::from),
        ("getStringAt0", _) => strings::literal(thread, pool.string(index)?).map(Value::from),
        ("getClassAt0", Constant::Class { .. }) => {
            class.resolve_class(thread, index).map(|it| it.mirror(thread).into())
        }
        ("getClassAtIfLoaded0", Constant::Class { .. }) => {
            Ok(super::optional_mirror(thread, class.loader().find_loaded(pool.class_name(index)?)).into())
        }
        ("getClassRefIndexAt0", Constant::Member { class, .. }) => Ok(class.into()),
        (
            "getNameAndTypeRefIndexAt0",
            Constant::Member { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. },
        ) => Ok(name_and_type.into()),
        ("getNameAndTypeRefInfoAt0", _) => {
            pool.name_and_type(index).map(|pair| texts(thread, &[pair.name, pair.descriptor]))?
        }
        ("getMemberRefInfoAt0", _) => {
            pool.member_ref(index).map(|it| texts(thread, &[it.class, it.name, it.descriptor]))?
        }
        ("getFieldAtIfLoaded0" | "getMethodAtIfLoaded0", _)
            if class.loader().find_loaded(pool.member_ref(index)?.class).is_none() =>
        {
            Ok(Value::Reference(None))
        }
        ("getFieldAt0" | "getFieldAtIfLoaded0", Constant::Member { kind: MemberKind::Field, .. }) => {
            class.resolve_field(thread, index).and_then(|field| reflection::new_field(thread, field)).map(Value::from)
        }
        ("getMethodAt0" | "getMethodAtIfLoaded0", Constant::Member { kind, .. }) if kind != MemberKind::Field => {
            let method = class.resolve_method(thread, index);
            method.and_then(|method| reflection::new_executable(thread, method)).map(Value::from)
        }
        _ => return None,
    })
}
