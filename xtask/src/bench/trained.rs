//! Times javac, and a Spring Boot service to its first answer, beside a HotSpot that its user has tuned.
//!
//! HotSpot gets an AOT cache from a training run, and runs with and without its second compiler. Flatwhite gets no flag, and
//! is timed from its third run on.

use super::contest::{self, Contest};
use super::table::{Column, Table};
use super::workloads::Workload;
use super::{apps, software, stacks};
use crate::process;
use anyhow::{Result, ensure};
use homes::Cache;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use xtask::java;

const RUNS: u32 = 5;
const TIME_LIMIT: Duration = Duration::from_secs(300);
const POLLING: Duration = Duration::from_millis(5);

const TRAINING: [&str; 1] = ["-XX:AOTCacheOutput=trained.aot"];
/// The mode makes HotSpot fail if it cannot use the cache.
const TRAINED: [&str; 3] = ["-XX:AOTCache=trained.aot", "-XX:AOTMode=on", "-XX:TieredStopAtLevel=1"];

/// Runs the program with a `java` command that has its flags, and gives the seconds.
type Program = Box<dyn Fn(&mut Command) -> Result<f64>>;
type Preparation = fn(&Contest, &Path) -> Result<Program>;

pub fn run(contest: &Contest) -> Result<()> {
    let columns = [
        ("First run, s", Column::Figure(2)),
        ("Flatwhite, s", Column::Figure(2)),
        ("Trained HotSpot, s", Column::Figure(2)),
        ("With C1 alone, s", Column::Figure(2)),
        ("Time over the faster", Column::Ratio),
    ];
    let mut table = Table::start("trained", &columns);
    for (name, prepare) in [("javac", javac as Preparation), ("Spring Boot", spring_boot)] {
        table.add(name, compare(contest, prepare));
    }
    table.end()
}

fn compare(contest: &Contest, prepare: Preparation) -> Result<[f64; 5]> {
    let scratch = tempfile::tempdir()?;
    let program = prepare(contest, scratch.path())?;
    let time = |vm: &contest::Vm, flags: &[&str]| {
        program(vm.java(flags).current_dir(&scratch).env(Cache::VARIABLE, scratch.path().join("cache")))
    };
    time(&contest.baseline, &TRAINING)?;
    let first = time(&contest.ours, &[])?;
    time(&contest.ours, &[])?;
    let sides = [(&contest.ours, &[][..]), (&contest.baseline, &TRAINED[..2]), (&contest.baseline, &TRAINED)];
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..contest.options.runs.unwrap_or(RUNS) {
        for ((vm, flags), samples) in sides.iter().zip(&mut samples) {
            samples.push(time(vm, flags)?);
        }
    }
    let [ours, tiered, c1] = samples.map(contest::median);
    Ok([first, ours, tiered, c1, ours / tiered.min(c1)])
}

fn succeed(command: &mut Command) -> Result<f64> {
    let (outcome, cost) = process::measure(command, TIME_LIMIT)?;
    ensure!(outcome.status.success(), "{}\n{}", outcome.status, process::last_lines(&outcome));
    Ok(cost.wall_seconds)
}

/// The compilation that the workload `javac` has.
fn javac(contest: &Contest, folder: &Path) -> Result<Program> {
    let archive = Workload::prepare(contest, apps::SUITE, "javac")?.root.join("usr/lib/jvm/openjdk-25/lib/src.zip");
    let mut jar = Command::new(contest.jdk.tool("jar"));
    succeed(jar.current_dir(folder).arg("xf").arg(archive).arg("java.xml/com/sun/org/apache/bcel/"))?;
    let sources = software::matching(folder, "java.xml/**/*.java")?;
    Ok(Box::new(move |java| {
        java.args(["-m", "jdk.compiler/com.sun.tools.javac.Main", "-g", "-nowarn", "-proc:none", "-d", "out"]);
        succeed(java.args(["--patch-module", "java.xml=java.xml"]).args(&sources))
    }))
}

/// The service of the stack `spring-boot`, without its agent. It is extracted, since an AOT cache has no class of a nested jar.
fn spring_boot(contest: &Contest, folder: &Path) -> Result<Program> {
    let jar = Workload::prepare(contest, stacks::SUITE, "spring-boot")?.root.join("app.jar");
    let mut extraction = Command::new(contest.jdk.tool("java"));
    succeed(extraction.current_dir(folder).args(["-Djarmode=tools", "-jar"]).arg(jar).arg("extract"))?;
    Ok(Box::new(|java| {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        java.args(["-jar", "app/app.jar", "--server.address=127.0.0.1", &format!("--server.port={port}")]);
        let start = Instant::now();
        let mut server = java::isolate(java).stdout(Stdio::null()).spawn()?;
        while !is_healthy(port).unwrap_or(false) && start.elapsed() < TIME_LIMIT && server.try_wait()?.is_none() {
            std::thread::sleep(POLLING);
        }
        let (time, is_alive) = (start.elapsed(), server.try_wait()?.is_none());
        if is_alive {
            succeed(Command::new("sh").args(["-c", &format!("kill {}", server.id())]))?;
        }
        let status = server.wait()?;
        ensure!(is_alive && time < TIME_LIMIT, "the service never answered: {status}");
        Ok(time.as_secs_f64())
    }))
}

fn is_healthy(port: u16) -> std::io::Result<bool> {
    let (mut connection, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, port))?, String::new());
    connection.set_read_timeout(Some(TIME_LIMIT))?;
    connection.write_all(b"GET /actuator/health HTTP/1.0\r\n\r\n")?;
    connection.read_to_string(&mut answer)?;
    Ok(answer.starts_with("HTTP/1.1 200"))
}
