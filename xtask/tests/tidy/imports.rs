//! Finds the import cycles among a crate's top-level modules.
//!
//! It reads tokens and not a syntax tree, so it also sees the paths inside macros. Every CPU's modules count, and
//! `#[cfg(test)]` modules do not. An item that the crate root defines itself belongs to no module.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each module, those that it imports, each with one place that does so.
pub struct Graph(BTreeMap<String, BTreeMap<String, String>>);

impl Graph {
    pub fn of_crate(root: &Path) -> Self {
        let mut scan = Scan::default();
        scan.file(root, root.parent().unwrap(), &[]);
        let mut graph = BTreeMap::<String, BTreeMap<_, _>>::new();
        for (module, name, file) in &scan.mentions {
            for target in scan.modules_behind(name).into_iter().filter(|&target| target != module) {
                let place = || format!("`{name}` in {}", file.display());
                graph.entry(module.clone()).or_default().entry(target.clone()).or_insert_with(place);
            }
        }
        Self(graph)
    }

    pub fn import_count(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    /// The strongly connected components of more than one module.
    pub fn cycles(&self) -> BTreeSet<Vec<&str>> {
        let reach: BTreeMap<_, _> = self.0.keys().map(|module| (module.as_str(), self.reachable(module))).collect();
        let leads_to = |from: &str, to: &str| reach.get(from).is_some_and(|reached| reached.contains(to));
        let components = reach.iter().map(|(module, reached)| {
            reached.iter().copied().filter(|other| leads_to(other, module)).collect::<Vec<_>>()
        });
        components.filter(|modules| !modules.is_empty()).collect()
    }

    /// A line for each import within a cycle.
    pub fn explain(&self, cycle: &[&str]) -> String {
        let pairs = cycle.iter().flat_map(|&from| cycle.iter().map(move |&to| (from, to)));
        pairs.filter_map(|(from, to)| Some(format!("  {from} -> {to}: {}\n", self.0[from].get(to)?))).collect()
    }

    fn reachable<'a>(&'a self, start: &'a str) -> BTreeSet<&'a str> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            let targets = self.0.get(module).into_iter().flat_map(BTreeMap::keys).map(String::as_str);
            pending.extend(targets.filter(|target| reached.insert(*target)));
        }
        reached
    }
}

#[derive(Default)]
struct Scan {
    /// The identifiers in each top-level module.
    words: BTreeMap<String, BTreeSet<String>>,
    /// The names that the root imports, each with the first segment of its path. A glob is `*`, and a macro `name!`.
    origins: BTreeSet<(String, String)>,
    /// A top-level module, a name that it takes from the root, and the file that does so.
    mentions: BTreeSet<(String, String, PathBuf)>,
}

impl Scan {
    /// `folder` holds the files of the submodules, and `module` is the path from the crate root.
    fn file(&mut self, file: &Path, folder: &Path, module: &[String]) {
        let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.tokens(source.parse().unwrap(), file, folder, module);
    }

    fn tokens(&mut self, stream: TokenStream, file: &Path, folder: &Path, module: &[String]) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let (mut rest, mut attributes) = (&tokens[..], Vec::new());
        while let [first, after @ ..] = rest {
            match (first, after) {
                (_, [TokenTree::Group(attribute), after @ ..]) if is(first, "#") => {
                    attributes.push(attribute.stream().to_string().replace(' ', ""));
                    rest = after;
                    continue;
                }
                (_, [TokenTree::Ident(name), body, after @ ..]) if is(first, "mod") => {
                    if !attributes.iter().any(|it| it == "cfg(test)" || it.starts_with("cfg(all(test,")) {
                        self.submodule(&name.to_string(), body, &attributes, file, folder, module);
                    }
                    attributes.clear();
                    rest = after;
                    continue;
                }
                (_, [bang, name, ..]) if is(first, "macro_rules") && is(bang, "!") && !module.is_empty() => {
                    self.origins.insert((format!("{name}!"), module[0].clone()));
                }
                _ if is(first, "use") && module.is_empty() => {
                    for (path, name) in paths(after) {
                        let origin = path.into_iter().find(|segment| segment != "crate" && segment != "self");
                        self.origins.extend(origin.map(|origin| (name, origin)));
                    }
                }
                (TokenTree::Ident(word), _) if !module.is_empty() => {
                    let is_inner_segment = matches!(&tokens[..tokens.len() - rest.len()], [.., a, b, c]
                        if (is(a, "super") || is(a, "self")) && is(b, ":") && is(c, ":"));
                    let mut names = if is_inner_segment { Vec::new() } else { names_in_root(rest, module) };
                    names.extend(after.first().filter(|next| is(next, "!")).map(|_| format!("{word}!")));
                    self.mentions.extend(names.into_iter().map(|name| (module[0].clone(), name, file.to_owned())));
                    self.words.entry(module[0].clone()).or_default().insert(word.to_string());
                }
                (TokenTree::Group(group), _) => self.tokens(group.stream(), file, folder, module),
                _ => {}
            }
            // Only a visibility may come between attributes and their `mod`.
            if !is(first, "pub") && !matches!(first, TokenTree::Group(it) if it.delimiter() == Delimiter::Parenthesis) {
                attributes.clear();
            }
            rest = after;
        }
    }

    fn submodule(
        &mut self,
        name: &str,
        body: &TokenTree,
        attributes: &[String],
        file: &Path,
        folder: &Path,
        parent: &[String],
    ) {
        let (module, own_folder) = ([parent, &[name.to_owned()]].concat(), folder.join(name));
        self.words.entry(module[0].clone()).or_default();
        if let TokenTree::Group(body) = body {
            return self.tokens(body.stream(), file, &own_folder, &module);
        }
        let named = attributes.iter().filter_map(|it| it.split_once("path=\"")?.1.split('"').next());
        let named: Vec<_> = named.map(|path| file.with_file_name(path)).collect();
        for file in &named {
            self.file(file, file.parent().unwrap(), &module);
        }
        if named.is_empty() {
            let flat = own_folder.with_extension("rs");
            self.file(&if flat.exists() { flat } else { own_folder.join("mod.rs") }, &own_folder, &module);
        }
    }

    /// The top-level modules that a name in the crate root stands for. Globs are judged conservatively: a name that
    /// the root does not list may come from any glob-imported module that has it as a word, and `*` is every module.
    fn modules_behind(&self, name: &str) -> Vec<&String> {
        let origins = |name: &str| -> Vec<_> {
            self.origins.iter().filter(|it| it.0 == name).filter_map(|it| self.words.get_key_value(&it.1)).collect()
        };
        let modules = match self.words.get_key_value(name) {
            Some(module) => vec![module],
            None if name == "*" => self.words.iter().collect(),
            None if self.origins.iter().any(|it| it.0 == name) => origins(name),
            None => origins("*").into_iter().filter(|(_, words)| words.contains(name)).collect(),
        };
        modules.into_iter().map(|(module, _)| module).collect()
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

/// The names in the crate root that the path or `use` tree at the start of `tokens` goes through.
fn names_in_root(tokens: &[TokenTree], module: &[String]) -> Vec<String> {
    if !["crate", "super", "self"].iter().any(|start| is(&tokens[0], start)) {
        return Vec::new();
    }
    let first_name = |(path, _): (Vec<String>, _)| {
        let mut depth = module.len();
        for segment in path {
            match segment.as_str() {
                "crate" => depth = 0,
                "super" => depth = depth.checked_sub(1)?,
                "self" => {}
                _ => return (depth == 0).then_some(segment),
            }
        }
        None
    };
    paths(tokens).into_iter().filter_map(first_name).collect()
}

/// Expands the path or `use` tree at the start of `tokens` into whole paths, each with the name that it binds.
fn paths(tokens: &[TokenTree]) -> Vec<(Vec<String>, String)> {
    match tokens {
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            let members: Vec<_> = group.stream().into_iter().collect();
            members.split(|token| is(token, ",")).flat_map(paths).collect()
        }
        // A turbofish ends the path.
        [TokenTree::Ident(first), a, b, rest @ ..]
            if is(a, ":") && is(b, ":") && !rest.first().is_some_and(|it| is(it, "<")) =>
        {
            let prefixed = |(path, name): (Vec<_>, String)| {
                ([vec![first.to_string()], path].concat(), if name == "self" { first.to_string() } else { name })
            };
            paths(rest).into_iter().map(prefixed).collect()
        }
        [TokenTree::Ident(last), word, alias, ..] if is(word, "as") => {
            vec![(vec![last.to_string()], alias.to_string())]
        }
        [last, ..] if matches!(last, TokenTree::Ident(_)) || is(last, "*") => {
            vec![(vec![last.to_string()], last.to_string())]
        }
        _ => Vec::new(),
    }
}

/// The cycles of a made-up crate in which `b` imports `a`. The given files are added, or replace the empty ones.
fn cycles_with(files: &[(&str, &str)]) -> Vec<String> {
    let root =
        "mod a; pub mod b; mod c; mod d; pub use b::{inner::{Deep, Old as New}, Item}; pub use self::d::*; struct Own;";
    let base = [("lib.rs", root), ("a.rs", ""), ("b/mod.rs", "use crate::a::A;"), ("c.rs", ""), ("d.rs", "")];
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in base.iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    Graph::of_crate(&folder.path().join("lib.rs")).cycles().iter().map(|cycle| cycle.join(" ")).collect()
}

#[test]
fn every_form_of_import_closes_a_cycle() {
    for source in [
        "use crate::b::B;",
        "use crate::{c::{C, D}, b::B};",
        "use {std::fs, crate::b};",
        "use super::b;",
        "use super::*;",
        "use crate::Item;",
        "use crate::{Own, Deep};",
        "use crate::New;",
        "fn f(x: crate::Item) {}",
        "fn f() { g(crate::b::h::<u8>()) }",
        "fn f() { crate::Item::<u8>::new() }",
        "macro_rules! m { () => { $crate::b::f() } }",
        "mod inner { use super::super::b; }",
        "mod inner { use super::{super::b, A}; }",
        "#[cfg(test)] fn f() {} mod inner { use crate::b; }",
    ] {
        assert_eq!(cycles_with(&[("a.rs", source)]), ["a b"], "{source}");
    }
}

#[test]
fn what_only_looks_like_an_import_closes_none() {
    for source in [
        "// use crate::b;\nconst TEXT: &str = \"crate::b\";",
        "use crate::{c::b, Own}; use other::b;",
        "mod b {} mod inner { use super::b; use super::*; }",
        "mod one { mod two { use super::super::b; } }",
        "pub(crate) fn b() {} pub(super) struct Item;",
        "#[cfg(test)] pub(crate) mod tests { use crate::b; }",
    ] {
        assert_eq!(cycles_with(&[("a.rs", source)]), [""; 0], "{source}");
    }
}

#[test]
fn cycles_are_found_through_files_globs_and_macros() {
    assert_eq!(cycles_with(&[("a.rs", "mod inner;"), ("a/inner.rs", "use super::super::b;")]), ["a b"]);
    let per_cpu = "#[cfg_attr(unix, path = \"one.rs\")] #[cfg_attr(windows, path = \"two.rs\")] mod cpu;";
    assert_eq!(cycles_with(&[("a.rs", per_cpu), ("one.rs", ""), ("two.rs", "use crate::b;")]), ["a b"]);
    assert_eq!(cycles_with(&[("a.rs", "use crate::D;"), ("d.rs", "use crate::b; pub struct D;")]), ["a b d"]);
    assert_eq!(cycles_with(&[("a.rs", "m!();"), ("c.rs", "use crate::b; macro_rules! m { () => {} }")]), ["a b c"]);
    let two = [("a.rs", "use crate::{b, c};"), ("c.rs", "use crate::d;"), ("d.rs", "use crate::c;")];
    assert_eq!(cycles_with(&two), ["a b", "c d"]);
}
