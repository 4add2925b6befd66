//! Class file versions, and which of them a VM accepts.

use crate::error::{ParseError, Result};

/// What the VM accepts, and how hard the parser looks.
#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// The major version of the running JDK: its release plus 44.
    pub max_major_version: u16,
    pub preview_enabled: bool,
    /// Skips the checks of text, names, descriptors, access flags and duplicates. The structure is still checked.
    pub trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    pub const PREVIEW_MINOR: u16 = 0xFFFF;
    const MAJOR_MINUS_RELEASE: u16 = 44;

    /// Whether the file is for Java `release` or later; 1.4 is release 4.
    pub const fn since_java(self, release: u16) -> bool {
        self.major >= release + Self::MAJOR_MINUS_RELEASE
    }

    pub const fn is_preview(self) -> bool {
        self.since_java(12) && self.minor == Self::PREVIEW_MINOR
    }

    /// Whether the rules for value classes and strict fields apply.
    pub const fn has_value_classes(self) -> bool {
        self.since_java(28) && self.is_preview()
    }

    /// The error has no subject: the parser puts the class's name before it.
    pub(crate) fn check(self, options: &ParseOptions) -> Result<()> {
        let (Self { major, minor }, max) = (self, options.max_major_version);
        let problem = if !self.since_java(1) {
            format!("(class file version {major}.{minor}) was compiled with an invalid major version")
        } else if major > max {
            format!(
                "has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
                 this version of the Java Runtime only recognizes class file versions up to {max}.0"
            )
        } else if !self.since_java(12) || minor == 0 {
            return Ok(());
        } else if !self.is_preview() {
            format!("(class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
        } else if major != max {
            format!(
                "(class file version {major}.{minor}) was compiled with preview features that are unsupported. This \
                 version of the Java Runtime only recognizes preview features for class file version {max}.{minor}"
            )
        } else if options.preview_enabled {
            return Ok(());
        } else {
            format!(
                "(class file version {major}.{minor}) needs preview features, which are not enabled. \
                 Try running with '--enable-preview'"
            )
        };
        Err(ParseError::UnsupportedClassVersion(problem))
    }
}
