//! Methods that the runtime has a leaf helper for.
//!
//! The runtime's table names each helper `holder.name` with the descriptor after it. A helper takes the method's own
//! arguments, with the address of the object for each reference, which is never null.

use super::{Call, Outcome, Parser};
use crate::environment::MethodInfo;
use crate::ir::{Op, Type};
use crate::unit::RefType;

impl Parser<'_, '_> {
    pub(super) fn leaf_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let address = self.unit.env.leaf(&format!("{}.{}{}", info.holder_name, info.name, info.descriptor));
        let Some(address) = address.filter(|_| self.may_guard()) else { return Ok(None) };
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
