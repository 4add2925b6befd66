//! Profile-guided optimization of the VM's own code: where its profile is, and the flags that make `rustc` use it.
//!
//! A profile only steers inlining and layout, so a stale one costs speed and nothing else. It names functions by their symbols,
//! which depend on the toolchain, on each crate's dependencies, on cargo's profile settings and on its `--target`, which every guided build passes.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{env, io, process::Command};

/// Only branches are counted. Profiling the targets of calls would make an instrumented VM print warnings.
const NO_VALUE_PROFILES: &str = "-disable-vp";

const LLVM_OPTIONS: [&str; 8] = [
    NO_VALUE_PROFILES,
    // A function that has changed is compiled as if there were no profile.
    "-no-pgo-warn-mismatch",
    // What training rarely ran may be hot in another program, so it is not optimized for size.
    "-pgso=false",
    // The usual limit makes the library larger and no faster.
    "-hot-callsite-threshold=400",
    // Hot/cold splitting, of only those blocks that training never ran.
    "-enable-split-machine-functions",
    "-mfs-psi-cutoff=0",
    "-mfs-count-threshold=1",
    "-mfs-split-ehcode",
];

/// Where the profile for a target and the installed toolchain belongs. An older toolchain could not even read that of a newer.
pub fn profile(target: &str) -> io::Result<PathBuf> {
    let version = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output()?.stdout;
    let version = String::from_utf8_lossy(&version);
    let release = version.split(' ').nth(1).ok_or_else(|| io::Error::other("rustc has printed no version"))?;
    Ok(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("rust-{release}-{target}.profdata")))
}

/// For a release build that names this target. There are none if it has no profile.
pub fn flags(target: &str) -> io::Result<Vec<String>> {
    profile(target).map(|profile| flags_for(&profile))
}

fn flags_for(profile: &Path) -> Vec<String> {
    // Cargo takes flags only as text.
    let Some(profile) = profile.to_str().filter(|_| profile.exists()) else { return Vec::new() };
    [format!("-Cprofile-use={profile}")].into_iter().chain(LLVM_OPTIONS.map(for_llvm)).collect()
}

/// For a build whose runs add their counts to a file in this folder.
pub fn instrumenting_flags(counts: &Path) -> [String; 2] {
    [format!("-Cprofile-generate={}", counts.display()), for_llvm(NO_VALUE_PROFILES)]
}

/// The value of `CARGO_ENCODED_RUSTFLAGS` that has these flags, and then those of its present value.
pub fn encode(flags: &[String], present: &str) -> String {
    let all: Vec<_> = flags.iter().map(String::as_str).chain(Some(present).filter(|it| !it.is_empty())).collect();
    all.join("\x1f")
}

fn for_llvm(option: &str) -> String {
    format!("-Cllvm-args={option}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_without_a_profile_gets_no_flags() {
        assert!(flags("riscv64gc-unknown-linux-gnu").unwrap().is_empty());
    }

    #[test]
    fn the_users_flags_come_last() {
        let own = ["-Ca=b c".to_owned()];
        assert_eq!([encode(&own, ""), encode(&own, "-C\x1fd")], ["-Ca=b c", "-Ca=b c\x1f-C\x1fd"]);
    }

    #[test]
    fn a_profile_is_named_by_its_whole_path() {
        let file = profile("any").unwrap().with_file_name("Cargo.toml");
        assert!(file.is_absolute());
        assert_eq!(flags_for(&file)[0], format!("-Cprofile-use={}", file.display()));
    }
}
