//! The exceptions that the VM throws itself.

use std::fmt::Display;

use easy_ext::ext;
use heap::Urgency;
use metadata::known::KnownClass;
use metadata::{Class, Failure, SelectionError, known};
use mutator::{Object, Result, Root, SlotAccess, Thread, Thrown, arguments, strings};

use crate::calls::Constructing;
use crate::loading::LoadingKnown;
use crate::monitors::MonitorError;
use crate::{collection, runtime};

mod backtrace;
mod failed_checks;
mod handlers;

pub use backtrace::{Backtrace, fill_in_stack_trace};
pub use failed_checks::stand_in;
pub(crate) use failed_checks::{FailedCheck, StandIns};
pub(crate) use handlers::find_handler;

macro_rules! exception_classes {
    ($($name:ident = $class:literal,)*) => {
        $(pub static $name: KnownClass = KnownClass::new(concat!("java/lang/", $class));)*
    };
}

exception_classes! {
    ABSTRACT_METHOD_ERROR = "AbstractMethodError",
    ARITHMETIC = "ArithmeticException",
    ARRAY_INDEX = "ArrayIndexOutOfBoundsException",
    ARRAY_STORE = "ArrayStoreException",
    BOOTSTRAP_METHOD_ERROR = "BootstrapMethodError",
    CLASS_CAST = "ClassCastException",
    CLASS_CIRCULARITY_ERROR = "ClassCircularityError",
    CLASS_FORMAT_ERROR = "ClassFormatError",
    CLASS_NOT_FOUND = "ClassNotFoundException",
    CLONE_NOT_SUPPORTED = "CloneNotSupportedException",
    ERROR = "Error",
    IDENTITY = "IdentityException",
    ILLEGAL_ACCESS_ERROR = "IllegalAccessError",
    ILLEGAL_ARGUMENT = "IllegalArgumentException",
    ILLEGAL_MONITOR_STATE = "IllegalMonitorStateException",
    ILLEGAL_STATE = "IllegalStateException",
    ILLEGAL_THREAD_STATE = "IllegalThreadStateException",
    INCOMPATIBLE_CLASS_CHANGE_ERROR = "IncompatibleClassChangeError",
    INITIALIZER_ERROR = "ExceptionInInitializerError",
    INSTANTIATION = "InstantiationException",
    INSTANTIATION_ERROR = "InstantiationError",
    INTERNAL_ERROR = "InternalError",
    INTERRUPTED = "InterruptedException",
    LINKAGE_ERROR = "LinkageError",
    NEGATIVE_ARRAY_SIZE = "NegativeArraySizeException",
    NO_CLASS_DEF_FOUND_ERROR = "NoClassDefFoundError",
    NO_SUCH_FIELD_ERROR = "NoSuchFieldError",
    NO_SUCH_METHOD_ERROR = "NoSuchMethodError",
    NULL_POINTER = "NullPointerException",
    OUT_OF_MEMORY_ERROR = "OutOfMemoryError",
    SECURITY = "SecurityException",
    STACK_OVERFLOW_ERROR = "StackOverflowError",
    UNSATISFIED_LINK_ERROR = "UnsatisfiedLinkError",
    UNSUPPORTED_CLASS_VERSION_ERROR = "UnsupportedClassVersionError",
    UNSUPPORTED_OPERATION = "UnsupportedOperationException",
    VERIFY_ERROR = "VerifyError",
}

pub use metadata::known::virtual_machine_error::CLASS as VIRTUAL_MACHINE_ERROR;

pub const HEAP_EXHAUSTED: &str = "Java heap space";
pub const C_HEAP_EXHAUSTED: &str = "C heap space";

/// Preallocates the `OutOfMemoryError` that is thrown when not even the heap's emergency reserve has room for a new
/// one. It can be shared, because `Throwable` treats an instance as immutable if its backtrace, stack trace, cause and
/// suppressed list are null.
pub(crate) fn preallocate(thread: &mut Thread) {
    let mut prepare = || {
        STACK_OVERFLOW_ERROR.load(thread)?;
        let class = OUT_OF_MEMORY_ERROR.load(thread)?;
        without_constructor(thread, class, Some(HEAP_EXHAUSTED))
    };
    let error = prepare().expect("the heap has room for the VM's own objects");
    runtime().last_resort_error.get_or_init(|| Root::new(Some(&error)));
}

/// Makes an error where there is no stack or no heap to run its constructor. `Throwable` tolerates the null fields.
fn without_constructor(thread: &mut Thread, class: &Class, message: Option<&str>) -> Result<Object> {
    let error = Object::allocate(thread, class)?;
    if let Some(message) = message {
        error.set_reference(&known::throwable::MESSAGE, Some(&strings::new(thread, message)?));
    }
    Ok(error)
}

/// Making an exception for the thread to throw.
#[ext(Throwing)]
pub impl Thread {
    /// A new exception with a message. If making it throws, the result is that exception instead, here and in
    /// the methods below.
    fn throw(&mut self, class: &KnownClass, message: impl Display) -> Thrown {
        match class.load(self) {
            Ok(class) => self.throw_instance_of(class, Some(&message.to_string())),
            Err(failure) => failure,
        }
    }

    fn throw_without_message(&mut self, class: &KnownClass) -> Thrown {
        class.load(self).map_or_else(|failure| failure, |class| self.throw_instance_of(class, None))
    }

    fn throw_instance_of(&mut self, class: &Class, message: Option<&str>) -> Thrown {
        let mut construct = || match message {
            Some(text) => {
                let text = strings::new(self, text)?;
                class.construct(self, "(Ljava/lang/String;)V", arguments![&text])
            }
            None => class.construct(self, "()V", &[]),
        };
        construct().map_or_else(|failure| failure, Thrown)
    }

    /// An exception made by the constructor that takes only a cause.
    fn throw_wrapping(&mut self, class: &KnownClass, cause: &Object) -> Thrown {
        let mut construct = || class.load(self)?.construct(self, "(Ljava/lang/Throwable;)V", arguments![cause]);
        construct().map_or_else(|failure| failure, Thrown)
    }

    /// The error of a failed method selection, thrown when the placeholder method that records it is called.
    fn throw_for_selection(&mut self, failure: &Failure) -> Thrown {
        let error = match failure.error {
            SelectionError::AbstractMethod => &ABSTRACT_METHOD_ERROR,
            SelectionError::IllegalAccess => &ILLEGAL_ACCESS_ERROR,
            SelectionError::IncompatibleClassChange => &INCOMPATIBLE_CLASS_CHANGE_ERROR,
        };
        self.throw(error, &failure.message)
    }

    /// The object, or a `NullPointerException`.
    fn non_null<T>(&mut self, object: Option<T>) -> Result<T> {
        object.ok_or_else(|| self.throw_without_message(&NULL_POINTER))
    }

    fn stack_overflow(&mut self) -> Thrown {
        let error = without_constructor(self, STACK_OVERFLOW_ERROR.loaded(), None);
        let traced = error.and_then(|error| fill_in_stack_trace(self, &error).map(|()| error));
        traced.map_or_else(|failure| failure, Thrown)
    }

    /// The `OutOfMemoryError` of a full heap or metadata space. Options such as
    /// `-XX:+ExitOnOutOfMemoryError` act first.
    fn exhausted(&mut self, message: &str) -> Thrown {
        if self.urgency.get() != Some(Urgency::Error) {
            runtime().library.report_exhaustion(self, message);
        }
        self.out_of_memory(message)
    }

    fn out_of_memory(&mut self, message: &str) -> Thrown {
        let make = |thread: &mut Thread| {
            let class = OUT_OF_MEMORY_ERROR.load(thread)?;
            // The message is worth having even without a trace.
            without_constructor(thread, class, Some(message)).inspect(|error| _ = fill_in_stack_trace(thread, error))
        };
        let is_nested = self.urgency.get() == Some(Urgency::Error);
        let fresh = (!is_nested).then(|| collection::urgently(self, Urgency::Error, make).ok()).flatten();
        let error = fresh.or_else(|| runtime().last_resort_error.get()?.get(self));
        Thrown(error.expect("the heap has room for the VM's own objects"))
    }

    /// Throws `StackOverflowError` where Rust code that recurses on the program's behalf has used up the Java stack.
    #[inline]
    fn check_stack(&mut self) -> Result<()> {
        if self.is_out_of_stack() { Err(self.stack_overflow()) } else { Ok(()) }
    }

    /// Throws for the accesses that a [signal handler](crate::faults) has skipped since the last call, or what a debugger
    /// has told the thread to.
    #[inline]
    fn check_for_fault(&mut self) -> Result<()> {
        if self.take_fault() {
            Err(self.throw(&INTERNAL_ERROR, "a fault occurred in an unsafe memory access operation"))
        } else {
            crate::debuggees::take_async_exception(self).map_or(Ok(()), |exception| Err(Thrown(exception)))
        }
    }
}

/// Throwing for a request that a monitor has refused.
#[ext(ThrowingForMonitors)]
pub(crate) impl Thread {
    fn throw_for_monitor(&mut self, error: MonitorError) -> Thrown {
        match error {
            MonitorError::IsValue(class) => {
                self.throw(&IDENTITY, format_args!("Cannot synchronize on an instance of value class {class}"))
            }
            MonitorError::NotOwner => self.throw(&ILLEGAL_MONITOR_STATE, "current thread is not owner"),
            MonitorError::Interrupted => self.throw_without_message(&INTERRUPTED),
        }
    }
}
