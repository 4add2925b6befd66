//! The folder that holds installed JDKs, overlay homes, other downloads and the VM's start cache.
//!
//! An entry appears whole, by a rename, so readers take no lock. Writers of one entry take a file lock.

use crate::{Cpu, path_variable};
use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

const NAME: &str = "flatwhite";

#[derive(Clone, Debug)]
pub struct Cache(PathBuf);

impl Cache {
    /// The environment variable that moves the cache.
    pub const VARIABLE: &str = "FLATWHITE_CACHE";

    pub fn at(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(path::absolute(folder).context("cannot tell the current folder")?))
    }

    /// The user's cache.
    pub fn from_environment() -> Result<Self> {
        let of_home = |home: PathBuf| home.join(".cache").join(NAME);
        let usual = || {
            let configured = path_variable("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
            let folder = configured.map(|it| it.join(NAME)).or_else(|| std::env::home_dir().map(of_home))?;
            if is_root_a_guest_in(&folder) { Some(of_home(os::process::user_home()?.into())) } else { Some(folder) }
        };
        let folder = path_variable(Self::VARIABLE).or_else(usual);
        Self::at(folder.context("there is no home folder for the cache; name a folder in FLATWHITE_CACHE")?)
    }

    /// The folder of the VM's start cache.
    pub fn starts(&self) -> PathBuf {
        self.0.join("starts")
    }

    /// The folder of the compiled code that programs have left for their next run.
    pub fn code(&self) -> PathBuf {
        self.0.join("code")
    }

    pub(crate) fn jdks(&self) -> PathBuf {
        self.0.join("jdks")
    }

    /// The folder of the JDKs and tools for cross-testing on another CPU. No search for a JDK looks into it.
    pub fn foreign(&self, cpu: Cpu) -> PathBuf {
        self.0.join(cpu.to_string())
    }

    /// The folder of a tool for another CPU. If it is missing, `fill` creates it under a temporary
    /// name, which it is given.
    pub fn foreign_tool(&self, cpu: Cpu, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        filled(self.foreign(cpu).join(name), fill)
    }

    /// The same for software that the project's benchmarks and stress tests run. The name must have no dot.
    pub fn download(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        filled(self.0.join("downloads").join(name), fill)
    }

    pub(crate) fn homes(&self) -> PathBuf {
        self.0.join("homes")
    }
}

/// Under `sudo -E`, root has another user's `HOME`. Folders that it made there would lock that user out.
fn is_root_a_guest_in(folder: &Path) -> bool {
    const ROOT: u32 = 0;
    let nearest = || folder.ancestors().find_map(|folder| folder.metadata().ok());
    os::process::effective_user_id() == ROOT && nearest().is_some_and(|status| status.uid() != ROOT)
}

fn filled(entry: PathBuf, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    ensure(&entry, Path::exists, |scratch| {
        let staged = scratch.join("entry");
        fill(&staged).map(|()| staged)
    })?;
    Ok(entry)
}

/// Makes `entry` unless it is whole. `build` gets an empty folder, and returns the folder in it that becomes the entry.
pub(crate) fn ensure(
    entry: &Path,
    is_whole: impl Fn(&Path) -> bool,
    build: impl FnOnce(&Path) -> Result<PathBuf>,
) -> Result<()> {
    if is_whole(entry) {
        return Ok(());
    }
    let parent = entry.parent().expect("an entry lies in the cache");
    let unwritable = || format!("cannot write to {} (FLATWHITE_CACHE moves the cache)", parent.display());
    fs::create_dir_all(parent).with_context(unwritable)?;
    let lock = File::create(entry.with_extension("lock")).with_context(unwritable)?;
    lock.lock().with_context(unwritable)?;
    if is_whole(entry) {
        return Ok(());
    }

    // The fixed name lets the next writer clear what an interrupted one left.
    let scratch = entry.with_extension("partial");
    if scratch.exists() {
        fs::remove_dir_all(&scratch).with_context(unwritable)?;
    }
    fs::create_dir(&scratch).with_context(unwritable)?;
    let outcome = build(&scratch).and_then(|built| {
        if entry.exists() {
            fs::rename(entry, scratch.join("damaged")).with_context(unwritable)?;
        }
        fs::rename(built, entry).with_context(unwritable)
    });
    let cleared = fs::remove_dir_all(&scratch).with_context(unwritable);
    outcome.and(cleared)
}

/// Writes a file that everyone may read. It appears whole, whoever else is writing it.
pub(crate) fn replace_file(file: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let mut staged =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(file.with_file_name(""))?;
    write(staged.as_file_mut())?;
    staged.persist(file)?;
    Ok(())
}

/// The paths in a folder, sorted.
pub(crate) fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listing.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}
