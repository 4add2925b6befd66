//! Java exceptions as Rust errors, and the ones that the VM throws itself.

use std::fmt::Display;
use std::sync::OnceLock;

use classfile::{Utf8, names};
use heap::Urgency;

use crate::known::{self, KnownClass};
use crate::{Class, Object, Root, Thread, arguments, stack, strings, vm};

/// An exception on its way to a handler.
#[must_use]
pub struct Thrown(pub Object);

pub type Result<T> = std::result::Result<T, Thrown>;

impl Thrown {
    pub fn is(&self, class: &KnownClass) -> bool {
        class.is_instance(&self.0)
    }

    pub fn message(&self) -> Option<String> {
        self.0.reference(&known::throwable::MESSAGE).map(|message| strings::to_rust(&message))
    }

    /// Gives an exception that the VM has just made its cause.
    pub fn caused_by(self, cause: &Object) -> Self {
        if !self.is(&VIRTUAL_MACHINE_ERROR) {
            self.0.set_reference(&known::throwable::CAUSE, Some(cause));
        }
        self
    }
}

/// The class and message, as `Throwable.toString` gives them, without running Java code.
impl std::fmt::Debug for Thrown {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.0.class())?;
        self.message().map_or(Ok(()), |message| write!(out, ": {message}"))
    }
}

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
    VIRTUAL_MACHINE_ERROR = "VirtualMachineError",
}

pub const HEAP_EXHAUSTED: &str = "Java heap space";
pub const C_HEAP_EXHAUSTED: &str = "C heap space";

/// Thrown when not even the heap's reserve has room for a fresh `OutOfMemoryError`. With neither a backtrace nor a stack
/// trace, and null for its cause and its suppressed list, `Throwable` lets no method change it.
static LAST_RESORT: OnceLock<Root> = OnceLock::new();

pub(crate) fn preallocate(thread: &Thread) {
    let prepare = || {
        STACK_OVERFLOW_ERROR.load(thread)?;
        without_constructor(thread, OUT_OF_MEMORY_ERROR.load(thread)?, Some(HEAP_EXHAUSTED))
    };
    LAST_RESORT.get_or_init(|| Root::new(Some(&prepare().expect("the heap has room for the VM's own objects"))));
}

/// An error for when running a constructor is what cannot be done. `Throwable` allows for its fields being null.
fn without_constructor(thread: &Thread, class: &'static Class, message: Option<&str>) -> Result<Object> {
    let error = Object::allocate(thread, class)?;
    if let Some(message) = message {
        error.set_reference(&known::throwable::MESSAGE, Some(&strings::new(thread, message)?));
    }
    Ok(error)
}

impl Thread {
    /// A new exception with a message, or whatever went wrong in making it. So for the other constructors.
    pub fn throw(&self, class: &KnownClass, message: impl Display) -> Thrown {
        match class.load(self) {
            Ok(class) => self.throw_instance_of(class, Some(&message.to_string())),
            Err(failure) => failure,
        }
    }

    pub fn throw_without_message(&self, class: &KnownClass) -> Thrown {
        class.load(self).map_or_else(|failure| failure, |class| self.throw_instance_of(class, None))
    }

    pub fn throw_instance_of(&self, class: &'static Class, message: Option<&str>) -> Thrown {
        let construct = || match message {
            Some(text) => class.construct(self, "(Ljava/lang/String;)V", arguments![&strings::new(self, text)?]),
            None => class.construct(self, "()V", &[]),
        };
        construct().map_or_else(|failure| failure, Thrown)
    }

    /// An exception made by the constructor that takes only a cause.
    pub fn throw_wrapping(&self, class: &KnownClass, cause: &Object) -> Thrown {
        let construct = || class.load(self)?.construct(self, "(Ljava/lang/Throwable;)V", arguments![cause]);
        construct().map_or_else(|failure| failure, Thrown)
    }

    /// The object, or a `NullPointerException`.
    pub fn non_null<T>(&self, object: Option<T>) -> Result<T> {
        object.ok_or_else(|| self.throw_without_message(&NULL_POINTER))
    }

    pub fn stack_overflow(&self) -> Thrown {
        let error = without_constructor(self, STACK_OVERFLOW_ERROR.loaded(), None);
        let traced = error.and_then(|error| stack::fill_in_stack_trace(self, &error).map(|()| error));
        traced.map_or_else(|failure| failure, Thrown)
    }

    /// The `OutOfMemoryError` of a full heap or metadata space, on which options may act.
    pub fn exhausted(&self, message: &str) -> Thrown {
        if self.urgency.get() != Some(Urgency::Error) {
            vm().library.report_exhaustion(self, message);
        }
        self.out_of_memory(message)
    }

    pub fn out_of_memory(&self, message: &str) -> Thrown {
        let last_resort = || {
            let error = LAST_RESORT.get().and_then(|root| root.get(self));
            Thrown(error.expect("the heap has room for the VM's own objects"))
        };
        if self.urgency.get() == Some(Urgency::Error) {
            return last_resort();
        }
        let fresh = self.urgently(Urgency::Error, || {
            let error = without_constructor(self, OUT_OF_MEMORY_ERROR.load(self)?, Some(message));
            // The message is worth having even without a trace.
            error.inspect(|error| _ = stack::fill_in_stack_trace(self, error))
        });
        fresh.map_or_else(|_| last_resort(), Thrown)
    }
}

impl Class {
    /// Initializes the class and makes an instance with the constructor of this descriptor.
    pub fn construct(
        &'static self,
        thread: &Thread,
        descriptor: &str,
        arguments: &[crate::Argument],
    ) -> Result<Object> {
        let constructor = self.declared_method(names::CONSTRUCTOR, Utf8::new(descriptor));
        let missing = || thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("{self}.<init>{descriptor}"));
        constructor.ok_or_else(missing)?.construct(thread, arguments)
    }
}
