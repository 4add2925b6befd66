//! Methods that the runtime has a leaf helper for.

use super::{Call, Outcome, Parser};
use crate::environment::MethodInfo;
use crate::ir::{Op, Type};
use crate::unit::RefType;

impl Parser<'_, '_> {
    pub(super) fn leaf_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some(address) = info.leaf.filter(|_| self.may_guard()) else { return Ok(None) };
        for &arg in call.args {
            if self.unit.ty(arg) == Type::Ref {
                self.require_non_null(arg)?;
            }
        }
        self.allow_escape(call.args);
        let pure = !call.args.is_empty() && call.args.iter().all(|&arg| self.unit.ty(arg).is_float());
        let result =
            self.unit.effect(Op::CallLeaf { address, pure }, Type::of_basic(info.result_type), call.args, None);
        self.unit.types[result] = RefType { class: info.result_class, ..RefType::default() };
        Ok(Some(result))
    }
}
