//! `cargo xtask jcstress`: runs the tests in `jcstress/` under OpenJDK's harness of that name.
//!
//! The harness runs on Flatwhite, and starts a VM from its own home for each test.

mod jars;
mod report;

use crate::options::{Options, millis};
use crate::process;
use anyhow::{Context, Result, ensure};
use homes::Release;
use std::path::Path;
use std::{env, ffi::OsStr, fs, process::Command, time::Duration};
use xtask::{Profile, java};

/// The harness would choose modes by probing for HotSpot's compilers. The last of these reaches optimized code even
/// in a short run.
const MODES: [&[&str]; 3] = [&["-Xmixed"], &["-Xint"], &["-Xbatch", "-XX:-TieredCompilation"]];
/// The forked VMs inherit these. The harness binds threads to cores through JNA.
const HARNESS_FLAGS: [&str; 3] =
    ["-Djcstress.link.address=127.0.0.1", "-Djna.tmpdir=.", "--enable-native-access=ALL-UNNAMED"];
/// A test's time is split, because its first iteration may spend all its share on loading and compiling.
const ITERATIONS: u32 = 3;
/// What one forked VM may take beyond its test's time. The harness gives up on stuck actors sooner, but not on a stuck VM.
const GRACE_SECONDS: f64 = 40.0;
/// The harness's list of the compiled tests, one a line.
const TEST_LIST: &str = "META-INF/TestList";

pub fn run(profile: Profile, arguments: &[&str]) -> Result<()> {
    let options = Options::parse(arguments, &["--jdk", "--runs", "--seconds", "--flag"])?;
    let (jdk, home) = xtask::checked_home(options.release, profile)?;
    let jars = jars::fetched()?;

    let folder = xtask::workspace().join("jcstress");
    let has_values = jdk.release >= Release::Jdk28;
    let sources = java::sources_under(&if has_values { folder } else { folder.join("model") })?;
    let flags = Vec::from_iter(has_values.then(|| "--enable-preview".to_owned()));
    let javac_flags = [java::class_path_flags(&jars)?, vec!["-proc:full".to_owned()]].concat();
    let classes = java::compile_with(&jdk, &sources, &flags, javac_flags)?;
    let list = fs::read_to_string(classes.join(TEST_LIST)).context("the harness found no tests")?;
    let tests = report::chosen(&list, &options.names)?;
    let class_path = env::join_paths([classes].iter().chain(&jars))?;
    let harness = Harness { options: &options, home: &home, flags: &flags, class_path: &class_path, tests: &tests };

    let results = xtask::target_dir().join("jcstress");
    if results.exists() {
        fs::remove_dir_all(&results)?;
    }
    let modes = if options.our_flags.is_empty() { MODES.into() } else { vec![&*options.our_flags] };
    let (mut failures, mut races) = (0, 0);
    for (number, mode) in modes.into_iter().enumerate() {
        let folder = results.join((number + 1).to_string());
        eprintln!("Running {} tests with {}; the report goes to {}", tests.len(), mode.join(" "), folder.display());
        let verdict = harness.run(mode, &folder)?;
        verdict.failures.iter().for_each(|failure| println!("{failure}"));
        let report::Verdict { failures: failed, samples, races: seen } = verdict;
        println!(
            "{}: {} tests, {} failed, {samples} samples, {seen} allowed races",
            mode.join(" "),
            tests.len(),
            failed.len()
        );
        failures += failed.len();
        races += seen;
    }
    ensure!(failures == 0, "{failures} tests failed; the reports are in {}", results.display());
    ensure!(races > 0, "{} saw no race, so the run shows nothing; it needs two idle cores", report::RACY_TEST);
    Ok(())
}

struct Harness<'a> {
    options: &'a Options<'a>,
    home: &'a Path,
    flags: &'a [String],
    class_path: &'a OsStr,
    tests: &'a [&'a str],
}

impl Harness<'_> {
    /// Leaves the harness's output and its HTML report in `folder`.
    fn run(&self, mode: &[&str], folder: &Path) -> Result<report::Verdict> {
        let (forks, seconds) = (self.options.runs.unwrap_or(1), self.options.seconds.unwrap_or(0.3));
        fs::create_dir_all(folder)?;
        let mut command = Command::new(self.home.join("bin/java"));
        java::isolate(&mut command)
            .current_dir(folder)
            .args(HARNESS_FLAGS)
            .args(self.flags)
            .arg("-cp")
            .arg(self.class_path);
        command.args(["org.openjdk.jcstress.Main", "-v", "-r", ".", "-sc", "false", "-pth", "false"]);
        command.args(["-iters", &ITERATIONS.to_string(), "-time", &millis(seconds / f64::from(ITERATIONS))]);
        command.args(["-f", &forks.to_string(), "-t", &format!("^({})$", self.tests.join("|"))]);
        command.args(mode.iter().map(|flag| format!("-jvmArgs={flag}")));

        // Where cores are of several kinds, or share caches, each test runs once for each way to place its actors.
        let placements = 4.0;
        let limit = (seconds + GRACE_SECONDS) * f64::from(forks) * placements * self.tests.len() as f64;
        let (outcome, _) = process::measure(&mut command, Duration::from_secs_f64(limit))?;
        let log = folder.join("output.txt");
        fs::write(&log, [&*outcome.stdout, &outcome.stderr].concat())?;
        let verdict = report::judge(&outcome.stdout, self.tests).with_context(|| process::last_lines(&outcome))?;
        ensure!(
            outcome.status.success() || !verdict.failures.is_empty(),
            "the harness failed ({}); see {}",
            outcome.status,
            log.display()
        );
        Ok(verdict)
    }
}
