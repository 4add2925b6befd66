//! The functions about thread groups. They read fields and take no lock, since any thread may be suspended.

use metadata::{known, known_classes};
use mutator::{Object, Thread, strings};
use runtime::debugging;
use runtime::prelude::*;

use super::convert::{Out, functions, local, text_to_agent};
use super::error::{Error, Outcome};
use crate::attaching;
use crate::jni::Reference;

known_classes! {
    thread_group = "java/lang/ThreadGroup" {
        field PARENT = "parent";
        field NAME = "name";
        field MAX_PRIORITY = "maxPriority";
        field DAEMON = "daemon";
        field STRONG_CHILDREN = "groups";
        field WEAK_CHILDREN = "weaks";
    }
    thread_fields = "java/lang/Thread$FieldHolder" {
        field GROUP = "group";
    }
    thread_constants = "java/lang/Thread$Constants" {
        field VIRTUAL_GROUP = "VTHREAD_GROUP";
    }
}

#[repr(C)]
struct GroupInfo {
    parent: Reference,
    name: *mut u8,
    max_priority: i32,
    is_daemon: bool,
}

pub(super) fn group_of(thread: &Thread, object: &Object) -> Option<Object> {
    match debugging::is_virtual(object) {
        true => thread_constants::CLASS.if_loaded()?.mirror(thread).reference(&thread_constants::VIRTUAL_GROUP),
        false => object.reference(&known::thread::HOLDER)?.reference(&thread_fields::GROUP),
    }
}

fn checked(group: Option<Object>) -> Outcome<Object> {
    group.filter(|it| thread_group::CLASS.is_instance(it)).ok_or(Error::InvalidThreadGroup)
}

functions!(
    #[jvmti(13, LIVE)]
    fn get_top_thread_groups(
        _tool: &Tool,
        thread: &mut Thread,
        count: Out<i32>,
        result: Out<*mut Reference>,
    ) -> Outcome {
        result.set_objects(thread, &count, attaching::system_group(thread))
    }

    #[jvmti(14, LIVE)]
    fn get_thread_group_info(
        _tool: &Tool,
        thread: &mut Thread,
        group: Option<Object>,
        result: Out<GroupInfo>,
    ) -> Outcome {
        let group = checked(group)?;
        let name = group.reference(&thread_group::NAME).map(|name| text_to_agent(&strings::to_utf8(&name)));
        result.set(GroupInfo {
            parent: local(thread, group.reference(&thread_group::PARENT)),
            name: name.unwrap_or(Ok(std::ptr::null_mut()))?,
            max_priority: group.get(&thread_group::MAX_PRIORITY),
            is_daemon: group.boolean(&thread_group::DAEMON),
        })
    }

    #[jvmti(15, LIVE)]
    fn get_thread_group_children(
        _tool: &Tool,
        thread: &mut Thread,
        group: Option<Object>,
        thread_count: Out<i32>,
        threads: Out<*mut Reference>,
        group_count: Out<i32>,
        groups: Out<*mut Reference>,
    ) -> Outcome {
        let (group, mut members) = (checked(group)?, runtime::threads::live_thread_objects(thread));
        members.retain(|it| group_of(thread, it).is_some_and(|own| own.is_same(&group)));
        threads.set_objects(thread, &thread_count, members)?;
        let elements = |field| group.reference(field).map_or(Vec::new(), |array| array.elements().flatten().collect());
        let weak = elements(&thread_group::WEAK_CHILDREN).into_iter().filter_map(|reference| reference.referent());
        groups.set_objects(thread, &group_count, elements(&thread_group::STRONG_CHILDREN).into_iter().chain(weak))
    }
);
