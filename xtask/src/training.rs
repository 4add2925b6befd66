//! `cargo xtask train`: runs an instrumented VM, and writes the [profile](pgo) that guides later release builds.
//!
//! It runs the JDK's tools, which start and warm up as real software does, and the Java tests, which reach the rest of the VM.
//! Of the programs that the benchmarks measure it runs only `javac`, and that on other sources.

use crate::start_functions;
use anyhow::{Context, Result};
use homes::{Cache, Release};
use std::path::Path;
use std::{fs, io, process::Command};
use xtask::{Target, java};

/// Hand-tuned loops over arrays. What is best for them depends on lengths that no training foresees.
const UNGUIDED_FUNCTIONS: &str = "3jit5stubs|jit\\.\\.stubs";
/// The runs of each tool: with an empty cache, and then with ever more saved code.
const RUNS: usize = 3;
/// A stress mode or a tool would make rare paths look common.
const SKIPPED_TESTS: [&str; 5] = ["on HotSpot", " -", "jdk25", "tools/", "platform/"];

pub fn run() -> Result<()> {
    let merger = xtask::toolchain_program("llvm-profdata").context("`rustup component add llvm-tools` installs it")?;
    let folder = xtask::target_dir().join("training");
    let counts = folder.join("counts");
    let library = xtask::build_release_library(&pgo::instrumenting_flags(&counts), &folder)?;
    fs::remove_dir_all(&counts).or_else(|error| if counts.exists() { Err(error) } else { Ok(()) })?;

    run_tools(&Target::Host.home(Release::NEWEST, &library)?)?;
    let mut tests = xtask::cargo();
    tests.env("FLATWHITE_LIBRARY", &library).args(["test", "--workspace", "--test", "programs", "--"]);
    xtask::run(tests.args(SKIPPED_TESTS.map(|part| format!("--skip={part}"))).stdout(io::stderr()))?;

    // A function that never ran is left out, or it would count as cold.
    let mut merge = Command::new(merger);
    merge
        .args(["merge", "--sparse", "--no-function", UNGUIDED_FUNCTIONS, "--output"])
        .arg(pgo::profile(&xtask::host_tuple()?)?);
    xtask::run(merge.arg(counts))?;
    start_functions::run()
}

fn run_tools(home: &Path) -> Result<()> {
    java::assert_flatwhite(home)?;
    let (scratch, workspace) = (tempfile::tempdir()?, xtask::workspace());
    let mut sources = java::sources_under(&workspace.join("tests/compiler/RandomPrograms"))?;
    sources.push(workspace.join("tests/support/Check.java"));
    let example = [workspace.join("examples/RayTracer.java")];
    let tools: [(&str, &[&str], &[_]); 4] = [
        ("javac", &["-d", "classes"], &sources),
        ("javadoc", &["-package", "-quiet", "-Xdoclint:none", "-d", "pages"], &sources),
        ("jar", &["--create", "--file", "all.jar", "classes", "pages"], &[]),
        ("java", &["--enable-preview"], &example),
    ];
    for (tool, options, files) in tools {
        let mut command = Command::new(home.join("bin").join(tool));
        command.args(options).args(files).current_dir(&scratch).env(Cache::VARIABLE, scratch.path().join("cache"));
        for _ in 0..RUNS {
            java::execute(&mut command)?.success().with_context(|| format!("{tool} failed"))?;
        }
    }
    Ok(())
}
