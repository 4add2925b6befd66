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
mod arithmetic;
pub mod cfg;
mod condition;
mod encode;
mod explanation;
mod graph;
mod memory;
mod names;
pub mod op;
pub mod print;
mod proofs;
mod range;
mod state;
mod types;
pub mod vector;
pub mod verify;

pub use abi::code_metadata::{BoxCache, DeoptReason, Resume, Storage};
pub use arithmetic::{BinaryOp, UnaryOp};
pub use condition::{Cond, Test};
pub use encode::StateEncoder;
pub use explanation::{Explanation, Need};
pub use graph::{Block, BlockData, CallId, CallInfo, CallResult, Graph, Node, PositionId, SwitchId, Value, Values};
pub use memory::{Access, Alias, AtomicOp, Fence};
pub use op::{Elements, HighOp, Op};
pub use proofs::{Proofs, Tests};
pub use range::Range;
pub use state::{FrameState, LayoutId, ObjectLayout, StateId};
pub use types::{RefType, Type, storage_of};
pub use vector::{Lane, Lanes, VectorOp};
