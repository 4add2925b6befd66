//! What the VM does when it fails: at a panic, or at a fault in machine code. It reports, and the process ends.
//!
//! A report is written line by line, so that a second fault, in a damaged stack, loses only the rest.

use std::ffi::c_int;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use runtime::faults::Context;
use runtime::stack::{self, Activation};
use runtime::{Thread, jit};

const MOST_FRAMES: usize = 64;
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
const SIGNALS: [(c_int, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

static ERROR_FILE: OnceLock<String> = OnceLock::new();

/// In the name of the file, `%p` stands for the id of the process.
pub fn install_handlers(error_file: Option<String>) {
    ERROR_FILE.get_or_init(|| error_file.unwrap_or_else(|| "hs_err_pid%p.log".into()));
    let print_backtrace = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if jit::is_surviving_panics() {
            return;
        }
        if let Some(mut report) = Report::start(format_args!("{panic}")) {
            Thread::current().into_iter().for_each(|thread| report.frames(stack::activations(thread)));
        }
        print_backtrace(panic);
        std::process::abort();
    }));
    for (signal, _) in SIGNALS {
        // SAFETY: a zeroed action is valid, and the handler has the signature that the flags promise.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// For JNI's `FatalError`.
pub fn fatal_error(message: std::fmt::Arguments) -> ! {
    runtime::errln!("{message}");
    Thread::current().into_iter().for_each(|thread| Report(None).frames(stack::activations(thread)));
    std::process::abort()
}

/// Goes to standard error, and to the file if that could be made.
struct Report(Option<File>);

impl Report {
    /// Only the first failure is reported. A later one waits, as it would end the process in the midst of that report.
    fn start(cause: std::fmt::Arguments) -> Option<Self> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Ordering::Relaxed) {
            std::thread::sleep(TIME_TO_REPORT);
            return None;
        }
        let heading = format_args!("#\n# A fatal error has been detected by Flatwhite:\n#\n# {cause}\n#");
        // Before anything is allocated, since the fault may have been the allocator's.
        Self(None).line(heading);
        let path = ERROR_FILE.get()?.replace("%p", &std::process::id().to_string());
        let mut report = Self(File::create(&path).ok());
        if let Some(file) = &mut report.0 {
            _ = writeln!(file, "{heading}");
            report.line(format_args!("# This report is saved as {path}\n#"));
        }
        Some(report)
    }

    fn line(&mut self, text: std::fmt::Arguments) {
        _ = writeln!(std::io::stderr(), "{text}");
        _ = self.0.as_mut().map(|file| writeln!(file, "{text}"));
    }

    fn frames(&mut self, activations: impl Iterator<Item = Activation>) {
        for at in activations.take(MOST_FRAMES) {
            self.line(format_args!("\tat {} (line {}, bytecode {})", at.method, at.line_number(), at.bci));
        }
    }
}

extern "C" fn handle_fault(signal: c_int, info: &libc::siginfo_t, interrupted: &mut libc::ucontext_t) {
    let (mut context, thread) = (Context(&mut interrupted.uc_mcontext), Thread::current());
    let pc = context.pc();
    let is_past_a_file = signal == libc::SIGBUS && info.si_code == libc::BUS_ADRERR;
    // SAFETY: the signal carries an address.
    let is_null_check =
        signal == libc::SIGSEGV && thread.is_some() && context.fail_null_check(unsafe { info.si_addr() }.addr());
    if is_null_check || is_past_a_file && thread.is_some_and(|thread| thread.survive_bus_error(&mut context)) {
        return;
    }
    let name = SIGNALS.iter().find(|known| known.0 == signal).map_or("", |known| known.1);
    // SAFETY: these signals carry an address, and the process ends when the handler returns, if not before.
    unsafe {
        let report = Report::start(format_args!("{name} at pc={pc:#x}, for address {:p}", info.si_addr()));
        if let Some((mut report, thread)) = report.zip(thread) {
            let (running, waiting) = thread.stack_at(&context);
            running.into_iter().for_each(|method| report.line(format_args!("\tin {method}")));
            report.frames(waiting);
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
