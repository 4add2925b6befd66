//! Finding the handler for an exception in a method (JVMS 2.10).

use classfile::Utf8;
use metadata::{Class, Method};
use mutator::{Object, Result, Thread, Thrown};

use crate::loading::Resolving;

/// The handler for an exception at `bci`. If a catch type fails to resolve, that error is what is thrown from then on.
pub(crate) fn find_handler(thread: &mut Thread, method: &Method, bci: u32, exception: &mut Object) -> Option<u32> {
    let mut handlers = method.code()?.handlers.iter().filter(|handler| handler.covers(bci));
    let found = handlers.find(|handler| {
        let outcome = catches(thread, method.holder(), handler.catch_type, exception.class());
        outcome.unwrap_or_else(|Thrown(error)| {
            *exception = error;
            false
        })
    });
    found.map(|handler| handler.handler.into())
}

/// Compares class names where that is enough, since after a stack overflow there is no room to run a class loader.
fn catches(thread: &mut Thread, holder: &Class, catch_type: u16, thrown: &Class) -> Result<bool> {
    let Some(name): Option<Utf8> = holder.pool().class_name(catch_type) else { return Ok(true) };
    if !thrown.ancestry().any(|class| class.name() == name) {
        return Ok(false);
    }
    Ok(name.starts_with("java/") || thrown.is_subtype_of(holder.resolve_class(thread, catch_type)?))
}
