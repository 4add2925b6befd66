//! Lists the functions of the VM that the programs in `benches/startup` run, which the linker then places together.
//!
//! Callgrind observes them. A line of the list is a name without its hash, which outlasts changes of the toolchain and of
//! dependencies but stands for every instance of a generic function. The starts of the hashes of the instances that ran follow it.

use anyhow::{Result, ensure};
use homes::{Cache, Release};
use std::collections::{BTreeMap, BTreeSet};
use std::{fs, process::Command};
use xtask::{Profile, java};

const LIST: &str = "crates/jdk/start_functions.txt";
/// The shortest comes first. Each adds a group of functions.
const PROGRAMS: [&str; 3] = ["Hello", "Lambdas", "Linking"];

pub fn run() -> Result<()> {
    let (jdk, home) = xtask::checked_home(Release::NEWEST, Profile::Release)?;
    let sources = java::sources_under(&xtask::workspace().join("benches/startup"))?;
    let (classes, scratch) = (java::compile(&jdk, &sources, &[])?, tempfile::tempdir()?);
    let (launcher, profile) = (home.join("bin/java"), scratch.path().join("profile"));
    let observe = |program: &str| -> Result<BTreeSet<(String, String)>> {
        let launch = |command: &mut Command| {
            java::isolate(command).env(Cache::VARIABLE, scratch.path().join("cache"));
            java::execute(command.args(["-Xmx1g", "-cp"]).arg(&classes).arg(program))?.success()
        };
        // These fill the cache.
        (0..3).try_for_each(|_| launch(&mut Command::new(&launcher)).map(drop))?;
        let mut callgrind = Command::new("valgrind");
        callgrind.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--smc-check=all"]);
        launch(
            callgrind
                .arg("--trace-children=yes")
                .arg(format!("--callgrind-out-file={}", profile.display()))
                .arg(&launcher),
        )?;
        Ok(fs::read_to_string(&profile)?.lines().filter_map(|line| pattern(line.strip_prefix("fn=")?)).collect())
    };
    let (mut groups, mut placed) = (Vec::new(), BTreeSet::new());
    for program in PROGRAMS {
        // Valgrind's CPU has other features, so only the second observation finds saved code.
        let mut functions = BTreeSet::new();
        for _ in 0..2 {
            functions.extend(observe(program)?);
        }
        functions.retain(|function| placed.insert(function.clone()));
        ensure!(!functions.is_empty(), "Callgrind has found no new symbols");
        groups.push(lines(functions));
    }
    Ok(fs::write(xtask::workspace().join(LIST), groups.join("\n"))?)
}

fn lines(functions: BTreeSet<(String, String)>) -> String {
    let mut hashes = BTreeMap::<_, String>::new();
    functions.into_iter().for_each(|(name, hash)| hashes.entry(name).or_default().extend([" ", &hash]));
    hashes.into_iter().map(|(name, hashes)| name + hashes.trim_end() + "\n").collect()
}

/// A pattern for the start of an export, or of a Rust symbol in either mangling, and the start of the hash that follows it.
fn pattern(symbol: &str) -> Option<(String, String)> {
    const HASH_DIGITS: usize = 5;
    // Callgrind appends the depth of a recursion, and LLVM a number to what it has made global.
    let symbol = symbol.split('\'').next()?.split(".llvm.").next()?;
    if symbol.starts_with("JVM_") || symbol.starts_with("JNI_") {
        return Some((symbol.to_owned(), String::new()));
    } else if symbol.starts_with("_ZN") {
        let (name, hash) = symbol.rsplit_once("17h")?;
        return Some((format!("{name}17h"), hash.get(..HASH_DIGITS)?.to_owned()));
    }
    let mut parts = symbol.strip_prefix("_R")?.split("Cs");
    let start = format!("_R{}", parts.next()?);
    let pattern = parts.fold(start, |pattern, part| pattern + "Cs*" + part.find('_').map_or("", |end| &part[end..]));
    Some((pattern, String::new()))
}

#[test]
fn hashes_are_listed_apart_from_names() {
    let symbols = [
        "_ZN4heap3new17h00d1e9bf70b58e4fE.llvm.77'2",
        "_ZN4heap3new17hffffe9bf70b58e4fE",
        "_RNvNtCsjrHSEGnQ3l9_3std2fs4read",
        "malloc",
    ];
    let expected = "_RNvNtCs*_3std2fs4read\n_ZN4heap3new17h 00d1e ffffe\n";
    assert_eq!(lines(symbols.into_iter().filter_map(pattern).collect()), expected);
}
