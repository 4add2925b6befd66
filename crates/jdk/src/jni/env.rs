//! `JNIEnv`: a thread's local references, its pending exception, and the floating-point mode of its C code. Only that
//! thread touches it.

use std::cell::{Cell, RefCell};

use mutator::{Object, Result, SafeThread, Thread, ThreadData, Thrown};
use runtime::calls::FloatMode;

use super::locals::Locals;
use super::{IntoJni, Reference, table};

/// What C code holds, while its thread is safe.
#[repr(C)]
pub struct Env {
    functions: *const usize,
    thread: SafeThread,
    references: References,
    /// What the last native call left, and the next one starts with.
    c_mode: Cell<FloatMode>,
}

/// The part that has handles, and so is reached only through the token of a running thread.
#[derive(Default)]
pub struct References {
    locals: RefCell<Locals>,
    pending: RefCell<Option<Object>>,
}

impl Env {
    /// The environment of the calling thread, which is good until that detaches.
    #[inline]
    pub fn of(thread: &ThreadData) -> &'static Self {
        let env = thread.attachment(|| Self {
            functions: table::functions().as_ptr().cast(),
            thread: SafeThread::current().expect("the calling thread is attached"),
            references: References::default(),
            c_mode: Cell::default(),
        });
        // SAFETY: the attachment lives until the thread detaches, and whoever does that promises to use no copy of it.
        unsafe { &*env }
    }

    /// The environment of a thread that calls one of the exports that are given none.
    pub fn current() -> &'static Self {
        // SAFETY: the collector does not use the attachment.
        Self::of(unsafe { SafeThread::current().expect("only attached threads call the VM").data() })
    }

    /// Runs a function for C code. If it throws, the exception is left pending.
    #[inline]
    pub fn serve<R: IntoJni>(&self, function: impl FnOnce(&mut Thread) -> Result<R>) -> R::Raw {
        self.enter(|thread| match function(thread) {
            Ok(result) => result.into_jni(&self.references),
            Err(Thrown(exception)) => {
                self.references.replace_pending(Some(exception));
                R::FAILED
            }
        })
    }

    /// Enters the VM from C code, for which `action` has only C's types to answer with.
    #[inline]
    pub fn enter<R>(&self, action: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: the handles that stay are in `references`, which is used only while the thread is running.
        FloatMode::in_java(|| unsafe { self.thread.run_unchecked(action) })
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
    pub fn call_out<T, R>(
        &self,
        thread: &mut Thread,
        call: impl FnOnce(usize) -> T + Send,
        finish: impl FnOnce(&Thread, T) -> R,
    ) -> Result<R> {
        let references = &self.references;
        let outer_exception = references.take_pending();
        let outer_call = references.locals.borrow_mut().begin_call();
        let address = std::ptr::from_ref(self).expose_provenance();
        let raw = self.in_c_mode(|| thread.blocking(move || call(address)));
        let thrown = references.take_pending();
        if outer_exception.is_some() {
            references.replace_pending(outer_exception);
        }
        let result = match thrown {
            Some(exception) => Err(Thrown(exception)),
            None => Ok(finish(thread, raw)),
        };
        references.locals.borrow_mut().end_call(outer_call);
        result
    }

    /// Needs no handle, so the thread may be safe.
    pub fn has_pending(&self) -> bool {
        self.references.pending.borrow().is_some()
    }
}

impl References {
    #[inline]
    pub fn of(thread: &Thread) -> &Self {
        &Env::of(thread).references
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

    /// Writes nothing in the usual case that there is none.
    #[inline]
    fn take_pending(&self) -> Option<Object> {
        if self.pending.borrow().is_some() { self.pending.take() } else { None }
    }

    pub fn replace_pending(&self, exception: Option<Object>) -> Option<Object> {
        self.pending.replace(exception)
    }
}
