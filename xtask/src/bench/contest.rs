//! The two VMs that are compared. They run alternately, so that a change in the machine's load hits both, and every run
//! must give the same output.

use crate::options::Options;
use crate::process::{self, Cost};
use anyhow::{Context, Result, bail, ensure};
use homes::{Jdk, Release};
use std::path::{self, Path, PathBuf};
use std::{array, process::Command, time::Duration};
use xtask::{Profile, java};

/// What a run may take beyond the time that it is asked to. Only a hang reaches it.
const GRACE: Duration = Duration::from_secs(600);

pub struct Contest<'a> {
    pub options: &'a Options<'a>,
    pub jdk: Jdk,
    pub ours: Vm<'a>,
    pub baseline: Vm<'a>,
}

pub struct Vm<'a> {
    pub name: &'static str,
    pub home: PathBuf,
    pub flags: &'a [&'a str],
}

/// One run.
pub struct Sample<const FIGURES: usize> {
    pub answer: String,
    pub figures: [f64; FIGURES],
}

impl<'a> Contest<'a> {
    pub fn new(options: &'a Options<'a>, profile: Profile) -> Result<Self> {
        let (jdk, home) = match options.home {
            Some(home) => (xtask::jdk(options.release)?, given_home(home, options.release)?),
            None => xtask::checked_home(options.release, profile)?,
        };
        ensure!(!jdk.description.names_flatwhite(), "{} is no stock JDK", jdk.home.display());
        let baseline = match &options.baseline_flags[..] {
            [] => Vm { name: "HotSpot", home: jdk.home.clone(), flags: &options.hotspot_flags },
            flags => Vm { name: "Baseline", home: home.clone(), flags },
        };
        Ok(Self { options, jdk, ours: Vm { name: "Flatwhite", home, flags: &options.our_flags }, baseline })
    }

    pub fn runs(&self) -> u32 {
        self.options.runs.unwrap_or(3)
    }

    /// The median of each figure, ours first.
    pub fn medians<const N: usize>(&self, sample: impl FnMut(&Vm) -> Result<Sample<N>>) -> Result<[[f64; N]; 2]> {
        medians(self.runs(), [&self.ours, &self.baseline], sample)
    }
}

fn given_home(folder: &str, release: Release) -> Result<PathBuf> {
    let found = Jdk::open(Path::new(folder)).with_context(|| format!("--home is {folder}"))?.release;
    ensure!(found == release, "{folder} is JDK {found}, so add --jdk {found}");
    let home = path::absolute(folder)?;
    java::assert_flatwhite(&home).map(|()| home)
}

impl Vm<'_> {
    /// `java` with the flags of both VMs, and then this one's.
    pub fn java(&self, shared_flags: &[&str]) -> Command {
        let mut command = Command::new(self.home.join("bin/java"));
        java::isolate(&mut command).args(shared_flags).args(self.flags);
        command
    }
}

/// The output and cost of a command that has to succeed and print something, and is asked to run for `seconds`.
pub fn output(command: &mut Command, seconds: f64) -> Result<(String, Cost)> {
    let (outcome, cost) = process::measure(command, GRACE + Duration::from_secs_f64(seconds))?;
    ensure!(outcome.status.success(), "{}\n{}", outcome.status, process::last_lines(&outcome));
    ensure!(!outcome.stdout.trim().is_empty(), "it printed nothing\n{}", process::last_lines(&outcome));
    Ok((outcome.stdout, cost))
}

/// The results of each side. The last side starts, and the order is reversed in every other round.
pub fn take_turns<T>(runs: u32, mut run: impl FnMut(usize) -> Result<T>) -> Result<[Vec<T>; 2]> {
    let mut results = [Vec::new(), Vec::new()];
    for round in 0..runs {
        for side in if round % 2 == 0 { [1, 0] } else { [0, 1] } {
            results[side].push(run(side)?);
        }
    }
    Ok(results)
}

/// The median of each figure on each VM. The first answer of the last VM is the right one.
pub fn medians<const N: usize>(
    runs: u32,
    vms: [&Vm; 2],
    mut sample: impl FnMut(&Vm) -> Result<Sample<N>>,
) -> Result<[[f64; N]; 2]> {
    let mut expected = None;
    let samples = take_turns(runs, |side| {
        let checked = sample(vms[side]).and_then(|Sample { answer, figures }| {
            agree(expected.get_or_insert_with(|| answer.clone()), &answer).map(|()| figures)
        });
        checked.context(vms[side].name)
    })?;
    Ok(samples.map(|side| array::from_fn(|figure| median(side.iter().map(|sample| sample[figure]).collect()))))
}

/// Fails with the first line that differs.
pub fn agree(expected: &str, actual: &str) -> Result<()> {
    let (mut expected, mut actual) = (expected.split_inclusive('\n'), actual.split_inclusive('\n'));
    for line in 1.. {
        match (expected.next().unwrap_or_default(), actual.next().unwrap_or_default()) {
            ("", "") => break,
            (expected, actual) if expected != actual => {
                bail!("line {line} of the output is {actual:?}, not {expected:?}")
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives these answers in turn, each with its position as its figure.
    fn play(answers: &[&str]) -> Result<[[f64; 1]; 2]> {
        let [ours, theirs] = ["ours", "theirs"].map(|name| Vm { name, home: PathBuf::new(), flags: &[] });
        let mut turns =
            answers.iter().zip(0..).map(|(&answer, at)| Sample { answer: answer.into(), figures: [at.into()] });
        medians(answers.len() as u32 / 2, [&ours, &theirs], |_| Ok(turns.next().unwrap()))
    }

    #[test]
    fn the_sides_alternate() {
        // Ours has the turns 1, 2 and 5, and theirs 0, 3 and 4.
        assert_eq!(play(&["same"; 6]).unwrap(), [[2.0], [3.0]]);
    }

    #[test]
    fn a_late_difference_fails_and_names_its_side_and_line() {
        let error = play(&["a\nb", "a\nb", "a\nc", "a\nb"]).unwrap_err();
        assert_eq!(format!("{error:#}"), r#"ours: line 2 of the output is "c", not "b""#);
    }

    #[test]
    fn a_missing_or_extra_line_differs() {
        assert!(agree("a\nb\n", "a\n").is_err() && agree("a\n", "a\n\n").is_err());
    }

    #[test]
    fn a_silent_or_failing_command_has_no_output() {
        let run = |script| output(Command::new("sh").args(["-c", script]), 0.0).ok().map(|(text, _)| text);
        assert_eq!(["echo a", "echo", "echo a; exit 1"].map(run), [Some("a\n".to_owned()), None, None]);
    }

    #[test]
    fn an_even_number_of_samples_has_its_median_between_two() {
        assert_eq!(median(vec![9.0, 1.0, 4.0, 2.0]), 3.0);
    }
}
