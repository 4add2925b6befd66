//! Builds for AArch64 on another CPU, and runs the results under qemu.
//!
//! All that this takes is unpacked into the user's cache on first use, with no need for root. Each tool is moved there
//! whole, so none may depend on its own path. A tool's name has a number, which changes when its contents do.

use crate::{ask_rustc, host_tuple, run, unpack_conda_packages, workspace};
use anyhow::{Context, Result};
use homes::{Cache, Cpu, Jdk, Library, Release, unpack_packages};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process::Command};

const CPU: Cpu = Cpu::Aarch64;
pub const TRIPLE: &str = "aarch64-unknown-linux-gnu";
const CARGO_SETTING: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU";
/// The newest release for which conda-forge has the target's standard library.
const CONDA_RUST: &str = "1.94.0";

/// GCC only chooses the start-up files. Rust's own `lld` links.
const LINKER: &str = r#"#!/bin/sh
here=$(dirname "$0")
exec "$here/usr/bin/aarch64-linux-gnu-gcc-12" --sysroot="$here" -B"$FLATWHITE_LLD" -fuse-ld=lld -fno-use-linker-plugin "$@"
"#;

/// qemu 10 starts sooner, but only qemu 7 can pretend to have other pages than the host. The map gives the guest the
/// last real-time signals, with one of which the JDK wakes a thread from a system call.
const EMULATOR: &str = r#"#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
qemu=qemu-aarch64${QEMU_PAGESIZE:+-static}
export QEMU_RTSIG_MAP="32 36 20,56 56 9"
exec "$here/$qemu" -cpu "${QEMU_CPU:-neoverse-n1}" -L "$here/sysroot" "$@"
"#;

/// A cargo that builds for the target, and runs what it builds under qemu.
pub fn cross_cargo() -> Result<Command> {
    let cache = Cache::from_environment()?;
    let rust = rust(&cache)?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(rust.join("bin/cargo"));
    command
        .current_dir(workspace())
        .env("PATH", env::join_paths([rust.join("bin")].into_iter().chain(env::split_paths(&path)))?)
        .env("RUSTC", rust.join("bin/rustc"))
        .env_remove("CARGO")
        .env("CARGO_BUILD_TARGET", TRIPLE)
        .env("FLATWHITE_LLD", rust.join("lib/rustlib").join(host_tuple()?).join("bin/gcc-ld"))
        .env(format!("{CARGO_SETTING}_LINKER"), linker(&cache)?)
        .env(format!("{CARGO_SETTING}_RUNNER"), emulator(&cache)?);
    Ok(command)
}

/// A home whose programs run `library` under qemu.
pub fn emulated_home(release: Release, library: &Path) -> Result<PathBuf> {
    let cache = Cache::from_environment()?;
    let jdk = homes::install_foreign(release, CPU, &cache)?;
    homes::emulated_overlay(&jdk, Library::Linked(library), &emulator(&cache)?, &Cache::at(crate::target_dir())?)
}

pub fn emulated_stock_java(release: Release) -> Result<(Jdk, Command)> {
    let cache = Cache::from_environment()?;
    let jdk = homes::install_foreign(release, CPU, &cache)?;
    let mut command = Command::new(emulator(&cache)?);
    command.arg(jdk.tool("java"));
    Ok((jdk, command))
}

/// The root of a toolchain that has the target's standard library, which loads only in the compiler that built it.
fn rust(cache: &Cache) -> Result<PathBuf> {
    let own = PathBuf::from(ask_rustc("sysroot")?);
    let adds_target = || run(Command::new("rustup").args(["target", "add", TRIPLE]).stdout(io::stderr())).is_ok();
    let has_target = || own.join("lib/rustlib").join(TRIPLE).join("lib").exists();
    let name = format!("rust-{}", CONDA_RUST.replace('.', "-"));
    if has_target() || !cache.foreign(CPU).join(&name).exists() && adds_target() && has_target() {
        return Ok(own);
    }
    cache.foreign_tool(CPU, &name, |folder| {
        eprintln!("Downloading Rust {CONDA_RUST} for {CPU} from conda-forge");
        let packages = ["rust".to_owned(), format!("rust-std-{TRIPLE}"), format!("rust-std-{}", host_tuple()?)];
        unpack_conda_packages(&packages.map(|name| format!("{name}={CONDA_RUST}")), folder)
            .with_context(|| format!("neither rustup nor micromamba supplied {TRIPLE}"))
    })
}

/// From the oldest suite that is supported, so that it runs on all, and so does what it links.
fn linker(cache: &Cache) -> Result<PathBuf> {
    let folder = cache.foreign_tool(CPU, "linker-1", |folder| {
        eprintln!("Downloading a linker for {CPU} from Debian");
        let libraries = ["libgcc-12-dev", "libgcc-s1", "libc6-dev", "libc6"].map(|name| format!("{name}-arm64-cross"));
        let packages: Vec<_> = libraries.iter().map(String::as_str).chain(["gcc-12-aarch64-linux-gnu"]).collect();
        unpack_packages("bookworm", Cpu::host()?, &packages, folder)?;
        write_script(&folder.join("gcc"), LINKER)
    })?;
    Ok(folder.join("gcc"))
}

fn emulator(cache: &Cache) -> Result<PathBuf> {
    let folder = cache.foreign_tool(CPU, "emulator-2", |folder| {
        eprintln!("Downloading qemu and a C library for {CPU} from Debian");
        fs::create_dir(folder)?;
        for (suite, package, program) in
            [("trixie", "qemu-user", "qemu-aarch64"), ("bookworm", "qemu-user-static", "qemu-aarch64-static")]
        {
            let all = tempfile::tempdir_in(folder)?;
            unpack_packages(suite, Cpu::host()?, &[package], all.path())?;
            fs::rename(all.path().join("usr/bin").join(program), folder.join(program))?;
        }
        let sysroot = folder.join("sysroot");
        unpack_packages("sid", CPU, &["libc6", "libgcc-s1", "libstdc++6", "zlib1g"], &sysroot)?;
        symlink("usr/lib", sysroot.join("lib"))?;
        write_script(&folder.join("run"), EMULATOR)
    })?;
    Ok(folder.join("run"))
}

fn write_script(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
