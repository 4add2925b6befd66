//! Loading, linking and initializing classes (JVMS 5), and resolving what their constant pools name.
//!
//! No lock is held while a class is parsed or its supertypes load. Threads that race to load or link one class each do
//! the work, and all take the result of the first to finish.

use std::borrow::Cow;

use classfile::Utf8;
use metadata::{Class, DigestedFile, Loader};
use mutator::{Result, Thread};

pub mod access;
mod arrays;
mod constant_pool;
mod define;
mod flat_fields;
mod initialize;
mod known_classes;
mod last_run;
mod limits;
mod link;
mod listing;
mod loaders;
mod mirrors;
pub mod resolve;
mod timing;
mod verify;

pub use arrays::ArrayClasses;
pub use constant_pool::Resolving;
pub(crate) use define::{Defining, derive};
pub use define::{DefiningClasses, Definition};
pub(crate) use initialize::{Initializations, initialize_or_suspend};
pub use initialize::{Initializing, StrictStatics};
pub use known_classes::LoadingKnown;
pub use last_run::{LastRun, is_too_wrong};
pub(crate) use last_run::{Memory, recall};
pub(crate) use limits::{keep_spare, make_room};
pub use link::Linking;
pub use listing::{all_mirrors, mirrors_known_to};
pub use loaders::Loading;
pub(crate) use mirrors::bootstrap;
pub use mirrors::define_module;
pub use timing::Phase;
pub(crate) use verify::verify;

/// A class file of the boot loader.
pub struct BootClassFile {
    pub bytes: Cow<'static, [u8]>,
    pub is_from_image: bool,
    /// For the class loading log.
    pub source: String,
}

impl BootClassFile {
    pub fn in_image(module: &str, bytes: Cow<'static, [u8]>) -> Self {
        Self { bytes, is_from_image: true, source: ["jrt:/", module].concat() }
    }
}

/// A class file that has been parsed, and whose superclass is loaded.
pub struct NewClass<'a> {
    pub loader: &'a Loader,
    pub file: &'a classfile::ClassFile<'a>,
    pub bytes: &'a [u8],
    pub superclass: Option<&'a Class>,
}

/// What loading needs of the JDK.
pub trait ClassSource {
    /// Finds a class in one of the boot loader's modules or, without a module, on the boot class path. `in_image` is
    /// the image's file for the class, if that is known.
    fn find_boot_class(
        &self,
        module: Option<&str>,
        name: Utf8,
        in_image: Option<&DigestedFile>,
    ) -> Option<BootClassFile>;

    /// What the program's last run has left. `None` if this run is to leave nothing either.
    fn last_run(&self) -> Option<LastRun>;

    /// Whether a second thread can run beside the program.
    fn has_spare_processor(&self) -> bool;

    /// Runs the agents' transformers on a class file that is about to be defined. `None` if they leave it as it is.
    fn transform(
        &self,
        thread: &mut Thread,
        loader: &Loader,
        definition: &Definition,
        bytes: &[u8],
    ) -> Result<Option<Vec<u8>>>;

    /// The VM's own changes to a class file, which depend on its superclass. It sees the files of new versions too.
    fn amend(&self, thread: &mut Thread, class: &NewClass) -> Result<Option<Vec<u8>>>;

    /// A class's supertypes are initialized, and its own initializer is about to run.
    fn begin_initialization(&self, thread: &mut Thread, class: &Class) -> Result<()>;

    /// Verifies a class that has no stack maps to be checked against.
    fn verify_by_inference(&self, thread: &mut Thread, class: &Class) -> Result<()>;
}
