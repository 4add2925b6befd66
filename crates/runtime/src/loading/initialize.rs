//! Class initialization (JVMS 5.5), with the run-time checks of strict static fields (JEP 539).
//!
//! There is no lock for each class. One lock guards the table of the classes that are being initialized, and it is
//! never held while Java code runs.

use classfile::{Constant, Utf8, names};
use easy_ext::ext;
use locks::{Condvar, Mutex, rank};
use metadata::{Annotations, Class, ClassState, Field, Id, known};
use mutator::{ClassMirror, GlobalRoot, Result, SlotAccess, Thread, Thrown, Value, strings};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Linking, LoadingKnown};
use crate::calls::Calling;
use crate::exceptions::{ERROR, ILLEGAL_STATE, INITIALIZER_ERROR, NO_CLASS_DEF_FOUND_ERROR, Throwing};
use crate::suspension::{Suspension, Unfinished};
use crate::virtual_threads::{Compensation, VirtualThread};
use crate::{runtime, stack};

const SHALLOW_HIERARCHY: usize = 12;

metadata::known_classes! {
    constant_descs = "java/lang/constant/ConstantDescs" {}
}

#[derive(Default)]
struct Progress {
    running: FxHashMap<Id<Class>, Attempt>,
}

struct Attempt {
    thread_id: u64,
    strict_fields: FxHashMap<Id<Field>, StrictState>,
    /// The virtual threads that have been suspended until the attempt ends.
    suspended: Vec<GlobalRoot>,
}

/// How a thread's claim to initialize a class has ended.
#[derive(PartialEq)]
enum Claim {
    /// The class is initialized, or this thread is already initializing it.
    Needless,
    Granted,
    Suspended,
}

#[derive(Clone, Copy, PartialEq)]
enum StrictState {
    Unset,
    Written,
    Read,
}

#[derive(Default)]
pub(crate) struct Initializations {
    progress: Mutex<rank::ClassInitialization, Progress>,
    finished: Condvar,
}

fn state() -> &'static Initializations {
    &runtime().initializations
}

/// Initializing a class.
#[ext(Initializing)]
pub impl Class {
    /// Returns once the class is initialized, or is being initialized by this very thread.
    #[inline]
    fn initialize(&self, thread: &mut Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { self.initialize_now(thread, None).map(drop) }
    }
}

#[ext]
impl Class {
    fn initialize_now(&self, thread: &mut Thread, suspendable: Option<&VirtualThread>) -> Result<bool> {
        self.link(thread)?;
        if self.follows_constant_descs() {
            constant_descs::CLASS.initialize(thread)?;
        }
        let mut compensation = None;
        let claim = self.claim(thread, suspendable, &mut compensation);
        compensation.into_iter().for_each(|it| it.end(thread));
        match claim? {
            Claim::Granted => self.initialize_claimed(thread).map(|()| true),
            claim => Ok(claim == Claim::Needless),
        }
    }

    /// The initializers of the library's nominal descriptors form cycles, which work only if `ConstantDescs` begins. The
    /// library's linking of any lambda sees to that, and programs rely on it, but the VM's does not.
    fn follows_constant_descs(&self) -> bool {
        let is_descriptor =
            || ["java/lang/constant/", "jdk/internal/constant/"].iter().any(|it| self.name().starts_with(it));
        self.loader().is_boot()
            && !self.is_interface()
            && is_descriptor()
            && self.name() != constant_descs::CLASS.name()
    }

    fn initialize_claimed(&self, thread: &mut Thread) -> Result<()> {
        let outcome = self.run_initialization(thread);
        let failure = outcome.as_ref().err().map(|(error, _)| summary(thread, error).0);
        let mut progress = state().progress.lock();
        // Wake the waiters before the state changes. After that, one that an interrupt has woken could be
        // in its next wait.
        for root in progress.running.remove(&Id::of(self)).into_iter().flat_map(|attempt| attempt.suspended) {
            if let Some(waiter) = root.get(thread).map(VirtualThread) {
                waiter.note_notified();
                waiter.unblock(thread);
            }
        }
        failure.iter().for_each(|failure| self.failure_slot().fill(failure));
        let outcome_state = if failure.is_some() { ClassState::Failed } else { ClassState::Initialized };
        self.set_state(outcome_state);
        drop(progress);
        state().finished.notify_all();
        outcome.map_err(|(error, is_own)| {
            if is_own && !error.is(&ERROR) { thread.throw_wrapping(&INITIALIZER_ERROR, &error.0) } else { error }
        })
    }

    /// The attempt that initializing this class would have to wait for. Claiming a class pins a virtual thread, so one
    /// that can be suspended waits for the superclasses before it claims.
    fn awaited_attempt<'a>(&self, progress: &'a mut Progress) -> Option<&'a mut Attempt> {
        let is_begun = |class: &&Class| !matches!(class.state(), ClassState::Loaded | ClassState::Linked);
        progress.running.get_mut(&Id::of(self.ancestry().find(is_begun)?))
    }

    /// Waits for any other thread's attempt.
    fn claim(
        &self,
        thread: &mut Thread,
        mut suspendable: Option<&VirtualThread>,
        compensation: &mut Option<Compensation>,
    ) -> Result<Claim> {
        loop {
            let mut progress = state().progress.lock();
            if let Some(current) = suspendable.filter(|_| self.awaited_attempt(&mut progress).is_some()) {
                drop(progress);
                let Ok(suspension) = Suspension::prepare(thread, Unfinished::Resolution) else {
                    suspendable = None;
                    continue;
                };
                if let Some(attempt) = self.awaited_attempt(&mut state().progress.lock()) {
                    let Some(root) = GlobalRoot::try_new(&current.0) else {
                        suspendable = None;
                        continue;
                    };
                    attempt.suspended.push(root);
                    current.begin_waiting(None, false);
                    suspension.commit(thread);
                    return Ok(Claim::Suspended);
                }
                continue;
            }
            match self.state() {
                ClassState::Initialized => return Ok(Claim::Needless),
                ClassState::Initializing if progress.running[&Id::of(self)].thread_id == thread.id() => {
                    return Ok(Claim::Needless);
                }
                ClassState::Initializing => {
                    drop(progress);
                    let is_running = |progress: &mut Progress| progress.running.contains_key(&Id::of(self));
                    let compensation = compensation.get_or_insert_with(|| Compensation::new(thread));
                    compensation.begin_if_due(thread);
                    let deadline = compensation.deadline();
                    thread.blocking(|| {
                        state().finished.wait_while_until(&mut state().progress.lock(), is_running, deadline)
                    });
                }
                ClassState::Failed => {
                    let cause = self.failure_slot().get(thread).expect("a recorded failure");
                    drop(progress);
                    let error =
                        thread.throw(&NO_CLASS_DEF_FOUND_ERROR, format_args!("Could not initialize class {self}"));
                    return Err(error.caused_by(&cause));
                }
                ClassState::Loaded | ClassState::Linked => {
                    let strict = self.fields().iter().filter(|field| field.flags.is_static() && field.is_strict());
                    let strict_fields = strict.map(|field| (Id::of(field), StrictState::Unset)).collect();
                    progress
                        .running
                        .insert(Id::of(self), Attempt { thread_id: thread.id(), strict_fields, suspended: Vec::new() });
                    self.set_state(ClassState::Initializing);
                    return Ok(Claim::Granted);
                }
            }
        }
    }

    /// An error comes with whether this class's own initializer threw it.
    fn run_initialization(&self, thread: &mut Thread) -> std::result::Result<(), (Thrown, bool)> {
        let mut supertypes = || {
            // A failure here is permanent. The stack's safety margin is enough for a shallow hierarchy, so that is not
            // checked. Otherwise an exception class that is first needed near the stack limit would become erroneous.
            if self.ancestry().nth(SHALLOW_HIERARCHY).is_some() {
                thread.check_stack()?;
            }
            self.store_constant_values(thread)?;
            if !self.is_interface() {
                self.superclass().map_or(Ok(()), |superclass| superclass.initialize(thread))?;
                self.initialize_interfaces_with_defaults(thread)?;
            }
            Ok(())
        };
        supertypes().map_err(|error| (error, false))?;
        runtime().library.begin_initialization(thread, self).map_err(|error| (error, true))?;
        let initializer =
            self.declared_method(names::CLASS_INITIALIZER, Utf8::new("()V")).filter(|method| method.is_static());
        let own = initializer.map_or(Ok(Value::Void), |method| {
            let _timer = super::Phase::Initializing.begin();
            method.call(thread, &[])
        });
        own.and_then(|_| self.check_strict_fields_are_set(thread)).map_err(|error| (error, true))
    }

    /// Initializes the superinterfaces that declare default methods, each after those that it extends.
    fn initialize_interfaces_with_defaults(&self, thread: &mut Thread) -> Result<()> {
        let has_defaults =
            |class: &Class| class.methods().iter().any(|method| !method.is_abstract() && !method.is_static());
        let (mut path, mut seen) = (vec![(self, self.interfaces().iter())], FxHashSet::default());
        while let Some((class, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|&&interface| seen.insert(interface)) {
                path.push((next, next.interfaces().iter()));
                continue;
            }
            if *class != self && !class.is_initialized() && has_defaults(class) {
                class.initialize(thread)?;
            }
            path.pop();
        }
        Ok(())
    }

    fn store_constant_values(&self, thread: &mut Thread) -> Result<()> {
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

    fn check_strict_fields_are_set(&self, thread: &mut Thread) -> Result<()> {
        let progress = state().progress.lock();
        let unset = self.fields().iter().find(|field| {
            progress.running[&Id::of(self)].strict_fields.get(&Id::of(field)) == Some(&StrictState::Unset)
        });
        drop(progress);
        unset.map_or(Ok(()), |field| Err(field.strict_error(thread, "is unset after initialization of")))
    }
}

/// Initializes a class for `ResolveSite`. Returns `false` if a virtual thread has been suspended to wait for another
/// thread's initialization. Then no safepoint may follow, and the call is repeated when the thread resumes.
pub(crate) fn initialize_or_suspend(thread: &mut Thread, class: &Class) -> Result<bool> {
    if class.is_initialized() {
        return Ok(true);
    }
    // A thread in a `@Scoped` method stays mounted, because closing an arena looks for accesses only on stacks.
    let is_scoped = || stack::activations(thread).any(|at| at.method.annotations.contains(Annotations::SCOPED));
    let current = VirtualThread::current(thread);
    let suspendable = current.filter(|it| it.can_wait_uninterruptibly() && it.can_be_suspended(thread) && !is_scoped());
    class.initialize_now(thread, suspendable.as_ref())
}

/// The rules for strict static fields.
#[ext(StrictStatics)]
pub impl Field {
    /// Checks an access to a static field, which matters if it is strict and its class is being initialized.
    fn note_static_access(&self, thread: &mut Thread, is_write: bool) -> Result<()> {
        if !self.is_strict() || self.holder().is_initialized() {
            return Ok(());
        }
        let mut progress = state().progress.lock();
        let state = progress
            .running
            .get_mut(&Id::of(self.holder()))
            .and_then(|attempt| attempt.strict_fields.get_mut(&Id::of(self)));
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
}

#[ext]
impl Field {
    fn strict_error(&self, thread: &mut Thread, problem: &str) -> Thrown {
        thread.throw(&ILLEGAL_STATE, format_args!("Strict static \"{}\" {problem} {}", self.name(), self.holder()))
    }
}

/// An `ExceptionInInitializerError` that describes `error` and has its stack trace, but does not keep it alive.
fn summary(thread: &mut Thread, error: &Thrown) -> Thrown {
    let name = thread.object().and_then(|object| object.reference(&known::thread::NAME));
    let name = name.map(|name| strings::to_rust(&name)).unwrap_or_default();
    let summary = thread.throw(&INITIALIZER_ERROR, format_args!("Exception {error:?} [in thread \"{name}\"]"));
    if summary.is(&INITIALIZER_ERROR) {
        summary.0.set_reference(&known::throwable::BACKTRACE, error.0.reference(&known::throwable::BACKTRACE).as_ref());
        summary.0.set(&known::throwable::DEPTH, error.0.get::<i32>(&known::throwable::DEPTH));
    }
    summary
}
