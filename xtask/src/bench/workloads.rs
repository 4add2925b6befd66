//! A workload is a folder of a suite, whose script `run` prints a digest of its results that is the same on every run.

use super::contest::{Contest, Vm};
use super::{header::Header, maven, software};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask::java;

const SCRIPT: &str = "run";
/// What a workload's Java sources are compiled against, unless its header has `jars`.
const USUAL_JARS: [&str; 2] = ["usr/share/java/*.jar", "lib/*.jar"];

pub struct Workload {
    folder: PathBuf,
    /// Where its software is.
    pub root: PathBuf,
    classes: Option<PathBuf>,
}

impl Workload {
    pub fn names(suite: &str) -> Result<Vec<String>> {
        let scripts = software::matching(&super::folder().join(suite), &format!("*/{SCRIPT}"))?;
        Ok(scripts.iter().filter_map(|script| Some(script.parent()?.file_name()?.to_str()?.to_owned())).collect())
    }

    /// Those that the command line names, by themselves or by their suite.
    pub fn chosen(contest: &Contest, suite: &str) -> Result<Vec<String>> {
        let is_named = |name: &str| contest.options.names.contains(&name);
        Ok(Self::names(suite)?.into_iter().filter(|name| is_named(suite) || is_named(name)).collect())
    }

    /// Downloads and compiles what it needs.
    pub fn prepare(contest: &Contest, suite: &str, name: &str) -> Result<Self> {
        let folder = super::folder().join(suite).join(name);
        let header = Header::read(&folder.join(SCRIPT))?;
        let root = software::unpacked_with(&header, maven::digest(&folder)?, |root| {
            maven::prepare(&folder, &contest.jdk, root)
        })?;
        let classes = compile(contest, &folder, &header, &root)?;
        Ok(Self { folder, root, classes })
    }

    /// Every launcher that the script starts, by `JAVA_HOME` or by `PATH`, runs this VM with its flags and `more_flags`.
    pub fn command(&self, vm: &Vm, more_flags: &[&str], scratch: &Path) -> Result<Command> {
        let mut command = Command::new(self.folder.join(SCRIPT));
        maven::set_tools(java::isolate(&mut command), &self.folder, &vm.home)?;
        command.current_dir(scratch).env("ROOT", &self.root).env("TZ", "UTC");
        command.envs(self.classes.iter().map(|classes| ("CLASSES", classes)));
        let flags = [vm.flags, more_flags].concat();
        if !flags.is_empty() {
            command.env("JAVA_TOOL_OPTIONS", flags.join(" "));
        }
        Ok(command)
    }
}

/// The sources at the top of the folder and of its suite, if there are any. Those further down are the script's own input.
fn compile(contest: &Contest, folder: &Path, header: &Header, root: &Path) -> Result<Option<PathBuf>> {
    let sources =
        [software::matching(folder, "*.java")?, software::matching(&folder.with_file_name(""), "*.java")?].concat();
    if sources.is_empty() {
        return Ok(None);
    }
    let jars = if header.jars.is_empty() {
        USUAL_JARS.iter().map(|pattern| software::matching(root, pattern)).collect::<Result<Vec<_>>>()?.concat()
    } else {
        software::jars(root, &header.jars)?
    };
    java::compile_with(&contest.jdk, &sources, &[], java::class_path_flags(&jars)?).map(Some)
}
