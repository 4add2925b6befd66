//! Intrinsics: library methods that the compiler knows by name, and replaces by nodes or by a call of a stub.
//!
//! An intrinsic returns `None` to decline, which it must do before it has had any effect. For a case that it does not
//! cover at run time, it either calls the real method or deoptimizes. After such a deoptimization, that call site gets
//! no intrinsic that needs a guard.

mod arrays;
mod numbers;
mod objects;
mod raw_memory;
mod strings;
mod stubs;
mod value_hash;
mod vectors;

use super::calls::Call;
use super::{Parser, Step};
use crate::environment::MethodInfo;
use crate::ir::{DeoptReason, Op, Test, Type, Value};
use vmdata::LowAddress;

type Outcome = Step<Option<Value>>;

impl Parser<'_, '_> {
    pub(super) fn intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let (holder, name) = (info.holder_name, info.name);
        let result = match holder {
            "jdk/internal/misc/Unsafe" => self.unsafe_intrinsic(call, info)?,
            "jdk/internal/vm/vector/VectorSupport" => self.vector_intrinsic(call, name)?,
            "jdk/internal/util/Preconditions" if name == "checkIndex" => self.check_index(call)?,
            "java/lang/StringLatin1" if name == "equals" => self.equal_bytes(call, info)?,
            "java/lang/StringLatin1" if name == "compareTo" => self.compare_bytes(call, info)?,
            "java/lang/Math" | "java/lang/StrictMath" => self.math_intrinsic(call, info)?,
            "java/lang/Integer"
            | "java/lang/Long"
            | "java/lang/Short"
            | "java/lang/Character"
            | "java/lang/Float"
            | "java/lang/Double" => self.box_intrinsic(call, info)?,
            _ => match self.object_intrinsic(call, holder, name)? {
                None => self.array_intrinsic(call, info)?,
                found => found,
            },
        };
        if result.is_some() { Ok(result) } else { self.stub_intrinsic(call, info) }
    }

    fn may_guard(&self) -> bool {
        !self.has_failed(DeoptReason::Intrinsic)
    }

    fn require(&mut self, test: Test) -> Step {
        self.guard(test, DeoptReason::Intrinsic)
    }

    fn require_non_null(&mut self, object: Value) -> Step {
        let test = self.non_null(object);
        self.require(test)
    }

    /// The result of a `void` intrinsic.
    fn done(&mut self) -> Outcome {
        Ok(Some(self.unit.int(0)))
    }

    fn call_leaf(&mut self, address: LowAddress, ty: Type, args: &[Value]) -> Value {
        self.unit.effect(Op::CallLeaf { address, pure: false }, ty, args, None)
    }
}
