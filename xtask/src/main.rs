//! `cargo xtask`: the chores of the workspace.

#![forbid(unsafe_code)]

mod bench;
mod chart;
mod dist;
mod hotspot_options;
mod jcstress;
mod options;
mod process;
mod start_functions;
mod training;

use anyhow::{Context, Result, bail};
use homes::{Cpu, Release};
use std::process::{Command, ExitCode};
use std::{env, path::PathBuf};
use xtask::{Profile, Target};

const USAGE: &str = "\
usage: cargo xtask TASK

  home 28|25 [--debug]           build the VM and print a JDK-shaped folder that runs it
  dist 28|25                     write an archive of a whole JDK with the VM inside, and print its path
  example [--debug] [ARGUMENTS]  build the VM and run the ray tracer: [FILE.png [WIDTH [SAMPLES]]]
  test [--release] [FILTER]      run the Rust and Java tests, the latter on the debug VM unless told otherwise
  bench [OPTIONS] [NAMES]        compare output, time and memory with HotSpot. A name is a benchmark, a workload, or one of:
      values, classic, flat, generic, everyday, warm
                    suites of benchmarks; all run if nothing is named
      apps          real software from start to exit
      stacks        services, clusters, compilers and test suites under load; meant for --jdk 25
      startup       short programs from start to exit
      trained       javac and the start of Spring Boot, beside HotSpot with an AOT cache
      pauses        collections, beside HotSpot's parallel collector
      latency       a cache server's waits, beside G1, ZGC and Shenandoah
      hazards       the longest stop with many threads, references, classes or huge arrays, beside G1
      sizes         the bytes of an element in the library's collections

      --jdk 28|25   the JDK under both VMs (28)
      --runs N      runs on each VM (3; startup 31)
      --seconds S   warm up for S, then measure for S (3; warm 20 and 6; stacks 20 and 10; latency measures for 60)
      --live MIB    what pauses (1024) and latency (2048) keep alive
      --home FOLDER measure this home, such as an unpacked archive, in place of a new build
      --flag FLAG   a flag for Flatwhite alone; may be repeated
      --beside FLAG compares with Flatwhite under this flag, in place of HotSpot; may be repeated
      --hotspot FLAG a flag for HotSpot alone; may be repeated
  jcstress [OPTIONS] [NAMES]     run the memory model's tests under OpenJDK's jcstress; a name is part of a test's
      --jdk 28|25   the JDK (28); 25 leaves out the tests of values
      --runs N      VMs for each test in each mode (1)
      --seconds S   how long each of them runs its test (0.3)
      --flag FLAG   run with this flag, in place of the three usual modes; may be repeated
  chart                          redraw the README's chart from the figures in docs/performance.md
  hotspot-options                rewrite the lists of HotSpot's flags, log tags and compile commands, from each JDK and CPU
  train                          rewrite the profile that guides a release build, and then do the next; needs llvm-tools
  start-functions                rewrite the list of the functions that a start runs, for the linker; needs valgrind
  cargo ARGUMENTS                run cargo for the target, as in `cargo xtask --target aarch64 cargo clippy`

  --target aarch64               with `home`, `dist`, `example`, `test` or `cargo`: cross-compile, and run under qemu

A JDK or a tool for the target that is missing is downloaded.
`dist`, `bench` and `jcstress` build the release VM, unless FLATWHITE_LIBRARY names a library.";

/// The packages whose tests start programs, or have nothing of the VM in them. They run on the host.
const HOST_PACKAGES: [&str; 5] = ["tests", "xtask", "homes", "flatwhite", "embedding"];

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match run(arguments.iter().map(String::as_str).collect()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut arguments: Vec<&str>) -> Result<()> {
    let mut cpu = Cpu::host()?;
    if let Some(at) = arguments.iter().position(|&word| word == "--target") {
        cpu = arguments.get(at + 1).context("--target takes a CPU")?.parse()?;
        arguments.drain(at..at + 2);
    }
    let target = Target::of(cpu)?;
    if let ["cargo", rest @ ..] = arguments.as_slice() {
        return xtask::run(target.cargo()?.args(rest));
    }
    let profile = arguments
        .extract_if(.., |word| matches!(*word, "--debug" | "--release"))
        .last()
        .map(|flag| if flag == "--debug" { Profile::Debug } else { Profile::Release });
    let release_by_default = profile.unwrap_or(Profile::Release);
    match arguments.as_slice() {
        ["home", release] => println!("{}", built_home(release.parse()?, release_by_default, target)?.display()),
        ["dist", release] => dist::run(release.parse()?, release_by_default, target)?,
        ["example", rest @ ..] => example(release_by_default, target, rest)?,
        ["test", rest @ ..] if target == Target::Host => test(profile.unwrap_or(Profile::Debug), rest)?,
        ["test", rest @ ..] => test_emulated(profile.unwrap_or(Profile::Debug), cpu, rest)?,
        ["bench", rest @ ..] if target == Target::Host => bench::run(release_by_default, rest)?,
        ["jcstress", rest @ ..] if target == Target::Host => jcstress::run(release_by_default, rest)?,
        ["chart"] => chart::run()?,
        ["hotspot-options"] => hotspot_options::run()?,
        ["train"] => training::run()?,
        ["start-functions"] => start_functions::run()?,
        ["help" | "--help" | "-h"] => println!("{USAGE}"),
        _ => bail!("{USAGE}"),
    }
    Ok(())
}

fn built_home(release: Release, profile: Profile, target: Target) -> Result<PathBuf> {
    target.home(release, &xtask::build_library(profile, target)?)
}

fn example(profile: Profile, target: Target, arguments: &[&str]) -> Result<()> {
    let java = built_home(Release::NEWEST, profile, target)?.join("bin/java");
    let source = xtask::workspace().join("examples/RayTracer.java");
    xtask::run(Command::new(java).arg("--enable-preview").arg(source).args(arguments))
}

fn test(profile: Profile, arguments: &[&str]) -> Result<()> {
    let mut cargo = xtask::cargo();
    cargo.env("FLATWHITE_LIBRARY", xtask::build_library(profile, Target::Host)?);
    xtask::run(cargo.args(["test", "--workspace", "--no-fail-fast", "--"]).args(arguments))
}

/// The crates' own tests run under qemu. The harness of the Java programs runs on the host, as does `javac`.
fn test_emulated(profile: Profile, cpu: Cpu, arguments: &[&str]) -> Result<()> {
    let library = xtask::build_library(profile, Target::Emulated)?;
    let mut crates = Target::Emulated.cargo()?;
    crates.args(["test", "--workspace", "--no-fail-fast"]).args(HOST_PACKAGES.map(|name| format!("--exclude={name}")));
    let of_crates = xtask::run(crates.arg("--").args(arguments));

    let mut programs = xtask::cargo();
    programs.env("FLATWHITE_LIBRARY", library).env(Target::VARIABLE, cpu.to_string());
    xtask::run(programs.args(["test", "--package", "tests", "--test", "programs", "--"]).args(arguments)).and(of_crates)
}
