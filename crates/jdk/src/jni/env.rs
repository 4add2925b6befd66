//! `JNIEnv`: a thread's local references, its pending exception, and the floating-point mode of its C code. Only that
//! thread touches it, while it is running.

use std::cell::{Cell, RefCell};

use runtime::invoke::FloatMode;
use runtime::{Object, Result, Thread, Thrown};
use rustc_hash::FxHashMap;

use super::locals::Locals;
use super::{IntoJni, Reference, table};

#[repr(C)]
pub struct Env {
    functions: *const usize,
    thread: &'static Thread,
    locals: RefCell<Locals>,
    /// The floating-point mode that the last native call left, and that the next one starts with.
    c_mode: Cell<FloatMode>,
    pending: RefCell<Option<Object>>,
    /// JVMTI's thread-local storage, by the address of each agent's environment.
    pub tool_storage: RefCell<FxHashMap<usize, usize>>,
}

impl Env {
    /// The environment of the calling thread.
    pub fn of(thread: &Thread) -> &Self {
        let env = thread.attachment(|| Self {
            functions: table::functions().as_ptr(),
            thread: Thread::current().expect("the calling thread is attached"),
            locals: RefCell::default(),
            c_mode: Cell::default(),
            pending: RefCell::default(),
            tool_storage: RefCell::default(),
        });
        // SAFETY: the attachment lives until the thread detaches, after which `thread` is not used.
        unsafe { &*env }
    }

    /// The environment of a thread that calls one of the exports that are given none.
    pub fn current() -> &'static Self {
        Self::of(Thread::current().expect("only attached threads call the VM"))
    }

    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    /// Runs a function for C code. If it throws, the exception is left pending.
    #[inline]
    pub fn serve<R: IntoJni>(&self, function: impl FnOnce(&Thread) -> Result<R>) -> R::Raw {
        self.enter(|| match function(self.thread) {
            Ok(result) => result.into_jni(self),
            Err(Thrown(exception)) => {
                self.replace_pending(Some(exception));
                R::FAILED
            }
        })
    }

    /// Enters the VM from C code.
    #[inline]
    pub fn enter<R>(&self, action: impl FnOnce() -> R) -> R {
        FloatMode::in_java(|| self.thread.reenter(action))
    }

    /// Runs C code in the floating-point mode that this thread's C code last chose.
    #[inline]
    pub fn in_c_mode<R>(&self, call: impl FnOnce() -> R) -> R {
        let (result, left) = self.c_mode.take().in_c(call);
        self.c_mode.set(left);
        result
    }

    /// Runs C code in a frame of local references of its own. `finish` sees its result while those are still there.
    ///
    /// The address that `call` is given is this environment's.
    #[inline]
    pub fn call_out<T, R>(&self, call: impl FnOnce(usize) -> T + Send, finish: impl FnOnce(T) -> R) -> Result<R> {
        let outer_exception = self.take_pending();
        let outer_call = self.locals.borrow_mut().begin_call();
        let address = std::ptr::from_ref(self).expose_provenance();
        let raw = self.in_c_mode(|| self.thread.blocking(move || call(address)));
        let thrown = self.take_pending();
        if outer_exception.is_some() {
            self.replace_pending(outer_exception);
        }
        let result = match thrown {
            Some(exception) => Err(Thrown(exception)),
            None => Ok(finish(raw)),
        };
        self.locals.borrow_mut().end_call(outer_call);
        result
    }

    pub fn push_frame(&self) {
        self.locals.borrow_mut().push_frame();
    }

    pub fn pop_frame(&self) {
        self.locals.borrow_mut().pop_frame();
    }

    pub fn new_local(&self, object: Object) -> Reference {
        self.locals.borrow_mut().add(object)
    }

    pub fn delete_local(&self, reference: Reference) {
        self.locals.borrow_mut().delete(reference);
    }

    pub fn pending(&self) -> Option<Object> {
        self.pending.borrow().clone()
    }

    /// Needs no handle, so the thread need not enter the VM.
    pub fn has_pending(&self) -> bool {
        self.pending.borrow().is_some()
    }

    /// Writes nothing in the usual case that there is none.
    #[inline]
    fn take_pending(&self) -> Option<Object> {
        if self.has_pending() { self.pending.take() } else { None }
    }

    pub fn replace_pending(&self, exception: Option<Object>) -> Option<Object> {
        self.pending.replace(exception)
    }
}
