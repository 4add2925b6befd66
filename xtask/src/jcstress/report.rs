//! Reads what the harness writes. Its exit code is not enough: that is 0 when it skips a test, or runs none.

use anyhow::{Context, Result, ensure};

/// Holds the tests of the run itself, which are always chosen.
const CONTROLS: &str = "model.Controls.";
pub const RACY_TEST: &str = "model.Controls.SeesRaces";
const SUMMARY: &str = "RUN RESULTS:";
/// Starts the line of a test's label and name, which its outcomes and messages follow.
const LEADER: &str = "\n..";

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    /// What the harness says of each test that did not pass.
    pub failures: Vec<String>,
    pub samples: u64,
    /// How often `RACY_TEST` had its interesting outcome.
    pub races: u64,
}

/// The listed tests that have any of `parts` in their name, or all if there are no parts.
pub fn chosen<'a>(list: &'a str, parts: &[&str]) -> Result<Vec<&'a str>> {
    let tests = list.lines().map(|line| listed_name(line).with_context(|| format!("no test's name in {line:?}")));
    let mut tests = tests.collect::<Result<Vec<_>>>()?;
    for part in parts {
        ensure!(tests.iter().any(|test| test.contains(part)), "no test has {part} in its name");
    }
    tests.retain(|test| parts.is_empty() || test.starts_with(CONTROLS) || parts.iter().any(|part| test.contains(part)));
    Ok(tests)
}

/// A line starts with `JCTEST`, and then the name as its length, `S` and its text.
fn listed_name(line: &str) -> Option<&str> {
    let (length, rest) = line.strip_prefix("JCTEST")?.split_once('S')?;
    rest.get(..length.parse().ok()?)
}

/// A test passes if the summary calls it OK, and it has samples.
pub fn judge(output: &str, tests: &[&str]) -> Result<Verdict> {
    let (_, summary) = output.rsplit_once(SUMMARY).context("the harness ran no test")?;
    let mut verdict = Verdict::default();
    for &test in tests {
        let mut sections = summary.split(LEADER).map(|section| section.trim_start_matches(['.', ' ']).trim_end());
        let is_its = |section: &&str| section.lines().next().and_then(|line| line.rsplit(' ').next()) == Some(test);
        let Some(section) = sections.find(is_its) else {
            verdict.failures.push(format!("[NOT RUN] {test}"));
            continue;
        };
        let outcomes = || section.lines().filter_map(outcome);
        let samples: u64 = outcomes().map(|(count, _)| count).sum();
        if !section.starts_with("[OK]") || samples == 0 {
            verdict.failures.push(section.to_owned());
        }
        verdict.samples += samples;
        if test == RACY_TEST {
            verdict.races = outcomes().filter(|&(_, grade)| grade == "Interesting").map(|(count, _)| count).sum();
        }
    }
    Ok(verdict)
}

/// The count and the grade in a row such as `0, 0  476,581  6.31%  Interesting  A description`.
fn outcome(row: &str) -> Option<(u64, &str)> {
    let (before, after) = row.split_once('%')?;
    let count = before.split_whitespace().nth_back(1)?.replace(',', "").parse().ok()?;
    Some((count, after.split_whitespace().next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "
.......... [OK] model.A.OnlyBeforeTheSummary
       1  5  100.00%  Acceptable  Fine
RUN RESULTS:
  Interesting tests: 1 matching test results.

.......... [OK] model.Controls.SeesRaces

  RESULT    SAMPLES     FREQ       EXPECT  DESCRIPTION
    0, 0      1,200    6.31%  Interesting  A load passed a store
    1, 1         39   <0.01%   Acceptable  Some interleaving

...... [FAILED] model.A.Torn
      -1  1  100.00%  Forbidden  Torn
.... [VM ERROR] model.A.Crashed
..... [SKIPPED] model.A.Skipped
.......... [OK] model.A.Empty
       1  0  0.00%  Acceptable  Fine
";

    #[test]
    fn samples_and_races_are_counted() {
        assert_eq!(judge(OUTPUT, &[RACY_TEST]).unwrap(), Verdict { failures: Vec::new(), samples: 1239, races: 1200 });
    }

    #[test]
    fn all_but_a_pass_with_samples_fails() {
        for (name, label) in [
            ("Torn", "FAILED"),
            ("Crashed", "VM ERROR"),
            ("Skipped", "SKIPPED"),
            ("Empty", "OK"),
            ("OnlyBeforeTheSummary", "NOT RUN"),
        ] {
            let test = format!("model.A.{name}");
            let failures = judge(OUTPUT, &[&test]).unwrap().failures;
            assert!(failures[0].starts_with(&format!("[{label}] {test}")), "{failures:?}");
        }
        assert!(judge("FATAL: No matching tests.", &[RACY_TEST]).is_err());
    }

    #[test]
    fn the_controls_are_always_chosen() {
        let list = "JCTEST24Smodel.Controls.SeesRaces1Sx\nJCTEST9Smodel.A.B1Sx\nJCTEST9Smodel.C.D1Sx\n";
        assert_eq!(chosen(list, &["C.D"]).unwrap(), [RACY_TEST, "model.C.D"]);
        assert_eq!(chosen(list, &[]).unwrap().len(), 3);
        assert!(chosen(list, &["C.D", "Absent"]).is_err());
    }
}
