//! Class initialization (JVMS 5.5), with the run-time checks of strict static fields (JEP 539).
//!
//! One lock guards the few classes that are being initialized. It is never held while Java code runs.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use classfile::{Constant, Utf8, names};
use parking_lot::{Condvar, Mutex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Class, ClassState, Field};
use crate::exceptions::{ERROR, ILLEGAL_STATE, INITIALIZER_ERROR, NO_CLASS_DEF_FOUND_ERROR};
use crate::{Result, Thread, Thrown, Value, known, strings};

#[derive(Default)]
struct Progress {
    running: FxHashMap<&'static Class, Attempt>,
}

struct Attempt {
    thread_id: u64,
    strict_fields: FxHashMap<&'static Field, StrictState>,
}

#[derive(Clone, Copy, PartialEq)]
enum StrictState {
    Unset,
    Written,
    Read,
}

static PROGRESS: LazyLock<Mutex<Progress>> = LazyLock::new(Mutex::default);
static FINISHED: Condvar = Condvar::new();

impl Class {
    /// Returns once the class is initialized, or is being initialized by this very thread.
    #[inline]
    pub fn initialize(&'static self, thread: &Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { self.initialize_now(thread) }
    }

    fn initialize_now(&'static self, thread: &Thread) -> Result<()> {
        self.link(thread)?;
        if !self.claim(thread)? {
            return Ok(());
        }
        let outcome = self.run_initialization(thread);
        let failure = outcome.as_ref().err().map(|(error, _)| self.domain.root(Some(&summary(thread, error).0)));
        let mut progress = PROGRESS.lock();
        progress.running.remove(self);
        failure.inspect(|&failure| _ = self.failure.set(failure));
        let state = if failure.is_some() { ClassState::Failed } else { ClassState::Initialized };
        self.state.store(state as u8, Ordering::Release);
        drop(progress);
        FINISHED.notify_all();
        outcome.map_err(|(error, is_own)| {
            if is_own && !error.is(&ERROR) { thread.throw_wrapping(&INITIALIZER_ERROR, &error.0) } else { error }
        })
    }

    /// Waits for any other thread's attempt, and says whether it now falls to this thread.
    fn claim(&'static self, thread: &Thread) -> Result<bool> {
        loop {
            let mut progress = PROGRESS.lock();
            match self.state() {
                ClassState::Initialized => return Ok(false),
                ClassState::Initializing if progress.running[self].thread_id == thread.id() => return Ok(false),
                ClassState::Initializing => {
                    drop(progress);
                    let is_running = |progress: &mut Progress| progress.running.contains_key(self);
                    thread.blocking(|| FINISHED.wait_while(&mut PROGRESS.lock(), is_running));
                }
                ClassState::Failed => {
                    let cause = self.failure.get().and_then(|failure| failure.get(thread)).expect("a recorded failure");
                    drop(progress);
                    let error =
                        thread.throw(&NO_CLASS_DEF_FOUND_ERROR, format_args!("Could not initialize class {self}"));
                    return Err(error.caused_by(&cause));
                }
                ClassState::Loaded | ClassState::Linked => {
                    let strict = self.fields().iter().filter(|field| field.flags.is_static() && field.is_strict());
                    let strict_fields = strict.map(|field| (field, StrictState::Unset)).collect();
                    progress.running.insert(self, Attempt { thread_id: thread.id(), strict_fields });
                    self.state.store(ClassState::Initializing as u8, Ordering::Release);
                    return Ok(true);
                }
            }
        }
    }

    /// An error comes with whether this class's own initializer threw it.
    fn run_initialization(&'static self, thread: &Thread) -> std::result::Result<(), (Thrown, bool)> {
        let supertypes = || {
            thread.check_stack()?;
            self.store_constant_values(thread)?;
            if !self.is_interface() {
                self.superclass.map_or(Ok(()), |superclass| superclass.initialize(thread))?;
                self.initialize_interfaces_with_defaults(thread)?;
            }
            Ok(())
        };
        supertypes().map_err(|error| (error, false))?;
        let initializer =
            self.declared_method(names::CLASS_INITIALIZER, Utf8::new("()V")).filter(|method| method.is_static());
        let own = initializer.map_or(Ok(Value::Void), |method| method.call(thread, &[]));
        own.and_then(|_| self.check_strict_fields_are_set(thread)).map_err(|error| (error, true))
    }

    /// Each comes after those that it extends.
    fn initialize_interfaces_with_defaults(&'static self, thread: &Thread) -> Result<()> {
        let has_defaults =
            |class: &Class| class.methods().iter().any(|method| !method.is_abstract() && !method.is_static());
        let (mut path, mut seen) = (vec![(self, self.interfaces.iter())], FxHashSet::default());
        while let Some((class, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|&&interface| seen.insert(interface)) {
                path.push((next, next.interfaces.iter()));
                continue;
            }
            if *class != self && !class.is_initialized() && has_defaults(class) {
                class.initialize(thread)?;
            }
            path.pop();
        }
        Ok(())
    }

    fn store_constant_values(&'static self, thread: &Thread) -> Result<()> {
        for field in self.fields().iter().filter(|field| field.flags.is_static()) {
            let Some(index) = field.info().and_then(|info| info.constant_value) else { continue };
            let value = match self.pool().get(index) {
                Constant::Integer(value) => Value::Int(value),
                Constant::Long(value) => Value::Long(value),
                Constant::Float(value) => Value::Float(value),
                Constant::Double(value) => Value::Double(value),
                _ => strings::literal(thread, self.pool().string(index).expect("a constant value"))?.into(),
            };
            field.note_static_access(thread, true)?;
            self.mirror(thread).write(field, value.borrow());
        }
        Ok(())
    }

    fn check_strict_fields_are_set(&'static self, thread: &Thread) -> Result<()> {
        let progress = PROGRESS.lock();
        let unset = self
            .fields()
            .iter()
            .find(|field| progress.running[self].strict_fields.get(field) == Some(&StrictState::Unset));
        drop(progress);
        unset.map_or(Ok(()), |field| Err(field.strict_error(thread, "is unset after initialization of")))
    }
}

impl Field {
    /// Checks an access to a static field, which matters if it is strict and its class is being initialized.
    pub fn note_static_access(&'static self, thread: &Thread, is_write: bool) -> Result<()> {
        if !self.is_strict() || self.holder.is_initialized() {
            return Ok(());
        }
        let mut progress = PROGRESS.lock();
        let state = progress.running.get_mut(self.holder).and_then(|attempt| attempt.strict_fields.get_mut(self));
        let problem = state.and_then(|state| match (*state, is_write) {
            (StrictState::Unset, false) => Some("is unset before first read in"),
            (StrictState::Read, true) if self.is_final() => Some("is set after read (as final) in"),
            _ => {
                *state = if is_write { StrictState::Written } else { StrictState::Read };
                None
            }
        });
        drop(progress);
        problem.map_or(Ok(()), |problem| Err(self.strict_error(thread, problem)))
    }

    fn strict_error(&self, thread: &Thread, problem: &str) -> Thrown {
        thread.throw(&ILLEGAL_STATE, format_args!("Strict static \"{}\" {problem} {}", self.name, self.holder))
    }
}

/// An `ExceptionInInitializerError` that tells of `error`, with its stack trace, without keeping it alive.
fn summary(thread: &Thread, error: &Thrown) -> Thrown {
    let name = thread.object().and_then(|object| object.reference(&known::thread::NAME));
    let name = name.map(|name| strings::to_rust(&name)).unwrap_or_default();
    let summary = thread.throw(&INITIALIZER_ERROR, format_args!("Exception {error:?} [in thread \"{name}\"]"));
    if summary.is(&INITIALIZER_ERROR) {
        summary.0.set_reference(&known::throwable::BACKTRACE, error.0.reference(&known::throwable::BACKTRACE).as_ref());
        summary.0.set(&known::throwable::DEPTH, error.0.get::<i32>(&known::throwable::DEPTH));
    }
    summary
}
