//! Data-flow analyses over verified or trusted code. None reads `StackMapTable`, so all serve old class files too.

mod liveness;
mod references;
mod slot_set;

pub use liveness::Liveness;
pub use references::{FrameMap, ReferenceMaps};
pub use slot_set::SlotSet;
