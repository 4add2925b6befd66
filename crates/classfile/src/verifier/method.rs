//! The pass over one method, and the checks where control reaches a frame of its stack map (JVMS 4.10.1.4 to 4.10.1.6).
//!
//! Locals are compared with a frame, and handlers looked at, only if something has changed since that last passed. So
//! straight code costs the same however many locals and handlers surround it.

use super::error::{Rejection, check};
use super::frame::{Construction, Frame};
use super::stack_map::{Locals, MapFrame, StackMap};
use super::subtyping::Place;
use super::types::{ClassId, Type};
use super::{Checked, ClassVerifier, Hierarchy, VerifyError};
use crate::bytecode::{DecodeError, decode, opcode};
use crate::{Code, Handler, Method, names};
use smallvec::SmallVec;
use std::cmp::Reverse;

pub(super) fn verify<'a, H: Hierarchy>(
    class: &mut ClassVerifier<'a, H>,
    method: &Method<'a>,
) -> Result<(), VerifyError<H::Error>> {
    let Some(code) = &method.code else { return Ok(()) };
    let class_name = class.file.name;
    let mut verifier = MethodVerifier {
        class,
        method,
        code,
        result: None,
        bci: 0,
        frame: Frame::new(code),
        map: StackMap::default(),
        matched: Vec::new(),
        handlers: Handlers::default(),
    };
    verifier.run().map_err(|fault| {
        let (name, descriptor, bci) = (method.name, method.descriptor, verifier.bci);
        let mnemonic = code.bytecode.get(bci as usize).and_then(|&op| opcode::name(op));
        let mnemonic = mnemonic.as_deref().unwrap_or("<invalid>");
        fault.at(format_args!("{class_name}.{name}{descriptor} @{bci}: {mnemonic}"))
    })
}

pub(super) struct MethodVerifier<'a, 'c, H: Hierarchy> {
    pub class: &'c mut ClassVerifier<'a, H>,
    pub method: &'c Method<'a>,
    pub code: &'c Code<'a>,
    pub result: Option<Type>,
    pub bci: u32,
    pub frame: Frame,
    map: StackMap,
    /// For each frame of the map, the version of the locals that last fitted it.
    matched: Vec<u64>,
    handlers: Handlers,
}

#[derive(Default)]
struct Handlers {
    /// Those whose range has not begun, the earliest last.
    waiting: Vec<(Handler, Type)>,
    /// Those whose range has begun. Ended ones are dropped at the next look.
    open: Vec<(Handler, Type)>,
    /// The version of the locals, and the construction, for which all open ones passed.
    passed: (u64, Construction),
}

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    fn run(&mut self) -> Checked<(), H> {
        let arguments = self.enter()?;
        let starts = self.instruction_starts()?;
        self.read_handlers(&starts)?;
        self.check_variable_ranges(&starts)?;
        let entry =
            MapFrame { locals: arguments, construction: self.frame.construction.clone(), ..MapFrame::default() };
        self.map.read(self.class, self.code, &starts, entry)?;
        self.matched = vec![0; self.map.frames.len()];

        let (mut next_frame, mut falls_through) = (0, true);
        // The list that the locals were last set to, and their version then.
        let mut adopted = (arguments, self.frame.version());
        for (bci, instruction) in self.code.instructions() {
            self.bci = bci;
            if self.map.frames.get(next_frame).is_some_and(|frame| frame.bci == bci) {
                if falls_through {
                    self.fit(next_frame, None, || "Instruction type does not match stack map".to_owned())?;
                }
                let frame = &self.map.frames[next_frame];
                if adopted != (frame.locals, self.frame.version()) {
                    self.frame.set_locals(self.map.slots(frame.locals), self.map.locals(frame.locals));
                    adopted = (frame.locals, self.frame.version());
                }
                self.frame.stack.clone_from(&frame.stack);
                self.frame.construction.clone_from(&frame.construction);
                next_frame += 1;
            } else {
                check!(falls_through, "Expecting a stack map frame");
            }
            self.check_handlers()?;
            self.execute(instruction)?;
            instruction.targets().try_for_each(|target| self.branch(target))?;
            falls_through = instruction.falls_through();
        }
        self.bci = self.code.bytecode.len() as u32;
        check!(!falls_through, "Control flow falls through code end");
        Ok(())
    }

    /// Sets up the frame at entry, and answers its locals.
    fn enter(&mut self) -> Checked<Locals, H> {
        let signature = self.class.types.signature(self.method.descriptor);
        self.result = signature.result;
        let mut receiver = Some(self.class.types.current).filter(|_| !self.method.flags.is_static());
        if self.method.name == names::CONSTRUCTOR && self.class.file.super_name.is_some() {
            receiver = Some(Type::UninitializedThis);
            let unset_fields = SmallVec::from_slice(&self.class.strict_fields);
            self.frame.construction = Construction { is_pending: true, unset_fields };
        }
        let arguments = receiver.into_iter().chain(signature.parameters);
        let locals = arguments.fold(Locals::default(), |locals, argument| self.map.append(locals, argument));
        check!(self.map.slots(locals) <= self.code.max_locals.into(), "Arguments can't fit into locals");
        self.frame.set_locals(self.map.slots(locals), self.map.locals(locals));
        Ok(locals)
    }

    /// Whether an instruction starts at each bci. Once this has passed, all of the code decodes.
    fn instruction_starts(&mut self) -> Result<Vec<bool>, Rejection> {
        let mut starts = vec![false; self.code.bytecode.len()];
        while let Some(start) = starts.get_mut(self.bci as usize) {
            *start = true;
            (_, self.bci) = decode(self.code.bytecode, self.bci).map_err(|error| match error {
                DecodeError::BadTarget => Rejection::new("Expecting a stackmap frame at branch target").because(error),
                _ => Rejection::new("Bad instruction").because(error),
            })?;
        }
        self.bci = 0;
        Ok(starts)
    }

    fn read_handlers(&mut self, starts: &[bool]) -> Checked<(), H> {
        for handler in self.code.handlers {
            for (column, bci) in [("start", handler.start), ("end", handler.end), ("handler", handler.handler)] {
                if !starts.get(usize::from(bci)).copied().unwrap_or(column == "end") {
                    return Err(Rejection::malformed(format_args!("Illegal exception table {column}_pc {bci}")).into());
                }
            }
            let mut caught = Type::class(ClassId::THROWABLE);
            if handler.catch_type != 0 {
                let throwable = std::mem::replace(&mut caught, self.class.types.class_at(handler.catch_type)?);
                if !self.class.is_assignable(caught, throwable)? {
                    self.bci = handler.handler.into();
                    let summary =
                        format!("Catch type is not a subclass of Throwable in exception handler {}", self.bci);
                    self.class.assign(caught, throwable, Place::Elsewhere, &summary)?;
                }
            }
            self.handlers.waiting.push((handler, caught));
        }
        self.handlers.waiting.reverse();
        self.handlers.waiting.sort_by_key(|(handler, _)| Reverse(handler.start));
        Ok(())
    }

    fn check_variable_ranges(&self, starts: &[bool]) -> Result<(), Rejection> {
        for variable in self.code.local_variables() {
            let (start, length) = (usize::from(variable.start), usize::from(variable.length));
            if starts.get(start) != Some(&true) {
                return Err(Rejection::malformed(format_args!("Illegal local variable table start_pc {start}")));
            }
            if starts.get(start + length) == Some(&false) {
                return Err(Rejection::malformed(format_args!("Illegal local variable table length {length}")));
            }
        }
        Ok(())
    }

    fn branch(&mut self, target: u32) -> Checked<(), H> {
        let Some(frame) = self.map.find(target) else {
            return Err(Rejection::new(format_args!("Expecting a stackmap frame at branch target {target}")).into());
        };
        self.fit(frame, None, || format!("Inconsistent stackmap frames at branch target {target}"))
    }

    /// Checks that the current instruction may throw to each handler that covers it.
    pub fn check_handlers(&mut self) -> Checked<(), H> {
        let (handlers, bci) = (&mut self.handlers, self.bci);
        let mut first_unchecked = handlers.open.len();
        if first_unchecked == 0 && handlers.waiting.is_empty() {
            return Ok(());
        }
        if handlers.passed.0 != self.frame.version() || handlers.passed.1 != self.frame.construction {
            handlers.passed = (self.frame.version(), self.frame.construction.clone());
            handlers.open.retain(|(handler, _)| handler.covers(bci));
            first_unchecked = 0;
        }
        while let Some(begun) = handlers.waiting.pop_if(|(handler, _)| u32::from(handler.start) <= bci) {
            handlers.open.push(begun);
        }
        for position in first_unchecked..handlers.open.len() {
            let (Handler { handler, .. }, caught) = self.handlers.open[position];
            let Some(frame) = self.map.find(handler.into()) else {
                return Err(
                    Rejection::new(format_args!("Expecting a stackmap frame at branch target {handler}")).into()
                );
            };
            self.fit(frame, Some(caught), || {
                format!("Stack map does not match the one at exception handler {handler}")
            })?;
        }
        Ok(())
    }

    /// Checks that the current frame, or its locals with just a `thrown` object, may flow into a frame of the map.
    fn fit(&mut self, position: usize, thrown: Option<Type>, summary: impl Fn() -> String) -> Checked<(), H> {
        let (frame, target) = (&self.frame, &self.map.frames[position]);
        let refuse = |reason| Err(Rejection::new(summary()).because(reason).into());
        let stack = if thrown.is_some() { thrown.as_slice() } else { &frame.stack };
        if stack.len() != target.stack.len() {
            return refuse("Current frame's stack size doesn't match stackmap.");
        }

        let mut differing = SmallVec::<[(Place, Type, Type); 8]>::new();
        if std::mem::replace(&mut self.matched[position], frame.version()) != frame.version() {
            let locals =
                self.map.locals(target.locals).map(|(index, to)| (Place::Local(index), frame.local(index), to));
            differing.extend(locals.filter(|&(_, from, to)| from != to && to != Type::Top));
            differing.reverse();
        }
        let slots = stack.iter().zip(&target.stack).enumerate();
        differing
            .extend(slots.filter(|(_, (from, to))| from != to).map(|(i, (&from, &to))| (Place::Stack(i), from, to)));
        for (place, from, to) in differing {
            if !self.class.is_assignable(from, to)? {
                return self.class.assign(from, to, place, &summary());
            }
        }

        let (ours, theirs) = (&frame.construction, &target.construction);
        if ours.is_pending && !theirs.is_pending {
            return refuse("Current frame's flags are not assignable to stack map frame's.");
        }
        if ours.unset_fields.iter().any(|field| theirs.unset_fields.binary_search(field).is_err()) {
            return refuse("Current frame's strict instance fields not compatible with stackmap.");
        }
        Ok(())
    }
}
