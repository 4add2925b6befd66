//! A helper thread that has the C library read the files which it then keeps: those of the locale, the user database and the time zone.

use std::thread::JoinHandle;

unsafe extern "C" {
    fn tzset();
}

/// Dropping it waits for the helper. Until then the environment must not change.
pub struct Preloading(Option<JoinHandle<()>>);

impl Preloading {
    /// Without the thread, each file is read when it is needed.
    pub fn start() -> Self {
        // Its first `malloc` would reserve an arena of 64 MiB.
        let has_room = crate::limits::address_space_limit().is_none();
        Self(has_room.then(|| std::thread::Builder::new().name("Preloader".into()).spawn(preload).ok()).flatten())
    }
}

impl Drop for Preloading {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

fn preload() {
    // SAFETY: the name is a C string. No thread's locale changes. The result is never freed, since that would unload the files.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), std::ptr::null_mut()) };
    crate::process::user_name();
    // SAFETY: the call has no precondition.
    unsafe { tzset() };
}
