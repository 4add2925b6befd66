//! Following references through the heap, from its roots or from one object.

use std::mem::transmute;

use metadata::{Class, known, known_classes};
use mutator::{Object, Value};
use runtime::heap_walk::{HeapObject, HeapRoot, Marks, RootKind};
use runtime::prelude::*;

use super::convert::{Array, functions};
use super::delivery::location_of;
use super::error::{Error, Outcome};
use super::heap_walks::{Callbacks, FIELD, Info, Request, STATIC_FIELD, Walker, indexed_fields, length_of};
use crate::jni::MethodId;

known_classes! {
    java_class = "java/lang/Class" {
        field SIGNERS = "signers";
    }
}

/// The other values of `jvmtiHeapReferenceKind`.
const CLASS: i32 = 1;
const ARRAY_ELEMENT: i32 = 3;
const CLASS_LOADER: i32 = 4;
const SIGNERS: i32 = 5;
const PROTECTION_DOMAIN: i32 = 6;
const INTERFACE: i32 = 7;
const CONSTANT_POOL: i32 = 9;
const SUPERCLASS: i32 = 10;
/// Those of roots follow this. JVMTI 1.0 has the same numbers without it.
const ROOTS: i32 = 20;
const JNI_GLOBAL: i32 = ROOTS + 1;
const SYSTEM_CLASS: i32 = ROOTS + 2;
const MONITOR: i32 = ROOTS + 3;
const STACK_LOCAL: i32 = ROOTS + 4;
const JNI_LOCAL: i32 = ROOTS + 5;
const THREAD: i32 = ROOTS + 6;
const OTHER: i32 = ROOTS + 7;

const VISIT_OBJECTS: i32 = 0x100;

struct Edge<'a> {
    kind: i32,
    info: Option<Info>,
    /// A root has none.
    from: Option<HeapObject<'a>>,
    to: HeapObject<'a>,
}

impl<'a> Walker<'a> {
    fn edge_of_root(&self, HeapRoot { object, kind }: HeapRoot<'a>) -> Edge<'a> {
        let of_thread = |thread: HeapObject, [a, b, c, d]: [usize; 4]| {
            Some([
                self.tag(thread) as usize,
                thread.field(&known::thread::ID).primitive_bits() as usize,
                a,
                b,
                c,
                d,
                0,
                0,
            ])
        };
        let (kind, info) = match kind {
            RootKind::JniGlobal => (JNI_GLOBAL, None),
            RootKind::SystemClass => (SYSTEM_CLASS, None),
            RootKind::Monitor => (MONITOR, None),
            RootKind::Thread => (THREAD, None),
            RootKind::Other => (OTHER, None),
            RootKind::Handle { thread } => (JNI_LOCAL, of_thread(thread, [0; 4])),
            RootKind::StackLocal { thread, depth, at, local } => {
                let (method, slot) =
                    (MethodId::of_frame(self.thread(), at.method), local.map_or(usize::MAX, usize::from));
                (STACK_LOCAL, of_thread(thread, [depth, method.0, location_of(at) as usize, slot]))
            }
        };
        Edge { kind, info, from: None, to: object }
    }

    fn edges_of_class(&self, mirror: HeapObject<'a>, class: &'a Class) -> Vec<(i32, Option<usize>, HeapObject<'a>)> {
        let in_field = |field| if let Value::Reference(object) = mirror.field(field) { object } else { None };
        let superclass = class.superclass().filter(|it| it.superclass().is_some() && !class.is_interface());
        let singles = [
            (SUPERCLASS, superclass.map(|it| self.mirror(it))),
            (CLASS_LOADER, class.loader().object(self.thread()).map(|it| self.walk.object(&it))),
            (SIGNERS, in_field(&java_class::SIGNERS)),
            (PROTECTION_DOMAIN, in_field(&known::class::PROTECTION_DOMAIN)),
        ];
        let interfaces = class.interfaces().iter().map(|it| (INTERFACE, None, self.mirror(it)));
        let indexes = 1..class.file().map_or(0, |file| file.pool.len() as u16);
        let resolved = indexes.filter(|&index| class.pool().class_name(index).is_some()).filter_map(|index| {
            Some((CONSTANT_POOL, Some(index.into()), self.mirror(class.class_if_resolved(index)?)))
        });
        singles.into_iter().filter_map(|(kind, to)| Some((kind, None, to?))).chain(interfaces).chain(resolved).collect()
    }

    fn edges_of(&self, object: HeapObject<'a>) -> impl Iterator<Item = Edge<'a>> + use<'a> {
        let mut edges = match object.mirrored() {
            Some(class) => self.edges_of_class(object, class),
            None => vec![(CLASS, None, self.mirror(object.class()))],
        };
        let target = |value| if let Value::Reference(object) = value { object } else { None };
        edges.extend(indexed_fields(object).into_iter().filter_map(|(index, field, value)| {
            Some((if field.flags.is_static() { STATIC_FIELD } else { FIELD }, Some(index), target(value)?))
        }));
        let has_references = object.class().component().is_some_and(|it| !it.is_primitive());
        let elements = has_references.then(|| object.elements().enumerate()).into_iter().flatten();
        let elements = elements.filter_map(move |(index, value)| Some((ARRAY_ELEMENT, Some(index), target(value)?)));
        // What the frames of an unmounted thread and the metadata of a loader keep is a root while they are reachable.
        let mut roots = self.walk.suspended_roots(object);
        roots.extend(self.walk.kept_by(object).into_iter().map(|object| HeapRoot { object, kind: RootKind::Other }));
        let roots: Vec<_> = roots.into_iter().map(|root| self.edge_of_root(root)).collect();
        let edge = move |(kind, index, to): (_, Option<usize>, _)| Edge {
            kind,
            info: index.map(|it| [it, 0, 0, 0, 0, 0, 0, 0]),
            from: Some(object),
            to,
        };
        edges.into_iter().chain(elements).map(edge).chain(roots)
    }

    /// Reports each edge of each object that is visited. `report` says whether to visit its target.
    fn follow(&mut self, start: Option<&Object>, mut report: impl FnMut(&mut Self, &Edge<'a>) -> bool) {
        let walk = runtime::heap_walk::HeapWalk::new(self.walk.world());
        let (mut marks, mut pending) = (Marks::new(&walk), Vec::new());
        let mut edges: Box<dyn Iterator<Item = Edge<'a>>> = match start.map(|it| walk.object(it)) {
            Some(start) => {
                marks.insert(start);
                pending.push(start);
                Box::new(std::iter::empty())
            }
            None => {
                Box::new(walk.roots().into_iter().map(|root| self.edge_of_root(root)).collect::<Vec<_>>().into_iter())
            }
        };
        while !self.is_aborted {
            match edges.next() {
                // Only its holder leads to a flat value.
                Some(edge) => pending
                    .extend((report(self, &edge) && (edge.to.is_flat() || marks.insert(edge.to))).then_some(edge.to)),
                None => {
                    let Some(object) = pending.pop() else { return };
                    self.report_primitives(object);
                    edges = Box::new(self.edges_of(object));
                }
            }
        }
    }

    fn report_edge(&mut self, &Edge { kind, ref info, from, to }: &Edge<'a>) -> bool {
        let Some(call) = self.callbacks.reference else { return true };
        let control = self.report(to, |walker, class, tag| {
            let (tag, data) = (std::ptr::from_mut(tag), walker.data);
            let call = |of_referrer, referrer| {
                call(kind, info.as_ref(), class, of_referrer, to.size() as i64, tag, referrer, length_of(to), data)
            };
            match from {
                None => call(0, std::ptr::null_mut()),
                Some(from) if from.address() == to.address() && from.class() == to.class() => call(class, tag),
                Some(from) => walker.with_tags(from, |_, class, tag| call(class, tag)),
            }
        });
        control.is_none_or(|control| control & VISIT_OBJECTS != 0)
    }

    /// With the callbacks of JVMTI 1.0, which answer 0 to abort, 1 to go on and 2 not to follow.
    fn report_edge_plainly(&mut self, edge: &Edge<'a>, [of_root, of_stack, of_reference]: [usize; 3]) -> bool {
        type OfRoot = Option<extern "C" fn(i32, i64, i64, &mut i64, usize) -> i32>;
        type OfStack = Option<extern "C" fn(i32, i64, i64, &mut i64, i64, i32, usize, i32, usize) -> i32>;
        type OfReference = Option<extern "C" fn(i32, i64, i64, &mut i64, i64, i32, usize) -> i32>;
        // SAFETY: the agent gave null or functions of these types.
        let (of_root, of_stack, of_reference) = unsafe {
            (
                transmute::<usize, OfRoot>(of_root),
                transmute::<usize, OfStack>(of_stack),
                transmute::<usize, OfReference>(of_reference),
            )
        };
        let (size, data, referrer) = (edge.to.size() as i64, self.data, edge.from.map(|from| self.tag(from)));
        let control = self.with_tags(edge.to, |_, class, tag| match (referrer, edge.info) {
            (Some(referrer), info) => {
                let (kind, index) =
                    (if edge.kind == SUPERCLASS { CLASS } else { edge.kind }, info.map_or(-1, |it| it[0] as i32));
                of_reference.map(|call| call(kind, class, size, tag, referrer, index, data))
            }
            (None, Some([thread, _, depth, method, _, slot, ..])) => of_stack.map(|call| {
                call(edge.kind - ROOTS, class, size, tag, thread as i64, depth as i32, method, slot as i32, data)
            }),
            (None, None) => of_root.map(|call| call(edge.kind - ROOTS, class, size, tag, data)),
        });
        self.is_aborted |= control == Some(0);
        of_reference.is_some() && control != Some(2)
    }
}

functions!(
    #[jvmti(115, LIVE, TAG_OBJECTS)]
    fn follow_references(
        tool: &Tool,
        thread: &mut Thread,
        filter: i32,
        class: Option<Object>,
        start: Option<Object>,
        callbacks: Array<Callbacks>,
        data: usize,
    ) -> Outcome {
        let request = Request::new(filter, class, &mut callbacks, data)?;
        request.run(tool, thread, |walker| walker.follow(start.as_ref(), Walker::report_edge))
    }

    #[jvmti(109, LIVE, TAG_OBJECTS)]
    fn iterate_over_objects_reachable_from(
        tool: &Tool,
        thread: &mut Thread,
        start: Object,
        callback: usize,
        data: usize,
    ) -> Outcome {
        let callbacks = [0, 0, Some(callback).filter(|&it| it != 0).ok_or(Error::NullPointer)?];
        Request::plain(data).run(tool, thread, |walker| {
            walker.follow(Some(&start), |walker, edge| walker.report_edge_plainly(edge, callbacks))
        })
    }

    #[jvmti(110, LIVE, TAG_OBJECTS)]
    fn iterate_over_reachable_objects(
        tool: &Tool,
        thread: &mut Thread,
        of_root: usize,
        of_stack: usize,
        of_reference: usize,
        data: usize,
    ) -> Outcome {
        let callbacks = [of_root, of_stack, of_reference];
        Request::plain(data)
            .run(tool, thread, |walker| walker.follow(None, |walker, edge| walker.report_edge_plainly(edge, callbacks)))
    }
);
