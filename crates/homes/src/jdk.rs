//! A stock JDK of a release that the VM supports.

use crate::Cpu;
use anyhow::{Result, anyhow, bail, ensure};
use std::path::{Path, PathBuf};
use std::{fmt, fs, str::FromStr};

/// The link from an overlay to its JDK's `release` file, which also marks the folder as an overlay. It does not point at
/// the JDK's folder, since a program that searches the home for `libjvm.so` would follow it and find HotSpot's.
pub(crate) const STOCK_LINK: &str = ".stock-release";

/// The supported releases, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    Jdk25 = 25,
    Jdk28 = 28,
}

impl Release {
    pub const ALL: [Self; 2] = [Self::Jdk25, Self::Jdk28];
    pub const NEWEST: Self = Self::Jdk28;
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}

impl FromStr for Release {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let release = Self::ALL.into_iter().find(|release| release.to_string() == text);
        release.ok_or_else(|| {
            let supported = Self::ALL.map(|release| release.to_string()).join(" and ");
            anyhow!("JDK {text} is not supported (only {supported} are)")
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    /// Absolute and free of symbolic links.
    pub home: PathBuf,
    pub release: Release,
    /// The text of the `release` file, which tells one build from another.
    pub description: String,
}

impl Jdk {
    /// The JDK in `folder`, or the one beneath it if `folder` is an overlay. An error does not repeat the folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_for(folder, Cpu::host()?)
    }

    pub(crate) fn open_for(folder: &Path, cpu: Cpu) -> Result<Self> {
        let stock = folder.join(STOCK_LINK);
        let home = if stock.is_symlink() {
            fs::read_link(stock)?
                .with_file_name("")
                .canonicalize()
                .map_err(|_| anyhow!("a Flatwhite home whose JDK is gone"))?
        } else {
            folder.canonicalize()?
        };
        let Ok(description) = fs::read(home.join("release")) else { bail!("not a JDK (it has no `release` file)") };
        let description = String::from_utf8_lossy(&description).into_owned();
        let property = |name| {
            let value = description.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            value.map(|value| value.trim().trim_matches('"'))
        };
        let Some(version) = property("JAVA_VERSION") else { bail!("not a JDK (`release` gives no JAVA_VERSION)") };
        let release = feature_number(version).parse()?;
        if let Some(name) = property("OS_ARCH") {
            ensure!(name.parse().ok() == Some(cpu), "a JDK for {name}, not {cpu}");
        }
        for part in ["bin/java", "lib/modules"] {
            ensure!(home.join(part).is_file(), "an incomplete JDK (it has no {part})");
        }
        Ok(Self { home, release, description })
    }

    /// A stock program, such as `javac`. It runs on HotSpot.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }
}

/// `25` of `25.0.1`, `28` of `28-ea`, and `8` of `1.8.0`.
fn feature_number(version: &str) -> &str {
    version.strip_prefix("1.").unwrap_or(version).split(['.', '-', '+']).next().unwrap_or_default()
}
