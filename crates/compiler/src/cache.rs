//! One compilation's cache of what the [`Environment`] says of classes and methods.
//!
//! Each is asked for once, so a compilation sees one description of it even if the VM's changes meanwhile.

use crate::environment::{Class, ClassInfo, Environment, FieldInfo, Method, MethodInfo};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

pub(crate) struct Cache<'e> {
    pub env: &'e dyn Environment,
    classes: RefCell<FxHashMap<Class, Rc<ClassInfo>>>,
    methods: RefCell<FxHashMap<Method, Rc<MethodInfo>>>,
}

impl<'e> Cache<'e> {
    pub fn new(env: &'e dyn Environment) -> Self {
        Cache { env, classes: RefCell::default(), methods: RefCell::default() }
    }

    pub fn class(&self, class: Class) -> Rc<ClassInfo> {
        self.classes.borrow_mut().entry(class).or_insert_with(|| Rc::new(self.env.class(class))).clone()
    }

    pub fn method(&self, method: Method) -> Rc<MethodInfo> {
        self.methods.borrow_mut().entry(method).or_insert_with(|| Rc::new(self.env.method(method))).clone()
    }

    /// The fields of a class that must be a concrete value class.
    pub fn value_fields(&self, class: Class) -> Vec<FieldInfo> {
        self.class(class).value_fields.clone().expect("a concrete value class")
    }
}
