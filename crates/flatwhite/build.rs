//! Puts the VM library, and a digest of it, where the command embeds them from.
//!
//! `FLATWHITE_LIBRARY` names a prebuilt library. Without it a release build, which is what `cargo install` makes, runs
//! a nested cargo, as no package can depend on a `cdylib`. Other builds embed nothing, to keep lints and tests quick.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

fn main() {
    println!("cargo::rerun-if-env-changed=FLATWHITE_LIBRARY");
    let out = PathBuf::from(variable("OUT_DIR"));
    let library = match env::var_os("FLATWHITE_LIBRARY").filter(|path| !path.is_empty()) {
        Some(prebuilt) => {
            watch(prebuilt.as_ref());
            Some(PathBuf::from(prebuilt))
        }
        None => (variable("PROFILE") == "release").then(|| build_library(&out.join("vm"))),
    };
    let bytes = library.map_or_else(Vec::new, |path| {
        fs::read(&path).unwrap_or_else(|error| panic!("cannot read the VM library {}: {error}", path.display()))
    });
    println!("cargo::rustc-env=LIBRARY_DIGEST={:032x}", xxhash_rust::xxh3::xxh3_128(&bytes));
    fs::write(out.join("libjvm.so"), bytes).expect("OUT_DIR is writable");
}

fn build_library(target_dir: &Path) -> PathBuf {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    for source in ["crates", "Cargo.toml", "Cargo.lock"] {
        watch(&workspace.join(source));
    }
    let target = env::var("TARGET").expect("cargo sets TARGET");
    let mut flags = pgo::flags(&target).expect("rustc runs");
    // Line tables would make up most of the command, and of every home that it writes. Dropping them in cargo's profile would
    // change the symbols by which the build is guided.
    flags.extend(["-Cdebuginfo=0", "-Cstrip=debuginfo"].map(String::from));
    let flags = pgo::encode(&flags, &env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--package", "jdk", "--target", &target, "--target-dir"])
        .arg(target_dir)
        // The outer cargo holds the lock of any build folder that the user has configured.
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .current_dir(workspace)
        .status()
        .expect("cargo starts");
    assert!(status.success(), "the VM library did not build");
    target_dir.join(target).join("release/libjvm.so")
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn variable(name: &str) -> std::ffi::OsString {
    env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"))
}
