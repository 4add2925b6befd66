//! Times whole runs of the programs in `benches/startup` on Flatwhite and on HotSpot, which uses its class data sharing.
//!
//! A *first* run finds an empty cache, and fills it. All runs of a program must print the same.

use crate::bench::median;
use anyhow::{Context, Result, bail, ensure};
use homes::{Cache, Release};
use std::io::read_to_string;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;
use xtask::{Profile, Target, java};

struct Sample {
    output: String,
    millis: f64,
    mebibytes: f64,
}

pub fn run(profile: Profile, arguments: &[&str]) -> Result<()> {
    let runs = match arguments.iter().flat_map(|word| word.splitn(2, '=')).collect::<Vec<_>>()[..] {
        [] => 31,
        ["--runs", runs] => {
            runs.parse().ok().filter(|&runs| runs > 0).context("--runs takes a whole number from 1 up")?
        }
        _ => bail!("the only option is --runs N"),
    };
    let jdk = xtask::jdk(Release::NEWEST)?;
    let home = Target::Host.home(jdk.release, &xtask::build_library(profile, Target::Host)?)?;
    java::assert_flatwhite(&home)?;
    let sources = java::sources_under(&xtask::workspace().join("benches/startup"))?;
    let classes = java::compile(&jdk, &sources, &[])?;

    println!("| startup | First run, ms | Flatwhite, ms | HotSpot, ms | Speed | Flatwhite, MiB | HotSpot, MiB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for name in sources.iter().map(|source| java::main_class(source)) {
        let mut samples = [(); 3].map(|()| Vec::new());
        for _ in 0..runs {
            let cache = tempfile::tempdir()?;
            for (side, home) in samples.iter_mut().zip([&home, &home, &jdk.home]) {
                side.push(sample(home, cache.path(), &classes, &name)?);
            }
        }
        let expected = &samples[2][0].output;
        ensure!(samples.iter().flatten().all(|it| it.output == *expected), "{name} did not always print {expected:?}");
        let medians = |of: fn(&Sample) -> f64| samples.each_ref().map(|side| median(side.iter().map(of).collect()));
        let ([first, ours, stock], [_, our_memory, stock_memory]) =
            (medians(|it| it.millis), medians(|it| it.mebibytes));
        let speed = stock / ours;
        println!("| {name} | {first:.1} | {ours:.1} | {stock:.1} | {speed:.2} | {our_memory:.1} | {stock_memory:.1} |");
    }
    Ok(())
}

fn sample(home: &Path, cache: &Path, classes: &Path, name: &str) -> Result<Sample> {
    let mut command = Command::new(home.join("bin/java"));
    java::isolate(&mut command).env(Cache::VARIABLE, cache).stdout(Stdio::piped()).arg("-cp").arg(classes).arg(name);
    let start = Instant::now();
    let mut child = command.spawn()?;
    let output = read_to_string(child.stdout.take().expect("it is piped"))?;
    let end = child.wait4()?;
    let millis = start.elapsed().as_secs_f64() * 1e3;
    ensure!(end.status.success(), "{name} failed on {}: {}", home.display(), end.status);
    Ok(Sample { output, millis, mebibytes: end.rusage.maxrss as f64 / f64::from(1 << 20) })
}
