//! The benchmarks that extend `benches/Harness.java`, which warms up, times iterations, and prints their checksum.

use super::contest::{self, Contest, Sample};
use super::table::{Column, Table};
use super::{header::Header, software};
use crate::options::millis;
use anyhow::{Context, Result, ensure};
use homes::Release;
use std::env;
use xtask::java;

/// A folder of `benches/`.
pub struct Suite {
    pub name: &'static str,
    has_value_classes: bool,
    /// To warm up, and to measure.
    seconds: [f64; 2],
}

const BRIEFLY: [f64; 2] = [3.0, 3.0];
pub const SUITES: [Suite; 6] = [
    Suite { name: "values", has_value_classes: true, seconds: BRIEFLY },
    Suite { name: "classic", has_value_classes: false, seconds: BRIEFLY },
    Suite { name: "flat", has_value_classes: true, seconds: BRIEFLY },
    Suite { name: "generic", has_value_classes: true, seconds: BRIEFLY },
    Suite { name: "everyday", has_value_classes: false, seconds: BRIEFLY },
    // Real software takes this long to reach its peak on HotSpot.
    Suite { name: "warm", has_value_classes: false, seconds: [20.0, 6.0] },
];

impl Suite {
    pub fn benchmarks(&self) -> Result<Vec<String>> {
        Ok(java::sources_under(&super::folder().join(self.name))?.iter().map(|file| java::main_class(file)).collect())
    }

    /// Runs those that are named, or all that the JDK can run if nothing is.
    pub fn run(&self, contest: &Contest) -> Result<()> {
        let named = &contest.options.names;
        let can_run = !self.has_value_classes || contest.jdk.release >= Release::Jdk28;
        let mut benchmarks = self.benchmarks()?;
        benchmarks
            .retain(|name| (named.is_empty() && can_run) || named.contains(&self.name) || named.contains(&&**name));
        if benchmarks.is_empty() {
            return Ok(());
        }
        ensure!(can_run, "JDK {} has no value classes", contest.jdk.release);

        let other = contest.baseline.name;
        let columns = [
            ("Flatwhite, ms", Column::Figure(2)),
            (&format!("{other}, ms"), Column::Figure(2)),
            ("Speed", Column::Ratio),
            ("Flatwhite, MiB", Column::Figure(0)),
            (&format!("{other}, MiB"), Column::Figure(0)),
            ("Peak memory", Column::Ratio),
        ];
        let mut table = Table::start(self.name, &columns);
        for name in benchmarks {
            let row = self.compare(contest, &name).map(|[[our_time, our_memory], [time, memory]]| {
                [our_time, time, time / our_time, our_memory, memory, our_memory / memory]
            });
            table.add(&name, row);
        }
        table.end_with_means()
    }

    /// Milliseconds for an iteration, and peak memory.
    fn compare(&self, contest: &Contest, name: &str) -> Result<[[f64; 2]; 2]> {
        let source = super::folder().join(self.name).join(format!("{name}.java"));
        let header = Header::read(&source)?;
        let root = software::unpacked(&header)?;
        let mut flags = vec!["-Xmx1g".to_owned()];
        flags.extend(self.has_value_classes.then(|| "--enable-preview".to_owned()));
        flags.extend(header.flags);
        let jars = software::jars(&root, &header.jars)?;
        let sources = [source, super::folder().join("Harness.java")];
        let classes = java::compile_with(&contest.jdk, &sources, &flags, java::class_path_flags(&jars)?)?;
        let class_path = env::join_paths([classes].iter().chain(&jars))?;

        let seconds = contest.options.seconds.map_or(self.seconds, |seconds| [seconds; 2]);
        contest.medians(|vm| {
            let mut command = vm.java(&flags.iter().map(String::as_str).collect::<Vec<_>>());
            command.env("ROOT", &root).arg("-cp").arg(&class_path).arg(name).args(seconds.map(millis));
            let (output, cost) = contest::output(&mut command, seconds.iter().sum())?;
            let answer = format!("checksum={}", field(&output, "checksum")?);
            Ok(Sample { answer, figures: [field(&output, "mean_ns")? as f64 / 1e6, cost.mebibytes] })
        })
    }
}

/// A number in the line that `Harness.java` prints.
fn field(output: &str, name: &str) -> Result<i64> {
    let number = output.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    number.with_context(|| format!("no {name} in the output {output:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_by_its_whole_name() {
        let line = "checksum=-7 median_ns=1 mean_ns=2\n";
        assert_eq!(["checksum", "mean_ns", "mean"].map(|name| field(line, name).ok()), [Some(-7), Some(2), None]);
    }
}
