//! Why a class file is refused.

/// A refusal. Each variant stands for the Java error of the same name, and displays as its message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("{0}")]
    ClassFormat(String),
    #[error("{0}")]
    UnsupportedClassVersion(String),
    /// The file describes a module.
    #[error("{0}")]
    NoClassDefFound(String),
}

impl ParseError {
    /// The internal name of the Java class to throw.
    pub fn java_class(&self) -> &'static str {
        match self {
            Self::ClassFormat(_) => "java/lang/ClassFormatError",
            Self::UnsupportedClassVersion(_) => "java/lang/UnsupportedClassVersionError",
            Self::NoClassDefFound(_) => "java/lang/NoClassDefFoundError",
        }
    }

    #[cold]
    pub(crate) fn format(message: std::fmt::Arguments) -> Self {
        Self::ClassFormat(message.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, ParseError>;

/// Returns a `ClassFormatError` with the given message.
macro_rules! reject {
    ($($message:tt)+) => { return Err($crate::error::ParseError::format(format_args!($($message)+))) };
}

/// Returns a `ClassFormatError` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::error::reject!($($message)+);
        }
    };
}

pub(crate) use {reject, require};
