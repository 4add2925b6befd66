//! The stubs that make or find an object. Each returns null where it would have to collect, block or throw.

use heap::RawObject;
use metadata::known;
use mutator::{Object, Thread, strings};
use vmdata::{ObjectMap, ThreadHead};

use super::{Signature, class_of, mirrored_class};

pub fn find(package: &str, (class, name, _): Signature) -> Option<*const ()> {
    Some(match (package, class, name) {
        ("java/lang/", "Object", "clone") => clone as _,
        ("java/lang/", "String", "intern") => intern as _,
        ("jdk/internal/misc/", "Unsafe", "allocateInstance") => allocate as _,
        _ => return None,
    })
}

unsafe extern "C" fn clone(head: *const ThreadHead, original: RawObject) -> usize {
    // SAFETY: the head is that of this thread, which is running, and the receiver is an object.
    let (thread, class) = unsafe { (Thread::from_head(head), class_of(&original)) };
    let is_plain = matches!(class.head.object_map, ObjectMap::Instance { .. }) && class.is_cloneable;
    // SAFETY: as above.
    is_plain.then(|| unsafe { Object::try_allocate(&thread, class, Some(original)) }).flatten().map_or(0, |copy| copy.0)
}

unsafe extern "C" fn allocate(head: *const ThreadHead, _: usize, mirror: RawObject) -> usize {
    // SAFETY: the head is that of this thread, which is running, and the argument is a `java.lang.Class`.
    let (thread, class) = unsafe { (Thread::from_head(head), mirrored_class(&mirror)) };
    let is_plain = class.is_instantiable() && class.is_initialized() && class != known::class::CLASS.loaded();
    // SAFETY: there is no original.
    is_plain.then(|| unsafe { Object::try_allocate(&thread, class, None) }).flatten().map_or(0, |object| object.0)
}

unsafe extern "C" fn intern(head: *const ThreadHead, string: RawObject) -> usize {
    // SAFETY: the head is that of this thread, which is running, and the receiver is a string.
    unsafe { strings::try_find_interned(&Thread::from_head(head), string) }.map_or(0, |interned| interned.0)
}
