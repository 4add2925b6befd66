//! Native libraries, by the handles that `dlopen` gives. Java code holds the same handles as `long`s.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use runtime::invoke::FloatMode;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SharedObject(NonNull<c_void>);

// SAFETY: a handle may be used by any thread.
unsafe impl Send for SharedObject {}
// SAFETY: as above.
unsafe impl Sync for SharedObject {}

impl SharedObject {
    /// Loads a library and runs its initializers. The error is the system's.
    ///
    /// A library that was linked with `-ffast-math` turns on flushing to zero as it loads. As on HotSpot, that is undone.
    pub fn open(name: &CStr) -> Result<Self, String> {
        // SAFETY: the name is a C string, and `dlerror` gives one after a failure on this thread.
        unsafe {
            let handle = NonNull::new(FloatMode::preserved(|| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY)));
            handle.map(Self).ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        }
    }

    pub fn open_path(path: &Path) -> Result<Self, String> {
        Self::open(&CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?)
    }

    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// # Safety
    /// Nothing uses the handle, or what was found through it, afterwards.
    pub unsafe fn close(self) {
        // SAFETY: the caller's promise.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
