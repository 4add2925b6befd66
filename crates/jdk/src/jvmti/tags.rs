//! Tags, and the other functions about one object. Values that are equal share a tag.

use mutator::{GlobalRoot, Object, Thread, WeakRoot, identity};

use super::convert::{Array, Out, functions, local, to_agent};
use super::error::{Error, Outcome, require};
use super::tool::{Kind, Tagged, Tool};
use crate::jni::Reference;

impl Tagged {
    fn get(&self, thread: &Thread) -> Option<Object> {
        match self {
            Self::Identity(root) => root.get(thread),
            Self::Value(root) => root.get(thread),
        }
    }

    fn is(&self, thread: &Thread, object: &Object) -> bool {
        identity::substitutable(self.get(thread).as_ref(), Some(object))
    }

    fn is_freed(&self) -> bool {
        matches!(self, Self::Identity(root) if root.is_null())
    }
}

/// An object that has no hash yet has no tag, and is not given a hash for the question.
pub(super) fn tag_of(tool: &Tool, thread: &Thread, object: &Object) -> i64 {
    let hash = if object.is_value() {
        Some(identity::identity_hash(thread, object))
    } else {
        identity::assigned_identity_hash(object)
    };
    let tags = tool.tags.lock();
    hash.and_then(|hash| tags.get(&hash)?.iter().find(|it| it.0.is(thread, object))).map_or(0, |it| it.1)
}

pub(super) fn change_tag(tool: &Tool, thread: &Thread, object: &Object, tag: i64) -> Outcome {
    let (hash, keeps_freed) =
        (identity::identity_hash(thread, object), tool.callback(Kind::ObjectFree, None).is_some());
    let mut tags = tool.tags.lock();
    // Unless their end is to be announced, dead objects are dropped before the table would grow.
    if tags.len() == tags.capacity() && !keeps_freed {
        tags.retain(|_, bucket| {
            bucket.retain(|it| !it.0.is_freed());
            !bucket.is_empty()
        });
        let length = tags.len();
        tags.reserve(length);
    }
    let bucket = tags.entry(hash).or_default();
    bucket.retain(|it| !it.0.is(thread, object));
    if tag != 0 {
        let root = if object.is_value() {
            GlobalRoot::try_new(object).map(Tagged::Value)
        } else {
            WeakRoot::try_new(object).map(Tagged::Identity)
        };
        bucket.push((root.ok_or(Error::OutOfMemory)?, tag));
    } else if bucket.is_empty() {
        tags.remove(&hash);
    }
    Ok(())
}

/// Removes the tags of the objects that have died.
pub(super) fn take_freed(tool: &Tool) -> Vec<i64> {
    let mut freed = Vec::new();
    tool.tags.lock().retain(|_, bucket| {
        freed.extend(bucket.iter().filter(|it| it.0.is_freed()).map(|it| it.1));
        bucket.retain(|it| !it.0.is_freed());
        !bucket.is_empty()
    });
    freed
}

functions!(
    #[jvmti(106, START_OR_LIVE, TAG_OBJECTS)]
    fn get_tag(tool: &Tool, thread: &mut Thread, object: Object, result: Out<i64>) -> Outcome {
        result.set(tag_of(tool, thread, &object))
    }

    #[jvmti(107, START_OR_LIVE, TAG_OBJECTS)]
    fn set_tag(tool: &Tool, thread: &mut Thread, object: Object, tag: i64) -> Outcome {
        change_tag(tool, thread, &object, tag)
    }

    #[jvmti(114, LIVE, TAG_OBJECTS)]
    fn get_objects_with_tags(
        tool: &Tool,
        thread: &mut Thread,
        wanted_count: i32,
        wanted: Array<i64>,
        count: Out<i32>,
        objects: Option<Out<*mut Reference>>,
        tags: Option<Out<*mut i64>>,
    ) -> Outcome {
        let wanted: rustc_hash::FxHashSet<_> = wanted.slice(wanted_count)?.iter().copied().collect();
        require(!wanted.contains(&0), Error::IllegalArgument)?;
        let all = tool.tags.lock();
        let found =
            all.values().flatten().filter(|it| wanted.contains(&it.1)).filter_map(|it| Some((it.0.get(thread)?, it.1)));
        let (found, their_tags): (Vec<_>, Vec<_>) = found.unzip();
        drop(all);
        count.set(found.len() as i32)?;
        objects
            .map_or(Ok(()), |it| it.set(to_agent(found.into_iter().map(|it| local(thread, Some(it))).collect())?))?;
        tags.map_or(Ok(()), |it| it.set(to_agent(their_tags)?))
    }

    #[jvmti(154, START_OR_LIVE)]
    fn get_object_size(_tool: &Tool, _thread: &mut Thread, object: Object, result: Out<i64>) -> Outcome {
        result.set(object.size() as i64)
    }

    #[jvmti(58, START_OR_LIVE)]
    fn get_object_hash_code(_tool: &Tool, thread: &mut Thread, object: Object, result: Out<i32>) -> Outcome {
        result.set(identity::identity_hash(thread, &object) as i32)
    }
);
