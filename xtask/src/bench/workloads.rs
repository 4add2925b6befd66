//! Real software, timed from start to exit. A workload is a folder of `benches/apps` whose script `run` prints a digest
//! of its results, which is the same on every run.

use super::contest::{self, Contest, Sample, Vm};
use super::table::{Column, Table};
use super::{header::Header, software};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::{env, process::Command};
use xtask::java;

pub const SUITE: &str = "apps";
const SCRIPT: &str = "run";
/// What a workload's Java sources are compiled against, unless its header has `jars`.
const DEBIAN_JARS: &str = "usr/share/java/*.jar";

pub fn names() -> Result<Vec<String>> {
    let scripts = software::matching(&super::folder().join(SUITE), &format!("*/{SCRIPT}"))?;
    Ok(scripts.iter().filter_map(|script| Some(script.parent()?.file_name()?.to_str()?.to_owned())).collect())
}

/// Runs those that are named. The suite's name stands for all that need no feature which Flatwhite lacks.
pub fn run(contest: &Contest) -> Result<()> {
    let is_named = |name: &str| contest.options.names.contains(&name);
    let mut names = names()?;
    names.retain(|name| is_named(SUITE) || is_named(name));
    if names.is_empty() {
        return Ok(());
    }
    let columns = [
        ("Flatwhite, s", Column::Figure(2)),
        ("Wall time", Column::Ratio),
        ("CPU time", Column::Ratio),
        ("Peak memory", Column::Ratio),
        ("Flatwhite, MiB", Column::Figure(0)),
    ];
    let mut table = Table::start(SUITE, &columns);
    for name in names {
        let folder = super::folder().join(SUITE).join(&name);
        let header = Header::read(&folder.join(SCRIPT))?;
        if header.needs.is_empty() || is_named(&name) {
            let row = compare(contest, &folder, &header).map(|[[wall, cpu, memory], theirs]| {
                [wall, wall / theirs[0], cpu / theirs[1], memory / theirs[2], memory]
            });
            table.add(&name, row);
        } else {
            table.remark(&name, &format!("not run: needs {}", header.needs.join(" ")));
        }
    }
    table.end_with_means()
}

/// Wall time, CPU time and peak memory.
fn compare(contest: &Contest, folder: &Path, header: &Header) -> Result<[[f64; 3]; 2]> {
    let root = software::unpacked(header)?;
    let classes = compile(contest, folder, header, &root)?;
    contest.medians(|vm| {
        let scratch = tempfile::tempdir()?;
        let mut command = script(folder, vm)?;
        command.current_dir(&scratch).env("ROOT", &root).envs(classes.iter().map(|classes| ("CLASSES", classes)));
        let (answer, cost) = contest::output(&mut command, 0.0)?;
        Ok(Sample { answer, figures: [cost.wall_seconds, cost.cpu_seconds, cost.mebibytes] })
    })
}

/// The sources at the top of the folder, if there are any. Those further down are the script's own input.
fn compile(contest: &Contest, folder: &Path, header: &Header, root: &Path) -> Result<Option<PathBuf>> {
    let sources = software::matching(folder, "*.java")?;
    if sources.is_empty() {
        return Ok(None);
    }
    let jars = if header.jars.is_empty() {
        software::matching(root, DEBIAN_JARS)
    } else {
        software::jars(root, &header.jars)
    }?;
    java::compile_with(&contest.jdk, &sources, &[], java::class_path_flags(&jars)?).map(Some)
}

/// Every launcher that the script starts, by `JAVA_HOME` or by `PATH`, runs this VM with its flags.
fn script(folder: &Path, vm: &Vm) -> Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(folder.join(SCRIPT));
    java::isolate(&mut command).env("HERE", folder).env("JAVA_HOME", &vm.home).env("TZ", "UTC");
    command.env("PATH", env::join_paths([vm.home.join("bin")].into_iter().chain(env::split_paths(&path)))?);
    if !vm.flags.is_empty() {
        command.env("JAVA_TOOL_OPTIONS", vm.flags.join(" "));
    }
    Ok(command)
}
