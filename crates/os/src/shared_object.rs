//! Dynamic libraries, by the handles that `dlopen` gives.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use crate::cpu;

/// An open library. It has the representation of the handle, so it can pass through C code.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct SharedObject(NonNull<c_void>);

// SAFETY: a handle may be used by any thread.
unsafe impl Send for SharedObject {}
// SAFETY: as above.
unsafe impl Sync for SharedObject {}

impl SharedObject {
    /// Loads a library and runs its initializers. The error is the dynamic linker's message.
    ///
    /// A library that was linked with `-ffast-math` turns on flushing to zero as it loads. That is undone.
    ///
    /// # Safety
    /// The library is trusted, since its initializers may do anything.
    pub unsafe fn open(name: &CStr) -> Result<Self, String> {
        let float_control = cpu::float_control();
        // SAFETY: the caller's promise. After a failure on this thread, `dlerror` gives a C string.
        unsafe {
            let handle = NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY));
            cpu::set_float_control(float_control);
            handle.map(Self).ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        }
    }

    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn open_path(path: &Path) -> Result<Self, String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the caller's promise.
        unsafe { Self::open(&name) }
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

/// # Safety
/// `F` is the type of the function at that address.
pub unsafe fn as_function<F>(address: *mut c_void) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Looks a symbol up in the program and in the libraries that were loaded with it or preloaded.
pub fn global_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// The file of the library or program that this crate is linked into, as it was named when loaded.
pub fn own_path() -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: on success the structure is filled, and names a library that stays loaded.
    let name = unsafe {
        (libc::dladdr(own_path as *const c_void, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname))
    };
    name.map(|name| OsStr::from_bytes(name.to_bytes()).into())
}
