//! The text form of a graph, for people and for tests.

use super::cfg::Cfg;
use super::{Block, Graph, Op, StateId, Type, Value};
use std::fmt::{Display, Formatter, Result};

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let order = if self.order.is_empty() { Cfg::new(self).order } else { self.order.clone() };
        order.into_iter().try_for_each(|block| self.write_block(f, block))
    }
}

impl Graph {
    fn write_block(&self, f: &mut Formatter, block: Block) -> Result {
        let params: Vec<_> = self[block].params.iter().map(|&p| format!("{p}: {:?}", self[p].ty)).collect();
        writeln!(f, "{block}({}): frequency {:.3}", params.join(", "), self[block].frequency)?;
        for &value in &self[block].nodes {
            let node = &self[value];
            write!(f, "    ")?;
            if node.ty != Type::Void {
                write!(f, "{value}: {:?} = ", node.ty)?;
            }
            match node.op {
                Op::Load(a) => write!(f, "Load {:?} *{} +{}", a.storage, a.scale, a.offset)?,
                Op::Store(a) => write!(f, "Store {:?} *{} +{}", a.storage, a.scale, a.offset)?,
                Op::InitRef(a) => write!(f, "InitRef +{}", a.offset)?,
                Op::Switch(switch) => write!(f, "Switch {:?}", self.switches[switch])?,
                Op::High(high) => write!(f, "{high:?}")?,
                Op::Vector(op, lane) => write!(f, "Vector{op:?} {lane:?}")?,
                op => write!(f, "{op:?}")?,
            }
            write!(f, " ({})", self.names(&node.args))?;
            if node.op.is_terminator() {
                write!(f, " -> {:?}", self[block].successors)?;
            }
            if let Some(state) = node.state {
                self.write_state(f, state)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_state(&self, f: &mut Formatter, state: StateId) -> Result {
        write!(f, "    ; {:?}", self[state].resume)?;
        for frame in self.frames(state) {
            let slots: Vec<_> = frame.slots.iter().map(|&(n, value)| format!("{n}={}", self.name(value))).collect();
            write!(f, " {:x}@{}[{}]", frame.method.0, frame.bci, slots.join(" "))?;
        }
        write!(f, " {}", self.names(&self[state].snapshots))
    }

    fn names(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn name(&self, value: Value) -> String {
        let node = &self[value];
        match (node.op, node.ty) {
            (Op::Const(_), Type::Ref) => "null".to_owned(),
            (Op::Const(bits), Type::F32) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(root), _) => format!("object@{:x}", root.0),
            (op, _) if op.is_virtual() => format!("{value}{{{}}}", self.names(&node.args)),
            _ => value.to_string(),
        }
    }
}
