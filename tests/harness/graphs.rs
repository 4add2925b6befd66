//! Checks what the compiler has made of a method, from the last graph that the program's run printed for it.

use anyhow::{Context, Result, ensure};
use homes::Cpu;
use xtask::Target;

/// A block that runs more often than this for each call is in a loop.
const LOOP_FREQUENCY: f32 = 2.0;

/// A line `// graph METHOD: COUNT TEXT`, perhaps followed by `in loops` or `on CPU`.
pub struct Expectation {
    method: String,
    count: usize,
    text: String,
    in_loops: bool,
}

impl Expectation {
    /// `None` if the line is for another CPU than that of the VM under test.
    pub fn parse(class: &str, words: &[String]) -> Result<Option<Self>> {
        let [method, count, text, rest @ ..] = words else { anyhow::bail!("a graph line has too few words") };
        let method = format!("{class}::{}", method.trim_end_matches(':'));
        let applies = match rest {
            [on, cpu] if on == "on" => cpu.parse::<Cpu>()? == Target::under_test()?.cpu()?,
            _ => true,
        };
        let expectation = Self { method, count: count.parse()?, text: text.clone(), in_loops: rest == ["in", "loops"] };
        Ok(applies.then_some(expectation))
    }

    pub fn flag(&self) -> String {
        format!("-XX:CompileCommand=print,{}", self.method)
    }

    pub fn check(&self, output: &str) -> Result<()> {
        let (_, rest) =
            output.rsplit_once(&format!("{} after order:\n", self.method)).context("it was not compiled")?;
        let graph = rest.split("\n\n").next().unwrap_or_default();
        let (mut is_in_loop, mut found) = (false, 0);
        for line in graph.lines() {
            match line.split_once(": frequency ") {
                Some((_, frequency)) => is_in_loop = frequency.parse::<f32>()? > LOOP_FREQUENCY,
                None => found += usize::from(line.contains(&self.text) && (is_in_loop || !self.in_loops)),
            }
        }
        ensure!(found == self.count, "{} has {found} of {}, not {}:\n{graph}", self.method, self.text, self.count);
        Ok(())
    }
}
