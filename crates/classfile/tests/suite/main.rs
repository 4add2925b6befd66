//! Tests on class files that are built here, so that they need no JDK.

mod analysis;
mod builder;
mod format;
mod subject;
mod verifier;
