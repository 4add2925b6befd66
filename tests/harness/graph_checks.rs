//! Tests the `// graph` lines of Java programs, on a graph that the compiler's own printer writes. It needs no JDK.

mod graphs;

use anyhow::Result;
use compiler::ir::{BinaryOp, Graph, Op, Type};
use graphs::Expectation;

fn parse(line: &str) -> Result<Option<Expectation>> {
    Expectation::parse("Sample", &line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
}

/// A `Mul` before a loop, and a `MulHigh` in it.
fn output() -> String {
    let mut graph = Graph::new();
    let (x, body) = (graph.add_param(Graph::ENTRY, Type::I64), graph.add_block(10.0));
    for (block, op) in [(Graph::ENTRY, BinaryOp::Mul), (body, BinaryOp::MulHigh)] {
        graph.append(block, Op::Binary(op), Type::I64, &[x, x], None);
        graph.terminate(block, Op::Jump, &[], &[body]);
    }
    graph.order = vec![Graph::ENTRY, body];
    format!("Sample::run after order:\n{graph}\n")
}

#[test]
fn a_name_that_no_finished_graph_has_is_refused() {
    for (names, unknown) in [
        ("Alocate", "Alocate"),
        ("Mul", "Mul"),
        ("Binary.Times", "Binary.Times"),
        ("Call|Invoke", "Invoke"),
        ("Checkpoint", "Checkpoint"),
        ("Fence.Soft on aarch64", "Fence.Soft"),
    ] {
        let error = parse(&format!("run: 0 {names}")).err().expect(names).to_string();
        assert!(error.contains(&format!("Sample::run counts `{unknown}`")), "{error}");
    }
}

#[test]
fn an_unknown_ending_is_refused() {
    assert!(parse("run: 0 Poll in loop").is_err());
}

#[test]
fn nodes_are_counted_by_their_whole_names() {
    for (count, names) in [
        (1, "Binary.Mul"),
        (2, "Binary"),
        (3, "Binary.Mul|Jump"),
        (0, "Binary.Mul in loops"),
        (1, "Binary in loops"),
        (0, "Call"),
    ] {
        let check = |count| parse(&format!("run: {count} {names}")).unwrap().unwrap().check(&output());
        check(count).unwrap();
        assert!(check(count + 1).is_err(), "{names}");
    }
}

#[test]
fn some_is_any_count_but_zero() {
    let check = |names| parse(&format!("run: some {names}")).unwrap().unwrap().check(&output());
    assert!(check("Binary").is_ok() && check("Call").is_err());
}

#[test]
fn a_count_of_zero_needs_a_graph() {
    let expectation = parse("run: 0 Call").unwrap().unwrap();
    assert_eq!(expectation.flag(), "-XX:CompileCommand=print,Sample::run");
    assert!(expectation.check("").is_err());
    assert!(expectation.check("Sample::run after order:\nb0:\n    something else\n").is_err());
}
