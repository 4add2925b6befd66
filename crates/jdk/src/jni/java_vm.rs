//! `JavaVM`: the handle by which C code knows the VM, and whether the VM is alive. The functions in its table are those
//! of the invocation interface, which creates it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use mutator::Thread;

use super::Env;

pub const VERSION_1_1: i32 = 0x1_0001;

static VM: OnceLock<JavaVm> = OnceLock::new();

thread_local! {
    static STAYS: Cell<bool> = const { Cell::new(false) };
}

#[repr(C)]
pub struct JavaVm {
    functions: &'static [usize; 8],
    is_alive: AtomicBool,
}

impl JavaVm {
    /// A process has only one, and cannot make another after it has ended.
    pub fn create(functions: [*const (); 8]) -> &'static Self {
        VM.get_or_init(|| Self {
            functions: Box::leak(Box::new(functions.map(|function| function.expose_provenance()))),
            is_alive: AtomicBool::new(true),
        })
    }

    /// # Panics
    /// Before [`Self::create`].
    pub fn get() -> &'static Self {
        VM.get().expect("the VM has been created")
    }

    /// The VM, from its creation until it has ended.
    pub fn alive() -> Option<&'static Self> {
        VM.get().filter(|vm| vm.is_alive.load(SeqCst))
    }

    /// Whether the current thread's `JNIEnv` is still to be handed out.
    pub fn is_there_for_this_thread() -> bool {
        Self::alive().is_some() || STAYS.get()
    }

    /// For a thread that the VM has started for an agent. The debugger's agent aborts the process if such a thread is
    /// refused its `JNIEnv`. After the VM's end, it stops at its next use of that instead.
    pub fn stay_for_this_thread() {
        STAYS.set(true);
    }

    /// Stops all other threads for good, so that none calls a native library whose exit handlers have run.
    pub fn end(thread: &mut Thread) {
        thread.stop_the_world_for_good();
        Self::get().is_alive.store(false, SeqCst);
    }
}

pub fn is_supported_version(version: i32) -> bool {
    let since_9 = [9, 10, 19, 20, 21, 24, 28].map(|release| release << 16);
    matches!(version, VERSION_1_1 | 0x1_0002 | 0x1_0004 | 0x1_0006 | 0x1_0008) || since_9.contains(&version)
}

pub(super) extern "C" fn get_java_vm(_: &Env, place: &mut std::mem::MaybeUninit<&JavaVm>) -> i32 {
    place.write(JavaVm::get());
    0
}
