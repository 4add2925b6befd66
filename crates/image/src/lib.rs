//! Reads the module image of a JDK.
