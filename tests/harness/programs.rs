//! Runs each Java program `tests/AREA/Name.java` as a test. It passes if it exits with 0 through `Check.done()`.
//! A folder `tests/AREA/Name` has more of its sources.
//!
//! Comment lines at the top of a program say how it runs:
//!
//! | Line | Meaning |
//! |---|---|
//! | `// flags: FLAGS` | Flags for every run. `javac` gets those that it needs too |
//! | `// also: FLAGS` | One more run, with these flags added. May be repeated |
//! | `// jdk: 25 28` | The releases to run on, if not just the newest |
//! | `// hotspot: no` | It asserts something particular to Flatwhite. Any other program must pass on HotSpot too |
//! | `// graph METHOD: COUNT NAMES` | So many nodes of the method's final graph have one of these names. `in loops` or `on aarch64` may follow |

mod graphs;

use anyhow::{Result, ensure};
use homes::{Cache, Release};
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{fs, sync::Mutex};
use xtask::{Target, java};

/// The folder of the classes that every program may use.
const SUPPORT: &str = "support";
/// How the last line of a program that passed begins.
const PASSED: &str = "Checks passed: ";

/// Names a cache for all programs, which lasts. Otherwise each starts with an empty one.
const SHARED_CACHE: &str = "FLATWHITE_TEST_CACHE";

/// A program's flags may be Flatwhite's own.
const ON_HOTSPOT: [&str; 2] = ["-Dtest.vm=OpenJDK", "-XX:+IgnoreUnrecognizedVMOptions"];

fn main() -> Result<ExitCode> {
    let mut trials = Vec::new();
    for source in java::sources_under(root())? {
        if !source.starts_with(root().join(SUPPORT)) && source.ancestors().nth(2) == Some(root()) {
            trials.extend(runs_of(&source)?.into_iter().map(Run::into_trial));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Clone, Copy, PartialEq)]
enum Vm {
    Flatwhite,
    /// The stock JDK, which judges the test itself.
    HotSpot,
}

struct Run {
    vm: Vm,
    source: PathBuf,
    release: Release,
    common_flags: Vec<String>,
    added_flags: Vec<String>,
    graphs: Vec<graphs::Expectation>,
}

fn runs_of(source: &Path) -> Result<Vec<Run>> {
    let text = fs::read_to_string(source)?;
    let directives = |key: &str| -> Vec<Vec<String>> {
        let header = text.lines().map_while(|line| line.strip_prefix("//"));
        let values = header.filter_map(|line| line.trim_start().strip_prefix(key));
        values.map(|value| value.split_whitespace().map(str::to_owned).collect()).collect()
    };
    let mut releases = directives("jdk:").concat().iter().map(|word| word.parse()).collect::<Result<Vec<_>>>()?;
    if releases.is_empty() {
        releases.push(Release::NEWEST);
    }
    let expectation = |words: &Vec<String>| graphs::Expectation::parse(&java::main_class(source), words);
    let mut runs = Vec::new();
    for release in releases {
        for added_flags in [Vec::new()].into_iter().chain(directives("also:")) {
            runs.push(Run {
                vm: Vm::Flatwhite,
                source: source.to_owned(),
                release,
                common_flags: directives("flags:").concat(),
                added_flags,
                graphs: directives("graph ")
                    .iter()
                    .filter_map(|words| expectation(words).transpose())
                    .collect::<Result<_>>()?,
            });
        }
        if directives("hotspot:").concat() != ["no"] && Target::under_test()? == Target::Host {
            let (source, common_flags) = (source.to_owned(), directives("flags:").concat());
            runs.push(Run {
                vm: Vm::HotSpot,
                source,
                release,
                common_flags,
                added_flags: Vec::new(),
                graphs: Vec::new(),
            });
        }
    }
    Ok(runs)
}

impl Run {
    fn into_trial(self) -> Trial {
        let program = self.source.strip_prefix(root()).unwrap_or(&self.source).with_extension("");
        let variant = if self.vm == Vm::HotSpot { "on HotSpot".to_owned() } else { self.added_flags.join(" ") };
        let name = format!("{} jdk{} {}", program.display(), self.release, variant);
        Trial::test(name.trim_end(), move || self.execute().map_err(|error| format!("{error:#}").into()))
    }

    fn execute(&self) -> Result<()> {
        let jdk = xtask::jdk(self.release)?;
        let mut sources = vec![self.source.clone()];
        for folder in [root().join(SUPPORT), self.source.with_extension("")].iter().filter(|folder| folder.exists()) {
            sources.extend(java::sources_under(folder)?);
        }
        let classes = {
            // The runs of one program would otherwise all compile it at once.
            static COMPILING: Mutex<()> = Mutex::new(());
            let _turn = COMPILING.lock();
            java::compile(&jdk, &sources, &self.common_flags)?
        };
        let (home, own_flags) = match self.vm {
            Vm::Flatwhite => (xtask::home_under_test(&jdk)?, &[][..]),
            Vm::HotSpot => (jdk.home.clone(), &ON_HOTSPOT[..]),
        };
        let mut command = Command::new(home.join("bin/java"));
        command.args(&self.common_flags).args(&self.added_flags).args(self.graphs.iter().map(|graph| graph.flag()));
        command.args(own_flags).arg(format!("-Dtest.stock={}", jdk.tool("java").display()));
        command.arg("-cp").arg(classes).arg(java::main_class(&self.source));
        let to_repeat = format!("{command:?}").replace('"', "");

        let scratch = tempfile::tempdir()?;
        let empty_cache = tempfile::tempdir()?;
        let cache = std::env::var_os(SHARED_CACHE).unwrap_or_else(|| empty_cache.path().into());
        let outcome = java::execute(command.current_dir(&scratch).env(Cache::VARIABLE, cache))?;
        let has_passed = outcome.stdout.lines().last().is_some_and(|line| line.starts_with(PASSED));
        ensure!(
            outcome.status.success() && has_passed,
            "{to_repeat}\n{}\n{}{}",
            outcome.status,
            outcome.stdout,
            outcome.stderr
        );
        self.graphs.iter().try_for_each(|graph| graph.check(&outcome.stdout))
    }
}
