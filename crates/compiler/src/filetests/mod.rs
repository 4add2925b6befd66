//! File tests of the passes, which run without a VM. `docs/compiler.md` describes their format.
//!
//! Each file `filetests/PASS/*.ir` of the crate has a graph, and what the pass of that name must make of it. To rewrite
//! the expectations, run `UPDATE_EXPECT=1 cargo test -p compiler --lib filetests`.

mod labels;
mod mock;
mod operations;
mod reader;
mod symbols;
mod text_form;
mod tokens;

use crate::Options;
use crate::cache::Cache;
use crate::ir::verify::verify;
use crate::ir::{Graph, Op};
use crate::passes::{PASSES, Pass};
use crate::unit::Unit;
use reader::{read_declarations, read_graph};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

const UPDATE: &str = "UPDATE_EXPECT";
/// The expected graph follows this line.
const EXPECT: &str = "\n--- expect\n";
/// A file that ends in this line says that the pass must not act. No update changes that.
const UNCHANGED: &str = "\n--- unchanged\n";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[test]
fn passes_give_the_expected_graphs() {
    let may_update = std::env::var_os(UPDATE).is_some_and(|value| value == "1");
    let mut failures = Vec::new();
    for folder in entries(&root()) {
        let pass = PASSES.iter().find(|pass| folder.ends_with(pass.name));
        let pass = pass.unwrap_or_else(|| panic!("{} is named after no pass", folder.display()));
        for file in entries(&folder) {
            let outcome = std::panic::catch_unwind(|| run_file(pass, &file, may_update));
            let problem = outcome.unwrap_or_else(|_| Err("panicked, as printed above".into())).err();
            failures.extend(problem.map(|problem| format!("{}: {problem}", file.display())));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_pass_has_a_file_in_which_it_acts() {
    for pass in PASSES {
        let folder = root().join(pass.name);
        let acts = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains(EXPECT));
        assert!(folder.is_dir() && entries(&folder).iter().any(acts), "{} needs a test", folder.display());
    }
}

#[test]
fn a_file_fails_unless_the_pass_does_what_it_says() {
    let (foldable, folded) =
        ("// Folds.\nentry:\n    sum: I32 = Binary.Add (1, 2)\n    Return (sum)\n", "entry:\n    Return (3)\n");
    let check = |text: String| updated(&PASSES[0], &text).map_err(|problem| problem.to_string());
    let right = format!("{foldable}{EXPECT}{folded}");
    assert_eq!(check(format!("{foldable}{EXPECT}entry:\n    Return (4)\n")), Ok(right));
    for (text, problem) in [
        (format!("{foldable}{UNCHANGED}"), "must not change"),
        (format!("// Folds.\n{folded}{EXPECT}{folded}"), "changes nothing"),
        (format!("{}{EXPECT}", foldable.replace("2)", "2L)")), "the input is broken"),
        (format!("{folded}{UNCHANGED}"), "must open with a comment"),
        (foldable.to_owned(), "has neither"),
    ] {
        let outcome = check(text);
        assert!(outcome.as_ref().is_err_and(|found| found.contains(problem)), "{outcome:?} lacks `{problem}`");
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn run_file(pass: &Pass, file: &Path, may_update: bool) -> Outcome {
    let text = fs::read_to_string(file)?;
    match updated(pass, &text)? {
        actual if actual == text => Ok(()),
        actual if may_update => Ok(fs::write(file, actual)?),
        actual => {
            let line = 1 + text.lines().zip(actual.lines()).take_while(|(a, b)| a == b).count();
            let graph = actual.split_once(EXPECT).map_or("", |(_, graph)| graph);
            Err(format!("line {line} differs from this result, which {UPDATE}=1 accepts:\n{graph}").into())
        }
    }
}

/// The text of a test, with the expectation that the pass meets.
fn updated(pass: &Pass, text: &str) -> Outcome<String> {
    if !text.starts_with("//") {
        return Err("a test must open with a comment on what it shows".into());
    }
    if let Some(input) = text.strip_suffix(UNCHANGED) {
        return match transform(pass, input)? {
            Some(output) => Err(format!("the pass must not change the graph, but gives:\n{output}").into()),
            None => Ok(text.to_owned()),
        };
    }
    let (input, _) = text.split_once(EXPECT).ok_or("the file has neither `--- expect` nor a final `--- unchanged`")?;
    let output = transform(pass, input)?.ok_or("the pass changes nothing; if that is right, say `--- unchanged`")?;
    Ok([input, EXPECT, &output].concat())
}

/// The printed graph after the pass, if it differs. It is verified, and must survive a round trip through its text.
fn transform(pass: &Pass, input: &str) -> Outcome<Option<String>> {
    let (mock, first_line) = read_declarations(input)?;
    let (graph, names) = read_graph(input, first_line, &mock.symbols)?;
    let before = names.print(&graph);
    verify(&graph).map_err(|problem| format!("the input is broken: {problem}\n{graph}"))?;

    let cache = Cache::new(&mock);
    let mut unit = Unit::new(&cache, mock.target);
    load(&mut unit, graph);
    pass.run(&mut unit, &Options { verify: true, ..Options::default() })?;

    let after = names.print(&unit.graph);
    let (copy, names) = read_graph(&after, 1, &mock.symbols).map_err(|it| format!("in the output, {it}\n{after}"))?;
    assert_eq!((verify(&copy), names.print(&copy)), (Ok(()), after.clone()), "the output changes when it is read back");
    Ok((after != before).then_some(after))
}

/// The text leaves the types of constant objects to the environment.
fn load(unit: &mut Unit, graph: Graph) {
    unit.graph = graph;
    for value in unit.graph.nodes.keys() {
        if let Op::Object(root) = unit.graph[value].op {
            unit.object(root);
        }
    }
}
