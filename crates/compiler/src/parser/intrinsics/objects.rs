//! Objects, classes, threads, references and the hooks of `java.lang.invoke`.

use super::{Call, Outcome, Parser, Step};
use crate::builder::RARE;
use crate::environment::{Class, Hints, MethodInfo, stubs};
use crate::ir::{
    Access, Alias, BinaryOp, Cond, Fence, HighOp, Op, RefType, Storage, Test, Type, UnaryOp, Value, storage_of,
};
use abi::code_metadata::Assumption;
use classfile::BasicType;
use layout::MarkWord;
use std::mem::offset_of;
use vmdata::{ClassHead, ThreadHead};

impl Parser<'_, '_> {
    pub(super) fn object_intrinsic(&mut self, call: Call, holder: &str, name: &str) -> Outcome {
        let args = call.args;
        Ok(Some(match (holder, name) {
            ("java/lang/Object", "<init>") => self.construct_object(call)?,
            ("java/lang/Object", "getClass") => {
                let class = self.class_of(args[0]);
                let ty = RefType::instance(self.unit.settings.class_class);
                self.unit.emit_typed(Op::High(HighOp::Mirror), Type::Ref, &[class], ty)
            }
            ("java/lang/Object", "clone") => return Ok(self.clone_instance(args[0])),
            ("jdk/internal/reflect/Reflection", "getCallerClass") => return Ok(self.caller_class()),
            ("java/lang/Object", "hashCode") => self.identity_hash(call)?,
            ("java/lang/System", "identityHashCode") => self.if_non_null(args[0], |p| p.identity_hash(call))?,
            ("java/lang/Class", "isInstance") => self.is_instance_of_mirror(args[0], args[1])?,
            ("java/lang/Class", "isAssignableFrom") => return self.is_assignable(args[0], args[1]),
            ("java/lang/Class", "cast") if self.may_guard() => match self.constant_class(args[0]) {
                Some(class) => self.cast(args[1], class, Self::require)?,
                None => return Ok(None),
            },
            ("java/lang/Thread", "currentThread") => {
                self.thread_root(offset_of!(ThreadHead, current_thread), RefType::NON_NULL)
            }
            ("java/lang/Thread", "currentCarrierThread") => {
                self.thread_root(offset_of!(ThreadHead, carrier_thread), RefType::NON_NULL)
            }
            ("java/lang/Thread", "scopedValueCache") => {
                let known = self.unit.lattice.declared(self.unit.cache.method(call.method).result_class);
                self.thread_root(offset_of!(ThreadHead, scoped_value_cache), known)
            }
            ("java/lang/Thread", "setScopedValueCache") => {
                let Some(stub) = self.unit.env.intrinsic_stub(stubs::SET_SCOPED_VALUE_CACHE) else { return Ok(None) };
                self.allow_escape(args);
                let thread = self.thread_address();
                self.call_leaf(stub, Type::Void, &[thread, args[0]])
            }
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "clear0") => {
                let Some(access) = self.referent_access() else { return Ok(None) };
                self.allow_escape(args);
                let args = [args[0], self.unit.long(0), self.unit.graph.null()];
                self.unit.effect(Op::Store(access), Type::Void, &args, None)
            }
            ("java/lang/ref/Reference", "get0") => return Ok(self.referent(args[0])),
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => {
                self.allow_escape(args);
                let Some(referent) = self.referent(args[0]) else { return Ok(None) };
                self.unit.compare(Test::new(Cond::Eq, referent, args[1]))
            }
            ("java/lang/ref/Reference", "reachabilityFence")
            | ("java/lang/Thread", "ensureMaterializedForStackWalk") => {
                self.allow_escape(args);
                self.unit.effect(Op::KeepAlive, Type::Void, args, None)
            }
            ("java/lang/Thread", "onSpinWait") => {
                self.fence(Fence::SpinWait);
                return self.done();
            }
            ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => {
                self.unit.int(self.unit.graph[args[0]].op.is_constant().into())
            }
            ("java/lang/invoke/MethodHandleImpl", "profileBoolean") => self.profiled_boolean(args[0], args[1])?,
            _ => return Ok(None),
        }))
    }

    /// Drops the call of `Object`'s constructor, unless it must register a finalizer or an agent has given it code.
    /// Only the interpreter runs it then.
    fn construct_object(&mut self, call: Call) -> Step<Value> {
        let (object, info) = (call.args[0], self.unit.cache.method(call.method));
        let is_empty =
            !info.hints.contains(Hints::DONT_INLINE) && info.code.is_some_and(|code| code.bytecode.len() == 1);
        match self.type_of(object).exact_class() {
            Some(class) if is_empty && !self.unit.cache.class(class).has_finalizer => {}
            None if is_empty && self.may_guard() => {
                let class = self.class_of(object);
                let has_finalizer = self.unit.load_immutable(class, Storage::U8, offset_of!(ClassHead, has_finalizer));
                let has_none = self.unit.test(Cond::Eq, has_finalizer, 0);
                self.require(has_none)?;
            }
            _ => return self.call_directly(call),
        }
        Ok(object)
    }

    fn clone_instance(&mut self, original: Value) -> Option<Value> {
        let known = self.type_of(original);
        // Arrays and interfaces are in no list of subclasses.
        let declared = known.class.filter(|&class| self.unit.cache.class(class).is_plainly_cloneable)?;
        if !known.exact {
            let only = self.unit.env.unique_class(declared).filter(|&only| only == declared)?;
            self.unit.assume(Assumption::UniqueClass { class: declared, only });
        }
        let (copy, index) = (self.allocate(declared), self.unit.long(0));
        for field in self.unit.env.instance_fields(declared) {
            let access = Access::new(storage_of(field.ty), field.offset as i32, field.alias());
            let contents = self.unit.load(original, access, RefType::default());
            if field.ty.is_reference() {
                self.allow_escape(&[contents]);
            }
            self.unit.effect(Op::Store(access), Type::Void, &[copy, index, contents], None);
        }
        Some(copy)
    }

    /// `getCallerClass` is a constant if the library method that asks is inlined straight into a method that is not the
    /// library's.
    fn caller_class(&mut self) -> Option<Value> {
        let is_library = |info: &MethodInfo| info.hints.contains(Hints::TRUSTED);
        let caller = self.callers.last().filter(|caller| is_library(&self.scope.info) && !is_library(&caller.info))?;
        Some(self.unit.object(self.unit.env.mirror(caller.info.holder)))
    }

    /// The test of a `guardWithTest`, whose handle counts each outcome. An outcome that never came deoptimizes. The
    /// interpreter then counts it, so the speculation is not repeated.
    fn profiled_boolean(&mut self, outcome: Value, counters: Value) -> Step<Value> {
        let access = self.element_access(BasicType::Int);
        let has_come = |index: u32| {
            let offset = access.offset as u32 + index * u32::from(access.scale);
            self.unit.env.has_counted(self.unit.root_of(counters)?, offset)
        };
        let only = match (has_come(0), has_come(1)) {
            (Some(true), Some(false)) => 0,
            (Some(false), Some(true)) => 1,
            _ => return Ok(outcome),
        };
        let test = self.unit.test(if only == 0 { Cond::Eq } else { Cond::Ne }, outcome, 0);
        self.require(test)?;
        Ok(self.unit.int(only))
    }

    /// The hash in the mark of `call.args[0]`. The runtime assigns one if there is none.
    pub(in crate::parser) fn identity_hash(&mut self, call: Call) -> Step<Value> {
        if let Some(hash) = self.value_hash(call)? {
            return Ok(hash);
        }
        self.allow_escape(call.args);
        let mark = self.unit.load_mark(call.args[0]);
        let shifted = self.unit.binary_with(BinaryOp::UShr, mark, MarkWord::HASH_SHIFT.into());
        let low = self.unit.unary(UnaryOp::Convert, Type::I32, shifted);
        let hash = self.unit.binary_with(BinaryOp::And, low, MarkWord::HASH_MASK.into());
        let is_assigned = self.unit.test(Cond::Ne, hash, 0);
        self.choose(
            is_assigned,
            1.0 - 100.0 * RARE,
            |_| Ok(hash),
            |parser| {
                let Some(stub) = parser.unit.env.intrinsic_stub(stubs::IDENTITY_HASH) else {
                    return parser.call_directly(call);
                };
                let thread = parser.thread_address();
                Ok(parser.call_leaf(stub, Type::I32, &[thread, call.args[0]]))
            },
        )
    }

    pub(super) fn constant_class(&self, mirror: Value) -> Option<Class> {
        self.unit.env.mirrored_class(self.unit.root_of(mirror)?)
    }

    /// The class that a `java.lang.Class` stands for.
    pub(super) fn class_of_mirror(&mut self, mirror: Value) -> Value {
        match self.unit.graph[mirror].op {
            Op::Object(root) => self.unit.graph.address(self.unit.env.mirrored_class(root).unwrap_or_default()),
            // The class of a special array is not the one that its mirror stands for.
            Op::High(HighOp::Mirror) if !self.unit.settings.has_values => self.unit.graph[mirror].args[0],
            _ => self.load_pinned(mirror, Storage::U32, self.unit.settings.mirror_class_offset),
        }
    }

    fn is_instance_of_mirror(&mut self, mirror: Value, object: Value) -> Step<Value> {
        if let Some(class) = self.constant_class(mirror) {
            return self.if_non_null(object, |parser| Ok(parser.is_instance(object, class)));
        }
        let supertype = self.class_of_mirror(mirror);
        self.if_non_null(object, |parser| {
            let class = parser.class_of(object);
            Ok(parser.unit.emit(Op::IsSubtype { selector: 0 }, Type::I32, &[class, supertype]))
        })
    }

    fn is_assignable(&mut self, to: Value, from: Value) -> Outcome {
        if !self.may_guard() {
            return Ok(None);
        }
        self.require_non_null(from)?;
        let (supertype, class) = (self.class_of_mirror(to), self.class_of_mirror(from));
        Ok(Some(self.unit.emit(Op::IsSubtype { selector: 0 }, Type::I32, &[class, supertype])))
    }

    fn thread_root(&mut self, offset: usize, known: RefType) -> Value {
        let slot = self.thread_field(Storage::I64, offset);
        self.unit.load(slot, Access::new(Storage::Root, 0, Alias::CurrentThread), known)
    }

    /// The collector may clear it at any safepoint, so it is loaded each time.
    fn referent_access(&self) -> Option<Access> {
        Some(Access {
            pinned: true,
            ..Access::new(Storage::Ref, self.unit.settings.referent_offset? as i32, Alias::Any)
        })
    }

    fn referent(&mut self, reference: Value) -> Option<Value> {
        Some(self.unit.load(reference, self.referent_access()?, RefType::default()))
    }
}
