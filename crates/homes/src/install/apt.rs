//! Downloads and unpacks the packages of any Debian suite, with package lists of its own. apt checks the signatures.

use crate::Cpu;
use crate::cache::children;
use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};
use std::{env, fs, io, path::Path};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const MIRROR_VARIABLE: &str = "FLATWHITE_DEBIAN_MIRROR";
const NO_APT: &str = "this needs `apt-get` and `dpkg-deb`; elsewhere, unpack an OpenJDK and name it in FLATWHITE_JDK";

/// Unpacks exactly these packages, without their dependencies, under `root`.
pub fn unpack_packages(suite: &str, cpu: Cpu, packages: &[&str], root: &Path) -> Result<()> {
    let source = format!("deb [signed-by={KEYRING}] {} {suite} main\n", mirror()?);
    ensure!(Path::new(KEYRING).exists(), "Debian's keys are missing; install the package debian-archive-keyring");

    // apt splits some of its paths at spaces, so its state stays out of the cache.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let state = scratch.path();
    for folder in ["lists/partial", "cache/archives/partial", "sources.list.d", "packages"] {
        fs::create_dir_all(state.join(folder))?;
    }
    fs::write(state.join("status"), "")?;
    fs::write(state.join("sources.list"), source)?;
    fs::write(state.join("apt.conf"), configuration(state, cpu.debian_name()))?;
    let apt = || {
        let mut command = Command::new("apt-get");
        command.arg("-qq").arg("-c").arg(state.join("apt.conf")).current_dir(state.join("packages"));
        command
    };
    run(apt().arg("update"))?;
    run(apt().arg("download").args(packages))?;
    for package in children(&state.join("packages"))? {
        run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(root))?;
    }
    Ok(())
}

/// The system's settings, proxies among them, stay in force. Its hooks do not: they act on the system's own lists.
fn configuration(state: &Path, architecture: &str) -> String {
    let state = state.display();
    format!(
        r#"#clear APT::Update;
#clear APT::Architectures;
APT::Update::Error-Mode "any";
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "{state}/sources.list.d";
Dir::State::Lists "{state}/lists";
Dir::State::status "{state}/status";
Dir::Cache "{state}/cache";
"#
    )
}

/// The Debian mirror that the user names, else the one that the system's apt uses.
fn mirror() -> Result<String> {
    if let Some(mirror) = env::var(MIRROR_VARIABLE).ok().filter(|mirror| !mirror.is_empty()) {
        return Ok(mirror);
    }
    let query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let listing = Command::new("apt-get").args(query).output().context(NO_APT)?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let is_debian = |uri: &&str| ["/debian", "/debian.list"].iter().any(|end| uri.trim_end_matches('/').ends_with(end));
    let mirror = listing.lines().find(is_debian).map(str::to_owned);
    mirror.with_context(|| format!("apt's sources name no Debian mirror; give the address of one in {MIRROR_VARIABLE}"))
}

/// Standard output is kept clear for the path that the caller prints.
fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status().context(NO_APT)?;
    ensure!(status.success(), "{} failed ({status})", command.get_program().display());
    Ok(())
}
