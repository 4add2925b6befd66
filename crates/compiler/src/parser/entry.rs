//! Into and out of methods: parameters, on-stack replacement, the lock of a `synchronized` method, and returns.

use super::facts::Facts;
use super::flow::Flow;
use super::{Parser, Scope, Step, Stop};
use crate::ir::{
    Access, Alias, Cond, DeoptReason, Graph, HighOp, Op, RefType, Resume, Storage, Tests, Type, UnaryOp, Value,
};
use crate::unit::Unit;
use crate::{Bailout, OsrEntry, Request};
use classfile::{BasicType, FieldType, LocalVariable, MethodFlags};
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use std::rc::Rc;
use vmdata::{EntryKind, Passed, ThreadHead, value_word};

/// Builds the graph of the requested method in `unit`.
pub(crate) fn parse(unit: &mut Unit, request: &Request) -> Result<(), Bailout> {
    let info = unit.cache.method(request.method);
    let code = info.code.ok_or(Bailout::NoBytecode)?;
    if usize::from(code.max_locals) + usize::from(code.max_stack) >= u16::MAX.into() {
        return Err(Bailout::TooLarge);
    }
    let flow = Rc::new(Flow::new(unit.env, request.method, &info).ok_or(Bailout::Subroutines)?);
    let mut parser = Parser {
        unit,
        scope: Scope::new(request.method, info, flow, None, Graph::ENTRY),
        callers: Vec::new(),
        facts: Facts::default(),
        flows: FxHashMap::default(),
        is_osr: request.osr_entry.is_some(),
        countdown: request.countdown,
        samples_receivers: request.samples_receivers,
        may_move_allocations: false,
        has_boxes: false,
        checks: Tests::new(),
    };
    let parsed = match &request.osr_entry {
        Some(entry) => parser.enter_osr(entry),
        None => parser.enter_root(),
    };
    match parsed {
        Err(Stop::Bailout(bailout)) => Err(bailout),
        _ => Ok(()),
    }
}

impl Parser<'_, '_> {
    fn enter_root(&mut self) -> Step {
        let info = self.scope.info.clone();
        let passed: Vec<Passed> = info.shape.arguments(EntryKind::Normal).collect();
        let types = passed.iter().flat_map(|passed| passed.parts()).map(Type::of_part);
        let params: Vec<Value> = types.map(|ty| self.unit.graph.add_param(Graph::ENTRY, ty)).collect();
        let receiver =
            info.shape.receiver.map(|_| RefType { non_null: true, ..self.unit.lattice.declared(Some(info.holder)) });
        let declared: Vec<RefType> =
            info.parameter_classes.iter().map(|&class| self.unit.lattice.declared(class)).collect();
        let mut parts = params.into_iter();
        let typed = passed.into_iter().zip(receiver.into_iter().chain(declared));
        let args: Vec<Value> = typed.map(|(passed, ty)| self.assemble(passed, ty, &mut parts)).collect();
        self.set_arguments(&args)?;
        let state = self.state_at(0, Resume::Entry);
        self.unit.effect(Op::Poll, Type::Void, &[], Some(state));
        self.lock_method();
        self.count_call()?;
        self.parse_from(0)
    }

    /// Builds one argument or result from the parts that it was passed as.
    pub(super) fn assemble(&mut self, passed: Passed, ty: RefType, parts: &mut impl Iterator<Item = Value>) -> Value {
        let first = parts.next().expect("as many parts as the shape has");
        let Passed::Fields(shape) = passed else {
            if self.unit.ty(first) == Type::Ref && !self.unit.graph[first].op.is_constant() {
                self.unit.graph.types[first] = ty;
            }
            return first;
        };
        let mut args = vec![first];
        for (field, info) in shape.fields.iter().zip(self.unit.cache.value_fields(shape.class)) {
            args.push(self.assemble(field.passed, self.unit.lattice.declared(info.class), parts));
        }
        let ty = RefType { non_null: ty.non_null, ..RefType::instance(shape.class) };
        self.unit.emit_typed(Op::High(HighOp::MakeValue(shape.class)), Type::Ref, &args, ty)
    }

    /// Appends the parts that a value travels as.
    pub(super) fn take_apart(&mut self, passed: Passed, value: Value, parts: &mut Vec<Value>) {
        let Passed::Fields(shape) = passed else { return parts.push(value) };
        parts.push(self.unit.emit(Op::High(HighOp::ValueWord), Type::Word, &[value]));
        let fields = if self.type_of(value).non_null {
            self.unit
                .cache
                .value_fields(shape.class)
                .iter()
                .map(|field| self.unit.load_value_field(value, field))
                .collect()
        } else {
            self.unit.fields_or_zeros(shape.class, value)
        };
        for (field, value) in shape.fields.iter().zip(fields) {
            self.take_apart(field.passed, value, parts);
        }
    }

    pub(super) fn set_arguments(&mut self, args: &[Value]) -> Step {
        let shape = self.scope.info.shape;
        let declared = shape.arguments(EntryKind::AllReferences).map(|passed| Type::of_basic(passed.basic_type()));
        if !declared.eq(args.iter().map(|&arg| self.unit.ty(arg))) {
            return Err(Stop::Bailout(Bailout::InconsistentTypes));
        }
        self.scope.receiver = shape.receiver.map(|_| args[0]);
        args.iter().fold(0, |slot, &arg| self.scope.frame.set(slot, arg, self.unit.ty(arg)));
        Ok(())
    }

    fn enter_osr(&mut self, entry: &OsrEntry) -> Step {
        let flow = self.scope.flow.clone();
        let thread = self.unit.emit(Op::Thread, Type::I64, &[]);
        let types: Vec<_> = (0..flow.code.max_locals).map(|local| self.type_at_entry(entry, local)).collect();
        let mut read = |base, storage, offset: usize| {
            self.unit.load(base, Access::new(storage, offset as i32, Alias::Any), RefType::default())
        };
        let buffer = read(thread, Storage::I64, offset_of!(ThreadHead, osr_buffer));
        for local in 0..flow.code.max_locals {
            self.scope.frame.slots[usize::from(local)] = types[usize::from(local)].map(|ty| {
                let storage = if ty == BasicType::Reference { Storage::Root } else { crate::ir::storage_of(ty) };
                read(buffer, storage, 8 * usize::from(local))
            });
        }
        if self.scope.info.flags.contains(MethodFlags::SYNCHRONIZED) {
            self.scope.locked = Some(read(buffer, Storage::Root, 8 * usize::from(flow.code.max_locals)));
        }
        self.scope.bci = entry.bci;
        if !self.has_failed(DeoptReason::TypeProfile) {
            self.expect_classes(entry)?;
        }
        self.parse_from(entry.bci)
    }

    /// The type of a live local. One that only a debugger may read has its declared type, unless that contradicts the
    /// collector.
    fn type_at_entry(&self, entry: &OsrEntry, local: u16) -> Option<BasicType> {
        let Scope { flow, info, .. } = &self.scope;
        let for_debugger = || {
            let in_scope = |it: &LocalVariable| it.slot == local && it.scope().contains(&entry.bci);
            let named = flow.code.local_variables().find(in_scope).and_then(|it| info.pool?.utf8(it.descriptor));
            let passed = || *info.argument_locals().get(usize::from(local))?;
            let primitive =
                named.map(|it| FieldType::new(it).basic_type()).or_else(passed).filter(|ty| !ty.is_reference());
            if entry.references.contains(&local) {
                Some(BasicType::Reference)
            } else {
                primitive.map(BasicType::stack_type)
            }
        };
        flow.type_of_local(entry.bci, local)
            .or_else(|| flow.liveness.is_live(entry.bci, local.into()).then(for_debugger)?)
    }

    /// An OSR entry has no declared types, so it speculates on the classes of the values, vectors and arrays in the
    /// interpreter's frame.
    fn expect_classes(&mut self, entry: &OsrEntry) -> Step {
        for &(local, class) in &entry.classes {
            let Some(object) = self.scope.frame.slots[usize::from(local)] else { continue };
            let info = self.unit.cache.class(class);
            if self.unit.ty(object) == Type::Ref
                && (info.value_fields.is_some() || info.element.is_some() || info.vector.is_some())
            {
                let test = self.non_null(object);
                self.guard(test, DeoptReason::TypeProfile)?;
                let test = self.has_class(object, class);
                self.guard(test, DeoptReason::TypeProfile)?;
                self.scope.frame.slots[usize::from(local)] = Some(self.with_value_class(object));
            }
        }
        Ok(())
    }

    pub(super) fn monitor(&mut self, op: Op) -> Step {
        let object = self.pop_non_null()?;
        self.allow_escape(&[object]);
        if !self.scope.flow.pairs_monitors {
            // Unbalanced locking must throw, which an elided lock cannot. This makes the object escape.
            self.unit.effect(Op::KeepAlive, Type::Void, &[object], None);
        }
        let state = self.state_during();
        self.unit.effect(op, Type::Void, &[object], Some(state));
        Ok(())
    }

    pub(super) fn lock_method(&mut self) {
        if self.scope.info.flags.contains(MethodFlags::SYNCHRONIZED) {
            let mirror = self.unit.env.mirror(self.scope.info.holder);
            let object = self.scope.receiver.unwrap_or_else(|| self.unit.object(mirror));
            self.scope.locked = Some(object);
            let state = self.state_at(0, Resume::Execute);
            self.unit.effect(Op::Lock, Type::Void, &[object], Some(state));
        }
    }

    pub(super) fn unlock_method(&mut self) {
        if let Some(object) = self.scope.locked {
            let state = self.state_during();
            self.unit.effect(Op::Unlock, Type::Void, &[object], Some(state));
        }
    }

    pub(super) fn return_from_method(&mut self, ty: BasicType) -> Step {
        let result = if ty == BasicType::Void { self.unit.int(0) } else { self.pop(ty)? };
        let result = self.narrow(result, self.scope.info.result_type);
        if !self.callers.is_empty() {
            self.unlock_method();
            self.scope.returns.push((self.unit.block, result));
            return Err(Stop::PathEnded);
        }
        self.allow_escape(&[result]);
        let parts = match self.scope.info.shape.result {
            _ if ty == BasicType::Void => Vec::new(),
            passed @ Passed::Fields(shape) if !self.is_osr => self.returned_parts(passed, shape.class, result),
            _ => vec![result],
        };
        if self.scope.locked.is_some() {
            // Materialize the result before unlocking: no frame state describes the moment after.
            for &part in &parts {
                if self.unit.ty(part) == Type::Ref && self.unit.lattice.may_be_value(self.type_of(part)) {
                    self.unit.effect(Op::KeepAlive, Type::Void, &[part], None);
                }
            }
        }
        self.unlock_method();
        if self.scope.info.name == "<init>" && self.unit.cache.class(self.scope.info.holder).has_final_fields {
            self.unit.freeze();
        }
        self.unit.effect(Op::Return, Type::Void, &parts, None);
        Err(Stop::PathEnded)
    }

    fn returned_parts(&mut self, passed: Passed, class: vmdata::LowAddress, result: Value) -> Vec<Value> {
        let keeps_copy = !self.unit.settings.always_returns_fields;
        if keeps_copy && matches!(self.unit.graph[result].op, Op::Object(_) | Op::Const(_)) {
            let mut parts: Vec<Value> =
                passed.parts().into_iter().map(|part| self.unit.zero(Type::of_part(part))).collect();
            parts[0] = self.unit.unary(UnaryOp::Bitcast, Type::Word, result);
            return parts;
        }
        let mut parts = Vec::new();
        self.take_apart(passed, result, &mut parts);
        let (cond, word) = if keeps_copy { (Cond::Eq, value_word::FIELDS_ONLY) } else { (Cond::Ne, value_word::NULL) };
        let is_tagged = self.unit.test(cond, parts[0], word as i64);
        let tagged =
            self.unit.graph.typed_address(Type::Word, vmdata::LowAddress::new(class.get() | value_word::RETURN_TAG));
        parts[0] = self.unit.select(is_tagged, tagged, parts[0]);
        parts
    }
}
