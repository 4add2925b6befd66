//! `JNIEnv`: a thread's local references and its pending exception. Only that thread touches it, while it is running.

use std::cell::RefCell;

use runtime::{Object, Result, Thread, Thrown};

use super::{IntoJni, Reference, table};

#[repr(C)]
pub struct Env {
    functions: *const usize,
    thread: &'static Thread,
    /// A deleted reference leaves a hole, unless it is the last.
    locals: RefCell<Vec<Option<Object>>>,
    /// Where each frame of local references starts.
    frames: RefCell<Vec<usize>>,
    pending: RefCell<Option<Object>>,
}

impl Env {
    /// The environment of the calling thread.
    pub fn of(thread: &Thread) -> &Self {
        let env = thread.attachment(|| Self {
            functions: table::functions().as_ptr(),
            thread: Thread::current().expect("the calling thread is attached"),
            locals: RefCell::default(),
            frames: RefCell::default(),
            pending: RefCell::default(),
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
        self.thread.reenter(|| match function(self.thread) {
            Ok(result) => result.into_jni(self),
            Err(Thrown(exception)) => {
                self.replace_pending(Some(exception));
                R::FAILED
            }
        })
    }

    /// Runs C code in a frame of local references of its own. `finish` sees its result while those are still there.
    ///
    /// The address that `call` is given is this environment's.
    #[inline]
    pub fn call_out<T, R>(&self, call: impl FnOnce(usize) -> T + Send, finish: impl FnOnce(T) -> R) -> Result<R> {
        let outer_exception = self.take_pending();
        let depth = self.frames.borrow().len();
        self.push_frame();
        let address = std::ptr::from_ref(self).expose_provenance();
        let raw = self.thread.blocking(move || call(address));
        let thrown = self.take_pending();
        if outer_exception.is_some() {
            self.replace_pending(outer_exception);
        }
        let result = match thrown {
            Some(exception) => Err(Thrown(exception)),
            None => Ok(finish(raw)),
        };
        while self.frames.borrow().len() > depth {
            self.pop_frame();
        }
        result
    }

    pub fn push_frame(&self) {
        self.frames.borrow_mut().push(self.locals.borrow().len());
    }

    pub fn pop_frame(&self) {
        if let Some(start) = self.frames.borrow_mut().pop() {
            self.locals.borrow_mut().truncate(start);
        }
    }

    pub fn new_local(&self, object: Object) -> Reference {
        let reference = Reference::to(&object);
        self.locals.borrow_mut().push(Some(object));
        reference
    }

    /// Does nothing to a reference that is an argument, or that belongs to an outer frame.
    pub fn delete_local(&self, reference: Reference) {
        let start = self.frames.borrow().last().copied().unwrap_or(0);
        let mut locals = self.locals.borrow_mut();
        let is_it = |local: &&mut Option<Object>| local.as_ref().is_some_and(|local| Reference::to(local) == reference);
        if let Some(local) = locals[start..].iter_mut().rfind(is_it) {
            *local = None;
        }
        let used = locals[start..].iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        locals.truncate(start + used);
    }

    pub fn pending(&self) -> Option<Object> {
        self.pending.borrow().clone()
    }

    /// Needs no handle, so the thread may be safe.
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
