//! Times the programs of `benches/` on Flatwhite and on HotSpot, and prints a Markdown table for each suite.
//!
//! The two VMs take turns, so that a change in the machine's load hits both. All runs must give one checksum.

use anyhow::{Context, Result, bail, ensure};
use homes::Release;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask::{Profile, Target, java};

const PREVIEW: &[&str] = &["-Xmx1g", "--enable-preview"];
/// Each folder of `benches/`, with its flags for both VMs.
const SUITES: [(&str, &[&str]); 3] = [("values", PREVIEW), ("classic", &["-Xmx1g"]), ("flat", PREVIEW)];
const MAX_SECONDS: f64 = 60.0;

struct Options<'a> {
    runs: usize,
    seconds: f64,
    our_flags: Vec<&'a str>,
    /// With any, the other side is Flatwhite with these in place of HotSpot.
    baseline_flags: Vec<&'a str>,
    names: Vec<&'a str>,
}

impl<'a> Options<'a> {
    fn parse(arguments: &[&'a str]) -> Result<Self> {
        let mut options =
            Self { runs: 3, seconds: 3.0, our_flags: Vec::new(), baseline_flags: Vec::new(), names: Vec::new() };
        let mut words = arguments.iter().copied();
        while let Some(word) = words.next() {
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.or_else(|| words.next()).with_context(|| format!("{name} needs a value"));
            match name {
                "--runs" => options.runs = value()?.parse().context("--runs takes a whole number")?,
                "--seconds" => options.seconds = value()?.parse().context("--seconds takes a number")?,
                "--flag" => options.our_flags.push(value()?),
                "--beside" => options.baseline_flags.push(value()?),
                _ if word.starts_with('-') => bail!("unknown option {word}"),
                _ => options.names.push(word),
            }
        }
        ensure!(options.runs > 0, "--runs must be at least 1");
        ensure!((0.0..=MAX_SECONDS).contains(&options.seconds), "--seconds must be from 0 to {MAX_SECONDS}");
        Ok(options)
    }

    fn wants(&self, suite: &str, name: &str) -> bool {
        self.names.is_empty() || self.names.contains(&suite) || self.names.contains(&name)
    }
}

pub fn run(profile: Profile, arguments: &[&str]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let folder = xtask::workspace().join("benches");
    let mut known: Vec<_> = SUITES.map(|(suite, _)| suite.to_owned()).into();
    for (suite, _) in SUITES {
        known.extend(java::sources_under(&folder.join(suite))?.iter().map(|source| java::main_class(source)));
    }
    if let Some(name) = options.names.iter().find(|&name| !known.iter().any(|known| known == name)) {
        bail!("no suite or benchmark is called {name}; there are {}", known.join(", "));
    }
    let jdk = xtask::jdk(Release::NEWEST)?;
    let home = Target::Host.home(jdk.release, &xtask::build_library(profile, Target::Host)?)?;
    java::assert_flatwhite(&home)?;

    let mut failures = 0;
    for (suite, flags) in SUITES {
        let mut sources = java::sources_under(&folder.join(suite))?;
        let names = sources.iter().map(|source| java::main_class(source));
        let names: Vec<_> = names.filter(|name| options.wants(suite, name)).collect();
        if !names.is_empty() {
            sources.push(folder.join("Harness.java"));
            let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
            let classes = java::compile(&jdk, &sources, &flags)?;
            let baseline =
                if options.baseline_flags.is_empty() { ("HotSpot", &*jdk.home) } else { ("Baseline", &*home) };
            failures += Suite { options: &options, flags, classes, ours: &home, baseline }.report(suite, &names);
        }
    }
    ensure!(failures == 0, "{failures} of the benchmarks failed");
    Ok(())
}

struct Suite<'a> {
    options: &'a Options<'a>,
    flags: Vec<String>,
    classes: PathBuf,
    ours: &'a Path,
    baseline: (&'static str, &'a Path),
}

impl Suite<'_> {
    /// Prints the table, and answers how many benchmarks failed.
    fn report(&self, title: &str, names: &[String]) -> usize {
        println!("| {title} | Flatwhite, ms | {}, ms | Speed |\n|---|--:|--:|--:|", self.baseline.0);
        let mut speeds = Vec::new();
        for name in names {
            match self.compare(name) {
                Ok([ours, stock]) => {
                    println!("| {name} | {ours:.2} | {stock:.2} | {:.2} |", stock / ours);
                    speeds.push(stock / ours);
                }
                Err(error) => {
                    println!("| {name} | failed | | |");
                    eprintln!("{name}: {error:#}");
                }
            }
        }
        // A mean without the failures would flatter.
        if speeds.len() == names.len() {
            println!("| **Geometric mean** | | | **{:.2}** |", geometric_mean(&speeds));
        }
        println!();
        names.len() - speeds.len()
    }

    /// The median milliseconds per iteration, ours first.
    fn compare(&self, name: &str) -> Result<[f64; 2]> {
        let sides = [
            ("Flatwhite", self.ours, &self.options.our_flags[..]),
            (self.baseline.0, self.baseline.1, &self.options.baseline_flags[..]),
        ];
        let millis = (self.options.seconds * 1e3).round().to_string();
        let mut times = [Vec::new(), Vec::new()];
        let mut expected = None;
        for run in 0..self.options.runs {
            for side in if run % 2 == 0 { [1, 0] } else { [0, 1] } {
                let (vm, home, own_flags) = sides[side];
                let mut command = Command::new(home.join("bin/java"));
                command.args(&self.flags).args(own_flags).arg("-cp").arg(&self.classes).args([name, &millis, &millis]);
                let output = java::execute(&mut command).and_then(java::Outcome::success).context(vm)?;
                let (checksum, nanos) = (field(&output, "checksum")?, field(&output, "mean_ns")?);
                let expected = *expected.get_or_insert(checksum);
                ensure!(checksum == expected, "{vm} gave the checksum {checksum}, not {expected}");
                times[side].push(nanos as f64 / 1e6);
            }
        }
        Ok(times.map(median))
    }
}

/// A number in the line that `Harness.java` prints.
fn field(output: &str, name: &str) -> Result<i64> {
    let number = output.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    number.with_context(|| format!("no {name} in the output {output:?}"))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
