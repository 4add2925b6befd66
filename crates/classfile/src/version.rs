//! Class file versions, and which of them a VM accepts.

use crate::Utf8;
use crate::error::{ParseError, Result};

/// What the VM accepts, and how hard the parser looks.
#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// The major version of the running JDK: its release plus 44.
    pub max_major_version: u16,
    pub preview_enabled: bool,
    pub checks: Checks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    All,
    /// Leaves out those of text, names, descriptors, access flags and duplicates.
    Structure,
    /// For a file that is known to be well formed. Nothing looks into a constant or a method before it is used.
    Waived,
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

    /// The messages are those of the running JDK's `java`.
    pub(crate) fn check(self, class: Utf8, options: &ParseOptions) -> Result<()> {
        let (Self { major, minor }, max) = (self, options.max_major_version);
        let subject = || format!("{class} (class file version {major}.{minor})");
        let release = max.saturating_sub(Self::MAJOR_MINUS_RELEASE);
        let problem = if !self.since_java(1) {
            format!("{} was compiled with an invalid major version", subject())
        } else if major > max && release >= 28 {
            format!(
                "{class} requires a newer Java runtime. The runtime in use, Java {release}, supports class file \
                 versions up to {max}.0, but the class file version of {class} is {major}.{minor}."
            )
        } else if major > max {
            format!(
                "{class} has been compiled by a more recent version of the Java Runtime (class file version \
                 {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to {max}.0"
            )
        } else if !self.since_java(12) || minor == 0 {
            return Ok(());
        } else if !self.is_preview() {
            format!("{} was compiled with an invalid non-zero minor version", subject())
        } else if major != max {
            format!(
                "{} was compiled with preview features that are unsupported. This version of the Java Runtime only \
                 recognizes preview features for class file version {max}.{minor}",
                subject()
            )
        } else if options.preview_enabled {
            return Ok(());
        } else {
            format!("Preview features are not enabled for {}. Try running with '--enable-preview'", subject())
        };
        Err(ParseError::UnsupportedClassVersion(problem))
    }
}
