//! Chooses the JDK to run on.

use crate::cache::children;
use crate::{Cache, Jdk, Release, path_variable};
use anyhow::{Result, anyhow, bail};
use std::{cmp::Reverse, env, fmt::Write, path::PathBuf};

const SYSTEM_FOLDERS: [&str; 5] = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/opt"];
const USER_FOLDERS: [&str; 3] = [".sdkman/candidates/java", ".jdks", ".gradle/jdks"];

/// Where to look for a JDK.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The JDK that the user has named. If it is unusable, no other is tried.
    pub chosen: Option<PathBuf>,
    /// Possible homes. Among those of one release the first wins.
    pub candidates: Vec<PathBuf>,
}

impl Search {
    pub fn from_environment(cache: &Cache) -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path)
            .filter_map(|folder| Some(folder.join("java").canonicalize().ok()?.parent()?.parent()?.to_owned()));
        let in_user_folders = env::home_dir().into_iter().flat_map(|home| USER_FOLDERS.map(|folder| home.join(folder)));
        let folders = SYSTEM_FOLDERS.into_iter().map(PathBuf::from).chain(in_user_folders).chain([cache.jdks()]);
        let installed = folders.flat_map(|folder| children(&folder).unwrap_or_default());
        let found = on_path.chain(installed).filter(|home| home.join("release").exists());
        Self {
            chosen: path_variable("FLATWHITE_JDK"),
            candidates: path_variable("JAVA_HOME").into_iter().chain(found).collect(),
        }
    }

    /// The chosen JDK, else the newest supported one. An error lists what was found.
    pub fn best(&self) -> Result<Jdk> {
        let advice = format!(
            "Install one with `flatwhite --install-jdk {}`, or name the home of one in FLATWHITE_JDK.",
            Release::NEWEST
        );
        if let Some(home) = &self.chosen {
            return Jdk::open(home).map_err(|why| anyhow!("FLATWHITE_JDK is {}: {why}\n{advice}", home.display()));
        }
        if let Some(jdk) = self.supported().min_by_key(|jdk| Reverse(jdk.release)) {
            return Ok(jdk);
        }
        let (mut seen, mut list) = (Vec::new(), String::new());
        for home in &self.candidates {
            let home = home.canonicalize().unwrap_or_else(|_| home.clone());
            if let (false, Err(why)) = (seen.contains(&home), Jdk::open(&home)) {
                writeln!(list, "  {}: {why}", home.display())?;
                seen.push(home);
            }
        }
        if list.is_empty() {
            bail!("found no JDK in JAVA_HOME, on PATH or in the usual folders.\n{advice}");
        }
        bail!("found no supported JDK, only:\n{list}{advice}")
    }

    /// The first JDK of exactly this release.
    pub fn of_release(&self, release: Release) -> Option<Jdk> {
        self.supported().find(|jdk| jdk.release == release)
    }

    fn supported(&self) -> impl Iterator<Item = Jdk> {
        self.chosen.iter().chain(&self.candidates).filter_map(|home| Jdk::open(home).ok())
    }
}
