//! Iterating over the heap, and what all heap walks share: tags, filters, and the callbacks for primitives.
//!
//! The world is stopped, and the callbacks run inside the VM. A flat value is an object of its own to them. It has no
//! place outside its holder, so its tag lasts only for the walk.

use classfile::BasicType;
use metadata::{Class, Field, known};
use mutator::{Kept, Object, Thread, Value, strings};
use runtime::debugging;
use runtime::heap_walk::{HeapObject, HeapWalk};
use runtime::prelude::*;
use rustc_hash::FxHashMap;

use super::convert::{Array, class_of, functions};
use super::error::{Error, Outcome, require};
use super::tags::{change_tag, tag_of};
use super::threads::resting_threads;
use super::tool::Tool;

const ABORT: i32 = 0x8000;
pub(super) const FIELD: i32 = 2;
pub(super) const STATIC_FIELD: i32 = 8;

/// `jvmtiHeapReferenceInfo`, a union of at most eight words.
pub(super) type Info = [usize; 8];

/// `jvmtiHeapCallbacks`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Callbacks {
    object: Option<extern "C" fn(i64, i64, &mut i64, i32, usize) -> i32>,
    pub reference: Option<extern "C" fn(i32, Option<&Info>, i64, i64, i64, *mut i64, *mut i64, i32, usize) -> i32>,
    field: Option<extern "C" fn(i32, &Info, i64, &mut i64, u64, i32, usize) -> i32>,
    array: Option<extern "C" fn(i64, i64, &mut i64, i32, i32, *const u64, usize) -> i32>,
    string: Option<extern "C" fn(i64, i64, &mut i64, *const u16, i32, usize) -> i32>,
}

/// One call of a function that walks the heap.
pub(super) struct Walker<'a> {
    pub walk: HeapWalk<'a>,
    tool: &'a Tool,
    pub callbacks: Callbacks,
    /// The `JVMTI_HEAP_FILTER_*` bits.
    filter: i32,
    only_class: Option<&'a Class>,
    pub data: usize,
    tags_of_flat: FxHashMap<usize, i64>,
    pub is_aborted: bool,
}

pub(super) struct Request {
    pub callbacks: Callbacks,
    pub filter: i32,
    pub only_class: Option<Kept<Class>>,
    pub data: usize,
}

impl Request {
    pub fn new(filter: i32, class: Option<Object>, callbacks: &mut Array<Callbacks>, data: usize) -> Outcome<Self> {
        Ok(Self {
            callbacks: callbacks.slice(1)?[0],
            filter,
            only_class: class.map(|it| class_of(Some(it))).transpose()?,
            data,
        })
    }

    /// For the functions of JVMTI 1.0, which bring their own callbacks.
    pub fn plain(data: usize) -> Self {
        Self { callbacks: Callbacks::default(), filter: 0, only_class: None, data }
    }

    pub fn run(self, tool: &Tool, thread: &mut Thread, action: impl FnOnce(&mut Walker)) -> Outcome {
        for resting in resting_threads(thread) {
            // One that has been resumed meanwhile keeps its objects in its frames.
            _ = debugging::rematerialize(thread, &resting);
        }
        let (Self { callbacks, filter, only_class, data }, world) = (self, thread.stop_the_world());
        let (walk, only_class) = (HeapWalk::new(&world), only_class.as_deref());
        action(&mut Walker {
            walk,
            tool,
            callbacks,
            filter,
            only_class,
            data,
            tags_of_flat: FxHashMap::default(),
            is_aborted: false,
        });
        Ok(())
    }
}

pub(super) fn length_of(object: HeapObject) -> i32 {
    object.length().map_or(-1, |length| length as i32)
}

/// The declared fields of an object, or the static ones of a mirror, each with its index as JVMTI counts.
pub(super) fn indexed_fields(object: HeapObject<'_>) -> Vec<(usize, &Field, Value<HeapObject<'_>>)> {
    let class = object.mirrored().unwrap_or(object.class());
    let count = |classes: &mut dyn Iterator<Item = &Class>| classes.map(|it| it.fields().len()).sum::<usize>();
    let of_interfaces = count(&mut class.all_interfaces().iter().copied().filter(|&it| it != class));
    let index =
        |field: &Field| of_interfaces + count(&mut field.holder().ancestry().skip(1)) + usize::from(field.index);
    let all: Vec<_> =
        if object.mirrored().is_some() { object.static_fields().collect() } else { object.fields().collect() };
    all.into_iter().filter(|it| it.0.info().is_some()).map(|(field, value)| (index(field), field, value)).collect()
}

impl<'a> Walker<'a> {
    pub fn thread(&self) -> &'a Thread {
        self.walk.world().thread()
    }

    pub fn mirror(&self, class: &Class) -> HeapObject<'a> {
        self.walk.object(&class.mirror(self.thread()))
    }

    pub fn tag(&self, object: HeapObject) -> i64 {
        match object.to_handle(self.thread()) {
            Some(handle) => tag_of(self.tool, self.thread(), &handle),
            None => self.tags_of_flat.get(&object.address()).copied().unwrap_or(0),
        }
    }

    pub fn class_tag(&self, object: HeapObject) -> i64 {
        self.tag(self.mirror(object.class()))
    }

    /// Lets `call` change the object's tag, which it gets after the tag of its class.
    pub fn with_tags<R>(&mut self, object: HeapObject, call: impl FnOnce(&mut Self, i64, &mut i64) -> R) -> R {
        let (old, class_tag) = (self.tag(object), self.class_tag(object));
        let mut tag = old;
        let result = call(self, class_tag, &mut tag);
        match object.to_handle(self.thread()) {
            _ if tag == old => {}
            Some(handle) => self.is_aborted |= change_tag(self.tool, self.thread(), &handle, tag).is_err(),
            None => _ = self.tags_of_flat.insert(object.address(), tag),
        }
        result
    }

    /// Whether the filters let the callbacks see the object.
    pub fn shows(&self, object: HeapObject) -> bool {
        let bit = |tag: i64, if_tagged: i32| if tag != 0 { if_tagged } else { if_tagged << 1 };
        !self.is_aborted
            && self
                .only_class
                .is_none_or(|class| class.mirror_slot().address() == object.class().mirror_slot().address())
            && (self.filter == 0 || self.filter & (bit(self.tag(object), 0x4) | bit(self.class_tag(object), 0x10)) == 0)
    }

    /// Calls back about an object unless it is filtered out, and answers the visit control flags.
    pub fn report(&mut self, object: HeapObject, call: impl FnOnce(&mut Self, i64, &mut i64) -> i32) -> Option<i32> {
        let control = self.shows(object).then(|| self.with_tags(object, call))?;
        self.is_aborted |= control & ABORT != 0;
        Some(control)
    }

    pub fn report_primitives(&mut self, object: HeapObject<'a>) {
        let (data, size) = (self.data, object.size() as i64);
        if let Some(call) = self.callbacks.field {
            for (index, field, value) in
                indexed_fields(object).into_iter().filter(|it| !it.1.basic_type().is_reference())
            {
                let (kind, letter) =
                    (if field.flags.is_static() { STATIC_FIELD } else { FIELD }, field.basic_type().descriptor_char());
                let info = [index, 0, 0, 0, 0, 0, 0, 0];
                self.report(object, |_, class, tag| {
                    call(kind, &info, class, tag, value.primitive_bits(), letter.into(), data)
                });
            }
        }
        let element = object.class().component().map(Class::basic_type).filter(|&ty| ty != BasicType::Reference);
        if let (Some(call), Some(element)) = (self.callbacks.array, element) {
            self.report(object, |walker, class, tag| {
                let array = object.to_handle(walker.thread()).expect("an array is not flat");
                let control = call(
                    class,
                    size,
                    tag,
                    length_of(object),
                    element.descriptor_char().into(),
                    array.pin_elements().cast(),
                    data,
                );
                array.unpin_elements();
                control
            });
        }
        if let Some(call) = self.callbacks.string.filter(|_| object.class() == known::string::CLASS.loaded()) {
            // A string that is under construction has no characters yet.
            let string = object.to_handle(self.thread()).filter(|it| it.reference(&known::string::VALUE).is_some());
            if let Some(units) = string.as_ref().map(strings::to_utf16) {
                self.report(object, |_, class, tag| call(class, size, tag, units.as_ptr(), units.len() as i32, data));
            }
        }
    }

    /// Visits each object in the heap, and the flat values in it.
    fn for_each_object(&mut self, mut visit: impl FnMut(&mut Self, HeapObject<'a>)) {
        fn with_flat<'a>(object: HeapObject<'a>, visit: &mut dyn FnMut(HeapObject<'a>)) {
            visit(object);
            let elements =
                object.class().storage.array().flat.is_some().then(|| object.elements()).into_iter().flatten();
            for value in object.fields().filter(|it| it.0.flat().is_ok()).map(|it| it.1).chain(elements) {
                if let Value::Reference(Some(inner)) = value
                    && inner.is_flat()
                {
                    with_flat(inner, visit);
                }
            }
        }
        HeapWalk::new(self.walk.world()).for_each_object(|object| with_flat(object, &mut |it| visit(self, it)));
    }
}

type PlainCallback = extern "C" fn(i64, i64, &mut i64, usize) -> i32;

/// `filter` has 1 for tagged objects and 2 for the others.
fn iterate_plainly(
    tool: &Tool,
    thread: &mut Thread,
    class: Option<&Class>,
    filter: i32,
    callback: usize,
    data: usize,
) -> Outcome {
    require((1..=3).contains(&filter), Error::IllegalArgument)?;
    // SAFETY: the agent gave null or a function of this type.
    let call = unsafe { std::mem::transmute::<usize, Option<PlainCallback>>(callback) }.ok_or(Error::NullPointer)?;
    Request { filter: (3 - filter) << 2, ..Request::plain(data) }.run(tool, thread, |walker| {
        walker.for_each_object(|walker, object| {
            if class.is_none_or(|class| object.class().is_subtype_of(class)) {
                walker.report(
                    object,
                    |_, class, tag| if call(class, object.size() as i64, tag, data) == 0 { ABORT } else { 0 },
                );
            }
        });
    })
}

functions!(
    #[jvmti(116, LIVE, TAG_OBJECTS)]
    fn iterate_through_heap(
        tool: &Tool,
        thread: &mut Thread,
        filter: i32,
        class: Option<Object>,
        callbacks: Array<Callbacks>,
        data: usize,
    ) -> Outcome {
        Request::new(filter, class, &mut callbacks, data)?.run(tool, thread, |walker| {
            walker.for_each_object(|walker, object| {
                if let Some(call) = walker.callbacks.object {
                    walker.report(object, |_, class, tag| {
                        call(class, object.size() as i64, tag, length_of(object), data)
                    });
                }
                walker.report_primitives(object);
            });
        })
    }

    #[jvmti(111, LIVE, TAG_OBJECTS)]
    fn iterate_over_heap(tool: &Tool, thread: &mut Thread, filter: i32, callback: usize, data: usize) -> Outcome {
        iterate_plainly(tool, thread, None, filter, callback, data)
    }

    #[jvmti(112, LIVE, TAG_OBJECTS)]
    fn iterate_over_instances_of_class(
        tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        filter: i32,
        callback: usize,
        data: usize,
    ) -> Outcome {
        iterate_plainly(tool, thread, Some(&class), filter, callback, data)
    }
);
