//! Tests of the text form itself: that the reader undoes the printer, and what it says of bad text.

use super::reader::{ParseError, read_declarations, read_graph};
use crate::ir::{Graph, HighOp, Op, VectorOp};
use strum::VariantNames;

/// It has every kind of node, attribute, constant and fact, as the printer writes them. It is no valid program.
const EVERYTHING: &str = include_str!("everything.ir");

/// The graph, and its text with the names of the input.
fn read(text: &str) -> Result<(Graph, String), ParseError> {
    let (mock, first_line) = read_declarations(text)?;
    let (graph, names) = read_graph(text, first_line, &mock.symbols)?;
    let printed = names.print(&graph);
    Ok((graph, printed))
}

#[test]
fn all_that_is_read_is_printed() {
    let (_, graph) = EVERYTHING.split_once("\n\n").unwrap();
    assert_eq!(read(EVERYTHING).unwrap().1, graph);
}

#[test]
fn what_the_vm_prints_is_read() {
    let with_numbers = read(EVERYTHING).unwrap().0.to_string();
    let without_symbols = super::symbols::Symbols::default();
    let (graph, names) = read_graph(&with_numbers, 1, &without_symbols).unwrap();
    assert_eq!(names.print(&graph), with_numbers);
}

#[test]
fn the_sample_has_every_kind_of_node() {
    let graph = read(EVERYTHING).unwrap().0;
    let ops = || graph.nodes.values().map(|node| node.op);
    let names: Vec<String> = ops().map(Op::name).chain(ops().map(|op| <&str>::from(op).to_owned())).collect();
    let vectors = VectorOp::VARIANTS.iter().map(|op| format!("Vector.{op}"));
    for wanted in Op::VARIANTS.iter().chain(HighOp::VARIANTS).map(|&name| name.to_owned()).chain(vectors) {
        assert!(names.contains(&wanted), "everything.ir has no {wanted}");
    }
}

#[test]
fn the_final_names_are_those_of_the_nodes_that_reach_the_back_end() {
    let (graph, names) = (read(EVERYTHING).unwrap().0, Op::final_names());
    for op in graph.nodes.values().map(|node| node.op) {
        let is_final = !op.is_constant() && !matches!(op, Op::Param | Op::High(_));
        assert_eq!(names.contains(&op.name()), is_final, "{op:?}");
    }
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    for (line, expected) in [
        ("    Retrun", "no node is called `Retrun`"),
        ("    Return.Now", "no node is called `Return.Now`"),
        (
            "    Fence.Soft",
            "expected one of [Acquire, Release, Full, Freeze, Loads, SpinWait] after `Fence.`, found `Soft`",
        ),
        ("    Return (y)", "`y` is never defined"),
        ("    Jump -> nowhere", "`nowhere` is never defined"),
        ("    Poll at s", "no earlier line defines the state `s`"),
        ("    x: I32 = Unary.Neg (1)", "`x` is defined twice"),
        ("entry:", "`entry` is defined twice"),
        ("    Return (x", "expected `,` or `)`, found the end of the line"),
        ("    Return (3000000000)", "expected a value or a constant, found `3000000000`"),
        ("    Return (x) x", "expected the end of the line, found `x`"),
        ("    Return (@Nothing)", "`@Nothing` is not declared"),
        ("    y: I32 = Load I32 +8 Feld (x, 0L)", "expected an alias class, found `Feld`"),
        ("    Return {pure}", "expected a fact, found `pure`"),
    ] {
        let error = read(&format!("// A comment.\n\nentry(x: I32):\n{line}\n")).err().map(|error| error.to_string());
        assert_eq!(error, Some(format!("line 4: {expected}")));
    }
    for (text, expected) in [
        ("class A\nclass A", "line 2: `@A` is declared twice"),
        ("class A extends @m", "line 1: `@m` is not a class"),
        ("class A", "line 1: there is no graph"),
        ("    Return", "line 1: a node comes before the first block"),
    ] {
        assert_eq!(read(text).err().map(|error| error.to_string()).as_deref(), Some(expected));
    }
}
