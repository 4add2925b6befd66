//! `cargo xtask bench`: runs the programs of `benches/` on Flatwhite and on HotSpot, and prints Markdown tables.
//!
//! The kinds of program differ in how they are started and read. All take turns and are summed up through `contest`.

mod apps;
mod contest;
mod figures;
mod header;
mod maven;
mod software;
mod stacks;
mod startup;
mod suites;
mod table;
mod trained;
mod workloads;

use crate::options::Options;
use anyhow::{Result, bail, ensure};
use contest::Contest;
use std::path::PathBuf;
use workloads::Workload;
use xtask::Profile;

/// Prints its tables, and fails if any of its programs does.
type Measurement = fn(&Contest) -> Result<()>;

/// These run only when they are named.
const MEASUREMENTS: [(&str, Measurement); 6] = [
    ("startup", startup::run),
    ("trained", trained::run),
    ("pauses", figures::pauses),
    ("latency", figures::latency),
    ("hazards", figures::hazards),
    ("sizes", figures::sizes),
];

pub fn run(profile: Profile, arguments: &[&str]) -> Result<()> {
    let options = Options::parse(
        arguments,
        &["--jdk", "--runs", "--seconds", "--live", "--flag", "--beside", "--hotspot", "--home"],
    )?;
    let known = names()?;
    if let Some(name) = options.names.iter().find(|&name| !known.iter().any(|known| known == name)) {
        bail!("no suite, benchmark or workload is called {name}; there are {}", known.join(", "));
    }
    let contest = Contest::new(&options, profile)?;

    let mut failures = Vec::new();
    let mut note = |name, result: Result<()>| {
        if let Err(error) = result {
            eprintln!("{name}: {error:#}");
            failures.push(name);
        }
    };
    for suite in &suites::SUITES {
        note(suite.name, suite.run(&contest));
    }
    note(apps::SUITE, apps::run(&contest));
    note(stacks::SUITE, stacks::run(&contest));
    for (name, measurement) in MEASUREMENTS.into_iter().filter(|(name, _)| options.names.contains(name)) {
        note(name, measurement(&contest));
    }
    ensure!(failures.is_empty(), "there were failures in {}", failures.join(", "));
    Ok(())
}

fn folder() -> PathBuf {
    xtask::workspace().join("benches")
}

/// All that the command line may name.
fn names() -> Result<Vec<String>> {
    let mut names: Vec<_> = MEASUREMENTS.map(|(name, _)| name.to_owned()).into();
    for suite in &suites::SUITES {
        names.push(suite.name.to_owned());
        names.extend(suite.benchmarks()?);
    }
    for suite in [apps::SUITE, stacks::SUITE] {
        names.push(suite.to_owned());
        names.extend(Workload::names(suite)?);
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_means_two_things() {
        let mut names = names().unwrap();
        names.sort();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
