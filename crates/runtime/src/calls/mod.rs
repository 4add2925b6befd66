//! Calling Java methods from Rust, through the call stub. Any call may collect, so no lock of the VM may be held.

use classfile::{BasicType, Utf8, names};
use code::generated;
use easy_ext::ext;
pub use interpreter::CallResult;
use interpreter::CallStub;
use metadata::known::KnownMethod;
use metadata::{Class, Method};
use mutator::{Argument, Object, Result, Thread, Thrown, Value, ordering};
use smallvec::SmallVec;

use crate::exceptions::{INSTANTIATION, NO_SUCH_METHOD_ERROR, Throwing};
use crate::loading::{Initializing, LoadingKnown};

mod float_mode;

pub use float_mode::FloatMode;

/// Calling a method.
#[ext(Calling)]
pub impl Method {
    /// Calls the method without virtual dispatch. The caller has initialized its class, and has checked the classes
    /// of the arguments.
    ///
    /// # Panics
    /// If the arguments are not of the kinds that the descriptor lists.
    fn call(&self, thread: &mut Thread, arguments: &[Argument]) -> Result<Value> {
        let mut expected = self.descriptor().parameters().map(|ty| ty.basic_type().stack_type());
        let mut receiver = (!self.is_static()).then_some(BasicType::Reference);
        let mut slots = SmallVec::<[u64; 16]>::new();
        for argument in arguments {
            let ty = receiver.take().or_else(|| expected.next());
            assert!(ty == Some(argument.basic_type()), "wrong arguments for {self}");
            (0..argument.basic_type().slots()).for_each(|_| slots.push(argument.bits(thread)));
        }
        assert!(receiver.or_else(|| expected.next()).is_none(), "too few arguments for {self}");
        let (mut result, ty) = (CallResult::default(), self.descriptor().result().basic_type());
        // SAFETY: the kinds have been checked, with no safepoint since the references were read. The result is of the
        // method's type, with no safepoint since.
        unsafe {
            self.call_with(thread, slots.as_ptr(), &mut result)?;
            Ok(Value::from_bits(thread, ty, if ty.is_floating() { result.float_bits } else { result.integer }))
        }
    }

    /// The same, for a caller that knows the signature. A reference in `result` is good until the next safepoint.
    ///
    /// # Safety
    /// The words from `slots` on are the method's arguments as its locals, and their references are current.
    #[inline]
    unsafe fn call_with(&self, thread: &mut Thread, slots: *const u64, result: &mut CallResult) -> Result<()> {
        locks::assert_none_held();
        ordering::publish();
        // SAFETY: the address is the call stub's, and the method copies the slots before any safepoint. What comes back
        // is null or an exception.
        unsafe {
            let stub = std::mem::transmute::<*mut (), CallStub>(generated().entries.call_stub.as_ptr());
            let exception = FloatMode::in_java(|| stub(&thread.head, &self.head, slots, result));
            Object::from_raw(thread, heap::RawObject(exception)).map_or(Ok(()), |exception| Err(Thrown(exception)))
        }
    }

    /// Calls the method that the first argument's class selects for this one, or this one if it is static.
    fn call_virtual(&self, thread: &mut Thread, arguments: &[Argument]) -> Result<Value> {
        let selected = match arguments.first() {
            Some(&Value::Reference(receiver)) if !self.is_static() => thread.non_null(receiver)?.class().select(self),
            _ => self,
        };
        selected.call(thread, arguments)
    }

    /// Initializes the class and makes an instance with this constructor.
    fn construct(&self, thread: &mut Thread, arguments: &[Argument]) -> Result<Object> {
        if !self.holder().is_instantiable() {
            return Err(thread.throw(&INSTANTIATION, self.holder()));
        }
        self.holder().initialize(thread)?;
        let object = Object::allocate(thread, self.holder())?;
        let all: SmallVec<[Argument; 8]> =
            [Argument::from(&object)].into_iter().chain(arguments.iter().copied()).collect();
        self.call(thread, &all)?;
        drop(all);
        Ok(object)
    }
}

/// Making an instance with a constructor.
#[ext(Constructing)]
pub impl Class {
    /// Initializes the class and makes an instance with the constructor of this descriptor.
    fn construct(&self, thread: &mut Thread, descriptor: &str, arguments: &[Argument]) -> Result<Object> {
        let constructor = self.declared_method(names::CONSTRUCTOR, Utf8::new(descriptor));
        let missing = || thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("{self}.<init>{descriptor}"));
        let constructor = constructor.ok_or_else(missing)?;
        constructor.construct(thread, arguments)
    }
}

/// Calling a method that the VM knows. Its class is initialized first.
#[ext(CallingKnown)]
pub impl KnownMethod {
    fn get(&self, thread: &mut Thread) -> Result<&'static Method> {
        self.class().initialize(thread)?;
        Ok(self.loaded())
    }

    /// Calls the method, with dispatch on the first argument if it has a receiver.
    fn call(&self, thread: &mut Thread, arguments: &[Argument]) -> Result<Value> {
        self.get(thread)?.call_virtual(thread, arguments)
    }

    /// Makes an instance with this constructor.
    fn construct(&self, thread: &mut Thread, arguments: &[Argument]) -> Result<Object> {
        self.get(thread)?.construct(thread, arguments)
    }
}
