//! Real software, timed from start to exit. A workload starts with an empty cache, and is compared from its third run on.

use super::contest::{self, Contest, Sample, Vm};
use super::table::{Column, Table};
use super::workloads::Workload;
use anyhow::Result;
use homes::Cache;

pub const SUITE: &str = "apps";

/// Runs those that are named. The suite's name stands for all.
pub fn run(contest: &Contest) -> Result<()> {
    let names = Workload::chosen(contest, SUITE)?;
    if names.is_empty() {
        return Ok(());
    }
    let columns = [
        ("First run, s", Column::Figure(2)),
        ("Flatwhite, s", Column::Figure(2)),
        ("Wall time", Column::Ratio),
        ("CPU time", Column::Ratio),
        ("Peak memory", Column::Ratio),
        ("Flatwhite, MiB", Column::Figure(0)),
    ];
    let mut table = Table::start(SUITE, &columns);
    for name in names {
        let row = compare(contest, &name).map(|(first, [[wall, cpu, memory], theirs])| {
            [first, wall, wall / theirs[0], cpu / theirs[1], memory / theirs[2], memory]
        });
        table.add(&name, row);
    }
    table.end_with_means()
}

/// The wall time of the first run; and for each VM wall time, CPU time and peak memory.
fn compare(contest: &Contest, name: &str) -> Result<(f64, [[f64; 3]; 2])> {
    let (workload, caches) = (Workload::prepare(contest, SUITE, name)?, tempfile::tempdir()?);
    let sample = |vm: &Vm| {
        let scratch = tempfile::tempdir()?;
        let mut command = workload.command(vm, &[], scratch.path())?;
        let (answer, cost) = contest::output(command.env(Cache::VARIABLE, caches.path().join(vm.name)), 0.0)?;
        Ok(Sample { answer, figures: [cost.wall_seconds, cost.cpu_seconds, cost.mebibytes] })
    };
    let (first, second): (Sample<3>, _) = (sample(&contest.ours)?, sample(&contest.ours)?);
    contest::agree(&first.answer, &second.answer)?;
    let medians =
        contest.medians(|vm| sample(vm).and_then(|it| contest::agree(&first.answer, &it.answer).map(|()| it)))?;
    Ok((first.figures[0], medians))
}
