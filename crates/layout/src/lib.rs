//! Object headers, reference encodings and field layout.
