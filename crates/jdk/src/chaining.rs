//! Signal chaining: a signal that the VM has a handler for, but no use for, goes on to native code's handler.
//!
//! That is the handler from before the VM started or, if `libjsig` is preloaded, the one that it has set aside: it
//! intercepts `sigaction` for each signal that the VM took between `JVM_begin_signal_setting` and `JVM_end_signal_setting`.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t, ucontext_t};

pub type Handler = extern "C" fn(c_int, &mut siginfo_t, &mut ucontext_t);

static CHAIN: OnceLock<Chain> = OnceLock::new();

struct Chain {
    earlier: Vec<Earlier>,
    /// `JVM_get_signal_action`.
    from_libjsig: Option<extern "C" fn(c_int) -> *mut sigaction>,
}

struct Earlier {
    signal: c_int,
    action: sigaction,
    /// Set once an action with `SA_RESETHAND` has run.
    is_spent: AtomicBool,
}

/// Installs all the handlers that chain, since `libjsig` expects them at once.
pub fn install(handlers: impl Iterator<Item = (c_int, Handler)>, chains: bool) {
    // SAFETY: the name is a C string.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    // SAFETY: each symbol is null or `libjsig`'s function of this signature.
    let (begin, end, from_libjsig) = unsafe {
        let procedure = |name| transmute::<*mut c_void, Option<extern "C" fn()>>(find(name));
        let from_libjsig =
            transmute::<*mut c_void, Option<extern "C" fn(c_int) -> *mut sigaction>>(find(c"JVM_get_signal_action"));
        (procedure(c"JVM_begin_signal_setting"), procedure(c"JVM_end_signal_setting"), from_libjsig)
    };
    begin.inspect(|begin| begin());
    let replace = |(signal, handler): (c_int, Handler)| {
        // SAFETY: a zeroed action is valid, and the handler has the signature that the flags promise.
        unsafe {
            let (mut new, mut action): (sigaction, sigaction) = zeroed();
            new.sa_sigaction = handler as usize;
            new.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            sigaction(signal, &new, &mut action);
            Earlier { signal, action, is_spent: AtomicBool::new(false) }
        }
    };
    let earlier = handlers.map(replace).collect();
    end.inspect(|end| end());
    if chains {
        CHAIN.get_or_init(|| Chain { earlier, from_libjsig });
    }
}

/// Calls the next handler as the kernel would have, and says whether there was one. Safe in a handler.
pub fn pass_on(signal: c_int, info: &mut siginfo_t, context: &mut ucontext_t) -> bool {
    let Some(action) = CHAIN.get().and_then(|chain| chain.take(signal)) else { return false };
    match action.sa_sigaction {
        SIG_DFL => return false,
        // Only a signal that was sent can be ignored. A fault would come again at once.
        SIG_IGN => return info.si_code <= 0,
        _ => {}
    }
    // SAFETY: the flags say which signature the handler has. The kernel restores the mask when ours returns.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, null_mut());
        if action.sa_flags & libc::SA_NODEFER != 0 && libc::sigismember(&action.sa_mask, signal) == 0 {
            unblock(signal);
        }
        if action.sa_flags & libc::SA_SIGINFO != 0 {
            transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context);
        } else {
            transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal);
        }
    }
    true
}

impl Chain {
    fn take(&self, signal: c_int) -> Option<sigaction> {
        let is_one_shot = |action: &sigaction| action.sa_flags & libc::SA_RESETHAND != 0;
        // SAFETY: `libjsig` answers null, or an entry of its static table.
        if let Some(saved) = self.from_libjsig.and_then(|get| unsafe { get(signal).as_mut() }) {
            let action = *saved;
            if is_one_shot(&action) {
                saved.sa_sigaction = SIG_DFL;
            }
            return Some(action);
        }
        let earlier = self.earlier.iter().find(|earlier| earlier.signal == signal)?;
        (!is_one_shot(&earlier.action) || !earlier.is_spent.swap(true, Relaxed)).then_some(earlier.action)
    }
}

/// Ends the process as the signal does when nothing handles it.
pub fn die_of(signal: c_int) -> ! {
    /// The kernel's `sigaction` is four words, and zeros mean `SIG_DFL`.
    const DEFAULT_ACTION: [u64; 4] = [0; 4];
    // SAFETY: the action and the size of a set are the kernel's. The C library's function could be `libjsig`'s.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, signal, &DEFAULT_ACTION, null::<c_void>(), size_of::<u64>());
        unblock(signal);
        libc::raise(signal);
    }
    // The first process of a container is not ended by a signal that it sends itself.
    std::process::abort()
}

fn unblock(signal: c_int) {
    // SAFETY: the set is initialized before it is read, and only this thread's mask changes.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
}
