//! Folds constants into addresses, and loads of contents that are known: array lengths, the fields of values, and
//! that a new object is short.

use crate::environment::FieldInfo;
use crate::ir::storage_of;
use crate::ir::{Access, Alias, BinaryOp, HighOp, Op, Type, Value, Values};
use crate::unit::Unit;
use classfile::BasicType;
use layout::MarkWord;
use vmdata::LowAddress;

impl Unit<'_> {
    /// Moves a constant index into the offset. Does the same with a constant added to an index, if the rest is not
    /// negative.
    pub(super) fn fold_index(&mut self, access: Access, args: &[Value]) -> Option<(Access, Values)> {
        let (term, index) = match (self.graph[args[1]].op, &self.graph[args[1]].args[..]) {
            (Op::Const(0), _) if access.scale == 1 && self.ty(args[1]) == Type::I64 => return None,
            (Op::Const(index), _) => (None, index),
            (Op::Binary(BinaryOp::Add), &[term, more])
                if self.ty(term) == Type::I32 && self.graph.range(term).is_non_negative() =>
            {
                (Some(term), self.graph.bits(more)?)
            }
            _ => return None,
        };
        let offset = index.checked_mul(access.scale.into())?.checked_add(access.offset.into())?.try_into().ok()?;
        let mut args: Values = args.into();
        args[1] = term.unwrap_or(self.long(0));
        Some((Access { offset, scale: if term.is_some() { access.scale } else { 1 }, ..access }, args))
    }

    pub(super) fn fold_load(&mut self, access: Access, args: &[Value]) -> Option<Value> {
        let base = args[0];
        match (access.alias, self.graph[base].op) {
            (Alias::Length, Op::AllocateArray(_)) => Some(self.graph[base].args[1]),
            (Alias::Length, Op::Object(array)) => {
                self.cache.class(self.env.class_of(array)).element?;
                self.env.read(array, access.offset as u32, BasicType::Int).map(|n| self.constant(Type::I32, n))
            }
            (_, Op::Allocate { class, .. }) if access == Access::LOW_BYTE_OF_MARK => {
                self.short_size(class).map(|_| self.int(MarkWord::NEW_SHORT_LOW_BYTE.into()))
            }
            (_, Op::High(HighOp::Box(class))) if self.reads_number(class, access, args) => {
                Some(self.graph[base].args[0])
            }
            // This load is dead code behind a cast that fails, since it reads a value as an identity object.
            (alias, Op::High(HighOp::MakeValue(_))) if alias != Alias::Immutable && !access.pinned => {
                Some(self.zero(Type::of(access.storage)))
            }
            (Alias::Immutable, Op::Object(_) | Op::High(HighOp::MakeValue(_))) => {
                let class = self.lattice.value_class(self.graph.types[base])?;
                let info = self.cache.class(class);
                let index =
                    info.value_fields.as_ref()?.iter().position(|field| field.offset as i32 == access.offset)?;
                self.known_value_field(base, class, index).filter(|&field| self.ty(field) == Type::of(access.storage))
            }
            _ => None,
        }
    }

    /// Whether a load from an instance of this class reads the number of a wrapper.
    pub fn reads_number(&self, class: LowAddress, access: Access, args: &[Value]) -> bool {
        let is_field =
            |field: &FieldInfo| (field.offset as i32, storage_of(field.ty)) == (access.offset, access.storage);
        self.cache.class(class).vector.is_none()
            && self.graph.bits(args[1]) == Some(0)
            && self.env.instance_fields(class).iter().any(is_field)
    }

    pub(super) fn known_value_field(&mut self, value: Value, class: LowAddress, index: usize) -> Option<Value> {
        match self.graph[value].op {
            Op::High(HighOp::MakeValue(made)) if made == class => Some(self.graph[value].args[1 + index]),
            Op::Object(root) if self.graph.types[value].class == Some(class) => {
                let field = self.cache.value_fields(class)[index];
                self.env.read(root, field.offset, field.ty).map(|read| self.constant(Type::of_basic(field.ty), read))
            }
            _ => None,
        }
    }
}
