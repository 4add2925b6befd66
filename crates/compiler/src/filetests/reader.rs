//! Parses the text form of a graph, which [`crate::ir::print`] writes. An error names the line and the cause.
//!
//! The reader checks syntax and names. Whether the graph is well formed is left to the verifier.

use super::labels::Names;
use super::mock::Mock;
use super::operations::read_op;
use super::symbols::Symbols;
use super::tokens::{Parsed, Tokens};
use crate::ir::{Block, FrameState, Graph, Need, Node, Op, Range, StateId, Type, Value};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ParseError {
    line: usize,
    cause: String,
}

/// The lines that have tokens, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, Tokens<'_>)> {
    (1..).zip(text.lines().map(Tokens::new)).filter(|(_, tokens)| !tokens.peek().is_empty())
}

/// Reads the declarations at the top of `text`. Gives them, and the number of the line at which the graph starts.
pub fn read_declarations(text: &str) -> Result<(Mock, usize), ParseError> {
    let mut mock = Mock::new();
    for (line, mut tokens) in lines(text) {
        if !mock.declare(&mut tokens).map_err(|cause| ParseError { line, cause })? {
            return Ok((mock, line));
        }
    }
    Err(ParseError { line: text.lines().count(), cause: "there is no graph".to_owned() })
}

/// Reads the graph that starts at `first_line`. Its first block is the entry.
pub fn read_graph<'s>(text: &str, first_line: usize, symbols: &'s Symbols) -> Result<(Graph, Names<'s>), ParseError> {
    let (graph, names) = (Graph::default(), Names::new(symbols));
    let mut reader = Reader { graph, names, symbols, line: first_line, blocks: Vec::new(), is_ordered: false };
    for (line, mut tokens) in lines(text).filter(|&(line, _)| line >= first_line) {
        reader.line = line;
        reader.read_line(&mut tokens).and_then(|()| tokens.expect_end()).map_err(|cause| ParseError { line, cause })?;
    }
    let Reader { mut graph, names, blocks, is_ordered, line, .. } = reader;
    if let Some((line, name)) = names.values.undefined().or(names.blocks.undefined()) {
        return Err(ParseError { line, cause: format!("`{name}` is never defined") });
    }
    if blocks.is_empty() {
        return Err(ParseError { line, cause: "there is no block".to_owned() });
    }
    if is_ordered {
        graph.order = blocks;
    }
    Ok((graph, names))
}

struct Reader<'s> {
    graph: Graph,
    names: Names<'s>,
    symbols: &'s Symbols,
    line: usize,
    /// In the order of the text. Nodes go into the last.
    blocks: Vec<Block>,
    is_ordered: bool,
}

/// A node that its definition will overwrite.
fn placeholder(graph: &mut Graph) -> Value {
    graph.add_node(Op::Param, Type::Void, &[], None)
}

impl Reader<'_> {
    fn read_line(&mut self, tokens: &mut Tokens) -> Parsed {
        if self.blocks.is_empty() && tokens.eat("ordered") {
            self.is_ordered = true;
            Ok(())
        } else if !tokens.is_indented {
            self.block_header(tokens)
        } else if tokens.eat("state") {
            self.state(tokens)
        } else {
            self.node(tokens)
        }
    }

    fn block_header(&mut self, tokens: &mut Tokens) -> Parsed {
        let block = self.names.blocks.define(tokens.name()?, self.line, || self.graph.add_block(1.0))?;
        self.blocks.push(block);
        self.graph[block].params = tokens.optional_list("()", |tokens| {
            let param = self.define_value(tokens)?;
            tokens.expect(":")?;
            self.graph[param].ty = tokens.keyword()?;
            self.facts(param, tokens).map(|()| param)
        })?;
        tokens.expect(":")?;
        self.graph[block].frequency = tokens.after("frequency", Tokens::number)?.unwrap_or(1.0);
        Ok(())
    }

    fn define_value(&mut self, tokens: &mut Tokens) -> Parsed<Value> {
        self.names.values.define(tokens.name()?, self.line, || placeholder(&mut self.graph))
    }

    fn node(&mut self, tokens: &mut Tokens) -> Parsed {
        let block = *self.blocks.last().ok_or("a node comes before the first block")?;
        let (value, ty) = if matches!(tokens.peek_second(), ":" | "=") {
            let defined = (self.define_value(tokens)?, tokens.after(":", Tokens::keyword)?.unwrap_or(Type::Void));
            tokens.expect("=").map(|()| defined)?
        } else {
            (placeholder(&mut self.graph), Type::Void)
        };
        let op = read_op(tokens, &mut self.graph, self.symbols)?;
        let args = tokens.optional_list("()", |tokens| self.operand(tokens))?.into();
        let mut has_successor = op.is_terminator() && tokens.eat("->");
        while has_successor {
            let successor = self.names.blocks.mention(tokens.name()?, self.line, || self.graph.add_block(1.0));
            self.graph[block].successors.push(successor);
            has_successor = tokens.eat(",");
        }
        let state = tokens.after("at", |tokens| self.earlier_state(tokens))?;
        self.graph[value] = Node { op, ty, args, state, position: None.into() };
        if !op.is_virtual() {
            self.graph[block].nodes.push(value);
        }
        self.facts(value, tokens)
    }

    fn state(&mut self, tokens: &mut Tokens) -> Parsed {
        let name = tokens.name()?;
        let frame = FrameState {
            method: tokens.expect("=").and_then(|()| self.symbols.read(tokens))?,
            bci: tokens.expect(":").and_then(|()| tokens.number())?,
            resume: tokens.keyword()?,
            slots: tokens.list("[]", |it| Ok((it.number()?, it.expect("=").and_then(|()| self.operand(it))?)))?.into(),
            stack_depth: tokens.after("stack", Tokens::number)?.unwrap_or(0),
            locked: tokens.after("locked", |tokens| self.operand(tokens))?,
            snapshots: tokens.after("snapshots", |it| it.list("()", |it| self.operand(it)))?.unwrap_or_default(),
            parent: tokens.after("parent", |tokens| self.earlier_state(tokens))?,
        };
        self.names.states.define(name, self.line, || self.graph.states.push(frame)).map(drop)
    }

    fn earlier_state(&self, tokens: &mut Tokens) -> Parsed<StateId> {
        let name = tokens.name()?;
        self.names.states.find(name).ok_or_else(|| format!("no earlier line defines the state `{name}`"))
    }

    fn operand(&mut self, tokens: &mut Tokens) -> Parsed<Value> {
        let word = tokens.peek();
        if let Some(root) = word.strip_prefix("object@") {
            tokens.expect(word)?;
            Ok(self.graph.object(self.symbols.resolve_low(root)?))
        } else if word.starts_with('@') {
            Ok(self.graph.address(self.symbols.read(tokens)?))
        } else if tokens.eat("null") {
            Ok(self.graph.null())
        } else if word.starts_with(char::is_alphabetic) {
            Ok(self.names.values.mention(tokens.name()?, self.line, || placeholder(&mut self.graph)))
        } else {
            let (ty, bits) = tokens.take("a value or a constant", number)?;
            Ok(self.graph.constant(ty, bits))
        }
    }

    fn facts(&mut self, value: Value, tokens: &mut Tokens) -> Parsed {
        tokens.optional_list("{}", |tokens| self.fact(value, tokens)).map(drop)
    }

    fn fact(&mut self, value: Value, tokens: &mut Tokens) -> Parsed {
        if tokens.peek().starts_with('@') {
            self.graph.types[value].class = Some(self.symbols.read(tokens)?);
        } else if tokens.eat("exact") {
            self.graph.types[value].exact = true;
        } else if tokens.eat("non_null") {
            self.graph.types[value].non_null = true;
        } else if tokens.eat("range") {
            self.graph.ranges.insert(value, range(tokens)?);
        } else if tokens.eat("dividend") {
            self.graph.dividends.insert(value, range(tokens)?);
        } else if tokens.eat("proofs") {
            let tests = tokens.list("()", |tokens| match tokens.eat("gone") {
                true => Ok(placeholder(&mut self.graph)),
                false => self.operand(tokens),
            })?;
            self.graph.proofs.add(value, tests);
        } else if tokens.eat("field") {
            self.graph.explanation.fields.insert(value, self.symbols.read(tokens)?);
        } else if tokens.eat("need") {
            let need = self.need(tokens)?;
            self.graph.explanation.needs.insert(value, need);
        } else {
            return Err(tokens.unexpected("a fact"));
        }
        Ok(())
    }

    fn need(&self, tokens: &mut Tokens) -> Parsed<Need> {
        if tokens.eat("Field") {
            Ok(Need::Field(self.symbols.read(tokens)?))
        } else if tokens.eat("Element") {
            Ok(Need::Element { array: tokens.peek().starts_with('@').then(|| self.symbols.read(tokens)).transpose()? })
        } else {
            let plain = [Need::Constructor, Need::Merge, Need::Other];
            tokens.take("a need", |word| plain.into_iter().find(|need| format!("{need:?}") == word))
        }
    }
}

fn range(tokens: &mut Tokens) -> Parsed<Range> {
    tokens.take("a range", |word| {
        let (min, max) = word.split_once("..")?;
        Some(Range::new(min.parse().ok()?, max.parse().ok()?))
    })
}

/// The type and the bits of a numeric constant.
fn number(word: &str) -> Option<(Type, i64)> {
    let (digits, suffix) = word.split_at_checked(word.len().checked_sub(1)?)?;
    Some(match (suffix, digits.strip_prefix('#')) {
        ("L", None) => (Type::I64, digits.parse().ok()?),
        ("w", None) => (Type::Word, digits.parse().ok()?),
        ("f", None) => (Type::F32, digits.parse::<f32>().ok()?.to_bits().into()),
        ("d", None) => (Type::F64, digits.parse::<f64>().ok()?.to_bits() as i64),
        ("f", Some(bits)) => (Type::F32, u32::from_str_radix(bits, 16).ok()?.into()),
        ("d", Some(bits)) => (Type::F64, u64::from_str_radix(bits, 16).ok()? as i64),
        _ => (Type::I32, word.parse::<i32>().ok()?.into()),
    })
}
