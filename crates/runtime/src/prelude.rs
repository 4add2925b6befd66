//! The traits that add the operations of each layer to the types of the layers beneath it, for the crates above.

pub use code::EntryWords;
pub use mutator::{ClassMirror, Instances, LoaderObject, LoaderRoots, ModuleObject, SlotAccess};

pub use crate::calls::{Calling, CallingKnown, Constructing};
pub use crate::exceptions::Throwing;
pub use crate::loading::{
    ArrayClasses, DefiningClasses, Initializing, Linking, Loading, LoadingKnown, Resolving, StrictStatics,
};
pub use crate::objects::AnyLayout;
pub use crate::sites::dynamic::LinkingDynamically;
