//! Parses, analyses and verifies class files.
