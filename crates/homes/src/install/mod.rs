//! Installs a JDK from Debian's packages into the cache. It needs no root and leaves the system's packages alone.

mod apt;
mod glibc;

pub use apt::unpack_packages;

use crate::cache::{self, children};
use crate::{Cache, Cpu, Jdk, Release};
use anyhow::{Context, Result, ensure};
use std::path::{Component, Path, PathBuf};
use std::{fs, process::Command};

/// The trust store, which the system keeps up to date.
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/java/cacerts";

/// The cache's JDK of this release, downloaded first if need be. Progress goes to standard error.
pub fn install(release: Release, cache: &Cache) -> Result<Jdk> {
    install_in(&cache.jdks(), release, Cpu::host()?, adapt)
}

/// The same for another CPU. It is left as Debian built it, and needs the C library of Debian's newest suite.
pub fn install_foreign(release: Release, cpu: Cpu, cache: &Cache) -> Result<Jdk> {
    install_in(&cache.foreign(cpu), release, cpu, |_| Ok(()))
}

fn install_in(folder: &Path, release: Release, cpu: Cpu, finish: fn(&Path) -> Result<()>) -> Result<Jdk> {
    let home = folder.join(format!("jdk-{release}"));
    let build = |scratch: &Path| unpack(release, cpu, scratch).and_then(|home| finish(&home).map(|()| home));
    cache::ensure(&home, |home| Jdk::open_for(home, cpu).is_ok(), build)
        .with_context(|| format!("cannot install JDK {release}"))?;
    Jdk::open_for(&home, cpu)
}

fn unpack(release: Release, cpu: Cpu, scratch: &Path) -> Result<PathBuf> {
    let suite = match release {
        Release::Jdk25 => "trixie",
        Release::Jdk28 => "sid",
    };
    eprintln!("Downloading OpenJDK {release} for {cpu} from Debian {suite}");
    let root = scratch.canonicalize()?.join("root");
    let packages = ["jre", "jdk"].map(|part| format!("openjdk-{release}-{part}-headless"));
    unpack_packages(suite, cpu, &packages.each_ref().map(String::as_str), &root)?;

    let home = root.join(format!("usr/lib/jvm/java-{release}-openjdk-{}", cpu.debian_name()));
    for link in files_under(&home)?.iter().filter(|path| path.is_symlink()) {
        inline_link(link, &home, &root)?;
    }
    Ok(home)
}

/// Makes a JDK run on this machine.
fn adapt(home: &Path) -> Result<()> {
    if glibc::is_older_than_debians()? {
        for path in files_under(home)?.iter().filter(|path| !path.is_symlink()) {
            glibc::rebind(path, Cpu::host()?)
                .with_context(|| format!("cannot adapt {} to this C library", path.display()))?;
        }
    }
    let trial = Command::new(home.join("bin/java")).arg("-version").output().context("its `java` does not start")?;
    ensure!(trial.status.success(), "it does not run here: {}", String::from_utf8_lossy(&trial.stderr).trim());
    Ok(())
}

/// Everything below `folder` but folders. Links are listed, not followed.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in children(folder)? {
        if path.is_dir() && !path.is_symlink() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

/// Replaces a link that leaves `home` by the file that the packages put there. Debian keeps configuration in `/etc`.
fn inline_link(link: &Path, home: &Path, root: &Path) -> Result<()> {
    let text = link.read_link()?;
    let mut target = link.parent().expect("the link is in the home").to_owned();
    for component in text.components() {
        match component {
            Component::RootDir => target = root.to_owned(),
            Component::ParentDir => _ = target.pop(),
            other => target.push(other),
        }
    }
    if text == Path::new(SYSTEM_CERTIFICATES) || (text.is_relative() && target.starts_with(home)) {
        return Ok(());
    }
    fs::remove_file(link)?;
    if target.is_file() {
        fs::copy(target, link)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn links_out_of_the_home_become_files_or_go() -> Result<()> {
        let root = tempfile::tempdir()?;
        let home = root.path().join("usr/jdk");
        fs::create_dir_all(&home)?;
        fs::write(root.path().join("settings"), "text")?;
        let links = [
            ("absolute", "/settings"),
            ("relative", "../../settings"),
            ("absent", "../src.zip"),
            ("inner", "absolute"),
            ("trust", SYSTEM_CERTIFICATES),
        ];
        for (name, target) in links {
            symlink(target, home.join(name))?;
            inline_link(&home.join(name), &home, root.path())?;
        }
        assert_eq!(links.map(|(name, _)| home.join(name).is_symlink()), [false, false, false, true, true]);
        for name in ["absolute", "relative", "inner"] {
            assert_eq!(fs::read_to_string(home.join(name))?, "text");
        }
        Ok(())
    }
}
