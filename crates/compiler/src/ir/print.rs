//! Prints a graph in its text form, which `docs/compiler.md` describes and the file tests read back.
//!
//! The text has the reachable blocks, with all that a pass reads of them. A frame state or a virtual node lies in no
//! block, and is printed once, before its first use. Structures are matched without `..`, so that a new field must be
//! printed.

use super::cfg::Cfg;
use super::vector::{Lanes, Row};
use super::{
    Access, Alias, Block, CallInfo, Elements, FrameState, Graph, HighOp, LayoutId, Need, Node, ObjectLayout, Op, Range,
    RefType, StateId, Type, Value, VectorOp,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::{Display, Formatter, Result, Write};
use vmdata::{LowAddress, Passed, Shape};

/// What the text calls values, blocks, states and addresses. By default it uses their numbers.
pub trait Labels {
    fn value(&self, value: Value) -> String {
        value.to_string()
    }

    fn block(&self, block: Block) -> String {
        block.to_string()
    }

    fn state(&self, state: StateId) -> String {
        state.to_string()
    }

    fn symbol(&self, _address: u64) -> Option<String> {
        None
    }
}

struct Numbers;

impl Labels for Numbers {}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.print(f, &Numbers)
    }
}

impl Graph {
    pub fn print(&self, out: &mut dyn Write, labels: &dyn Labels) -> Result {
        let order = if self.order.is_empty() { Cfg::new(self).order } else { self.order.clone() };
        let nodes = || order.iter().flat_map(|&block| &self[block].nodes).copied();
        let mut printer = Printer {
            graph: self,
            out,
            labels,
            positions: nodes().zip(0..).collect(),
            proving: nodes().filter_map(|node| self.proofs.of(node)).flatten().collect(),
            printed_states: FxHashSet::default(),
            printed_virtuals: FxHashSet::default(),
        };
        if !self.order.is_empty() {
            writeln!(printer.out, "ordered")?;
        }
        order.iter().try_for_each(|&block| printer.block(block))
    }
}

struct Printer<'a> {
    graph: &'a Graph,
    out: &'a mut dyn Write,
    labels: &'a dyn Labels,
    /// Of the nodes that lie in blocks, in the order of printing.
    positions: FxHashMap<Value, u32>,
    /// The tests that a proof edge leads to. They need labels although they have no result.
    proving: FxHashSet<Value>,
    printed_states: FxHashSet<StateId>,
    printed_virtuals: FxHashSet<Value>,
}

fn list<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(", ")
}

fn only_if(condition: bool, text: impl Display) -> String {
    if condition { text.to_string() } else { String::new() }
}

impl Printer<'_> {
    fn block(&mut self, block: Block) -> Result {
        let (graph, label) = (self.graph, self.labels.block(block));
        let (params, frequency) = (&graph[block].params, graph[block].frequency);
        let param = |&it: &Value| format!("{}: {:?}{}", self.labels.value(it), graph[it].ty, self.facts(it));
        let params = only_if(!params.is_empty(), format_args!("({})", list(params, param)));
        writeln!(self.out, "{label}{params}:{}", only_if(frequency != 1.0, format_args!(" frequency {frequency}")))?;
        for &node in &graph[block].nodes {
            self.node(node, if graph[node].op.is_terminator() { &graph[block].successors } else { &[] })?;
        }
        Ok(())
    }

    fn node(&mut self, value: Value, successors: &[Block]) -> Result {
        let Node { op, ty, args, state, .. } = &self.graph[value];
        self.define_virtuals(args.iter().copied())?;
        state.map_or(Ok(()), |state| self.define_state(state))?;
        let definition = match ty {
            Type::Void if !op.is_virtual() && !self.proving.contains(&value) => String::new(),
            Type::Void => format!("{} = ", self.labels.value(value)),
            _ => format!("{}: {ty:?} = ", self.labels.value(value)),
        };
        let line = [
            definition,
            op.name(),
            self.attributes(*op),
            only_if(!args.is_empty(), format_args!(" ({})", self.operands(args))),
            only_if(!successors.is_empty(), format_args!(" -> {}", list(successors, |&to| self.labels.block(to)))),
            state.map(|state| format!(" at {}", self.labels.state(state))).unwrap_or_default(),
            self.facts(value),
        ];
        writeln!(self.out, "    {}", line.concat())
    }

    fn define_virtuals(&mut self, values: impl Iterator<Item = Value>) -> Result {
        for value in values {
            if self.graph[value].op.is_virtual() && self.printed_virtuals.insert(value) {
                self.node(value, &[])?;
            }
        }
        Ok(())
    }

    fn define_state(&mut self, state: StateId) -> Result {
        if !self.printed_states.insert(state) {
            return Ok(());
        }
        let frame @ FrameState { parent, method, bci, resume, stack_depth, slots, locked, snapshots } =
            &self.graph[state];
        parent.map_or(Ok(()), |parent| self.define_state(parent))?;
        self.define_virtuals(frame.values())?;
        let line = [
            format!("state {} = {}:{bci} {resume:?}", self.labels.state(state), self.address(*method)),
            format!(" [{}]", list(slots, |&(slot, value)| format!("{slot}={}", self.operand(value)))),
            only_if(*stack_depth != 0, format_args!(" stack {stack_depth}")),
            locked.map(|object| format!(" locked {}", self.operand(object))).unwrap_or_default(),
            only_if(!snapshots.is_empty(), format_args!(" snapshots({})", self.operands(snapshots))),
            parent.map(|parent| format!(" parent {}", self.labels.state(parent))).unwrap_or_default(),
        ];
        writeln!(self.out, "    {}", line.concat())
    }

    /// What the graph's side tables say of a value.
    fn facts(&self, value: Value) -> String {
        let (graph, RefType { class, exact, non_null }) = (self.graph, self.graph.types[value]);
        let range = |word: &str, &Range { min, max }: &Range| format!("{word} {min}..{max}");
        let facts = [
            class.map(|class| self.address(class)),
            exact.then(|| "exact".to_owned()),
            non_null.then(|| "non_null".to_owned()),
            graph.ranges.get(&value).map(|known| range("range", known)),
            graph.dividends.get(&value).map(|known| range("dividend", known)),
            graph.proofs.of(value).map(|tests| format!("proofs({})", self.proofs(tests.into_vec()))),
            graph.explanation.fields.get(&value).map(|&field| format!("field {}", self.address(field))),
            graph.explanation.needs.get(&value).map(|&need| format!("need {}", self.need(need))),
        ];
        let facts = list(facts.into_iter().flatten(), |fact| fact);
        only_if(!facts.is_empty(), format_args!(" {{{facts}}}"))
    }

    /// `gone` stands for the tests that have left the graph with no record of what decided them.
    fn proofs(&self, mut tests: Vec<Value>) -> String {
        let position = |test: &Value| self.positions.get(test).copied();
        tests.sort_by_key(position);
        tests.dedup_by_key(|test| position(test));
        list(tests, |test| if position(&test).is_some() { self.labels.value(test) } else { "gone".to_owned() })
    }

    fn need(&self, need: Need) -> String {
        match need {
            Need::Field(field) => format!("Field {}", self.address(field)),
            Need::Element { array: Some(field) } => format!("Element {}", self.address(field)),
            Need::Element { array: None } => "Element".to_owned(),
            Need::Constructor | Need::Merge | Need::Other => format!("{need:?}"),
        }
    }

    /// What the operation holds beyond its name. Each part has a space before it.
    fn attributes(&self, op: Op) -> String {
        match op {
            Op::Load(access) | Op::Store(access) | Op::InitRef(access) | Op::Atomic(_, access) => describe(access),
            Op::Vector(op, Lanes { lane, count }) => format!(" {lane:?} {count}{}", vector_attributes(op)),
            Op::IsSubtype { selector } | Op::LookupSelector { selector } => format!(" {selector}"),
            Op::Allocate { class, size, is_value } => {
                format!(" {} {size}{}", self.address(class), only_if(is_value, " value"))
            }
            Op::AllocateArray(Elements::Of(ty)) => format!(" {ty:?}"),
            Op::AllocateArray(Elements::Flat(flat)) => {
                let (markers, references) = (only_if(flat.bytes_each != flat.stride, " markers"), flat.references());
                format!(
                    " Flat *{} +{}{markers} references {} +{}",
                    flat.stride, flat.start, references.count, references.offset
                )
            }
            Op::Guard(_, reason) | Op::Deoptimize(reason) => format!(" {reason:?}"),
            Op::Call(call) => self.call(&self.graph[call]),
            Op::Result(part) => format!(" {part}"),
            Op::CallLeaf { address, pure } => format!(" {}{}", self.address(address), only_if(pure, " pure")),
            Op::Switch(id) => format!(" [{}]", list(&self.graph.switches[id], |(key, side)| format!("{key}={side}"))),
            Op::High(op) => self.high_attributes(op),
            Op::Const(_) | Op::Object(_) | Op::Param | Op::Unary(_) | Op::Binary(_) | Op::Fma => String::new(),
            Op::Compare(_) | Op::Select(_) | Op::Fence(_) | Op::LoadClass | Op::Thread | Op::RawAddress => {
                String::new()
            }
            Op::KeepAlive | Op::Lock | Op::Unlock | Op::Poll | Op::CallRuntime(_) | Op::CaughtException => {
                String::new()
            }
            Op::Jump | Op::Branch(_) | Op::Catch | Op::Return | Op::Unreachable => String::new(),
        }
    }

    fn high_attributes(&self, op: HighOp) -> String {
        use HighOp::*;
        match op {
            Compare3 { unordered } => format!(" {unordered}"),
            IsSubclass(class) | Cast(class) | Seal(class) | MakeValue(class) => format!(" {}", self.address(class)),
            ValueField { class, index } => format!(" {} {index}", self.address(class)),
            Snapshot(layout) | VirtualValue(layout) => self.layout(layout),
            VectorPart { byte, is_flag } => format!(" {byte}{}", only_if(is_flag, " flag")),
            Box(class) | Unbox(class) => format!(" {}", self.address(class)),
            Checkpoint | Mirror | IsSpecialArray | SameValue | ValueWord | Removed => String::new(),
        }
    }

    fn layout(&self, layout: LayoutId) -> String {
        let ObjectLayout { class, array_length, cache, fields } = &self.graph.layouts[layout];
        let length = array_length.map(|length| format!(" length {length}")).unwrap_or_default();
        let fields = list(fields, |(offset, storage)| format!("{offset:+} {storage:?}"));
        let cache = cache.map(|it| format!(" cache {} {}", self.address(it.array), it.least)).unwrap_or_default();
        format!(" {}{length}{cache} [{fields}]", self.address(*class))
    }

    fn call(&self, CallInfo { shape, entry, result, is_cached }: &CallInfo) -> String {
        let Shape { receiver, parameters, result: returned, is_dispatched } = shape;
        let parts = [
            format!(" {entry:?} {result:?}"),
            only_if(*is_cached, " cached"),
            only_if(*is_dispatched, " dispatched"),
            receiver.map(|receiver| format!(" this {}", self.passed(receiver))).unwrap_or_default(),
            format!(" [{}] {}", list(parameters, |&passed| self.passed(passed)), self.passed(*returned)),
        ];
        parts.concat()
    }

    fn passed(&self, passed: Passed) -> String {
        match passed {
            Passed::Plain(ty) => format!("{ty:?}"),
            Passed::Fields(shape) => {
                let fields = list(&shape.fields, |field| format!("+{} {}", field.offset, self.passed(field.passed)));
                format!("{}[{fields}]", self.address(shape.class))
            }
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        list(values, |&value| self.operand(value))
    }

    fn operand(&self, value: Value) -> String {
        let (op, ty) = (self.graph[value].op, self.graph[value].ty);
        let bits = match op {
            Op::Const(bits) => bits,
            Op::Object(root) => return format!("object{}", self.address(root)),
            _ => return self.labels.value(value),
        };
        let (float, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
        match ty {
            Type::Ref => "null".to_owned(),
            Type::I64 => self.labels.symbol(bits as u64).map_or_else(|| format!("{bits}L"), |name| format!("@{name}")),
            Type::Word => format!("{bits}w"),
            Type::F32 if float.is_finite() => format!("{float:?}f"),
            Type::F64 if double.is_finite() => format!("{double:?}d"),
            Type::F32 => format!("#{bits:x}f"),
            Type::F64 => format!("#{bits:x}d"),
            Type::I32 | Type::Void | Type::Vector => bits.to_string(),
        }
    }

    fn address(&self, address: LowAddress) -> String {
        format!("@{}", self.labels.symbol(address.0.into()).unwrap_or_else(|| format!("{:#x}", address.0)))
    }
}

/// An alias class repeats the access's own offset or storage only if it differs.
fn describe(Access { storage, scale, offset, alias, pinned }: Access) -> String {
    let alias = match alias {
        Alias::Field(own) => format!("Field{}", only_if(own != offset, format_args!("={own}"))),
        Alias::Element(own) => format!("Element{}", only_if(own != storage, format_args!("={own:?}"))),
        _ => format!("{alias:?}"),
    };
    let scale = only_if(scale != 1, format_args!(" *{scale}"));
    format!(" {storage:?}{scale} {offset:+} {alias}{}", only_if(pinned, " pinned"))
}

fn vector_attributes(op: VectorOp) -> String {
    use VectorOp::*;
    match op {
        Load(access) | Store(access) | LoadMasked(access) | StoreMasked(access) => describe(access),
        LoadRow(Row { offset, distance }) | StoreRow(Row { offset, distance }) => format!(" {offset:+} {distance}"),
        Shuffle(words) => format!(" {words:?}"),
        Slide(byte) => format!(" {byte}"),
        Binary(op) => format!(" {op:?}"),
        Unary(op) => format!(" {op:?}"),
        Compare(cond) => format!(" {cond:?}"),
        Saturating { op, is_signed } => format!(" {op:?}{}", only_if(is_signed, " signed")),
        Extend { from, is_signed } => format!(" {from:?}{}", only_if(is_signed, " signed")),
        Convert(from) | Truncate(from) => format!(" {from:?}"),
        Shift(op, count) => format!(" {op:?} {count}"),
        Broadcast | First | Extract | Join | Permute | MultiplyHalves | Fma | Blend | Signs | Narrow => String::new(),
        FromHalves | ToHalves => String::new(),
    }
}
