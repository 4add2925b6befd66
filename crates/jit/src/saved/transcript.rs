//! Stands between the compiler and the VM: gives it [symbols](Symbol) for addresses, and keeps its questions on a tape.
//!
//! Symbols are numbered as their things first come up. So if a later run asks the same questions and gets the same
//! answers, in symbols, then the compiler would make the same code, and that run's table of symbols binds it.
//!
//! One piece of code serves both runs. Where the first may know less than the second, the second [forgets](Transcript::known)
//! the rest. Profiles are only hints, so the second [takes](Transcript::remembered) those of the first.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use compiler::environment::{Settings, TypeProfile};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use vmdata::{LowAddress, Passed, Shape, Symbol, ValueField, ValueShape};

use super::names::{self, ClassName, Names};
use super::privacy::Withheld;
use super::tape::{Tape, Topic};
use crate::environment::VmEnvironment;

pub(super) struct Transcript<'a> {
    pub vm: &'a VmEnvironment<'a>,
    names: &'a Names,
    pub settings: Settings,
    pub tape: RefCell<Tape>,
    /// What each symbol stands for. Null for a class of a profile that this run has not got.
    pub addresses: RefCell<Vec<LowAddress>>,
    /// By address, and by whether that is a selector.
    symbols: RefCell<FxHashMap<(LowAddress, bool), Symbol>>,
    shapes: RefCell<Shapes>,
    /// The symbols of string literals and of their arrays, whose contents are part of the program's code.
    pub literals: RefCell<FxHashSet<LowAddress>>,
    pub withheld: Withheld,
    pub has_withheld_hash: Cell<bool>,
    /// Why the code may not be saved.
    pub obstacle: Cell<Option<&'static str>>,
}

/// The shapes that have symbols for their classes. Each is boxed, so that it stays where the compiler has seen it.
#[derive(Default)]
struct Shapes {
    values: FxHashMap<LowAddress, Box<ValueShape>>,
    methods: FxHashMap<*const Shape, Box<Shape>>,
}

/// A class that a profile has.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Seen {
    Symbol(Symbol),
    Named(ClassName),
    /// Only in a tape that is not saved.
    Nameless(LowAddress),
}

/// The method that is compiled.
pub(super) const METHOD: LowAddress = Symbol(0).address();

impl<'a> Transcript<'a> {
    /// The first question has to be for the settings.
    pub fn new(
        vm: &'a VmEnvironment<'a>,
        names: &'a Names,
        method: LowAddress,
        settings: Settings,
        tape: Tape,
    ) -> Self {
        let (addresses, symbols, shapes, literals) = Default::default();
        let (tape, obstacle) = (RefCell::new(tape), Cell::new(None));
        let transcript = Self {
            vm,
            names,
            settings,
            tape,
            addresses,
            symbols,
            shapes,
            literals,
            withheld: Withheld::Nothing,
            has_withheld_hash: Cell::new(false),
            obstacle,
        };
        transcript.method_symbol(method);
        transcript
    }

    pub fn is_replay(&self) -> bool {
        self.tape.borrow().is_read()
    }

    pub fn real(&self, symbol: LowAddress) -> LowAddress {
        self.addresses.borrow()[Symbol::at(symbol).0 as usize]
    }

    /// `answer` gets the real address of the subject. It returns symbols, and [notes](Self::note) what matters of them.
    pub fn ask_noting<A>(&self, subject: LowAddress, topic: Topic, answer: impl FnOnce(LowAddress) -> (A, bool)) -> A {
        self.tape.borrow_mut().begin(&(Symbol::at(subject), topic));
        let (answer, is_relied_on) = answer(self.real(subject));
        self.tape.borrow_mut().end(is_relied_on);
        answer
    }

    pub fn note(&self, part: &impl Hash) {
        self.tape.borrow_mut().note(part);
    }

    /// For an answer that code may rely on only if it `says_something`.
    pub fn ask_if<A: Hash>(
        &self,
        subject: LowAddress,
        topic: Topic,
        says_something: impl FnOnce(&A) -> bool,
        answer: impl FnOnce(LowAddress) -> A,
    ) -> A {
        self.ask_noting(subject, topic, |real| {
            let answer = answer(real);
            self.note(&answer);
            let is_relied_on = says_something(&answer);
            (answer, is_relied_on)
        })
    }

    pub fn ask<A: Hash>(&self, subject: LowAddress, topic: Topic, answer: impl FnOnce(LowAddress) -> A) -> A {
        self.ask_if(subject, topic, |_| true, answer)
    }

    /// For an answer whose `None` only means that something is not known yet. Code for that is right at any time.
    pub fn inquire<A: Hash>(
        &self,
        subject: LowAddress,
        topic: Topic,
        answer: impl FnOnce(LowAddress) -> Option<A>,
    ) -> Option<A> {
        self.ask_if(subject, topic, Option::is_some, answer)
    }

    /// What `look` has given in the run that wrote the tape.
    pub fn remembered<T: Default + Serialize + DeserializeOwned>(&self, look: impl FnOnce() -> T) -> T {
        if self.is_replay() {
            return self.tape.borrow_mut().read().unwrap_or_default();
        }
        let value = look();
        self.tape.borrow_mut().write(&value);
        value
    }

    /// A fact that comes to be known as a program runs, unless the run that wrote the tape did not know it yet.
    pub fn known<T>(&self, fact: Option<T>) -> Option<T> {
        let was_known = self.remembered(|| fact.is_some());
        fact.filter(|_| was_known)
    }

    pub fn is_known(&self, fact: bool) -> bool {
        self.remembered(|| fact) && fact
    }

    pub fn do_not_save_if(&self, is_unfit: bool, reason: &'static str) {
        self.obstacle.set(self.obstacle.get().or(is_unfit.then_some(reason)));
    }

    fn add_symbol(&self, address: LowAddress, identity: u64) -> Symbol {
        self.tape.borrow_mut().introduce(identity);
        let mut addresses = self.addresses.borrow_mut();
        addresses.push(address);
        Symbol(addresses.len() as u32 - 1)
    }

    fn intern(&self, key: (LowAddress, bool), identity: impl FnOnce() -> u64) -> LowAddress {
        self.symbols.borrow_mut().entry(key).or_insert_with(|| self.add_symbol(key.0, identity())).address()
    }

    /// For a thing of which the compiler knows only what it asks.
    pub fn symbol(&self, address: LowAddress) -> LowAddress {
        self.intern((address, false), || 0)
    }

    pub fn selector_symbol(&self, selector: u32) -> u32 {
        if selector == 0 { 0 } else { self.intern((LowAddress(selector), true), || 0).0 }
    }

    pub fn class_symbol(&self, class: LowAddress) -> LowAddress {
        self.intern((class, false), || names::fingerprint(self.vm.class_named(class)))
    }

    pub fn method_symbol(&self, address: LowAddress) -> LowAddress {
        self.intern((address, false), || {
            let method = self.vm.method_named(address);
            // A run of its own has made these, so their bytes do not say what they are.
            let is_changed = method.is_replaced() || method.holder().is_version() || method.context() != 0;
            self.do_not_save_if(is_changed, "a method is redefined or copied");
            names::method_fingerprint(method) ^ u64::from(is_changed)
        })
    }

    /// The symbols of the classes that `look` has given in the run that wrote the tape, each with a number.
    pub fn seen_classes(&self, look: impl FnOnce() -> Vec<(LowAddress, u32)>) -> SmallVec<[(LowAddress, u32); 2]> {
        let describe = |class: LowAddress| {
            let name = || {
                self.vm.constants.with_thread({
                    let (names, class) = (self.names, self.vm.class_named(class));
                    move |thread, _| names.name_of(thread, class)
                })
            };
            let symbol = self.symbols.borrow().get(&(class, false)).copied();
            symbol.map(Seen::Symbol).or_else(|| name().map(Seen::Named)).unwrap_or(Seen::Nameless(class))
        };
        let mut live = Vec::new();
        let seen: Vec<_> = self.remembered(|| {
            live = look();
            live.iter().map(|&(class, number)| (describe(class), number)).collect()
        });
        let symbol_of = |index: usize, seen| match seen {
            Seen::Symbol(symbol) => symbol.address(),
            Seen::Named(name) => match live.get(index).map(|it| it.0).or_else(|| self.find(name)) {
                Some(class) => self.symbol(class),
                // The compiler may have had no use for it.
                None => self.add_symbol(LowAddress::NULL, 0).address(),
            },
            Seen::Nameless(class) => {
                self.do_not_save_if(true, "a profile has flat arrays");
                self.symbol(class)
            }
        };
        seen.into_iter().enumerate().map(|(index, (seen, number))| (symbol_of(index, seen), number)).collect()
    }

    fn find(&self, name: ClassName) -> Option<LowAddress> {
        let names = self.names;
        self.vm.constants.with_thread(|thread, held| {
            names.find(thread, name).inspect(|class| held.hold(thread, class)).map(metadata::Class::address)
        })
    }

    pub fn type_profile(&self, live: TypeProfile) -> TypeProfile {
        let seen = self.seen_classes(|| live.classes.into_iter().flatten().collect());
        let (others, null_seen) = self.remembered(|| (live.others, live.null_seen));
        TypeProfile { classes: [0, 1].map(|row| seen.get(row).copied()), others, null_seen }
    }

    /// The shape with symbols for its value classes, which it also notes.
    pub fn shape(&self, shape: &'static Shape) -> &'static Shape {
        let Shape { receiver, parameters, result, is_dispatched } = shape;
        if !shape.has_values() {
            self.note(shape);
            return shape;
        }
        self.note(&(receiver.is_some(), parameters.len(), is_dispatched));
        let translated = Shape {
            receiver: receiver.map(|passed| self.passed(passed)),
            parameters: parameters.iter().map(|&passed| self.passed(passed)).collect(),
            result: self.passed(*result),
            is_dispatched: *is_dispatched,
        };
        let methods = &mut self.shapes.borrow_mut().methods;
        // SAFETY: the box lasts as long as the compilation, beyond which the compiler keeps no answer.
        unsafe { &*std::ptr::from_ref(&**methods.entry(shape).or_insert_with(|| Box::new(translated))) }
    }

    fn passed(&self, passed: Passed) -> Passed {
        let Passed::Fields(value) = passed else {
            self.note(&(false, passed.basic_type()));
            return passed;
        };
        let class = self.class_symbol(value.class);
        self.note(&(true, class, value.fields.len()));
        let field = |field: &ValueField| {
            self.note(&field.offset);
            ValueField { offset: field.offset, passed: self.passed(field.passed) }
        };
        let translated = ValueShape { class, fields: value.fields.iter().map(field).collect() };
        let values = &mut self.shapes.borrow_mut().values;
        // SAFETY: as in `shape`.
        Passed::Fields(unsafe { &*std::ptr::from_ref(&**values.entry(class).or_insert_with(|| Box::new(translated))) })
    }
}
