//! Checks what the compiler has made of a method, from the last graph that the program's run printed for it.
//!
//! A check counts nodes by name. A name that the IR does not have is an error, so no check passes because a node was renamed.

use anyhow::{Context, Result, bail, ensure};
use compiler::ir::Op;
use homes::Cpu;
use xtask::Target;

/// A block that runs more often than this for each call is in a loop.
const LOOP_FREQUENCY: f32 = 2.0;

/// A line `// graph METHOD: COUNT NAMES`, perhaps followed by `in loops` or `on CPU`. A `|` separates the names.
pub struct Expectation {
    method: String,
    /// `None` stands for `some`: any number but zero.
    count: Option<usize>,
    /// A name without a dot, such as `Binary`, includes all that add one to it.
    names: Vec<String>,
    in_loops: bool,
}

impl Expectation {
    /// `None` if the line is for another CPU than that of the VM under test.
    pub fn parse(class: &str, words: &[String]) -> Result<Option<Self>> {
        let [method, count, names, rest @ ..] = words else { bail!("{class} has a graph line with too few words") };
        let method = format!("{class}::{}", method.trim_end_matches(':'));
        let (names, known): (Vec<String>, _) = (names.split('|').map(str::to_owned).collect(), Op::final_names());
        if let Some(unknown) = names.iter().find(|name| !known.contains(name)) {
            bail!("the graph line of {method} counts `{unknown}`, but no node of a finished graph has that name");
        }
        let in_loops = rest == ["in", "loops"];
        let applies = match rest {
            [on, cpu] if on == "on" => cpu.parse::<Cpu>()? == Target::under_test()?.cpu()?,
            _ if in_loops || rest.is_empty() => true,
            _ => bail!("the graph line of {method} ends in `{}`, not `in loops` or `on CPU`", rest.join(" ")),
        };
        Ok(applies.then_some(Self {
            method,
            count: (count != "some").then(|| count.parse()).transpose()?,
            names,
            in_loops,
        }))
    }

    pub fn flag(&self) -> String {
        format!("-XX:CompileCommand=print,{}", self.method)
    }

    pub fn check(&self, output: &str) -> Result<()> {
        let (_, rest) =
            output.rsplit_once(&format!("{} after order:\n", self.method)).context("it was not compiled")?;
        let graph = rest.split("\n\n").next().unwrap_or_default();
        let (nodes, known) = (nodes(graph)?, Op::final_names());
        ensure!(nodes.iter().any(|node| known.iter().any(|name| name == node.0)), "no node was found in:\n{graph}");
        let is_named = |node: &str| self.names.iter().any(|name| name == node || node.split('.').next() == Some(name));
        let found =
            nodes.iter().filter(|&&(node, is_in_loop)| is_named(node) && (is_in_loop || !self.in_loops)).count();
        let names = self.names.join("|");
        let wanted = self.count.map_or("some".to_owned(), |count| count.to_string());
        ensure!(
            self.count.map_or(found > 0, |count| found == count),
            "{} has {found} of {names}, not {wanted}:\n{graph}",
            self.method
        );
        Ok(())
    }
}

/// The name of each node of a printed graph, and whether it is in a loop.
fn nodes(graph: &str) -> Result<Vec<(&str, bool)>> {
    let (mut nodes, mut is_in_loop) = (Vec::new(), false);
    for line in graph.lines() {
        if !line.starts_with(' ') {
            let frequency = line.split_once(": frequency ").map_or("1", |(_, frequency)| frequency);
            is_in_loop = frequency.parse::<f32>()? > LOOP_FREQUENCY;
        } else if !line.trim_start().starts_with("state ") {
            let operation = line.split_once(" = ").map_or(line, |(_, operation)| operation);
            nodes.extend(operation.split_whitespace().next().map(|name| (name, is_in_loop)));
        }
    }
    Ok(nodes)
}
