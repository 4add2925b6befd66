//! The bytecode position of every instruction of compiled code, for profilers. A safepoint has a whole frame state;
//! this has only methods and bytecode indexes, and is approximate where passes have merged or made code.
//!
//! It is kept for all code and seldom read, so it is stored for size: about three bytes for each change of position.

use serde::{Deserialize, Serialize};
use vmdata::LowAddress;

/// A bytecode of the compiled method, or of one that is inlined into it.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Position {
    /// From [`Positions::add_scope`].
    pub scope: u32,
    pub bci: u16,
}

#[derive(Default, Debug, Serialize, Deserialize)]
pub struct Positions {
    /// Each method, and the call that inlined it.
    scopes: Vec<(LowAddress, Option<Position>)>,
    /// For each change, three LEB128 numbers: the distance from the last change, the scope and the bytecode index.
    #[serde(with = "serde_bytes")]
    changes: Vec<u8>,
    #[serde(skip)]
    last: Option<(u32, Position)>,
}

impl Positions {
    pub fn add_scope(&mut self, method: LowAddress, caller: Option<Position>) -> u32 {
        self.scopes.push((method, caller));
        self.scopes.len() as u32 - 1
    }

    /// The code from `offset` on has this position. An offset below the last one counts as that one.
    pub fn mark(&mut self, offset: u32, position: Position) {
        if self.last.is_some_and(|last| last.1 == position) {
            return;
        }
        let from = self.last.map_or(0, |last| last.0);
        self.last = Some((offset.max(from), position));
        for mut number in [offset.saturating_sub(from), position.scope, position.bci.into()] {
            while number >= 0x80 {
                self.changes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.changes.push(number as u8);
        }
    }

    pub(crate) fn methods_mut(&mut self) -> impl Iterator<Item = &mut LowAddress> {
        self.scopes.iter_mut().map(|scope| &mut scope.0)
    }

    pub fn shrink_to_fit(&mut self) {
        self.scopes.shrink_to_fit();
        self.changes.shrink_to_fit();
    }

    /// The methods and bytecode indexes at an offset, innermost first. There are none in the prologue. It neither
    /// allocates nor locks.
    pub fn at(&self, offset: u32) -> impl Iterator<Item = (LowAddress, u16)> {
        let mut numbers = self.changes.split_inclusive(|&byte| byte < 0x80);
        let mut next = || Some(numbers.next()?.iter().rfold(0, |high, &byte| high << 7 | u32::from(byte & 0x7f)));
        let (mut start, mut found) = (0, None);
        while let Some(distance) = next().filter(|distance| start + distance <= offset) {
            start += distance;
            found = next().zip(next()).map(|(scope, bci)| Position { scope, bci: bci as u16 });
        }
        let scope = |position: &Position| self.scopes[position.scope as usize];
        std::iter::successors(found, move |inner| scope(inner).1).map(move |it| (scope(&it).0, it.bci))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_has_the_last_position_that_was_marked_up_to_it() {
        let (mut positions, outer, inner) = (Positions::default(), LowAddress(64), LowAddress(128));
        let root = positions.add_scope(outer, None);
        let inlined = positions.add_scope(inner, Some(Position { scope: root, bci: 7 }));
        positions.mark(10, Position { scope: root, bci: 1 });
        positions.mark(20, Position { scope: root, bci: 2 });
        positions.mark(19, Position { scope: inlined, bci: 60_000 });
        positions.mark(70_000, Position { scope: root, bci: 9 });
        let at = |offset| positions.at(offset).collect::<Vec<_>>();
        assert_eq!([at(9), at(10), at(19)], [vec![], vec![(outer, 1)], vec![(outer, 1)]]);
        assert_eq!([at(20), at(69_999)], [[(inner, 60_000), (outer, 7)]; 2]);
        assert_eq!(at(u32::MAX), [(outer, 9)]);
    }
}
