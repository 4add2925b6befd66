//! The clean-up that follows the parser and every pass that asks for it: GVN, then dead code elimination.

use super::{dead_code, gvn};
use crate::unit::Unit;

/// The most often that a transformation is repeated while each round makes work for the next.
pub const MAX_ROUNDS: usize = 5;

pub fn simplify(unit: &mut Unit) {
    for _ in 0..MAX_ROUNDS {
        if !gvn::number_values(unit) {
            break;
        }
    }
    dead_code::eliminate(&mut unit.graph);
}
