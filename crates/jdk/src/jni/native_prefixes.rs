//! Binding native methods that agents have wrapped (JVMTI's `SetNativeMethodPrefix`).
//!
//! An agent renames such a method with a prefix, and gives the old name to a wrapper in Java. The C side still uses the
//! old name. Each agent may wrap what the ones before it have left.

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::Method;

/// The prefixes of all agents, in the order in which they transform a class.
static PREFIXES: Mutex<rank::Leaf, Vec<Vec<u8>>> = Mutex::new(Vec::new());

pub fn set(prefixes: Vec<Vec<u8>>) {
    *PREFIXES.lock() = prefixes;
}

fn namesake<'a>(method: &'a Method, name: &[u8]) -> Option<&'a Method> {
    method.holder().declared_method(Utf8(name), method.descriptor().descriptor())
}

/// The name that a native method had before it was wrapped.
pub fn unprefixed_name<'a>(native: &'a Method) -> Utf8<'a> {
    let unwrap = |inner: Utf8<'a>, prefix: &Vec<u8>| {
        let wrapper = inner.as_bytes().strip_prefix(prefix.as_slice()).and_then(|name| namesake(native, name));
        wrapper.filter(|wrapper| !wrapper.is_native()).map_or(inner, |wrapper| wrapper.name())
    };
    PREFIXES.lock().iter().rev().fold(native.name(), unwrap)
}

/// This method if it is native, or else the native method that it wraps.
pub fn wrapped_native<'a>(method: &'a Method) -> Option<&'a Method> {
    let inner = |outer: &'a Method, prefix: &Vec<u8>| {
        let wrapped = (!outer.is_native()).then(|| namesake(outer, &[prefix, outer.name().as_bytes()].concat()));
        wrapped.flatten().unwrap_or(outer)
    };
    Some(PREFIXES.lock().iter().fold(method, inner)).filter(|innermost| innermost.is_native())
}
