//! `cargo xtask dist`: one archive of a whole JDK with Flatwhite inside, its checksum, and the library's symbols.

use anyhow::{Context, Result, ensure};
use homes::Release;
use serde_json::Value;
use std::path::Path;
use std::{collections::BTreeSet, fs, process::Command};
use xtask::{Profile, Target};

/// What the files of a package's licence are called, in capitals.
const NOTICES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];

/// Prints the archive's path.
pub fn run(release: Release, profile: Profile, target: Target) -> Result<()> {
    let library = xtask::chosen_library(profile, target)?;
    let name = format!("flatwhite-{}-jdk{release}-linux-{}", env!("CARGO_PKG_VERSION"), target.cpu()?);
    let folder = xtask::target_dir().join("dist");
    fs::create_dir_all(&folder)?;
    let scratch = tempfile::tempdir_in(&folder)?;

    let [archive, checksum, symbols] = ["tar.gz", "tar.gz.sha256", "debug"].map(|kind| format!("{name}.{kind}"));
    let stripped = scratch.path().join("libjvm.so");
    strip(&library, &stripped, &scratch.path().join(&symbols))?;
    let jdk = homes::standalone(release, target.cpu()?, &stripped, &notices()?, scratch.path())?;
    fs::rename(jdk.home, scratch.path().join(&name))?;

    eprintln!("Compressing");
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go=rX"]);
    xtask::run(tar.args(["--file", &archive, &name]).current_dir(&scratch))?;
    let sum = fs::File::create(scratch.path().join(&checksum))?;
    xtask::run(Command::new("sha256sum").arg(&archive).current_dir(&scratch).stdout(sum))?;
    for file in [&symbols, &checksum, &archive] {
        fs::rename(scratch.path().join(file), folder.join(file))?;
    }
    println!("{}", folder.join(archive).display());
    Ok(())
}

/// The stripped library names the file of its symbols. Debuggers and backtraces find that if it lies beside the library.
fn strip(library: &Path, stripped: &Path, symbols: &Path) -> Result<()> {
    // Rust's own `objcopy` knows every CPU.
    let program = xtask::toolchain_program("rust-objcopy")?;
    let objcopy = || Command::new(&program);
    xtask::run(objcopy().arg("--only-keep-debug").args([library, symbols]))?;
    xtask::run(objcopy().args(["--strip-all", "--add-gnu-debuglink"]).args([symbols, library, stripped]))
}

/// The crates that are linked into the library, each with the texts of its licence that it comes with.
fn notices() -> Result<String> {
    let mut tree = xtask::cargo();
    tree.args(["tree", "--package=jdk", "--edges=normal,no-proc-macro", "--prefix=none", "--locked"]);
    let linked = output(&mut tree)?;
    let metadata: Value = output(xtask::cargo().args(["metadata", "--format-version=1", "--locked"]))?.parse()?;
    let mut list = "Flatwhite contains Rust's standard library (MIT OR Apache-2.0), and the crates below.\n".to_owned();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let text = |key: &str| package[key].as_str().unwrap_or_default();
        let title = format!("{} v{}", text("name"), text("version"));
        if text("source").is_empty() || !linked.lines().any(|line| line == title) {
            continue;
        }
        list += &format!("\n## {title}\n\n{}, from {}\n", text("license"), text("repository"));
        let files = Path::new(text("manifest_path")).with_file_name("").read_dir()?;
        for file in files.map(|file| Ok(file?.path())).collect::<Result<BTreeSet<_>>>()? {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if file.is_file() && NOTICES.iter().any(|start| name.starts_with(start)) {
                list += &format!("\n<pre>\n{}</pre>\n", String::from_utf8_lossy(&fs::read(file)?));
            }
        }
    }
    Ok(list)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
