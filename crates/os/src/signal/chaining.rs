//! Signal chaining: handlers that see the interrupted registers, and pass on the signals that they have no use for.
//!
//! The next handler is the one that was there before or, if a library interposes `sigaction`, the one that it has saved.

use std::ffi::c_int;
use std::mem::{transmute, zeroed};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SIG_DFL, SIG_IGN, sigaction};

use super::{Info, unblock};
use crate::cpu::Context;

pub type Handler = extern "C" fn(c_int, &mut Info, &mut Context);

/// An interposing library's function that returns null, or the entry of its static table for a signal.
pub type SavedAction = extern "C" fn(c_int) -> *mut sigaction;

static CHAIN: OnceLock<Chain> = OnceLock::new();

/// The handlers that [`install`] has replaced.
pub struct Chain {
    earlier: Vec<Earlier>,
    saved_action: Option<SavedAction>,
}

struct Earlier {
    signal: c_int,
    action: sigaction,
    /// Set once an action with `SA_RESETHAND` has run.
    is_spent: AtomicBool,
}

/// Installs handlers, which run on a thread's alternate signal stack if it has one.
///
/// # Safety
/// Each handler may run wherever its signal can arrive, and `saved_action` is as its type describes.
pub unsafe fn install(handlers: impl Iterator<Item = (c_int, Handler)>, saved_action: Option<SavedAction>) -> Chain {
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
    Chain { earlier: handlers.map(replace).collect(), saved_action }
}

/// Calls the next handler as the kernel would have, and says whether there was one. It is async-signal-safe.
pub fn pass_on(signal: c_int, info: &mut Info, context: &mut Context) -> bool {
    let Some(action) = CHAIN.get().and_then(|chain| chain.take(signal)) else { return false };
    match action.sa_sigaction {
        SIG_DFL => return false,
        // Only a signal that was sent can be ignored. A fault would come again at once.
        SIG_IGN => return info.was_sent(),
        _ => {}
    }
    // SAFETY: the flags say which signature the handler has. The kernel restores the mask when ours returns.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, null_mut());
        if action.sa_flags & libc::SA_NODEFER != 0 && libc::sigismember(&action.sa_mask, signal) == 0 {
            unblock(&[signal]);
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
    /// Has [`pass_on`] call these handlers. Only a process's first chain counts.
    pub fn enable(self) {
        CHAIN.get_or_init(|| self);
    }

    fn take(&self, signal: c_int) -> Option<sigaction> {
        let is_one_shot = |action: &sigaction| action.sa_flags & libc::SA_RESETHAND != 0;
        // SAFETY: the caller of `install` has promised null or an entry of a static table.
        if let Some(saved) = self.saved_action.and_then(|get| unsafe { get(signal).as_mut() }) {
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
