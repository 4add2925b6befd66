//! `cargo xtask hotspot-options`: asks each supported build of HotSpot which options it takes, and writes the lists
//! that `crates/jdk/src/options/hotspot.rs` includes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};
use homes::{Cpu, Release};
use xtask::{Target, java};

const FOLDER: &str = "crates/jdk/src/options/hotspot";
const HEADER: &str = "# Written by `cargo xtask hotspot-options`.";

#[derive(Default)]
struct Lists {
    /// By name: the columns of type, kind and initial value, and the builds that list the flag.
    flags: BTreeMap<String, (String, Vec<String>)>,
    /// The columns of flags that are accepted, but not listed: aliases and obsolete ones.
    unlisted: BTreeMap<String, String>,
    log_tags: BTreeSet<String>,
    compile_commands: BTreeSet<String>,
}

pub fn run() -> Result<()> {
    let mut lists = Lists::default();
    // Where builds differ in a flag's type or value, the first one counts.
    for release in Release::ALL.into_iter().rev() {
        for cpu in [Cpu::X86_64, Cpu::Aarch64] {
            lists.add(release, cpu).with_context(|| format!("cannot ask HotSpot {release} for {cpu}"))?;
        }
    }
    let builds = 2 * Release::ALL.len();
    let mut rows = lists.unlisted;
    rows.extend(lists.flags.into_iter().map(|(name, (columns, listed_by))| {
        (name, format!("{columns}\t{}", if listed_by.len() == builds { "all".into() } else { listed_by.join(" ") }))
    }));
    let flags = rows.iter().map(|(name, columns)| format!("{name}\t{columns}"));
    write("flags.tsv", "Name, type, kind, initial value, builds that list it.", flags)?;
    write("log-tags.txt", "The tags of -Xlog.", lists.log_tags)?;
    write("compile-commands.txt", "The verbs of -XX:CompileCommand.", lists.compile_commands)
}

fn write(file: &str, about: &str, rows: impl IntoIterator<Item = String>) -> Result<()> {
    let text: String = [format!("{HEADER} {about}")].into_iter().chain(rows).map(|row| row + "\n").collect();
    Ok(fs::write(xtask::workspace().join(FOLDER).join(file), text)?)
}

impl Lists {
    fn add(&mut self, release: Release, cpu: Cpu) -> Result<()> {
        let target = Target::of(cpu)?;
        let scratch = tempfile::tempdir()?;
        let ask = |options: &[&str]| -> Result<java::Outcome> {
            let mut command = target.stock_java(release)?.1;
            java::execute(command.current_dir(&scratch).args(["-Xint", "-Xmx32m"]).args(options).arg("-version"))
        };

        // `PrintFlagsInitial` gives values that do not depend on this machine, but leaves locked flags out.
        let initial = ask(&["-XX:+PrintFlagsInitial"])?.success()?;
        let unlocking = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions"];
        let unlocked = ask(&[unlocking[0], unlocking[1], "-XX:+PrintFlagsFinal"])?.success()?;
        let mut names = BTreeSet::new();
        for (name, columns) in initial.lines().chain(unlocked.lines()).filter_map(parse_row) {
            if names.insert(name) {
                self.flags.entry(name.into()).or_insert((columns, Vec::new())).1.push(format!("{release}-{cpu}"));
            }
        }

        // HotSpot lists neither aliases nor obsolete flags, but it warns of each. So it is offered all names in its library.
        let library = fs::read(target.stock_java(release)?.0.home.join("lib/server/libjvm.so"))?;
        let offers: String = names_in(&library).difference(&names).map(|name| format!("-XX:+{name}\n")).collect();
        fs::write(scratch.path().join("offers"), offers)?;
        let warnings = ask(&["-XX:+IgnoreUnrecognizedVMOptions", "-XX:VMOptionsFile=offers"])?;
        self.unlisted.extend(warnings.stderr.lines().filter_map(parse_warning));
        warnings.success()?;

        let help = ask(&["-Xlog:help"])?.success()?;
        let tags = lines_after(&help, "Available log tags:").next().context("no log tags")?;
        self.log_tags.extend(tags.split(',').map(|tag| tag.trim().to_owned()));

        let help = ask(&["-XX:CompileCommand=help"])?.success()?;
        let verbs = lines_after(&help, "All available options:").map_while(|line| line.split_whitespace().next());
        self.compile_commands.extend(verbs.map(str::to_ascii_lowercase));
        Ok(())
    }
}

fn lines_after<'a>(text: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    text.lines().skip_while(move |line| !line.starts_with(heading)).skip(1)
}

/// From `bool Name = value {kind} {origin}`.
fn parse_row(line: &str) -> Option<(&str, String)> {
    let (declaration, rest) = line.split_once(" = ")?;
    let (ty, name) = declaration.trim().split_once(' ')?;
    let (value, rest) = rest.split_once('{')?;
    Some((name, format!("{ty}\t{}\t{}", rest.split_once('}')?.0, value.trim())))
}

fn parse_warning(line: &str) -> Option<(String, String)> {
    let word_after = |start| line.split_once(start)?.1.split([' ', ';']).next();
    match word_after("Ignoring option ") {
        Some(name) => Some((name.into(), "obsolete".into())),
        None => Some((word_after("warning: Option ")?.into(), format!("alias\t\t{}", word_after("Use option ")?))),
    }
}

/// The C strings that could name a flag. A linker may store one as the end of another.
fn names_in(library: &[u8]) -> BTreeSet<&str> {
    let strings = library.split(|&byte| byte == 0);
    let words = strings.filter_map(|text| text.rsplit(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next());
    let words = words.filter_map(|word| str::from_utf8(word).ok()).filter(|word| !word.starts_with("_Z"));
    let endings = words.flat_map(|word| word.match_indices(char::is_uppercase).map(|(at, _)| &word[at..]));
    endings.filter(|name| (4..60).contains(&name.len())).collect()
}
