//! Finding an object's class with one load of the VM's state, whatever the header mode.
//!
//! The word has a `static` of its own, for the VM's one heap: finding that heap first would take more loads.

use layout::{ClassDecoding, SharedClassDecoding};
use vmdata::ClassHead;

use crate::RawObject;

static DECODING: SharedClassDecoding = SharedClassDecoding::unset();

/// Exported, or else a library of this crate alone, as the test builds it, would take the word for a constant.
#[unsafe(export_name = "flatwhite_start_class_decoding")]
pub extern "C" fn start(decoding: ClassDecoding) {
    DECODING.set(decoding);
}

/// # Safety
/// `object` is an object, with the header that [`start`] was given.
#[inline]
pub unsafe fn class_of(object: RawObject) -> &'static ClassHead {
    let decoding = DECODING.get();
    // SAFETY: the caller's promise; classes outlive their objects.
    unsafe { &*std::ptr::with_exposed_provenance(object.class_address(object.mark(), decoding)) }
}

/// [`class_of`] out of line: for a debugger to call, and for the test that reads its machine code.
#[unsafe(no_mangle)]
unsafe extern "C" fn flatwhite_class_of(object: usize) -> *const ClassHead {
    // SAFETY: the caller passes an object.
    unsafe { class_of(RawObject(object)) }
}
