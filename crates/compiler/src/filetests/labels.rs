//! The names of a test's values, blocks and states.
//!
//! What the input has named keeps its name in the output. What a pass adds is numbered in the order of printing, so an
//! expectation does not depend on the order in which the pass made its nodes.

use super::symbols::Symbols;
use super::tokens::Parsed;
use crate::ir::print::Labels;
use crate::ir::{Block, Graph, StateId, Value};
use std::cell::RefCell;

pub struct Names<'s> {
    pub values: Table<Value>,
    pub blocks: Table<Block>,
    pub states: Table<StateId>,
    symbols: &'s Symbols,
}

impl<'s> Names<'s> {
    pub fn new(symbols: &'s Symbols) -> Self {
        Names { values: Table::new(), blocks: Table::new(), states: Table::new(), symbols }
    }

    pub fn print(&self, graph: &Graph) -> String {
        let mut text = String::new();
        graph.print(&mut text, self).expect("a string takes any text");
        text
    }
}

impl Labels for Names<'_> {
    fn value(&self, value: Value) -> String {
        self.values.name_of(value, "v")
    }

    fn block(&self, block: Block) -> String {
        self.blocks.name_of(block, "b")
    }

    fn state(&self, state: StateId) -> String {
        self.states.name_of(state, "s")
    }

    fn symbol(&self, address: u64) -> Option<String> {
        self.symbols.name_of(address)
    }
}

/// The names of one kind of entity.
pub struct Table<T>(RefCell<Vec<Entry<T>>>);

struct Entry<T> {
    name: String,
    entity: T,
    /// The line of the first use, until the definition is read.
    awaited_since: Option<usize>,
}

impl<T: Copy + PartialEq> Table<T> {
    fn new() -> Self {
        Table(RefCell::default())
    }

    pub fn find(&self, name: &str) -> Option<T> {
        self.0.borrow().iter().find(|entry| entry.name == name).map(|entry| entry.entity)
    }

    /// A use, which may come before the definition.
    pub fn mention(&mut self, name: &str, line: usize, create: impl FnOnce() -> T) -> T {
        self.find(name).unwrap_or_else(|| {
            let entity = create();
            self.0.get_mut().push(Entry { name: name.to_owned(), entity, awaited_since: Some(line) });
            entity
        })
    }

    pub fn define(&mut self, name: &str, line: usize, create: impl FnOnce() -> T) -> Parsed<T> {
        let entity = self.mention(name, line, create);
        let was_awaited = self.0.get_mut().iter_mut().find(|it| it.name == name).and_then(|it| it.awaited_since.take());
        was_awaited.map(|_| entity).ok_or_else(|| format!("`{name}` is defined twice"))
    }

    /// The first use of a name that has no definition, with its line.
    pub fn undefined(&self) -> Option<(usize, String)> {
        self.0.borrow().iter().find_map(|entry| Some((entry.awaited_since?, entry.name.clone())))
    }

    fn name_of(&self, entity: T, prefix: &str) -> String {
        let known = self.0.borrow().iter().find(|entry| entry.entity == entity).map(|entry| entry.name.clone());
        known.unwrap_or_else(|| {
            let unused = (0..).map(|number| format!("{prefix}{number}")).find(|name| self.find(name).is_none());
            let name = unused.expect("numbers do not run out");
            self.0.borrow_mut().push(Entry { name: name.clone(), entity, awaited_since: None });
            name
        })
    }
}
