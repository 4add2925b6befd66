//! The rules of the workspace's structure that the compiler does not check.

mod imports;

use serde_json::Value;
use std::{fs, path::Path};
use walkdir::WalkDir;

/// For a package, the top-level modules that may import each other. `docs/architecture.md` has the reason.
const ALLOWED_CYCLES: &[(&str, &str)] = &[("runtime", "calls exceptions loading")];

const MAX_LINES: usize = 500;

fn packages() -> Vec<Value> {
    let output = xtask::cargo().args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    items(&serde_json::from_slice(&output.stdout).unwrap(), "packages").to_vec()
}

fn items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().unwrap()
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap()
}

#[test]
fn top_level_modules_form_no_cycle() {
    let (mut faults, mut imports) = (Vec::new(), 0);
    for package in packages() {
        let name = text(&package, "name");
        for target in items(&package, "targets").iter().filter(|target| target["kind"][0] != "test") {
            let graph = imports::Graph::of_crate(Path::new(text(target, "src_path")));
            imports += graph.import_count();
            for cycle in graph.cycles() {
                let allows = |modules: &str| cycle.iter().all(|module| modules.split(' ').any(|it| it == *module));
                if !ALLOWED_CYCLES.iter().any(|&(package, modules)| package == name && allows(modules)) {
                    faults.push(format!("{name} has the cycle {cycle:?}:\n{}", graph.explain(&cycle)));
                }
            }
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_source_file_has_a_header_and_is_short() {
    let is_ours = |name: &str| name != "target" && !name.starts_with('.');
    let entries = WalkDir::new(xtask::workspace()).min_depth(1).into_iter();
    let paths = entries.filter_entry(|it| is_ours(&it.file_name().to_string_lossy())).map(|it| it.unwrap().into_path());
    let sources: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect();
    assert!(sources.iter().any(|path| path.ends_with(file!())), "the search missed this file");
    let mut faults = Vec::new();
    for path in sources {
        let source = fs::read_to_string(&path).unwrap();
        if !source.starts_with("//!") {
            faults.push(format!("{} does not open with a `//!` header", path.display()));
        }
        if source.lines().count() > MAX_LINES {
            faults.push(format!("{} has more than {MAX_LINES} lines", path.display()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn only_os_depends_on_libc() {
    let packages = packages();
    // A development or build dependency has a kind.
    let is_libc = |dependency: &Value| dependency["name"] == "libc" && dependency["kind"].is_null();
    let users = packages.iter().filter(|package| items(package, "dependencies").iter().any(is_libc));
    let users: Vec<_> = users.map(|package| text(package, "name")).collect();
    assert_eq!(users, ["os"], "other crates reach the system through `os`");
}
