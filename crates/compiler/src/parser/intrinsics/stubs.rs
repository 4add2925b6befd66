//! Calls of the methods that the VM has an intrinsic stub for.

use super::{Call, Outcome, Parser};
use crate::builder::RARE;
use crate::environment::{IntrinsicStub, MethodInfo};
use crate::ir::{Cond, Op, RefType, Type};

impl Parser<'_, '_> {
    pub(super) fn stub_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some(IntrinsicStub { address, may_decline, takes_thread, unused_arguments }) =
            info.intrinsic_stub.filter(|_| self.may_guard())
        else {
            return Ok(None);
        };
        let args = &call.args[unused_arguments..call.args.len().min(unused_arguments + IntrinsicStub::MAX_ARGUMENTS)];
        for &arg in args {
            if self.unit.ty(arg) == Type::Ref {
                self.require_non_null(arg)?;
            }
        }
        self.allow_escape(args);
        let args = &[takes_thread.then(|| self.thread_address()).as_slice(), args].concat();
        let known = RefType { class: info.result_class, ..RefType::default() };
        if may_decline {
            let (ty, declined) =
                if info.result_type.is_reference() { (Type::Ref, 0) } else { (Type::I32, IntrinsicStub::DECLINED) };
            let result = self.call_leaf(address, ty, args);
            self.unit.graph.types[result] = known;
            let is_done = self.unit.test(Cond::Ne, result, declined.into());
            let by_method =
                |parser: &mut Self| parser.call_directly(call).map(|it| if call.has_result { it } else { result });
            return self.choose(is_done, 1.0 - RARE, |_| Ok(result), by_method).map(Some);
        }
        let pure = !args.is_empty() && args.iter().all(|&arg| self.unit.ty(arg).is_float());
        let result = self.unit.effect(Op::CallLeaf { address, pure }, Type::of_basic(info.result_type), args, None);
        self.unit.graph.types[result] = known;
        Ok(Some(result))
    }
}
