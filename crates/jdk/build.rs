//! Makes the library the `libjvm.so` that the JDK's own libraries name as their dependency.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
