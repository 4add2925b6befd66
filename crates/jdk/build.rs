//! Makes the library the `libjvm.so` that the JDK's own libraries name as their dependency, and orders its functions.
//!
//! A fault in the library maps 64 KiB, so a start would make nearly all of it resident if its functions were spread out. Those
//! in `start_functions.txt`, which `cargo xtask start-functions` writes, are placed together. A stale name is ignored.

use std::{env, fs, path::Path};

const START_FUNCTIONS: &str = "start_functions.txt";

fn main() -> std::io::Result<()> {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // In place of `libgcc_s`; see `os::c_runtime`.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    println!("cargo::rerun-if-changed={START_FUNCTIONS}");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and LLD, the defaults, can insert a section. Other linkers cannot.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let mut flags = flags.split('\x1f').filter(|flag| !flag.starts_with("-Cprofile-"));
    let has_default_linker = variable("RUSTC_LINKER").is_empty() && !flags.any(|flag| flag.contains("link"));
    if has_default_linker && variable("PROFILE") == "release" {
        let script = Path::new(&variable("OUT_DIR")).join("order.ld");
        fs::write(&script, linker_script(&fs::read_to_string(START_FUNCTIONS)?))?;
        println!("cargo::rustc-cdylib-link-arg=-T{}", script.display());
    }
    Ok(())
}

/// Empty lines separate groups of functions, which keep their order. Each function has a section that is named after it.
///
/// The instances that have the listed hashes come first, and then what the build's profile calls hot. If the hashes are stale, the
/// bare names that follow still place them.
fn linker_script(groups: &str) -> String {
    let sections = |symbol: String| format!(".text.{symbol}* .text.hot.{symbol}* .text.unlikely.{symbol}*\n");
    let rules = |symbols_of: fn(&str) -> Vec<String>| {
        let rule =
            |group: &str| format!("*(\n{})\n", String::from_iter(group.lines().flat_map(symbols_of).map(sections)));
        String::from_iter(groups.split("\n\n").map(rule))
    };
    let exact = rules(|line| match line.split_once(' ') {
        Some((name, hashes)) => hashes.split(' ').map(|hash| format!("{name}{hash}")).collect(),
        None => vec![line.into()],
    });
    let by_name = rules(|line| line.split(' ').take(1).map(String::from).collect());
    let (hot, cold) = ("*(.text.hot.*)", ".text.cold : { *(.text.unlikely.*) *(.text.split.*) }");
    format!("SECTIONS {{ .text.start : {{\n{exact}{hot}\n{by_name}}} {cold} }} INSERT BEFORE .text;\n")
}
