//! The builtins of `java.lang` and its close relatives.

use std::time::Duration;

use metadata::{Class, Method, known, polymorphic};
use mutator::identity::identity_hash;
use mutator::{Object, Raw, Result, Thread, strings};
use runtime::exceptions::{CLONE_NOT_SUPPORTED, ILLEGAL_ARGUMENT, UNSUPPORTED_OPERATION};
use runtime::natives::Builtin;
use runtime::prelude::*;
use runtime::{builtin, exceptions, objects, sync};

use crate::jvm;

pub fn find(method: &Method, class: &str, name: &str) -> Option<Builtin> {
    if polymorphic::is_polymorphic(method) {
        return Some(|thread, arguments| {
            let (method, class) =
                (arguments.method().name(), arguments.method().holder().name().as_str().unwrap_or_default());
            let message =
                format_args!("{}.{method} cannot be invoked reflectively", class.rsplit('/').next().unwrap_or(class));
            Err(thread.throw(&UNSUPPORTED_OPERATION, message))
        });
    }
    Some(match (class.strip_prefix("java/lang/").unwrap_or(class), name) {
        ("Object", "getClass") => builtin!(|thread: &mut Thread, this: Object| Ok(this.class().mirror(thread))),
        ("Object", "hashCode") => builtin!(|thread: &mut Thread, this: Object| Ok(identity_hash(thread, &this) as i32)),
        ("Object", "clone") => builtin!(clone),
        ("Object", "wait0") => builtin!(wait),
        ("Object", "notify") => builtin!(|thread: &mut Thread, this: Object| sync::notify(thread, &this)),
        ("Object", "notifyAll") => builtin!(|thread: &mut Thread, this: Object| sync::notify_all(thread, &this)),
        ("System", "arraycopy") => builtin!(|thread: &mut Thread, source: Object, from, target: Object, to, length| {
            objects::array_copy(thread, &source, from, &target, to, length)
        }),
        ("System", "identityHashCode") => builtin!(|thread: &mut Thread, object: Option<Object>| {
            Ok(object.map_or(0, |object| identity_hash(thread, &object) as i32))
        }),
        ("System", "nanoTime") => builtin!(|_: &mut Thread| Ok(runtime::natives::nano_time())),
        ("String", "intern") => builtin!(strings::intern),
        ("Thread", "setCurrentThread") => builtin!(|thread: &mut Thread, _carrier: Object, current: Object| {
            thread.set_current(current.raw(thread));
            Ok(())
        }),
        ("Thread", "holdsLock") => {
            builtin!(|thread: &mut Thread, object: Object| Ok(sync::holds_lock(thread, &object)))
        }
        ("Thread", "scopedValueCache") => builtin!(|thread: &mut Thread| Ok(thread.scoped_value_cache.get(thread))),
        ("Thread", "setScopedValueCache") => builtin!(|thread: &mut Thread, cache: Option<Object>| {
            thread.set_scoped_value_cache(Raw::of(thread, cache.as_ref()));
            Ok(())
        }),
        ("Thread", "currentThread") => builtin!(|thread: &mut Thread| Ok(thread.object())),
        ("Thread", "currentCarrierThread") => builtin!(|thread: &mut Thread| Ok(thread.carrier_object())),
        ("Class", "isInstance") => builtin!(|_: &mut Thread, class: &Class, object: Option<Object>| {
            Ok(object.is_some_and(|object| object.class().is_subtype_of(class)))
        }),
        ("Class", "isAssignableFrom") => {
            builtin!(|_: &mut Thread, to: &Class, from: &Class| Ok(from.is_subtype_of(to)))
        }
        ("Float", "floatToRawIntBits") => builtin!(|_: &mut Thread, value: f32| Ok(value.to_bits() as i32)),
        ("Float", "intBitsToFloat") => builtin!(|_: &mut Thread, bits: i32| Ok(f32::from_bits(bits as u32))),
        ("Double", "doubleToRawLongBits") => builtin!(|_: &mut Thread, value: f64| Ok(value.to_bits() as i64)),
        ("Double", "longBitsToDouble") => builtin!(|_: &mut Thread, bits: i64| Ok(f64::from_bits(bits as u64))),
        ("Throwable", "fillInStackTrace") => builtin!(|thread: &mut Thread, this: Object, _: i32| {
            exceptions::fill_in_stack_trace(thread, &this).map(|()| this)
        }),
        ("ref/Reference", "get0") => {
            builtin!(|_: &mut Thread, this: Object| Ok(this.reference(&known::reference::REFERENT)))
        }
        ("ref/Reference", "refersTo0") => {
            builtin!(|_: &mut Thread, this: Object, object: Option<Object>| Ok(jvm::refers_to(&this, object.as_ref())))
        }
        ("reflect/Array", "newArray") => {
            builtin!(|thread: &mut Thread, component: &Class, length: i32| jvm::new_array(thread, component, &[length]))
        }
        ("jdk/internal/reflect/Reflection", "getCallerClass") => {
            builtin!(|thread: &mut Thread| jvm::caller_class(thread))
        }
        _ => return None,
    })
}

fn clone(thread: &mut Thread, this: Object) -> Result<Object> {
    if !known::cloneable::CLASS.is_instance(&this) || known::reference::CLASS.is_instance(&this) {
        return Err(thread.throw(&CLONE_NOT_SUPPORTED, this.class()));
    }
    if this.is_value() { Ok(this) } else { this.shallow_copy(thread) }
}

fn wait(thread: &mut Thread, this: Object, milliseconds: i64) -> Result<()> {
    let milliseconds =
        u64::try_from(milliseconds).map_err(|_| thread.throw(&ILLEGAL_ARGUMENT, "timeout value is negative"))?;
    sync::wait(thread, &this, (milliseconds != 0).then(|| Duration::from_millis(milliseconds)))
}
