//! `cargo xtask`: the chores of the workspace.

#![forbid(unsafe_code)]

mod bench;
mod pauses;

use anyhow::{Result, bail};
use homes::Release;
use std::process::{Command, ExitCode};
use std::{env, path::PathBuf};
use xtask::Profile;

const USAGE: &str = "\
usage: cargo xtask TASK

  home 28|25 [--debug]           build the VM and print a JDK-shaped folder that runs it
  example [--debug] [ARGUMENTS]  build the VM and run the ray tracer: [FILE.png [WIDTH [SAMPLES]]]
  test [--release] [FILTER]      run the Rust and Java tests, the latter on the debug VM unless told otherwise
  bench [OPTIONS] [NAMES]        time suites or single benchmarks beside HotSpot
      --runs N      runs on each VM (3)
      --seconds S   warm up for S, then measure for S (3)
      --flag FLAG   a flag for Flatwhite alone; may be repeated
      --beside FLAG compares with Flatwhite under this flag, in place of HotSpot; may be repeated
  bench pauses [--runs N] [--live MIB]
                                 time collections beside HotSpot's parallel collector, with so much alive (1024)

A JDK that is missing is downloaded.";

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
    let profile = arguments
        .extract_if(.., |word| matches!(*word, "--debug" | "--release"))
        .last()
        .map(|flag| if flag == "--debug" { Profile::Debug } else { Profile::Release });
    let release_by_default = profile.unwrap_or(Profile::Release);
    match arguments.as_slice() {
        ["home", release] => println!("{}", built_home(release.parse()?, release_by_default)?.display()),
        ["example", rest @ ..] => example(release_by_default, rest)?,
        ["test", rest @ ..] => test(profile.unwrap_or(Profile::Debug), rest)?,
        ["bench", "pauses", rest @ ..] => pauses::run(release_by_default, rest)?,
        ["bench", rest @ ..] => bench::run(release_by_default, rest)?,
        ["help" | "--help" | "-h"] => println!("{USAGE}"),
        _ => bail!("{USAGE}"),
    }
    Ok(())
}

fn built_home(release: Release, profile: Profile) -> Result<PathBuf> {
    xtask::home(&xtask::jdk(release)?, &xtask::build_library(profile)?)
}

fn example(profile: Profile, arguments: &[&str]) -> Result<()> {
    let java = built_home(Release::NEWEST, profile)?.join("bin/java");
    let source = xtask::workspace().join("examples/RayTracer.java");
    xtask::run(Command::new(java).arg("--enable-preview").arg(source).args(arguments))
}

fn test(profile: Profile, arguments: &[&str]) -> Result<()> {
    let mut cargo = xtask::cargo();
    cargo.env("FLATWHITE_LIBRARY", xtask::build_library(profile)?);
    xtask::run(cargo.args(["test", "--workspace", "--no-fail-fast", "--"]).args(arguments))
}
