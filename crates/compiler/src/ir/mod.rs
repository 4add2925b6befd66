//! The intermediate representation: SSA over a control-flow graph with block parameters.
//!
//! Every instruction, block parameter and constant is a [`Node`] named by a [`Value`]. [`op`] gives each operation's
//! meaning. [`verify`] checks the invariants, of which the back end may rely on these:
//!
//! - A block ends in its only terminator. Only [`Op::Jump`] passes arguments, and a successor of any other terminator
//!   has one predecessor and no parameters, so no edge is critical.
//! - The entry block has no predecessors. Its parameters are the method's arguments, in the convention's order:
//!   the parts of the shape's arguments at the normal entry. For on-stack replacement it has none.
//! - Constants lie in no block. They may be used anywhere, and are rematerialized at each use.
//! - No address derived from a reference is live across a safepoint.
//! - After the passes no [`Op::High`] is left in a block, and [`Graph::order`] lists the reachable blocks in the order
//!   of emission: each after its dominator, cold blocks last.

pub mod alias;
pub mod cfg;
mod encode;
mod graph;
pub mod op;
mod print;
mod proofs;
mod state;
pub mod vector;
pub mod verify;

pub use encode::StateEncoder;
pub use graph::{Block, BlockData, CallId, CallInfo, CallResult, Graph, Node, SwitchId, Value};
pub use op::*;
pub use proofs::{Proofs, Tests};
pub use state::{FrameState, LayoutId, ObjectLayout, StateId};
pub use vector::VectorOp;
