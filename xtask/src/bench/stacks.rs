//! Today's server software and compilers, under load. A stack is a workload in `benches/stacks`, whose script also
//! records its time to start and its throughput.
//!
//! Each JVM under test logs its collections to a file that is named after its process. That gives the worst pause, and
//! tells these JVMs from the clients when memory is counted.

use super::contest::{self, Contest, Sample, Vm};
use super::table::{Column, Table};
use super::workloads::Workload;
use super::{figures, software};
use anyhow::{Context, Result, ensure};
use homes::Cache;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{fs, path::Path, thread, time::Duration};

pub const SUITE: &str = "stacks";
const SAMPLING: Duration = Duration::from_millis(100);

/// Runs those that are named. The suite's name stands for all.
pub fn run(contest: &Contest) -> Result<()> {
    let names = Workload::chosen(contest, SUITE)?;
    if names.is_empty() {
        return Ok(());
    }
    let titles = [
        ("Start, s", Column::Figure(1)),
        ("Throughput", Column::Rate),
        ("Worst pause, ms", Column::Figure(0)),
        ("Memory, MiB", Column::Figure(0)),
    ];
    let columns = titles.map(|(title, column)| [(title, column), (contest.baseline.name, column)]);
    let mut table = Table::start(SUITE, columns.as_flattened());
    for name in names {
        let mut unit = String::new();
        let medians = Workload::prepare(contest, SUITE, &name)
            .and_then(|stack| contest.medians(|vm| sample(contest, &stack, vm, &mut unit)));
        let row =
            medians.map(|[ours, theirs]| ours.into_iter().zip(theirs).flat_map(<[f64; 2]>::from).collect::<Vec<_>>());
        table.add(&format!("{name}, {unit}"), row);
    }
    table.end()
}

fn sample(contest: &Contest, stack: &Workload, vm: &Vm, unit: &mut String) -> Result<Sample<4>> {
    let (scratch, logs, record) = (tempfile::tempdir()?, tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
    let seconds = contest.options.seconds.unwrap_or(20.0);
    let logging = format!("-Xlog:gc:file={}/%p.log", logs.path().display());
    let mut command = stack.command(vm, &[&logging], scratch.path())?;
    command.env("STOCK_HOME", &contest.jdk.home).env("FIGURES", record.path()).env("LOAD_SECONDS", seconds.to_string());
    let empty_cache = tempfile::tempdir()?;
    command.env(Cache::VARIABLE, empty_cache.path());
    let (answer, memory) = with_peak_memory(logs.path(), || contest::output(&mut command, 3.0 * seconds));
    let (answer, record) = (answer?.0, fs::read_to_string(record)?);
    let (start, (throughput, of_what)) = (recorded(&record, "start")?.0, recorded(&record, "throughput")?);
    *unit = of_what.to_owned();
    Ok(Sample { answer, figures: [start, throughput, worst_pause(logs.path())?, memory] })
}

/// The number and the unit in the first line of the form `NAME NUMBER [UNIT]`.
fn recorded<'a>(record: &'a str, name: &str) -> Result<(f64, &'a str)> {
    let line = record.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let line = line.with_context(|| format!("the script recorded no {name}"))?;
    let (number, unit) = line.split_once(' ').unwrap_or((line, ""));
    Ok((number.parse().with_context(|| format!("the {name} is not a number: {number}"))?, unit))
}

fn worst_pause(logs: &Path) -> Result<f64> {
    let files = software::matching(logs, "*")?;
    ensure!(!files.is_empty(), "no JVM was measured; the script must pass JAVA_TOOL_OPTIONS on");
    let text = files.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?.join("\n");
    text.lines().filter_map(figures::pause).map(|(_, millis)| millis).reduce(f64::max).context("no pause was logged")
}

/// Also gives the highest sum, in MiB, of the resident sizes of the processes that have a log.
fn with_peak_memory<T>(logs: &Path, run: impl FnOnce() -> T) -> (T, f64) {
    let (finish, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let sampler = scope.spawn(move || {
            let mut peak = 0.0_f64;
            while finished.recv_timeout(SAMPLING) == Err(RecvTimeoutError::Timeout) {
                let logs = software::matching(logs, "*.log").unwrap_or_default();
                peak = peak.max(logs.iter().filter_map(|log| resident_mebibytes(log.file_stem()?.to_str()?)).sum());
            }
            peak
        });
        let result = run();
        drop(finish);
        (result, sampler.join().expect("the sampler does not panic"))
    })
}

fn resident_mebibytes(process: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? / 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_read_with_its_unit_or_missed_by_name() {
        let record = "start 1.5\nthroughput 2.0E4 small requests\n";
        assert_eq!(
            ["start", "throughput"].map(|name| recorded(record, name).unwrap()),
            [(1.5, ""), (2e4, "small requests")]
        );
        assert_eq!(recorded("", "start").unwrap_err().to_string(), "the script recorded no start");
    }

    #[test]
    fn the_worst_pause_is_that_of_any_process() -> Result<()> {
        let logs = tempfile::tempdir()?;
        assert!(worst_pause(logs.path()).is_err());
        fs::write(logs.path().join("0.log"), "Using G1\n")?;
        assert!(worst_pause(logs.path()).is_err());
        fs::write(logs.path().join("1.log"), "GC(0) Pause Young 9M->1M(9M) 9.0ms\nGC(1) Concurrent Mark Cycle 70.0ms")?;
        fs::write(logs.path().join("2.log"), "GC(0) Pause Remark 9M->1M(9M) 12.5ms\n")?;
        assert_eq!(worst_pause(logs.path())?, 12.5);
        Ok(())
    }
}
