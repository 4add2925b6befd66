//! Fetches the harness and its libraries with Maven, which knows the user's mirrors. Each jar is pinned by its SHA-256.

use anyhow::{Context, Result, ensure};
use homes::Cache;
use std::path::{Path, PathBuf};
use std::{fs, io, process::Command};
use xxhash_rust::xxh3::xxh3_64;

const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy";
/// Group, artifact and version, with the checksum.
const JARS: [(&str, &str); 4] = [
    ("org.openjdk.jcstress:jcstress-core:0.16", "58ee119c227bd02a86ad47f32b6165537e42502ef6cc8140d6454b0cac29f6ac"),
    ("net.sf.jopt-simple:jopt-simple:4.6", "3fcfbe3203c2ea521bf7640484fd35d6303186ea2e08e72f032d640ca067ffda"),
    ("net.java.dev.jna:jna:5.8.0", "930273cc1c492f25661ea62413a6da3fd7f6e01bf1c4dcc0817fc8696a7b07ac"),
    ("net.java.dev.jna:jna-platform:5.8.0", "ffd93fe1bc07de6f33eabf3d051c3636e01a01c17cb0da8448c53a2ac5e3bf7a"),
];

pub fn fetched() -> Result<Vec<PathBuf>> {
    let name = format!("jcstress-{:016x}", xxh3_64(format!("{JARS:?}").as_bytes()));
    let folder = Cache::from_environment()?.download(&name, |folder| {
        eprintln!("Downloading jcstress from Maven Central");
        fs::create_dir(folder)?;
        let repository = tempfile::tempdir_in(folder)?;
        for (artifact, checksum) in JARS {
            let mut maven = Command::new("mvn");
            maven.args(["--quiet", "--batch-mode", COPY_GOAL, &format!("-Dartifact={artifact}")]);
            maven.arg(format!("-Dmaven.repo.local={}", repository.path().display()));
            maven.arg(format!("-DoutputDirectory={}", folder.display()));
            xtask::run(maven.current_dir(&repository).stdout(io::stderr()))
                .context("cannot fetch jcstress with Maven")?;
            verify(&folder.join(file_name(artifact)), checksum)?;
        }
        Ok(())
    })?;
    Ok(JARS.map(|(artifact, _)| folder.join(file_name(artifact))).into())
}

fn file_name(artifact: &str) -> String {
    artifact.split(':').skip(1).collect::<Vec<_>>().join("-") + ".jar"
}

fn verify(file: &Path, checksum: &str) -> Result<()> {
    let contents = fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let answer = Command::new("sha256sum").stdin(contents).output().context("cannot run sha256sum")?.stdout;
    let answer = String::from_utf8_lossy(&answer);
    let found = answer.split(' ').next().unwrap_or_default();
    ensure!(found == checksum, "{} has the SHA-256 {found}, not {checksum}", file.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_file_is_refused() -> Result<()> {
        let of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, "abc")?;
        verify(file.path(), of_abc)?;
        fs::write(&file, "abd")?;
        assert!(verify(file.path(), of_abc).is_err());
        Ok(())
    }
}
