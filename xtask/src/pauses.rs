//! Times the collections of `benches/Pauses.java` on Flatwhite and on HotSpot's parallel collector, by their own logs.
//!
//! A second table has Flatwhite's young pauses at a tenth of the live set, which they should not depend on.

use crate::bench::median;
use anyhow::{Context, Result, bail, ensure};
use homes::Release;
use std::path::Path;
use std::process::Command;
use xtask::{Profile, Target, java};

/// Each kind of pause with its milliseconds, in the program's order.
#[derive(Default)]
struct Pauses(Vec<(String, Vec<f64>)>);

pub fn run(profile: Profile, arguments: &[&str]) -> Result<()> {
    let (mut runs, mut live) = (3, 1024);
    let mut words = arguments.iter().flat_map(|word| word.splitn(2, '='));
    while let Some(name) = words.next() {
        let (option, least) = match name {
            "--runs" => (&mut runs, 1),
            "--live" => (&mut live, 10),
            _ => bail!("unknown option {name}"),
        };
        let number = words.next().and_then(|word| word.parse().ok()).filter(|&number: &usize| number >= least);
        *option = number.with_context(|| format!("{name} takes a whole number from {least} up"))?;
    }
    let jdk = xtask::jdk(Release::NEWEST)?;
    let home = Target::Host.home(jdk.release, &xtask::build_library(profile, Target::Host)?)?;
    java::assert_flatwhite(&home)?;
    let classes = java::compile(&jdk, &[xtask::workspace().join("benches/Pauses.java")], &[])?;

    let [mut ours, mut stock, mut smaller] = [(); 3].map(|()| Pauses::default());
    for _ in 0..runs {
        stock.read(&log_of(&jdk.home, &classes, live).context("HotSpot")?)?;
        ours.read(&log_of(&home, &classes, live).context("Flatwhite")?)?;
        smaller.read(&log_of(&home, &classes, live / 10).context("Flatwhite")?)?;
    }
    println!("| Pause with {live} MiB live | Flatwhite, ms | HotSpot, ms | Ratio |");
    ours.print_beside(&stock, "")?;
    println!("| Flatwhite's pause | {live} MiB live, ms | {} MiB live, ms | Ratio |", live / 10);
    ours.print_beside(&smaller, "Young")
}

fn log_of(home: &Path, classes: &Path, live: usize) -> Result<String> {
    let heap = 2 * live + 1024;
    let mut command = Command::new(home.join("bin/java"));
    command.args([format!("-Xms{heap}m"), format!("-Xmx{heap}m")]);
    command
        .args(["-Xmn512m", "-XX:+UseParallelGC", "-Xlog:gc", "-cp"])
        .arg(classes)
        .arg("Pauses")
        .arg(live.to_string());
    java::execute(&mut command)?.success()
}

impl Pauses {
    /// Adds the pauses that lie between the program's marks, and are of the kind that the title starts with.
    fn read(&mut self, log: &str) -> Result<()> {
        let mut open = None;
        for line in log.lines() {
            if let Some(title) = line.strip_prefix("begin ") {
                open = Some(title);
            } else if line == "end" {
                open = None;
            } else if let (Some(title), Some((_, pause))) = (open, line.split_once(" Pause "))
                && title.split(':').next() == pause.split(' ').next()
            {
                let millis = pause.rsplit(' ').next().and_then(|word| word.strip_suffix("ms")?.parse().ok());
                let millis = millis.with_context(|| format!("no time in the line {line:?}"))?;
                match self.0.iter_mut().find(|(known, _)| known == title) {
                    Some((_, times)) => times.push(millis),
                    None => self.0.push((title.to_owned(), vec![millis])),
                }
            }
        }
        Ok(())
    }

    /// Prints the medians of the pauses whose titles start with `prefix`.
    fn print_beside(&self, other: &Self, prefix: &str) -> Result<()> {
        let titles = |pauses: &Self| pauses.0.iter().map(|(title, _)| title.clone()).collect::<Vec<_>>();
        ensure!(!self.0.is_empty() && titles(self) == titles(other), "a log lacks some kind of pause");
        println!("|---|--:|--:|--:|");
        for ((title, ours), (_, theirs)) in
            self.0.iter().zip(&other.0).filter(|((title, _), _)| title.starts_with(prefix))
        {
            let (ours, theirs) = (median(ours.clone()), median(theirs.clone()));
            println!("| {title} | {ours:.2} | {theirs:.2} | {:.2} |", ours / theirs);
        }
        println!();
        Ok(())
    }
}
