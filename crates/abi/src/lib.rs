//! Register tables, calling conventions and frame formats.
