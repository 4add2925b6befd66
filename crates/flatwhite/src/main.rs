//! The `flatwhite` command: finds a JDK, lays the VM over it, and `exec`s that home's `java`.
//!
//! Only the first argument can be one of the command's own. All others reach the launcher untouched.

#![forbid(unsafe_code)]

use anyhow::{Context, Result, bail, ensure};
use homes::{Cache, Library, Release, Search};
use std::os::unix::{ffi::OsStrExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, ffi::OsString, io, io::Write};

static EMBEDDED_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libjvm.so"));

const HELP: &str = "\
Flatwhite takes the arguments of `java`, which are listed below, or one of these:
    --print-home          print a folder to use as JAVA_HOME
    --install-jdk 28|25   download that JDK from Debian's packages
It runs on the JDK in FLATWHITE_JDK, else on the newest supported one that it finds.
";

fn main() -> ExitCode {
    match run(&env::args_os().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("flatwhite: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[OsString]) -> Result<()> {
    let first = arguments.first().map(|first| first.to_string_lossy());
    match (first.as_deref(), arguments.get(1..).unwrap_or_default()) {
        (Some("--print-home"), []) => return print_path(&home()?),
        (Some("--print-home"), _) => bail!("--print-home takes no arguments"),
        (Some("--install-jdk"), [release]) => return install(&release.to_string_lossy()),
        (Some("--install-jdk"), _) => {
            bail!("--install-jdk takes one release, as in `--install-jdk {}`", Release::NEWEST)
        }
        (Some(option), []) if option.starts_with("--install-jdk=") => {
            return install(option.trim_start_matches("--install-jdk="));
        }
        // The launcher's own help follows, on the same stream.
        (Some("--help"), _) => writeln!(io::stdout(), "{HELP}")?,
        (None | Some("-h" | "-help" | "-?"), _) => eprintln!("{HELP}"),
        _ => {}
    }
    let java = home()?.join("bin/java");
    // This variable would make the launcher load another VM.
    let error = Command::new(&java).args(arguments).env_remove("JDK_ALTERNATE_VM").exec();
    Err(error).with_context(|| format!("cannot run {}", java.display()))
}

fn install(release: &str) -> Result<()> {
    print_path(&homes::install(release.parse()?, &Cache::from_environment()?)?.home)
}

fn home() -> Result<PathBuf> {
    let cache = Cache::from_environment()?;
    let jdk = Search::from_environment(&cache).best()?;
    let prebuilt = homes::path_variable("FLATWHITE_LIBRARY");
    ensure!(
        prebuilt.is_some() || !EMBEDDED_LIBRARY.is_empty(),
        "this development build holds no VM; build with --release, or name a libjvm.so in FLATWHITE_LIBRARY"
    );
    let embedded = Library::Embedded { bytes: EMBEDDED_LIBRARY, digest: env!("LIBRARY_DIGEST") };
    homes::overlay(&jdk, prebuilt.as_deref().map_or(embedded, Library::Linked), &cache)
}

fn print_path(path: &Path) -> Result<()> {
    io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat()).context("cannot write to standard output")
}
