//! The command line of the chores that run programs on the VM. Each gives its own default to what is `None`.

use anyhow::{Context, Result, bail, ensure};
use homes::Release;
use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

#[derive(Debug, PartialEq)]
pub struct Options<'a> {
    pub release: Release,
    pub runs: Option<u32>,
    pub seconds: Option<f64>,
    pub live_mebibytes: Option<u32>,
    pub our_flags: Vec<&'a str>,
    /// With any, the other side is Flatwhite with these in place of HotSpot.
    pub baseline_flags: Vec<&'a str>,
    pub hotspot_flags: Vec<&'a str>,
    /// A home to measure in place of a new build.
    pub home: Option<&'a str>,
    pub names: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// Takes `--name value` and `--name=value`, for the options in `accepted`.
    pub fn parse(arguments: &[&'a str], accepted: &[&str]) -> Result<Self> {
        let mut options = Self {
            release: Release::NEWEST,
            runs: None,
            seconds: None,
            live_mebibytes: None,
            our_flags: Vec::new(),
            baseline_flags: Vec::new(),
            hotspot_flags: Vec::new(),
            home: None,
            names: Vec::new(),
        };
        let mut words = arguments.iter().copied();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                options.names.push(word);
                continue;
            }
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            ensure!(accepted.contains(&name), "unknown option {name}; there are {}", accepted.join(", "));
            let value = attached.or_else(|| words.next()).with_context(|| format!("{name} needs a value"))?;
            match name {
                "--jdk" => options.release = value.parse()?,
                "--runs" => options.runs = Some(number(name, value, 1..=10_000)?),
                "--seconds" => options.seconds = Some(number(name, value, 0.0..=3600.0)?),
                "--live" => options.live_mebibytes = Some(number(name, value, 10..=1 << 20)?),
                "--flag" => options.our_flags.push(value),
                "--beside" => options.baseline_flags.push(value),
                "--hotspot" => options.hotspot_flags.push(value),
                "--home" => options.home = Some(value),
                _ => bail!("unknown option {name}"),
            }
        }
        Ok(options)
    }
}

fn number<T: FromStr + PartialOrd + Display>(name: &str, text: &str, range: RangeInclusive<T>) -> Result<T> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("{name} takes a number from {} to {}, not {text}", range.start(), range.end()))
}

/// Seconds as the whole milliseconds that the Java programs take.
pub fn millis(seconds: f64) -> String {
    (seconds * 1e3).round().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACCEPTED: [&str; 4] = ["--jdk", "--runs", "--seconds", "--flag"];

    #[test]
    fn values_may_be_attached_or_follow() {
        let words = ["Fft", "--runs", "7", "--jdk=25", "--flag=-Da=b", "--flag", "-Xint", "h2"];
        let options = Options::parse(&words, &ACCEPTED).unwrap();
        assert_eq!((options.release, options.runs, options.seconds), (Release::Jdk25, Some(7), None));
        assert_eq!((options.our_flags, options.names), (vec!["-Da=b", "-Xint"], vec!["Fft", "h2"]));
    }

    #[test]
    fn an_error_names_its_cause() {
        for (word, cause) in [
            ("--runs", "--runs needs a value"),
            ("--runs=0", "from 1 to"),
            ("--seconds=NaN", "not NaN"),
            ("--jdk=17", "JDK 17 is not supported"),
            ("--live=64", "unknown option --live"),
        ] {
            let error = Options::parse(&[word], &ACCEPTED).unwrap_err().to_string();
            assert!(error.contains(cause), "{word}: {error}");
        }
    }
}
