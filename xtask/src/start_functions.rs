//! Lists the functions of the VM that the programs in `benches/startup` run, which the linker then places together.
//!
//! Callgrind observes them. Names are stripped of their hashes, so that the list outlasts changes of the toolchain and of
//! dependencies. One name then stands for every instance of a generic function.

use anyhow::{Result, ensure};
use homes::{Cache, Release};
use std::collections::BTreeSet;
use std::{fs, process::Command};
use xtask::{Profile, java};

const LIST: &str = "crates/jdk/start_functions.txt";

pub fn run() -> Result<()> {
    let (jdk, home) = xtask::checked_home(Release::NEWEST, Profile::Release)?;
    let sources = java::sources_under(&xtask::workspace().join("benches/startup"))?;
    let (classes, scratch) = (java::compile(&jdk, &sources, &[])?, tempfile::tempdir()?);
    let (launcher, profile) = (home.join("bin/java"), scratch.path().join("profile"));
    let observe = |flags: &[&str], program: &str| -> Result<BTreeSet<String>> {
        let launch = |command: &mut Command| {
            java::isolate(command).env(Cache::VARIABLE, scratch.path().join("cache"));
            java::execute(command.args(flags).arg("-cp").arg(&classes).arg(program))?.success()
        };
        // This fills the cache.
        launch(&mut Command::new(&launcher))?;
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
    // What every run needs comes first.
    let always = observe(&["-Xint", "-Xmx1g"], "Hello")?;
    let mut others = BTreeSet::new();
    for source in &sources {
        others.extend(observe(&[], &java::main_class(source))?.difference(&always).cloned());
    }
    ensure!(!always.is_empty() && !others.is_empty(), "Callgrind has found no symbols");
    let groups = [always, others].map(|group| String::from_iter(group.into_iter().map(|name| name + "\n")));
    Ok(fs::write(xtask::workspace().join(LIST), groups.join("\n"))?)
}

/// A pattern for the start of an export, or of a Rust symbol in either mangling.
fn pattern(symbol: &str) -> Option<String> {
    // Callgrind appends the depth of a recursion, and LLVM a number to what it has made global.
    let symbol = symbol.split('\'').next()?.split(".llvm.").next()?;
    if symbol.starts_with("JVM_") || symbol.starts_with("JNI_") {
        return Some(symbol.to_owned());
    } else if symbol.starts_with("_ZN") {
        return Some(format!("{}17h", symbol.rsplit_once("17h")?.0));
    }
    let mut parts = symbol.strip_prefix("_R")?.split("Cs");
    let start = format!("_R{}", parts.next()?);
    Some(parts.fold(start, |pattern, part| pattern + "Cs*" + part.find('_').map_or("", |end| &part[end..])))
}

#[test]
fn patterns_have_no_hashes() {
    assert_eq!(pattern("_ZN4heap3new17h00d1e9bf70b58e4fE.llvm.77'2").unwrap(), "_ZN4heap3new17h");
    assert_eq!(pattern("_RNvNtCsjrHSEGnQ3l9_3std2fs4read").unwrap(), "_RNvNtCs*_3std2fs4read");
    assert_eq!(pattern("malloc"), None);
}
