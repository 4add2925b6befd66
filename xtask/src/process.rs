//! Runs a command and measures what it costs. Nothing in the command's process group outlives the run.

use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};
use wait4::Wait4;
use xtask::java::{self, Outcome};

/// Leads the process group, and kills it when its input closes: after the run, at the time limit, or when this
/// process dies. The terminal's Ctrl-C does not reach another group, so the last case needs it.
const WATCHDOG: &str = "echo; read -r _; kill -s KILL 0";

/// Counts the command and all the processes that it waited for.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    /// The peak resident size of the largest process.
    pub mebibytes: f64,
}

/// Fails only if the command cannot start or passes the limit.
pub fn measure(command: &mut Command, limit: Duration) -> Result<(Outcome, Cost)> {
    let mut watchdog = Command::new("sh");
    let mut watchdog =
        watchdog.args(["-c", WATCHDOG]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // Its start must not compete with the command's.
    watchdog.stdout.take().expect("it is piped").read_exact(&mut [0])?;
    let (finish, finished) = mpsc::channel::<()>();
    command.process_group(watchdog.id().try_into()?);
    let timer = thread::spawn(move || {
        let is_late = finished.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
        // Waiting closes its input.
        watchdog.wait().map(|_| is_late)
    });

    let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(err.try_clone()?);
    let start = Instant::now();
    let end = command.spawn().and_then(|mut child| child.wait4());
    let wall_seconds = start.elapsed().as_secs_f64();
    drop(finish);
    let is_late = timer.join().expect("the timer does not panic")?;

    let end = end.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let outcome = Outcome { status: end.status, stdout: java::contents(out)?, stderr: java::contents(err)? };
    ensure!(!is_late, "still running after {limit:?}\n{}", last_lines(&outcome));
    let cpu_seconds = (end.rusage.utime + end.rusage.stime).as_secs_f64();
    Ok((outcome, Cost { wall_seconds, cpu_seconds, mebibytes: end.rusage.maxrss as f64 / f64::from(1 << 20) }))
}

/// The ends of both streams, where the cause of a failure is.
pub fn last_lines(outcome: &Outcome) -> String {
    let ends =
        [&outcome.stdout, &outcome.stderr].map(|text| text.lines().skip(text.lines().count().saturating_sub(20)));
    ends.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGES: Duration = Duration::from_secs(300);

    fn shell(script: &str, limit: Duration) -> Result<(Outcome, Cost)> {
        measure(Command::new("sh").args(["-c", script]), limit)
    }

    #[test]
    fn a_run_gives_its_streams_status_and_cost() {
        let (outcome, cost) = shell("echo out; echo err >&2; sleep 0.1; exit 3", AGES).unwrap();
        assert_eq!((&*outcome.stdout, &*outcome.stderr, outcome.status.code()), ("out\n", "err\n", Some(3)));
        assert!(cost.wall_seconds >= 0.1 && cost.mebibytes > 0.0, "{cost:?}");
    }

    #[test]
    fn a_hang_ends_at_the_limit() {
        let error = shell("sleep 300", Duration::from_millis(50)).unwrap_err();
        assert!(error.to_string().starts_with("still running"), "{error}");
    }

    #[test]
    fn what_a_command_leaves_behind_is_ended() {
        let orphan = shell("sleep 600 & echo $!", AGES).unwrap().0.stdout;
        let state = || std::fs::read_to_string(format!("/proc/{}/stat", orphan.trim()));
        let start = Instant::now();
        while state().is_ok_and(|state| !state.contains(") Z ")) {
            assert!(start.elapsed() < AGES, "process {orphan} still runs");
            thread::sleep(Duration::from_millis(10));
        }
    }
}
