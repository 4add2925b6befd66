//! Hands the chores the flags that the user gives `rustc`, from whichever variable or file, so that they can add their own.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=USER_RUSTFLAGS={}", std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
}
