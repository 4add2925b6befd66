//! Why a class does not verify.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError<E> {
    /// Stands for Java's `VerifyError`.
    #[error("{0}")]
    IllTyped(String),
    /// Stands for a `ClassFormatError`, in a table that the parser leaves unchecked.
    #[error("{0}")]
    Malformed(String),
    /// A class that the checks need did not load.
    #[error("{0}")]
    Loading(E),
}

/// A refusal that does not know its place yet. It is boxed to keep results small on the path that succeeds.
pub(super) struct Rejection(Box<Details>);

struct Details {
    is_malformed: bool,
    summary: String,
    reason: Option<String>,
}

impl Rejection {
    #[cold]
    pub fn new(summary: impl fmt::Display) -> Self {
        Self(Box::new(Details { is_malformed: false, summary: summary.to_string(), reason: None }))
    }

    #[cold]
    pub fn malformed(summary: impl fmt::Display) -> Self {
        Self(Box::new(Details { is_malformed: true, summary: summary.to_string(), reason: None }))
    }

    #[cold]
    pub fn because(mut self, reason: impl fmt::Display) -> Self {
        self.0.reason = Some(reason.to_string());
        self
    }
}

pub(super) enum Fault<E> {
    Rejected(Rejection),
    Loading(E),
}

impl<E> From<Rejection> for Fault<E> {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl<E> Fault<E> {
    pub fn at(self, location: fmt::Arguments) -> VerifyError<E> {
        let Details { is_malformed, summary, reason } = match self {
            Self::Rejected(rejection) => *rejection.0,
            Self::Loading(error) => return VerifyError::Loading(error),
        };
        if is_malformed {
            return VerifyError::Malformed(format!("{summary} in method {location}"));
        }
        let reason = reason.map(|reason| format!("  Reason:\n    {reason}\n")).unwrap_or_default();
        VerifyError::IllTyped(format!("{summary}\nException Details:\n  Location:\n    {location}\n{reason}"))
    }
}

/// Returns a `VerifyError` with the given message unless the condition holds.
macro_rules! check {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verifier::error::Rejection::new(format_args!($($message)+)).into());
        }
    };
}

pub(super) use check;
