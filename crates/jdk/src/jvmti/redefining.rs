//! `RedefineClasses` and `RetransformClasses`.

use mutator::Thread;
use runtime::redefinition::{check_retransformable, install_versions, is_modifiable, new_version};

use super::convert::{Array, class_of, functions, object_of};
use super::error::{Error, Outcome, require};
use super::transforming::NewFile;
use crate::jni::Reference;

#[repr(C)]
struct ClassDefinition {
    class: Reference,
    length: i32,
    bytes: Array<u8>,
}

functions!(
    #[jvmti(87, LIVE, REDEFINE_CLASSES)]
    fn redefine_classes(_tool: &Tool, thread: &mut Thread, count: i32, definitions: Array<ClassDefinition>) -> Outcome {
        let given = definitions.slice(count)?.iter_mut().map(|it| Ok((it.class, Some(&*it.bytes.slice(it.length)?))));
        change(thread, given.collect::<Outcome<_>>()?)
    }

    #[jvmti(152, LIVE, RETRANSFORM_CLASSES)]
    fn retransform_classes(_tool: &Tool, thread: &mut Thread, count: i32, classes: Array<Reference>) -> Outcome {
        change(thread, classes.slice(count)?.iter().map(|&class| (class, None)).collect())
    }
);

/// Changes all of the classes, or none. One without a file is retransformed.
fn change(thread: &mut Thread, given: Vec<(Reference, Option<&[u8]>)>) -> Outcome {
    let classes = given.iter().map(|it| class_of(object_of(thread, it.0))).collect::<Outcome<Vec<_>>>()?;
    require(classes.iter().all(|class| is_modifiable(class)), Error::UnmodifiableClass)?;
    let (mut versions, mut files) = (Vec::new(), Vec::new());
    for (class, (_, replacement)) in classes.iter().zip(given) {
        if replacement.is_none() {
            check_retransformable(class)?;
        }
        let file = NewFile::of(thread, class, replacement)?;
        versions.push(new_version(thread, class, file.bytes())?);
        files.push(file);
    }
    install_versions(&thread.stop_the_world(), &versions);
    files.into_iter().for_each(NewFile::accept);
    Ok(())
}
