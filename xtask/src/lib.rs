//! What the chores and the tests share: building the VM, getting a JDK, and compiling and running Java programs.

#![forbid(unsafe_code)]

mod cross;
pub mod java;

use anyhow::{Context, Result, anyhow, ensure};
use homes::{Cache, Cpu, Jdk, Library, Release, Search};
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, io, process::Command, sync::OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Quick to build, with assertions.
    Debug,
    Release,
}

/// Where the VM is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Host,
    /// AArch64, under qemu.
    Emulated,
}

impl Target {
    /// Names the CPU of the library under test, if it is not the host's.
    pub const VARIABLE: &str = "FLATWHITE_TEST_CPU";

    pub fn of(cpu: Cpu) -> Result<Self> {
        if cpu == Cpu::host()? {
            return Ok(Self::Host);
        }
        ensure!(cpu == Cpu::Aarch64, "{cpu} cannot be emulated");
        Ok(Self::Emulated)
    }

    pub fn under_test() -> Result<Self> {
        env::var(Self::VARIABLE).map_or(Ok(Self::Host), |cpu| Self::of(cpu.parse()?))
    }

    pub fn cpu(self) -> Result<Cpu> {
        if self == Self::Host { Cpu::host() } else { Ok(Cpu::Aarch64) }
    }

    pub fn cargo(self) -> Result<Command> {
        match self {
            Self::Host => Ok(cargo()),
            Self::Emulated => cross::cross_cargo(),
        }
    }

    /// Where cargo puts the folder of each profile.
    pub fn output_dir(self) -> PathBuf {
        match self {
            Self::Host => target_dir(),
            Self::Emulated => target_dir().join(cross::TRIPLE),
        }
    }

    /// A stock JDK, and a command that starts its `java`.
    pub fn stock_java(self, release: Release) -> Result<(Jdk, Command)> {
        match self {
            Self::Host => jdk(release).map(|jdk| (jdk.clone(), Command::new(jdk.tool("java")))),
            Self::Emulated => cross::emulated_stock_java(release),
        }
    }

    /// A home in the target folder that links to `library`, and so follows every later build of this checkout.
    pub fn home(self, release: Release, library: &Path) -> Result<PathBuf> {
        match self {
            Self::Host => home(&jdk(release)?, library),
            Self::Emulated => cross::emulated_home(release, library),
        }
    }
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package lies in the workspace")
}

pub fn target_dir() -> PathBuf {
    workspace().join(homes::path_variable("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(workspace());
    command
}

/// Runs a command that has to succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// A stock JDK of this release, installed into the user's cache if the machine has no whole one.
///
/// Some builds leave `jmods` out, and `jlink` needs them under another VM. One that the user names is taken as it is.
pub fn jdk(release: Release) -> Result<Jdk> {
    let cache = Cache::from_environment()?;
    let mut search = Search::from_environment(&cache);
    search.candidates.retain(|home| home.join("jmods").exists());
    search.candidates.retain(|home| Jdk::open(home).is_ok_and(|jdk| !jdk.description.names_flatwhite()));
    let found = search.of_release(release).filter(|jdk| jdk.tool("javac").exists());
    found.map_or_else(|| homes::install(release, &cache, None), Ok)
}

/// Unpacks exactly these packages of conda-forge, without their dependencies, as the new folder `prefix`.
pub fn unpack_conda_packages(packages: &[impl AsRef<OsStr>], prefix: &Path) -> Result<()> {
    let archives = tempfile::tempdir_in(prefix.parent().context("a prefix lies in a folder")?)?;
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--quiet", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge"]);
    run(micromamba
        .arg("--prefix")
        .arg(prefix)
        .args(packages)
        .env("CONDA_PKGS_DIRS", archives.path())
        .stdout(io::stderr()))
}

/// What `rustc --print` answers.
fn ask_rustc(question: &str) -> Result<String> {
    let answer = Command::new("rustc").args(["--print", question]).output().context("cannot run rustc")?;
    ensure!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr));
    Ok(str::from_utf8(&answer.stdout)?.trim_end().to_owned())
}

pub fn host_tuple() -> Result<String> {
    ask_rustc("host-tuple")
}

/// A program that comes with Rust.
pub fn toolchain_program(name: &str) -> Result<PathBuf> {
    let program = Path::new(&ask_rustc("target-libdir")?).with_file_name("bin").join(name);
    ensure!(program.exists(), "the toolchain has no {name}");
    Ok(program)
}

/// Builds `libjvm.so` and nothing else. Standard output stays clear.
pub fn build_library(profile: Profile, target: Target) -> Result<PathBuf> {
    let (name, folder) = match (profile, target) {
        (Profile::Release, Target::Host) => return build_release_library(&pgo::flags(&host_tuple()?)?, &target_dir()),
        (Profile::Release, Target::Emulated) => ("release", "release"),
        (Profile::Debug, _) => ("dev", "debug"),
    };
    run(&mut library_build(target.cargo()?, name, &target_dir()))?;
    Ok(target.output_dir().join(folder).join("libjvm.so"))
}

/// For the host, with these flags for `rustc` beside the user's.
pub fn build_release_library(flags: &[String], target_dir: &Path) -> Result<PathBuf> {
    let (host, flags) = (host_tuple()?, pgo::encode(flags, env!("USER_RUSTFLAGS")));
    run(library_build(cargo(), "release", target_dir).args(["--target", &host]).env("CARGO_ENCODED_RUSTFLAGS", flags))?;
    Ok(target_dir.join(host).join("release/libjvm.so"))
}

fn library_build(mut cargo: Command, profile: &str, target_dir: &Path) -> Command {
    cargo
        .args(["build", "--package", "jdk", "--profile", profile, "--target-dir"])
        .arg(target_dir)
        .stdout(io::stderr());
    cargo
}

/// The library under test: the one in `FLATWHITE_LIBRARY`, else a debug build, which is made once in a process.
pub fn library_under_test() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
    let choose = || chosen_library(Profile::Debug, Target::under_test()?);
    BUILT.get_or_init(choose).as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
}

/// The library in `FLATWHITE_LIBRARY`, else a new build.
pub fn chosen_library(profile: Profile, target: Target) -> Result<PathBuf> {
    homes::path_variable("FLATWHITE_LIBRARY").map_or_else(|| build_library(profile, target), Ok)
}

/// A stock JDK, and a home over it that is checked to run the chosen library.
pub fn checked_home(release: Release, profile: Profile) -> Result<(Jdk, PathBuf)> {
    let library = chosen_library(profile, Target::Host)?;
    let jdk = jdk(release)?;
    let home = home(&jdk, &library)?;
    java::assert_flatwhite(&home)?;
    Ok((jdk, home))
}

/// The home that runs the library under test.
pub fn home_under_test(jdk: &Jdk) -> Result<PathBuf> {
    Target::under_test()?.home(jdk.release, &library_under_test()?)
}

fn home(jdk: &Jdk, library: &Path) -> Result<PathBuf> {
    homes::overlay(jdk, Library::Linked(library), &Cache::at(target_dir())?)
}
