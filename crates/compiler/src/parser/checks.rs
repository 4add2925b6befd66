//! Guards, and the checks that instructions make: null, bounds, casts and array stores.
//!
//! A check is a guard until it has failed once. From then on it branches to a throw.

use super::{Parser, Step, Stop};
use crate::builder::RARE;
use crate::environment::{Class, TypeProfile};
use crate::ir::{BinaryOp, Cond, DeoptReason, HighOp, Op, RefType, StateId, Storage, Test, Type, Value};
use classfile::BasicType;
use std::mem::offset_of;
use vmdata::{ClassHead, RuntimeCall};

/// How many objects a site must have seen for its profile to be trusted.
pub const MATURE_TYPE_COUNT: u32 = 16;

impl Parser<'_, '_> {
    /// Goes on only if `test` holds, and else executes the current instruction in the interpreter.
    pub(super) fn guard(&mut self, test: Test, reason: DeoptReason) -> Step {
        if self.known_outcome(test) == Some(true) || self.unit.fold_test(test) == Err(true) {
            return Ok(());
        }
        let state = self.state_before();
        self.guard_with(test, reason, state)
    }

    pub(super) fn guard_with(&mut self, test: Test, reason: DeoptReason, state: StateId) -> Step {
        match self.unit.fold_test(test) {
            Err(true) => {}
            Err(false) => return Err(self.deoptimize(reason, state)),
            Ok(folded) => {
                let op = Op::Guard(folded.cond, reason);
                self.checks.push(self.unit.effect(op, Type::Void, &[folded.a, folded.b], Some(state)));
                self.learn(self.unit.block, test);
            }
        }
        Ok(())
    }

    /// Goes on only if `test` holds, and else throws as the runtime call does.
    pub(super) fn check(&mut self, test: Test, throw: RuntimeCall, args: &[Value]) -> Step {
        if !self.has_failed(DeoptReason::Throws) {
            return self.guard(test, DeoptReason::Throws);
        }
        let [holds, fails] = self.branch(test, 1.0 - RARE);
        if let Some(block) = fails {
            self.unit.block = block;
            self.allow_escape(args);
            self.fail_check(throw, args)?;
        }
        self.unit.block = holds.ok_or(Stop::PathEnded)?;
        Ok(())
    }

    /// Emits a node that is safe because of the checks that the current instruction has made.
    pub(super) fn emit_checked(&mut self, op: Op, ty: Type, args: &[Value], known: RefType) -> Value {
        // Tier 1 hoists nothing, so it needs no proof edges.
        let tests = self.countdown.is_none().then(|| self.checks.clone());
        self.unit.emit_proved(op, ty, args, known, tests)
    }

    /// Divides integers, once the current instruction has checked `b`.
    pub(super) fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit_checked(Op::Binary(op), self.unit.ty(a), &[a, b], RefType::default())
    }

    pub(super) fn non_null(&mut self, object: Value) -> Test {
        self.unit.test(Cond::Ne, object, 0)
    }

    pub(super) fn check_null(&mut self, object: Value) -> Step {
        let test = self.non_null(object);
        self.check(test, RuntimeCall::ThrowNullPointer, &[])
    }

    pub(super) fn pop_non_null(&mut self) -> Step<Value> {
        let object = self.pop(BasicType::Reference)?;
        self.check_null(object)?;
        Ok(object)
    }

    pub(super) fn check_bounds(&mut self, array: Value, index: Value) -> Step {
        self.check_null(array)?;
        let length = self.unit.array_length(array);
        self.check(Test::new(Cond::ULt, index, length), RuntimeCall::ThrowIndexOutOfBounds, &[index, length])
    }

    /// The class of an object that is not null.
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        match self.type_of(object).exact_class() {
            Some(class) => self.unit.graph.address(class),
            None => self.unit.emit(Op::LoadClass, Type::I64, &[object]),
        }
    }

    pub(super) fn has_class(&mut self, object: Value, class: Class) -> Test {
        let actual = self.class_of(object);
        self.unit.test_address(Cond::Eq, actual, class)
    }

    fn is_known_instance(&self, object: Value, class: Class) -> bool {
        class == self.unit.settings.object_class
            || self.type_of(object).class.is_some_and(|known| self.unit.env.is_subtype(known, class))
    }

    /// 1 or 0, for an object that is not null.
    pub(super) fn is_instance(&mut self, object: Value, class: Class) -> Value {
        if self.is_known_instance(object, class) {
            return self.unit.int(1);
        }
        let actual = self.class_of(object);
        self.unit.emit(Op::High(HighOp::IsSubclass(class)), Type::I32, &[actual])
    }

    /// The same reference, through a `Cast` if it is known to be of a value class. That hands the parser's fact on to
    /// the passes.
    pub(super) fn with_value_class(&mut self, object: Value) -> Value {
        let ty = self.type_of(object);
        match self.unit.lattice.value_class(ty) {
            Some(class) => self.unit.emit_typed(Op::High(HighOp::Cast(class)), Type::Ref, &[object], ty),
            None => object,
        }
    }

    /// Speculates on the type profile: that the object is not null, and that it has the one class seen if that saves a
    /// subtype test.
    fn speculate(&mut self, object: Value, class: Class, profile: TypeProfile) -> Step {
        if profile.total() < MATURE_TYPE_COUNT || self.has_failed(DeoptReason::TypeProfile) {
            return Ok(());
        }
        if profile.null_seen || self.unit.is_null(object) {
            return Ok(());
        }
        let test = self.non_null(object);
        self.guard(test, DeoptReason::TypeProfile)?;
        let known = self.type_of(object);
        if let Some(seen) = profile.only_class()
            && !known.exact
            && !self.unit.cache.class(class).is_final
            && !self.is_known_instance(object, class)
            && known.class.is_none_or(|known| self.unit.env.is_subtype(seen, known))
        {
            let test = self.has_class(object, seen);
            self.guard(test, DeoptReason::TypeProfile)?;
        }
        Ok(())
    }

    /// The class that the current instruction tests for. `None` if it is unresolved and the object is null.
    fn tested_class(&mut self, object: Value) -> Step<Option<(Class, TypeProfile)>> {
        let (class, profile) = self.unit.env.type_check_site(self.scope.method, self.scope.bci);
        if class.is_none() {
            let is_null = self.unit.test(Cond::Eq, object, 0);
            self.guard(is_null, DeoptReason::Unresolved)?;
        }
        Ok(class.map(|class| (class, profile)))
    }

    pub(super) fn check_cast(&mut self) -> Step<Value> {
        let object = self.pop(BasicType::Reference)?;
        let Some((class, profile)) = self.tested_class(object)? else { return Ok(self.unit.graph.null()) };
        if !self.is_known_instance(object, class) {
            self.speculate(object, class, profile)?;
        }
        let cast = self.cast(object, class, |parser, test| {
            let class = parser.unit.graph.address(class);
            parser.check(test, RuntimeCall::ThrowClassCast, &[object, class])
        })?;
        self.replace_in_frame(object, cast);
        Ok(cast)
    }

    /// Goes on if `object` is null or an instance of `class`. `require` enforces the test of one that is not null.
    pub(super) fn cast(
        &mut self,
        object: Value,
        class: Class,
        require: impl FnOnce(&mut Self, Test) -> Step,
    ) -> Step<Value> {
        if !self.is_known_instance(object, class) {
            let mut may_be_instance = false;
            self.unless_null(object, |parser| {
                let is_instance = parser.is_instance(object, class);
                let test = parser.unit.test(Cond::Ne, is_instance, 0);
                require(parser, test).map(|()| may_be_instance = true)
            })?;
            if !may_be_instance {
                return Ok(self.unit.graph.null());
            }
            self.refine(object, self.unit.lattice.declared(Some(class)));
        }
        Ok(self.with_value_class(object))
    }

    fn unless_null(&mut self, object: Value, build: impl FnOnce(&mut Self) -> Step) -> Step {
        let test = self.non_null(object);
        self.choose(test, 0.9, |parser| build(parser).map(|()| object), |_| Ok(object)).map(drop)
    }

    pub(super) fn instance_of(&mut self) -> Step<Value> {
        let object = self.pop(BasicType::Reference)?;
        let Some((class, profile)) = self.tested_class(object)? else { return Ok(self.unit.int(0)) };
        self.speculate(object, class, profile)?;
        self.if_non_null(object, |parser| Ok(parser.is_instance(object, class)))
    }

    /// What `build` gives if the object is not null, and else the `int` zero.
    pub(super) fn if_non_null(&mut self, object: Value, build: impl FnOnce(&mut Self) -> Step<Value>) -> Step<Value> {
        let test = self.non_null(object);
        self.choose(test, 0.9, build, |parser| Ok(parser.unit.int(0)))
    }

    pub(super) fn check_array_store(&mut self, array: Value, element: Value) -> Step {
        if self.unit.is_null(element) {
            return Ok(());
        }
        // Most arrays are of the class that they are declared as.
        if let RefType { class: Some(declared), exact: false, .. } = self.type_of(array)
            && self
                .unit
                .cache
                .class(declared)
                .component
                .is_some_and(|component| !self.unit.cache.class(component).is_final)
            && !self.has_failed(DeoptReason::TypeProfile)
        {
            let test = self.has_class(array, declared);
            self.guard(test, DeoptReason::TypeProfile)?;
        }
        let known = self.type_of(array);
        let component = known.class.and_then(|class| self.unit.cache.class(class).component);
        let component = component.filter(|&component| known.exact || self.unit.cache.class(component).is_final);
        if component.is_some_and(|component| self.is_known_instance(element, component)) {
            return Ok(());
        }
        self.unless_null(element, |parser| {
            let fits = match component {
                Some(component) => parser.is_instance(element, component),
                None => {
                    let array_class = parser.class_of(array);
                    let component =
                        parser.unit.load_immutable(array_class, Storage::U32, offset_of!(ClassHead, component));
                    let object_class = parser.unit.settings.object_class;
                    let takes_all = parser.unit.test_address(Cond::Eq, component, object_class);
                    parser.choose(
                        takes_all,
                        0.5,
                        |parser| Ok(parser.unit.int(1)),
                        |parser| {
                            let class = parser.class_of(element);
                            Ok(parser.unit.emit(Op::IsSubtype { selector: 0 }, Type::I32, &[class, component]))
                        },
                    )?
                }
            };
            let test = parser.unit.test(Cond::Ne, fits, 0);
            parser.check(test, RuntimeCall::ThrowArrayStore, &[element])
        })
    }
}
