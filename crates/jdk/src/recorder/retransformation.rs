//! Gives loaded classes new versions, whose files then pass through [`amend`](super::amend).

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use metadata::Class;
use mutator::Thread;
use runtime::loading::NewClass;
use runtime::redefinition::{KeepLatest, install_versions, new_version};

use super::{classes, log};

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// The class that a file is a new version of. It is `None` until the recorder has changed any.
pub fn original_of<'a>(class: &NewClass<'a>) -> Option<&'a Class> {
    let listed = HAS_BEGUN.load(Acquire).then(|| class.loader.find_loaded(class.file.name))?;
    listed.filter(|it| it.loader() == class.loader)
}

/// A class that cannot be changed is reported, and stays as it is.
pub fn retransform(thread: &mut Thread, classes: &[&Class]) {
    HAS_BEGUN.store(true, Release);
    while !try_retransforming(thread, classes) {}
}

/// It fails if an agent has redefined one of the classes meanwhile, whose change would be undone.
fn try_retransforming(thread: &mut Thread, classes: &[&Class]) -> bool {
    let (mut versions, mut sources) = (Vec::new(), Vec::new());
    for &class in classes {
        let source = class.keep_latest(thread);
        let file = classes::entry(class).changes.lock().untraced_file(&source).unwrap_or(source.file_bytes()).to_vec();
        sources.push(source);
        match new_version(thread, class, &file) {
            Ok(version) => versions.push(version),
            Err(refusal) => log::warn(format_args!("Could not instrument {class}: {refusal:?}")),
        }
    }
    if versions.is_empty() {
        return true;
    }
    let world = thread.stop_the_world();
    let are_current = classes.iter().zip(&sources).all(|(class, source)| class.latest(world.thread()) == &**source);
    if are_current {
        install_versions(&world, &versions);
    }
    are_current
}
