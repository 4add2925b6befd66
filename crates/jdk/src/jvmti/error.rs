//! `jvmtiError`.

use runtime::{debugging, redefinition};

pub type Outcome<T = ()> = Result<T, Error>;

macro_rules! errors {
    ($($name:ident = $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Error {
            $($name = $code,)*
        }

        const ALL: &[Error] = &[$(Error::$name,)*];
    };
}

errors! {
    InvalidThread = 10, InvalidThreadGroup = 11, InvalidPriority = 12, ThreadNotSuspended = 13,
    ThreadSuspended = 14, ThreadNotAlive = 15, InvalidObject = 20, InvalidClass = 21, ClassNotPrepared = 22,
    InvalidMethodid = 23, InvalidLocation = 24, InvalidFieldid = 25, InvalidModule = 26, NoMoreFrames = 31,
    OpaqueFrame = 32, TypeMismatch = 34, InvalidSlot = 35, Duplicate = 40, NotFound = 41, InvalidMonitor = 50,
    NotMonitorOwner = 51, Interrupt = 52, InvalidClassFormat = 60, CircularClassDefinition = 61,
    FailsVerification = 62, UnsupportedRedefinitionMethodAdded = 63, UnsupportedRedefinitionSchemaChanged = 64,
    InvalidTypestate = 65, UnsupportedRedefinitionHierarchyChanged = 66, UnsupportedRedefinitionMethodDeleted = 67,
    UnsupportedVersion = 68, NamesDontMatch = 69, UnsupportedRedefinitionClassModifiersChanged = 70,
    UnsupportedRedefinitionMethodModifiersChanged = 71, UnsupportedRedefinitionClassAttributeChanged = 72,
    UnsupportedOperation = 73, UnmodifiableClass = 79, UnmodifiableModule = 80, NotAvailable = 98,
    MustPossessCapability = 99, NullPointer = 100, AbsentInformation = 101, InvalidEventType = 102,
    IllegalArgument = 103, NativeMethod = 104, ClassLoaderUnsupported = 106, OutOfMemory = 110, AccessDenied = 111,
    WrongPhase = 112, Internal = 113, UnattachedThread = 115, InvalidEnvironment = 116,
}

/// What a function returns to the agent.
pub fn code(outcome: Result<(), impl Into<Error>>) -> i32 {
    outcome.map_or_else(|error| error.into() as i32, |()| 0)
}

/// The name of a code in `jvmti.h`.
pub fn name(code: i32) -> Option<String> {
    let camel_case =
        if code == 0 { "None".into() } else { format!("{:?}", ALL.iter().find(|&&it| it as i32 == code)?) };
    let letters =
        camel_case.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain(it.to_uppercase()));
    Some("JVMTI_ERROR".chars().chain(letters).collect())
}

pub fn require(condition: bool, otherwise: Error) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl From<mutator::Thrown> for Error {
    fn from(thrown: mutator::Thrown) -> Self {
        if thrown.is(&runtime::exceptions::OUT_OF_MEMORY_ERROR) { Self::OutOfMemory } else { Self::Internal }
    }
}

impl From<debugging::Refusal> for Error {
    fn from(refusal: debugging::Refusal) -> Self {
        use debugging::Refusal::*;
        match refusal {
            ThreadNotAlive => Self::ThreadNotAlive,
            ThreadNotSuspended => Self::ThreadNotSuspended,
            ThreadSuspended => Self::ThreadSuspended,
            NoMoreFrames => Self::NoMoreFrames,
            OpaqueFrame => Self::OpaqueFrame,
            InvalidSlot => Self::InvalidSlot,
            InvalidLocation => Self::InvalidLocation,
            TypeMismatch => Self::TypeMismatch,
            Duplicate => Self::Duplicate,
            NotFound => Self::NotFound,
            OutOfMemory => Self::OutOfMemory,
        }
    }
}

impl From<redefinition::Refusal> for Error {
    fn from(refusal: redefinition::Refusal) -> Self {
        use redefinition::Refusal::*;
        match refusal {
            Unmodifiable => Self::UnmodifiableClass,
            InvalidClass => Self::InvalidClass,
            InvalidFormat => Self::InvalidClassFormat,
            UnsupportedVersion => Self::UnsupportedVersion,
            Circular => Self::CircularClassDefinition,
            NamesDiffer => Self::NamesDontMatch,
            FailsVerification => Self::FailsVerification,
            OutOfMemory => Self::OutOfMemory,
            Internal => Self::Internal,
            Supertypes => Self::UnsupportedRedefinitionHierarchyChanged,
            Modifiers => Self::UnsupportedRedefinitionClassModifiersChanged,
            Attributes => Self::UnsupportedRedefinitionClassAttributeChanged,
            Fields => Self::UnsupportedRedefinitionSchemaChanged,
            MethodAdded => Self::UnsupportedRedefinitionMethodAdded,
            MethodDeleted => Self::UnsupportedRedefinitionMethodDeleted,
            MethodModifiers => Self::UnsupportedRedefinitionMethodModifiersChanged,
        }
    }
}
