//! Times whole runs of the programs in `benches/startup`. HotSpot uses its class data sharing.
//!
//! Each sample is two runs. The *first* finds an empty cache, and fills it for the second.

use super::contest::{self, Contest, Sample, Vm};
use super::table::{Column, Table};
use anyhow::Result;
use homes::Cache;
use std::path::Path;
use xtask::java;

const RUNS: u32 = 31;

pub fn run(contest: &Contest) -> Result<()> {
    let sources = java::sources_under(&super::folder().join("startup"))?;
    let classes = java::compile(&contest.jdk, &sources, &[])?;
    let other = contest.baseline.name;
    let columns = [
        ("First run, ms", Column::Figure(1)),
        ("Flatwhite, ms", Column::Figure(1)),
        (&format!("{other}, ms"), Column::Figure(1)),
        ("Speed", Column::Ratio),
        ("Flatwhite, MiB", Column::Figure(1)),
        (&format!("{other}, MiB"), Column::Figure(1)),
    ];
    let mut table = Table::start("startup", &columns);
    for name in sources.iter().map(|source| java::main_class(source)) {
        let (runs, vms) = (contest.options.runs.unwrap_or(RUNS), [&contest.ours, &contest.baseline]);
        let row = contest::medians(runs, vms, |vm| sample(vm, &classes, &name)).map(
            |[[first, our_time, our_memory], [_, time, memory]]| {
                [first, our_time, time, time / our_time, our_memory, memory]
            },
        );
        table.add(&name, row);
    }
    table.end()
}

fn sample(vm: &Vm, classes: &Path, name: &str) -> Result<Sample<3>> {
    let cache = tempfile::tempdir()?;
    let run =
        || contest::output(vm.java(&[]).env(Cache::VARIABLE, cache.path()).arg("-cp").arg(classes).arg(name), 0.0);
    let ((first_answer, first), (answer, second)) = (run()?, run()?);
    contest::agree(&first_answer, &answer)?;
    Ok(Sample { answer, figures: [first.wall_seconds * 1e3, second.wall_seconds * 1e3, second.mebibytes] })
}
