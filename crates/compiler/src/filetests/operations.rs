//! Reads an operation in the text form: its name and its attributes.

use super::symbols::Symbols;
use super::tokens::{Keyword, Parsed, Tokens};
use crate::ir::vector::Row;
use crate::ir::{Access, Alias, CallInfo, Elements, Graph, HighOp, LayoutId, ObjectLayout, Op, VectorOp};
use crate::ir::{BoxCache, Lanes};
use classfile::BasicType;
use layout::flat::{FlatElements, FlatLayout, Protocol};
use vmdata::{Passed, Shape, ValueField, ValueShape};

/// Adds to `graph` the call, the switch table or the layout that the operation refers to.
pub fn read_op(tokens: &mut Tokens, graph: &mut Graph, symbols: &Symbols) -> Parsed<Op> {
    let name = tokens.take("a node", |word| word.starts_with(char::is_alphabetic).then_some(word))?;
    let (kind, variant) = name.split_once('.').unwrap_or((name, ""));
    let unknown = || format!("no node is called `{name}`");
    let op = match kind {
        "Unary" => Op::Unary(after_dot(kind, variant)?),
        "Binary" => Op::Binary(after_dot(kind, variant)?),
        "Fma" => Op::Fma,
        "Compare" => Op::Compare(after_dot(kind, variant)?),
        "Select" => Op::Select(after_dot(kind, variant)?),
        "Vector" => {
            let lanes = Lanes { lane: tokens.keyword()?, count: tokens.number()? };
            Op::Vector(vector_op(variant, tokens)?.ok_or_else(unknown)?, lanes)
        }
        "Load" => Op::Load(access(tokens)?),
        "Store" => Op::Store(access(tokens)?),
        "InitRef" => Op::InitRef(access(tokens)?),
        "Atomic" => Op::Atomic(after_dot(kind, variant)?, access(tokens)?),
        "Fence" => Op::Fence(after_dot(kind, variant)?),
        "LoadClass" => Op::LoadClass,
        "Thread" => Op::Thread,
        "RawAddress" => Op::RawAddress,
        "KeepAlive" => Op::KeepAlive,
        "IsSubtype" => Op::IsSubtype { selector: tokens.number()? },
        "LookupSelector" => Op::LookupSelector { selector: tokens.number()? },
        "Allocate" => {
            Op::Allocate { class: symbols.read(tokens)?, size: tokens.number()?, is_value: tokens.eat("value") }
        }
        "AllocateArray" if tokens.eat("Flat") => Op::AllocateArray(Elements::Flat(flat_elements(tokens)?)),
        "AllocateArray" => Op::AllocateArray(Elements::Of(tokens.keyword()?)),
        "Lock" => Op::Lock,
        "Unlock" => Op::Unlock,
        "Poll" => Op::Poll,
        "Guard" => Op::Guard(after_dot(kind, variant)?, tokens.keyword()?),
        "Call" => Op::Call(graph.calls.push(call(tokens, symbols)?)),
        "Result" => Op::Result(tokens.number()?),
        "CallRuntime" => Op::CallRuntime(after_dot(kind, variant)?),
        "CallLeaf" => {
            let address = symbols.resolve(tokens.take("an address", |word| word.strip_prefix('@'))?)?;
            Op::CallLeaf { address: vmdata::LowAddress::new(address as usize), pure: tokens.eat("pure") }
        }
        "CaughtException" => Op::CaughtException,
        "Jump" => Op::Jump,
        "Branch" => Op::Branch(after_dot(kind, variant)?),
        "Switch" => {
            let cases = tokens.list("[]", |it| Ok((it.number()?, it.expect("=").and_then(|()| it.number())?)))?;
            Op::Switch(graph.switches.push(cases))
        }
        "Catch" => Op::Catch,
        "Return" => Op::Return,
        "Deoptimize" => Op::Deoptimize(tokens.keyword()?),
        "Unreachable" => Op::Unreachable,
        _ => Op::High(high_op(kind, tokens, graph, symbols)?.ok_or_else(unknown)?),
    };
    if op.name() == name { Ok(op) } else { Err(unknown()) }
}

fn after_dot<T: Keyword>(kind: &str, word: &str) -> Parsed<T> {
    T::from_word(word).ok_or_else(|| format!("expected {} after `{kind}.`, found `{word}`", T::wanted()))
}

fn high_op(name: &str, tokens: &mut Tokens, graph: &mut Graph, symbols: &Symbols) -> Parsed<Option<HighOp>> {
    Ok(Some(match name {
        "Checkpoint" => HighOp::Checkpoint,
        "Compare3" => HighOp::Compare3 { unordered: tokens.number()? },
        "IsSubclass" => HighOp::IsSubclass(symbols.read(tokens)?),
        "Mirror" => HighOp::Mirror,
        "IsSpecialArray" => HighOp::IsSpecialArray,
        "SameValue" => HighOp::SameValue,
        "Cast" => HighOp::Cast(symbols.read(tokens)?),
        "Seal" => HighOp::Seal(symbols.read(tokens)?),
        "MakeValue" => HighOp::MakeValue(symbols.read(tokens)?),
        "ValueWord" => HighOp::ValueWord,
        "ValueField" => HighOp::ValueField { class: symbols.read(tokens)?, index: tokens.number()? },
        "Removed" => HighOp::Removed,
        "Snapshot" => HighOp::Snapshot(layout(tokens, graph, symbols)?),
        "VirtualValue" => HighOp::VirtualValue(layout(tokens, graph, symbols)?),
        "VectorPart" => HighOp::VectorPart { byte: tokens.number()?, is_flag: tokens.eat("flag") },
        "Box" => HighOp::Box(symbols.read(tokens)?),
        "Unbox" => HighOp::Unbox(symbols.read(tokens)?),
        _ => return Ok(None),
    }))
}

fn vector_op(name: &str, tokens: &mut Tokens) -> Parsed<Option<VectorOp>> {
    let row = |it: &mut Tokens| Parsed::Ok(Row { offset: it.number()?, distance: it.number()? });
    Ok(Some(match name {
        "Broadcast" => VectorOp::Broadcast,
        "First" => VectorOp::First,
        "Extract" => VectorOp::Extract,
        "Load" => VectorOp::Load(access(tokens)?),
        "Store" => VectorOp::Store(access(tokens)?),
        "LoadMasked" => VectorOp::LoadMasked(access(tokens)?),
        "StoreMasked" => VectorOp::StoreMasked(access(tokens)?),
        "LoadRow" => VectorOp::LoadRow(row(tokens)?),
        "StoreRow" => VectorOp::StoreRow(row(tokens)?),
        "Shuffle" => VectorOp::Shuffle(tokens.list("[]", Tokens::number)?.try_into().or(Err("expected four words"))?),
        "Slide" => VectorOp::Slide(tokens.number()?),
        "Join" => VectorOp::Join,
        "Permute" => VectorOp::Permute,
        "Binary" => VectorOp::Binary(tokens.keyword()?),
        "Saturating" => VectorOp::Saturating { op: tokens.keyword()?, is_signed: tokens.eat("signed") },
        "MultiplyHalves" => VectorOp::MultiplyHalves,
        "Shift" => VectorOp::Shift(tokens.keyword()?, tokens.number()?),
        "Unary" => VectorOp::Unary(tokens.keyword()?),
        "Fma" => VectorOp::Fma,
        "Compare" => VectorOp::Compare(tokens.keyword()?),
        "Blend" => VectorOp::Blend,
        "Signs" => VectorOp::Signs,
        "Extend" => VectorOp::Extend { from: tokens.keyword()?, is_signed: tokens.eat("signed") },
        "Narrow" => VectorOp::Narrow,
        "Convert" => VectorOp::Convert(tokens.keyword()?),
        "Truncate" => VectorOp::Truncate(tokens.keyword()?),
        "FromHalves" => VectorOp::FromHalves,
        "ToHalves" => VectorOp::ToHalves,
        _ => return Ok(None),
    }))
}

fn access(tokens: &mut Tokens) -> Parsed<Access> {
    let storage = tokens.keyword()?;
    let scale = if tokens.peek().starts_with('*') { tokens.scale()? } else { 1 };
    let offset = tokens.number()?;
    let alias = if tokens.eat("Field") {
        Alias::Field(tokens.after("=", Tokens::number)?.unwrap_or(offset))
    } else if tokens.eat("Element") {
        Alias::Element(tokens.after("=", Tokens::keyword)?.unwrap_or(storage))
    } else {
        let plain =
            [Alias::Immutable, Alias::Length, Alias::CurrentThread, Alias::OwnerWord, Alias::OffHeap, Alias::Any];
        tokens.take("an alias class", |word| plain.into_iter().find(|alias| format!("{alias:?}") == word))?
    };
    Ok(Access { storage, scale, offset, alias, pinned: tokens.eat("pinned") })
}

fn flat_elements(tokens: &mut Tokens) -> Parsed<FlatElements> {
    let (stride, start, has_markers_apart) = (tokens.scale()?.into(), tokens.number()?, tokens.eat("markers"));
    tokens.expect("references")?;
    let (count, first) = (tokens.number::<u8>()?.into(), tokens.number::<u32>()?);
    let positions = vec![first.checked_sub(start).ok_or("the references lie before the elements")?; count].into();
    let marker = (!has_markers_apart).then_some(0);
    let layout = FlatLayout { protocol: Protocol::Plain, start, stride, marker, positions, owner: None };
    Ok(layout.elements(&vec![BasicType::Reference; count]))
}

fn layout(tokens: &mut Tokens, graph: &mut Graph, symbols: &Symbols) -> Parsed<LayoutId> {
    Ok(graph.layouts.push(ObjectLayout {
        class: symbols.read(tokens)?,
        array_length: tokens.after("length", Tokens::number)?,
        cache: tokens.after("cache", |it| Ok(BoxCache { array: symbols.read(it)?, least: it.number()? }))?,
        fields: tokens.list("[]", |tokens| Ok((tokens.number()?, tokens.keyword()?)))?,
    }))
}

fn call(tokens: &mut Tokens, symbols: &Symbols) -> Parsed<CallInfo> {
    let (entry, result, is_cached) = (tokens.keyword()?, tokens.keyword()?, tokens.eat("cached"));
    let shape = Shape {
        is_dispatched: tokens.eat("dispatched"),
        receiver: tokens.after("this", |tokens| passed(tokens, symbols))?,
        parameters: tokens.list("[]", |tokens| passed(tokens, symbols))?,
        result: passed(tokens, symbols)?,
    };
    Ok(CallInfo { shape, entry, result, is_cached })
}

fn passed(tokens: &mut Tokens, symbols: &Symbols) -> Parsed<Passed> {
    if !tokens.peek().starts_with('@') {
        return tokens.keyword().map(Passed::Plain);
    }
    let class = symbols.read(tokens)?;
    let fields = tokens.list("[]", |it| Ok(ValueField { offset: it.number()?, passed: passed(it, symbols)? }))?;
    Ok(Passed::Fields(Box::leak(Box::new(ValueShape { class, fields }))))
}
