//! Calls: the method handle linkers, and the calls that are not inlined.
//!
//! Each function here completes the current `invoke*` instruction and gives its result, which for `void` is arbitrary.

use super::{Parser, Step, Stop};
use crate::environment::stubs::SELECT_COPY;
use crate::environment::{Class, Constant, Hints, Method, MethodInfo, TypeProfile};
use crate::ir::{Access, Alias, CallInfo, CallResult, Cond, DeoptReason, Op, RefType, Storage, Type, UnaryOp, Value};
use classfile::BasicType;
use std::mem::offset_of;
use vmdata::site::CallKind;
use vmdata::{ClassHead, EntryKind, LinkerOffsets, LowAddress, MethodHead, Passed, Shape, value_word};

/// A call of a known method, or of whatever overrides it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub method: Method,
    pub args: &'a [Value],
    /// Whether the instruction pushes a result.
    pub has_result: bool,
}

/// How a call that is not inlined finds its callee.
#[derive(Clone, Copy)]
enum Callee {
    /// The address of a method, and the entry to take.
    Entry(Value, EntryKind),
    Cached(LowAddress),
}

impl Parser<'_, '_> {
    pub(super) fn invoke(&mut self) -> Step {
        let site = self.resolved(self.unit.env.call_site(self.scope.method, self.scope.bci))?;
        self.scope.context = site.context;
        let frame = &mut self.scope.frame;
        frame.top -= site.argument_slots as usize;
        let mut args: Vec<Value> =
            frame.slots[frame.top..][..site.argument_slots as usize].iter().flatten().copied().collect();
        args.extend(site.appendix.map(|appendix| self.unit.object(appendix)));
        if !matches!(site.kind, CallKind::Static | CallKind::Dynamic) {
            self.check_null(args[0])?;
        }
        let call = Call { method: site.method, args: &args, has_result: site.result != BasicType::Void };
        let result = match site.kind {
            CallKind::Virtual | CallKind::Interface => self.dispatch(call, site.receivers)?,
            _ => self.call_target(call)?,
        };
        if call.has_result {
            self.push(result);
        }
        Ok(())
    }

    /// Calls exactly `call.method`.
    pub(super) fn call_target(&mut self, call: Call) -> Step<Value> {
        let call = Call { method: self.in_context(call.method), ..call };

        let info = self.unit.cache.method(call.method);
        if info.hints.contains(Hints::BLACKHOLE) {
            self.allow_escape(call.args);
            call.args.iter().for_each(|&arg| _ = self.unit.effect(Op::KeepAlive, Type::Void, &[arg], None));
            return Ok(self.unit.int(0));
        }
        if info.hints.contains(Hints::TRUSTED) {
            if let Some(result) = self.link(call, &info)? {
                return Ok(result);
            }
            if let Some(result) = self.intrinsic(call, &info)? {
                return Ok(result);
            }
        }
        if self.should_inline(call, &info) { self.inline(call, info) } else { self.call_directly(call) }
    }

    pub(super) fn in_context(&self, method: Method) -> Method {
        if self.scope.context == 0 { method } else { self.unit.env.copy_of(method, self.scope.context) }
    }

    pub(super) fn call_directly(&mut self, call: Call) -> Step<Value> {
        let info = self.unit.cache.method(call.method);
        if info.name == "<init>" {
            self.facts.constructed_elsewhere.insert(call.args[0]);
        }
        let method = self.unit.graph.address(call.method);
        self.emit_call(Callee::Entry(method, EntryKind::Normal), info.shape, call.args, info.result_class)
    }

    /// Calls through an inline cache until the site is known to see several classes, and then through the receiver's
    /// vtable or selector table.
    pub(super) fn call_selected(&mut self, call: Call, info: &MethodInfo, is_monomorphic: bool) -> Step<Value> {
        if info.hints.contains(Hints::FINAL) || info.selector == 0 && info.vtable_index.is_none() {
            return self.call_directly(call);
        }
        let is_hash = info.holder == self.unit.settings.object_class && info.name == "hashCode";
        // A cache or a table knows only declared methods.
        let select_copy = self.unit.env.intrinsic_stub(SELECT_COPY).filter(|_| self.scope.context != 0 && !is_hash);
        if is_monomorphic && !is_hash && select_copy.is_none() && !self.has_failed(DeoptReason::InlineCache) {
            let cache = Callee::Cached(self.unit.env.inline_cache(call.method));
            return self.emit_call(cache, info.shape, call.args, info.result_class);
        }
        let class = self.class_of(call.args[0]);
        let mut selected = match info.vtable_index.filter(|_| info.selector == 0) {
            Some(index) => {
                let index = self.unit.int(index as i32);
                self.vtable_entry(class, index)
            }
            None => {
                let method = self.unit.graph.address(call.method);
                self.unit.emit(Op::LookupSelector { selector: info.selector }, Type::I64, &[class, method])
            }
        };
        if let Some(address) = select_copy {
            let args = [selected, self.unit.int(self.scope.context.into())];
            selected = self.unit.effect(Op::CallLeaf { address, pure: false }, Type::I64, &args, None);
        }
        let through_table = |parser: &mut Self| {
            parser.emit_call(Callee::Entry(selected, EntryKind::ReceiverOnly), info.shape, call.args, info.result_class)
        };
        if is_hash {
            let is_inherited = self.unit.test_address(Cond::Eq, selected, call.method);
            self.allow_escape(call.args);
            return self.choose(is_inherited, 0.3, |parser| parser.identity_hash(call), through_table);
        }
        through_table(self)
    }

    fn vtable_entry(&mut self, class: Value, index: Value) -> Value {
        let vtable = self.unit.load_immutable(class, Storage::U32, offset_of!(ClassHead, vtable));
        let access = Access { scale: 4, pinned: true, ..Access::new(Storage::U32, 0, Alias::Immutable) };
        self.unit.emit(Op::Load(access), Type::I64, &[vtable, index])
    }

    /// Handles `invokeBasic` and `linkTo*`.
    fn link(&mut self, call: Call, info: &MethodInfo) -> Step<Option<Value>> {
        let Some(offsets) = self.unit.settings.linkers.filter(|_| info.holder_name == "java/lang/invoke/MethodHandle")
        else {
            return Ok(None);
        };
        let kind = match info.name {
            "invokeBasic" => return self.invoke_basic(call, info.shape, offsets).map(Some),
            "linkToStatic" => CallKind::Static,
            "linkToSpecial" => CallKind::Direct,
            "linkToVirtual" => CallKind::Virtual,
            "linkToInterface" => CallKind::Interface,
            _ => return Ok(None),
        };
        let (&member, args) = call.args.split_last().expect("a linker takes a member name");
        if kind != CallKind::Static {
            self.check_null(args[0])?;
        }
        if let Some(method) = self.constant_target(member, offsets) {
            let call = Call { method, args, ..call };
            return match kind {
                CallKind::Virtual | CallKind::Interface => self.dispatch(call, TypeProfile::default()).map(Some),
                _ => self.call_target(call).map(Some),
            };
        }
        let mut method = self.load_pinned(member, Storage::U32, offsets.target);
        if matches!(kind, CallKind::Virtual | CallKind::Interface) {
            method = self.select_unknown(args[0], method)?;
        }
        let mut shape = info.shape.clone();
        shape.parameters.pop();
        self.emit_call(Callee::Entry(method, EntryKind::AllReferences), &shape, args, None).map(Some)
    }

    /// What the receiver selects for a method that is not a constant. Either linker may be given an interface's method.
    fn select_unknown(&mut self, receiver: Value, method: Value) -> Step<Value> {
        let class = self.class_of(receiver);
        let selector = self.load_pinned(method, Storage::I32, offset_of!(MethodHead, selector) as u32);
        let has_selector = self.unit.test(Cond::Ne, selector, 0);
        self.choose(
            has_selector,
            0.5,
            |parser| Ok(parser.unit.emit(Op::LookupSelector { selector: 0 }, Type::I64, &[class, method])),
            |parser| {
                let index = parser.load_pinned(method, Storage::I32, offset_of!(MethodHead, vtable_index) as u32);
                Ok(parser.vtable_entry(class, index))
            },
        )
    }

    fn invoke_basic(&mut self, call: Call, shape: &Shape, offsets: LinkerOffsets) -> Step<Value> {
        let member = [offsets.form, offsets.vmentry].into_iter().fold(call.args[0], |object, offset| {
            // A handle's form may be replaced, but only by one that does the same.
            match self.unit.root_of(object).and_then(|root| self.unit.env.read(root, offset, BasicType::Reference)) {
                Some(Constant::Object(root)) => self.unit.object(root),
                _ => self.load_pinned(object, Storage::Ref, offset),
            }
        });
        if let Some(method) = self.constant_target(member, offsets) {
            return self.call_target(Call { method, ..call });
        }
        let method = self.load_pinned(member, Storage::U32, offsets.target);
        self.emit_call(Callee::Entry(method, EntryKind::AllReferences), shape, call.args, None)
    }

    fn constant_target(&self, member: Value, offsets: LinkerOffsets) -> Option<Method> {
        match self.unit.env.read(self.unit.root_of(member)?, offsets.target, BasicType::Int)? {
            Constant::Bits(address @ 1..) => Some(LowAddress(address as u32)),
            _ => None,
        }
    }

    pub(super) fn load_pinned(&mut self, base: Value, storage: Storage, offset: u32) -> Value {
        let access = Access::new(storage, offset as i32, Alias::Field(offset as i32));
        self.unit.load(base, Access { pinned: true, ..access }, RefType::default())
    }

    fn emit_call(&mut self, callee: Callee, shape: &Shape, args: &[Value], class: Option<Class>) -> Step<Value> {
        let (method, entry, is_cached) = match callee {
            Callee::Entry(method, entry) => (method, entry, false),
            Callee::Cached(cache) => (self.unit.graph.address(cache), EntryKind::ReceiverOnly, true),
        };
        let expected = shape.arguments(entry).map(|passed| Type::of_basic(passed.basic_type()));
        if !expected.eq(args.iter().map(|&arg| self.unit.ty(arg))) {
            return Err(Stop::Bailout(crate::Bailout::InconsistentTypes));
        }
        self.allow_escape(args);
        let mut parts = vec![method];
        for (passed, &arg) in shape.arguments(entry).zip(args) {
            self.take_apart(passed, arg, &mut parts);
        }
        let may_be_fields = entry == EntryKind::AllReferences && self.unit.settings.has_values;
        let (result, ty) = match shape.result {
            Passed::Fields(_) => (CallResult::Fields, Type::Word),
            Passed::Plain(BasicType::Reference) if may_be_fields => (CallResult::Pack, Type::Ref),
            Passed::Plain(ty) => (CallResult::Plain, Type::of_basic(ty)),
        };
        let id = self.unit.graph.calls.push(CallInfo { shape: shape.clone(), entry, result, is_cached });
        let state = self.state_during();
        let node = self.unit.effect(Op::Call(id), ty, &parts, Some(state));
        let mut returned = vec![node];
        for (index, part) in shape.result.parts().into_iter().enumerate().skip(1) {
            returned.push(self.unit.effect(Op::Result(index as u16), Type::of_part(part), &[node], None));
        }
        if self.expects_exception() {
            self.add_landing_pad()?;
        }
        if result == CallResult::Fields {
            returned = self.returned_fields(shape.result, returned);
        }
        Ok(self.assemble(shape.result, self.unit.lattice.declared(class), &mut returned.into_iter()))
    }

    /// The parts of a result that has come back as a tag with fields, as a heap copy or as null.
    fn returned_fields(&mut self, passed: Passed, mut returned: Vec<Value>) -> Vec<Value> {
        let word = returned[0];
        let is_tagged = self.unit.test(Cond::AnyBits, word, value_word::RETURN_TAG as i64);
        let [Some(tagged), Some(untagged)] = self.branch(is_tagged, 0.95) else { return returned };
        returned[0] = self.unit.graph.constant(Type::Word, value_word::FIELDS_ONLY as i64);
        self.unit.block = untagged;
        let (reference, mut loaded) = (self.unit.unary(UnaryOp::Bitcast, Type::Ref, word), Vec::new());
        self.take_apart(passed, reference, &mut loaded);
        self.merge(&[(tagged, returned.into()), (untagged, loaded.into())]).into_vec()
    }
}
