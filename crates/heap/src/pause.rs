//! What a collector has to itself while the world is stopped.

use crate::regions::Regions;
use crate::space::Space;
use crate::workers::Workers;
use crate::{RawObject, Roots};

pub struct Pause<'a> {
    pub space: &'a Space,
    pub regions: &'a mut Regions,
    pub workers: &'a Workers,
    pub roots: &'a mut dyn Roots,
    /// The head of the list of references that wait for the reference handler. It is a root too.
    pub pending: &'a mut RawObject,
}
