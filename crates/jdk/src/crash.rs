//! What the VM says when it fails: a panic, or a fault in machine code.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use runtime::{Thread, stack};

const HEADLINE: &str = "#\n# A fatal error has been detected by Flatwhite:\n#";
const MOST_FRAMES: usize = 64;

pub fn install_handlers() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        static REPORTING: AtomicBool = AtomicBool::new(false);
        eprintln!("{HEADLINE}");
        report_panic(panic);
        if !REPORTING.swap(true, Ordering::Relaxed) {
            print_java_stack();
        }
    }));
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
        // SAFETY: a zeroed action is valid, and the handler has the signature that the flags promise.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = report_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

pub fn print_java_stack() {
    let Some(thread) = Thread::current() else { return };
    for activation in stack::activations(thread).take(MOST_FRAMES) {
        eprintln!("\tat {} (line {}, bytecode {})", activation.method, activation.line_number(), activation.bci);
    }
}

/// Runs once: the default action is back when it returns, and ends the process.
extern "C" fn report_fault(signal: c_int, info: &libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: these signals carry an address, and `raise` has no precondition.
    unsafe {
        eprintln!("{HEADLINE}\n# signal {signal} at address {:p}", info.si_addr());
        libc::raise(signal);
    }
}
