//! What the JDK asks of libjvm.so.
