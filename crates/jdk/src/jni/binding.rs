//! Finding the C function of a native method, and calling it.

use std::cell::Cell;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use classfile::{BasicType, Utf8};
use metadata::Method;
use mutator::{Result, Thread, Value, arguments, strings};
use runtime::events::{self, Event};
use runtime::exceptions::UNSATISFIED_LINK_ERROR;
use runtime::natives;
use runtime::natives::{Arguments, Wrapped};
use runtime::prelude::*;

use super::{Env, Reference, inflater, native_prefixes};
use crate::c_abi::{ForeignCall, result_register};
use crate::library::jdk;

metadata::known_classes! {
    class_loader = "java/lang/ClassLoader" {
        method FIND_NATIVE = "findNative" "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
    }
}

pub fn call_native_method(thread: &mut Thread, method: &Method, arguments: &Arguments) -> Result<Value> {
    let function = match natives::foreign_function(method).load(Relaxed) {
        0 => bind(thread, method)?,
        bound => bound,
    };
    let env = Env::of(thread);
    let mirror = method.is_static().then(|| method.holder().mirror(thread));
    let mut call = ForeignCall::default();
    call.push(std::ptr::from_ref(env).expose_provenance() as u64, false);
    if let Some(mirror) = &mirror {
        call.push(Reference::to(mirror).0 as u64, false);
    }
    for (slot, ty) in arguments.types() {
        let bits = match (ty, arguments.bits(slot)) {
            (BasicType::Reference, 1..) => arguments.slot_address(slot).expose_provenance() as u64,
            (_, bits) => bits,
        };
        call.push(bits, ty.is_floating());
    }
    let ty = arguments.result_type();
    if !method.is_synchronized() {
        arguments.wrap_if_hot(|| Wrapped::Jni(ty));
    }
    env.call_out(
        thread,
        // SAFETY: whoever bound the function promised that it has the method's signature.
        |_| *unsafe { call.call(function) }.at(result_register(ty.is_floating())),
        |thread, bits| result_of(thread, ty, bits),
    )
}

/// Ends a call that a wrapper has made.
pub fn finish_native_method(thread: &Thread, ty: BasicType, bits: u64) -> Result<Value> {
    Env::of(thread).end_call(None, || result_of(thread, ty, bits))
}

#[inline]
fn result_of(thread: &Thread, ty: BasicType, bits: u64) -> Value {
    match ty {
        // SAFETY: a native method returns a valid reference.
        BasicType::Reference => Value::Reference(unsafe { Reference(bits as usize).get(thread) }),
        _ => Value::from_primitive_bits(ty, bits),
    }
}

#[cold]
fn bind(thread: &mut Thread, method: &Method) -> Result<usize> {
    let unprefixed = Some(native_prefixes::unprefixed_name(method)).filter(|&name| name != method.name());
    for name in [method.name()].into_iter().chain(unprefixed) {
        let function = find_function(thread, method, name)?;
        if function != 0 {
            let shortcut = inflater::with_shortcut(method, |other| find_function(thread, other, other.name()))?;
            return Ok(bind_to(thread, method, shortcut.unwrap_or(function)));
        }
    }
    Err(thread.throw(&UNSATISFIED_LINK_ERROR, format_args!("'{}'", method.signature())))
}

/// Answers the function that is bound, for which an agent may have put another.
pub(super) fn bind_to(thread: &mut Thread, method: &Method, function: usize) -> usize {
    let function = Cell::new(function);
    if function.get() != 0 {
        events::announce(thread, Event::NativeBinding { method, function: &function });
    }
    natives::foreign_function(method).store(function.get(), Relaxed);
    function.get()
}

/// The function that the method would have under this name, or zero.
fn find_function(thread: &mut Thread, method: &Method, name: Utf8) -> Result<usize> {
    let short = format!("Java_{}_{}", mangle(method.holder().name()), mangle(name));
    let parameters = method.descriptor().parameters().map(|parameter| mangle(parameter.descriptor()));
    let long = format!("{short}__{}", parameters.collect::<String>());
    // Until the library has started, only `libjava` can be searched.
    let in_libjava = |name: &String| jdk().libjava().ok()?.symbol(&CString::new(name.as_str()).ok()?);
    let mut function = [&short, &long]
        .into_iter()
        .filter(|_| method.holder().loader().is_boot())
        .find_map(in_libjava)
        .map_or(0, |symbol| symbol.as_ptr().expose_provenance());
    for name in [&short, &long] {
        if function == 0 {
            function = find_in_loaded_libraries(thread, method, name)?;
        }
    }
    let in_agents = |name: &String| {
        let name = CString::new(name.as_str()).ok()?;
        jdk().agent_libraries.lock().iter().find_map(|library| library.symbol(&name))
    };
    let of_agents = || [&short, &long].into_iter().find_map(in_agents).map_or(0, |it| it.as_ptr().expose_provenance());
    Ok(if function == 0 { of_agents() } else { function })
}

fn find_in_loaded_libraries(thread: &mut Thread, method: &Method, symbol: &str) -> Result<usize> {
    let (loader, mirror) = (method.holder().loader().object(thread), method.holder().mirror(thread));
    let (symbol, name) = (strings::new(thread, symbol)?, strings::from_utf8(thread, method.name())?);
    let address = class_loader::FIND_NATIVE.call(thread, arguments![loader.as_ref(), &mirror, &symbol, &name])?;
    Ok(address.primitive_bits() as usize)
}

/// A name as it appears in a C symbol.
fn mangle(name: Utf8) -> String {
    let mut mangled = String::new();
    for unit in name.utf16() {
        match u8::try_from(unit) {
            Ok(b'/') => mangled.push('_'),
            Ok(b'_') => mangled.push_str("_1"),
            Ok(b';') => mangled.push_str("_2"),
            Ok(b'[') => mangled.push_str("_3"),
            Ok(letter) if letter.is_ascii_alphanumeric() => mangled.push(letter.into()),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_escaped_for_c() {
        assert_eq!(super::mangle("[La/b_c$\u{e9};".into()), "_3La_b_1c_00024_000e9_2");
    }
}
