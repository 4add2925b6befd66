//! A view of one interpreter frame, whose layout is [`vmdata::frame`].

use std::cell::Cell;
use std::marker::PhantomData;

use classfile::{BasicType, FieldType};
use metadata::Method;
use mutator::{Object, Raw, Thread, ThreadData};
use vmdata::{LowAddress, MethodBody, frame};

use super::{Frame, StackWord, word};
use crate::generated;

#[derive(Clone, Copy)]
pub struct InterpretedFrame<'a> {
    fp: usize,
    stack: PhantomData<&'a Cell<usize>>,
}

impl<'a> InterpretedFrame<'a> {
    /// # Safety
    /// `fp` is that of an interpreter frame that waits in a call.
    pub unsafe fn at(fp: usize) -> Self {
        Self { fp, stack: PhantomData }
    }

    pub fn fp(self) -> usize {
        self.fp
    }

    /// The frame that called the runtime, for calls that only the interpreter makes.
    #[inline]
    pub fn calling(thread: &'a ThreadData) -> Self {
        let is_interpreted = |top: &Frame| generated().entries.interpreter.contains(&LowAddress::new(top.pc()));
        let top = Frame::top(thread).filter(is_interpreted).expect("the caller is the interpreter");
        // SAFETY: that code runs only in interpreter frames.
        unsafe { Self::at(top.fp()) }
    }

    #[inline]
    fn header(self, offset: i32) -> &'a Cell<usize> {
        // SAFETY: the offsets given are those of the header.
        unsafe { word(self.fp, offset) }
    }

    #[inline]
    pub fn body(self) -> &'a MethodBody {
        // SAFETY: the frame's entry stored the body there.
        unsafe { &*std::ptr::with_exposed_provenance(self.header(frame::BODY).get()) }
    }

    #[inline]
    pub fn method(self) -> &'a Method {
        // SAFETY: a body names its method.
        unsafe { Method::at(self.body().method) }
    }

    /// Makes the frame go on in another copy of its method. The interpreter notices when it next reloads its site bias.
    pub fn switch_to(self, body: &'a MethodBody) {
        assert_eq!(body.bytecode, self.body().bytecode);
        self.header(frame::BODY).set(std::ptr::from_ref(body).expose_provenance());
    }

    pub fn bci(self) -> u32 {
        (self.header(frame::INSTRUCTION).get() - self.body().bytecode) as u32
    }

    /// The number of slots that the locals and the operands took at the frame's last call.
    #[inline]
    pub fn used_slots(self) -> u32 {
        frame::used_slots(self.header(frame::STACK_TOP).get() as i32)
    }

    /// A local or, from `max_locals` on, an operand.
    #[inline]
    pub fn slot(self, index: u32) -> &'a StackWord {
        assert!(frame::slot(index).unsigned_abs() <= self.body().frame_size);
        // SAFETY: the slot is inside the frame.
        StackWord::of(unsafe { word(self.fp, frame::slot(index)) })
    }

    /// The slot of the object that a synchronized method has locked. Other methods may have [`frame::DELAYED_OVERFLOW`]
    /// there.
    pub fn locked(self) -> &'a StackWord {
        StackWord::of(self.header(frame::LOCKED))
    }

    /// Makes a method that is not synchronized throw `StackOverflowError` when it returns.
    pub fn delay_overflow(self) {
        self.header(frame::LOCKED).set(frame::DELAYED_OVERFLOW);
    }

    fn locked_root(self) -> Option<&'a StackWord> {
        Some(self.locked()).filter(|slot| slot.get() != frame::DELAYED_OVERFLOW)
    }

    pub fn locked_object(self, thread: &Thread) -> Option<Object> {
        // SAFETY: the slot is a root.
        unsafe { Object::from_slot(thread, self.locked_root()?.as_ptr()) }
    }

    /// Calls `may_collect` with all reference arguments kept alive and current, for a frame that has not begun to
    /// execute. Reference maps leave out the arguments that the bytecode never reads, but the method's entry may still
    /// lock the receiver, or pass all arguments on.
    pub fn keeping_arguments<T>(self, thread: &mut Thread, may_collect: impl FnOnce(&mut Thread) -> T) -> T {
        let method = self.method();
        let receiver = (!method.is_static()).then_some(BasicType::Reference);
        let types = receiver.into_iter().chain(method.descriptor().parameters().map(FieldType::basic_type));
        let (mut index, mut kept) = (0, Vec::new());
        for ty in types.take_while(|_| method.code().is_some()) {
            if ty.is_reference() {
                // SAFETY: the argument has just been copied from a caller that kept it current.
                kept.push((index, unsafe { Object::from_slot(thread, self.slot(index).as_ptr()) }));
            }
            index += ty.slots() as u32;
        }
        let result = may_collect(thread);
        kept.iter().for_each(|(index, object)| self.slot(*index).0.set(Raw::of(thread, object.as_ref()).address()));
        result
    }

    /// Leaves the frame at the start of a handler, with the exception as its only operand.
    pub fn enter_handler(self, bci: u32, exception: Raw) {
        self.slot(self.body().max_locals).0.set(exception.address());
        // SAFETY: that is the state in which a handler starts.
        unsafe { self.move_to(bci, 1) };
    }

    /// # Safety
    /// The locals and `depth` operands are as the instruction at `bci` expects them.
    pub unsafe fn move_to(self, bci: u32, depth: u32) {
        let body = self.body();
        self.header(frame::INSTRUCTION).set(body.bytecode + bci as usize);
        self.header(frame::STACK_TOP).set(frame::stack_top(body.max_locals, depth) as usize);
    }

    /// See [`FrameKind::visit_root_conditions`](super::FrameKind::visit_root_conditions).
    pub(super) fn visit_root_conditions(self, visit: &mut impl FnMut(&StackWord)) {
        [frame::BODY, frame::STACK_TOP].into_iter().for_each(|offset| visit(StackWord::of(self.header(offset))));
        if !self.method().is_synchronized() {
            visit(self.locked());
        }
        if self.used_slots() > 0 {
            visit(StackWord::of(self.header(frame::INSTRUCTION)));
            // In a subroutine the map depends on the return addresses among the locals.
            let visit = std::cell::RefCell::new(visit);
            self.method().reference_maps().at(self.bci(), |slot| {
                visit.borrow_mut()(self.slot(slot as u32));
                self.slot(slot as u32).get() as u32
            });
        }
    }

    pub fn visit_roots(self, visit: &mut dyn FnMut(&StackWord)) {
        if let used @ 1.. = self.used_slots() as usize {
            let map = self.method().reference_maps().at(self.bci(), |slot| self.slot(slot as u32).get() as u32);
            map.references().filter(|&slot| slot < used).for_each(|slot| visit(self.slot(slot as u32)));
        }
        self.locked_root().into_iter().for_each(visit);
    }
}
