//! What the library does around mounting and unmounting a virtual thread. Its marks decline if a tool is watching.

use heap::RawObject;
use metadata::known;
use mutator::{Raw, Thread};
use runtime::debugging::transitions;
use vmdata::ThreadHead;

use super::Signature;
use super::array::or_decline;

pub fn find(package: &str, (class, name, _): Signature) -> Option<*const ()> {
    Some(match Some((class, name)).filter(|_| package == "java/lang/")? {
        ("VirtualThread", "startTransition") => fixed::<1> as _,
        ("VirtualThread", "endTransition") => fixed::<0> as _,
        ("VirtualThread", "notifyJvmtiMount" | "notifyJvmtiUnmount") => begin_or_end as _,
        ("VirtualThread", "notifyJvmtiDisableSuspend") => set_unsuspendible as _,
        ("Thread", "setCurrentThread") => set_current as _,
        _ => return None,
    })
}

/// # Safety
/// The head is that of this thread, which is running.
unsafe fn if_unobserved(head: *const ThreadHead, mark: impl FnOnce(&mut Thread)) -> i32 {
    // SAFETY: the caller's promise. Unobserved, a mark reaches no safepoint.
    let mut thread = unsafe { Thread::from_head(head) };
    or_decline(|| transitions::is_unobserved(&thread).then(|| mark(&mut thread)).map(|()| 0))
}

unsafe extern "C" fn fixed<const BEGINS: i32>(head: *const ThreadHead, this: RawObject) -> i32 {
    // SAFETY: compiled code passes its thread and the receiver.
    unsafe { begin_or_end(head, this, BEGINS) }
}

#[inline(always)]
unsafe extern "C" fn begin_or_end(head: *const ThreadHead, this: RawObject, begins: i32) -> i32 {
    // SAFETY: as above, and a thread has that field, which is final.
    unsafe {
        let id = (begins != 0).then(|| this.field::<i64>(known::thread::ID.offset as usize).read());
        if_unobserved(head, |thread| transitions::mark(thread, id))
    }
}

unsafe extern "C" fn set_unsuspendible(head: *const ThreadHead, is_entering: i32) -> i32 {
    // SAFETY: as above.
    unsafe { if_unobserved(head, |thread| transitions::set_unsuspendible(thread, is_entering != 0)) }
}

unsafe extern "C" fn set_current(head: *const ThreadHead, _carrier: RawObject, current: RawObject) -> i32 {
    // SAFETY: compiled code passes its thread, and an object.
    unsafe {
        let thread = Thread::from_head(head);
        thread.set_current(Raw::new(&thread, current));
    }
    0
}

pub unsafe extern "C" fn set_scoped_value_cache(head: *const ThreadHead, cache: RawObject) {
    // SAFETY: compiled code passes its thread, and an object or null.
    unsafe {
        let thread = Thread::from_head(head);
        thread.set_scoped_value_cache(Raw::new(&thread, cache));
    }
}
