//! Method timing and tracing (JEP 520). The VM finds the methods that the filters select, and the library rewrites them.
//!
//! The id of a traced method is its class's id and its index. The library writes that as the id of a constant, so those
//! constants stand in every table of the [string pool](super::string_pool).

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};

use classfile::Annotations;
use locks::{Mutex, RwLock, rank};
use metadata::{Class, Method, Readers, known};
use mutator::{Object, Result, Thread, WeakRoot, arguments, strings};
use runtime::events::{self, Event, EventKind, Listener, Subscription};
use runtime::prelude::*;
use rustc_hash::FxHashMap;

use super::{classes, retransformation, string_pool};

metadata::known_classes! {
    upcalls = "jdk/jfr/internal/JVMUpcalls" {
        method INSTRUMENT = "onMethodTrace"
            "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;[B[J[Ljava/lang/String;[Ljava/lang/String;[I)[B";
        method PUBLISH = "publishMethodTimersForClass" "(J)V";
    }
}

/// Keeps the ids of traced methods apart from those of other constants.
const FIRST_CLASS_ID: u64 = 1 << 30;
const INDEX_BITS: u32 = 16;
/// Of one class: the file in use, and those of versions that are yet to be installed.
const MOST_TRACED_FILES: usize = 8;

/// What is left out matches anything.
struct Filter {
    class: Option<String>,
    method: Option<String>,
    annotation: Option<String>,
    /// Bits for timing and tracing.
    modification: i32,
}

static FILTERS: LazyLock<RwLock<rank::Leaf, Vec<Filter>>> = LazyLock::new(RwLock::default);
/// The mirrors of the classes that have been traced, by their id.
static TRACED: LazyLock<Mutex<rank::RecordedClasses, FxHashMap<u64, WeakRoot>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// Rewriting a class links others, which are left alone lest they be needed to rewrite themselves.
    static IS_REWRITING: Cell<bool> = const { Cell::new(false) };
}

fn class_id(class: &Class) -> u64 {
    FIRST_CLASS_ID + classes::type_id(class)
}

impl Filter {
    fn selects(&self, method: &Method) -> bool {
        let Some(file) = method.holder().file() else { return false };
        let has = |annotations: Annotations, wanted: &str| annotations.types(&file.pool).any(|it| it == wanted);
        self.class.as_deref().is_none_or(|name| file.name == name)
            && self.method.as_deref().is_none_or(|name| method.name() == name)
            && self.annotation.as_deref().is_none_or(|wanted| {
                has(file.annotations, wanted) || method.info().is_some_and(|it| has(it.annotations, wanted))
            })
    }
}

fn modification(method: &Method) -> i32 {
    if method.is_native() || method.is_abstract() || method.flags.contains(classfile::MethodFlags::SYNTHETIC) {
        return 0;
    }
    FILTERS.read().iter().filter(|filter| filter.selects(method)).fold(0, |bits, filter| bits | filter.modification)
}

fn is_traced(class: &Class) -> bool {
    TRACED.lock().contains_key(&class_id(class))
}

/// The recorder's own classes are left out, as tracing runs them.
fn is_selected(class: &Class) -> bool {
    let is_own = class.loader().is_boot() && class.module().name.as_deref() == Some("jdk.jfr");
    !class.is_hidden && !is_own && class.methods().iter().any(|method| modification(method) != 0)
}

/// Answers the ids of the classes that have been rewritten.
pub fn set_filters(
    thread: &mut Thread,
    classes: Object,
    methods: Object,
    annotations: Object,
    modifications: Object,
) -> Result<Object> {
    static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();
    let text = |array: &Object, index| array.element(index).map(|it| strings::to_rust(&it));
    let filter = |(index, modification)| Filter {
        class: text(&classes, index),
        method: text(&methods, index),
        annotation: text(&annotations, index),
        modification,
    };
    let filters: Vec<Filter> = modifications.to_vec::<i32>().into_iter().enumerate().map(filter).collect();
    let kinds: &[_] = if filters.is_empty() { &[] } else { &[EventKind::ClassLinked] };
    *FILTERS.write() = filters;
    SUBSCRIPTION.get_or_init(|| events::listen(&NewClasses)).set(kinds);
    let mut mirrors = runtime::loading::all_mirrors(thread);
    let traced: Vec<Object> = TRACED.lock().values().filter_map(|root| root.get(thread)).collect();
    mirrors.retain(|mirror| {
        let class = Class::of_mirror(mirror);
        class.state() >= metadata::ClassState::Linked && is_selected(class) && !is_traced(class)
    });
    let changed: Vec<&Class> = mirrors.iter().chain(&traced).map(Class::of_mirror).collect();
    retransformation::retransform(thread, &changed);
    let ids: Vec<_> =
        changed.iter().filter(|class| is_rewritten(thread, class)).map(|class| class_id(class) as i64).collect();
    Object::new_primitive_array(thread, &ids)
}

/// The library refuses to rewrite some methods. Their timers must not be published, as they would stay at zero.
fn is_rewritten(thread: &Thread, class: &Class) -> bool {
    classes::entry(class).changes.lock().untraced_file(class.latest(thread)).is_some()
}

struct NewClasses;

impl Listener for NewClasses {
    fn kinds(&self) -> &[EventKind] {
        &[]
    }

    fn hear(&self, _: &Thread, _: Event) {}

    fn react(&self, thread: &mut Thread, event: Event) {
        if let Event::ClassLinked { class } = event
            && !IS_REWRITING.get()
            && is_selected(class)
        {
            retransformation::retransform(thread, &[class]);
            if is_rewritten(thread, class) {
                // Its timers then go unreported, which is no reason for the class to fail.
                _ = upcalls::PUBLISH.call(thread, arguments![class_id(class) as i64]);
            }
        }
    }
}

/// Has the library rewrite a new version. It is told of every method, so that it forgets those no longer selected.
pub fn instrument(thread: &mut Thread, class: &Class, file: &[u8]) -> Result<Option<Vec<u8>>> {
    if !is_selected(class) && !is_traced(class) {
        return Ok(None);
    }
    let (id, methods, mirror) = (class_id(class), class.methods(), class.mirror(thread));
    let ids: Vec<i64> = (0..methods.len() as u64).map(|index| (id << INDEX_BITS | index) as i64).collect();
    let modifications: Vec<i32> = methods.iter().map(modification).collect();
    string_pool::remove_standing(|method| method >> INDEX_BITS == id);
    for index in (0..methods.len()).filter(|&index| modifications[index] != 0) {
        string_pool::add_standing(classes::method_with_id(thread, &methods[index], ids[index] as u64));
    }
    let root = WeakRoot::new(thread, &mirror)?;
    TRACED.lock().insert(id, root);
    class.module().add_reads(Readers::One(upcalls::CLASS.load(thread)?.module()));

    let string = &known::string::CLASS;
    let names = string.array_of(thread, methods, |thread, it| strings::from_utf8(thread, it.name()))?;
    let descriptors =
        string.array_of(thread, methods, |thread, it| strings::from_utf8(thread, it.descriptor().descriptor()))?;
    let (ids, bits) =
        (Object::new_primitive_array(thread, &ids)?, Object::new_primitive_array(thread, &modifications)?);
    let (name, bytes) = (strings::from_utf8(thread, class.name())?, Object::new_byte_array(thread, file)?);
    let (module, loader) = (mirror.reference(&known::class::MODULE), class.loader().object(thread));
    let was_rewriting = IS_REWRITING.replace(true);
    let arguments = arguments![module.as_ref(), loader.as_ref(), &name, &bytes, &ids, &names, &descriptors, &bits];
    let changed = upcalls::INSTRUMENT.call(thread, arguments);
    IS_REWRITING.set(was_rewriting);
    let changed = changed?.into_object().map(|bytes| bytes.to_bytes());
    let files = &mut classes::entry(class).changes.lock().traced_files;
    let is_unused = |(traced, _): &(Vec<u8>, _)| traced != class.latest(thread).file_bytes();
    files.iter().position(is_unused).filter(|_| files.len() >= MOST_TRACED_FILES).map(|oldest| files.remove(oldest));
    files.extend(changed.clone().map(|traced| (traced, file.to_vec())));
    Ok(changed)
}

/// The ids of the traced classes that have been unloaded since the last call.
pub fn take_unloaded(thread: &mut Thread) -> Result<Object> {
    let ids: Vec<i64> = TRACED.lock().extract_if(|_, root| root.is_null()).map(|(id, _)| id as i64).collect();
    string_pool::remove_standing(|method| ids.contains(&((method >> INDEX_BITS) as i64)));
    Object::new_primitive_array(thread, &ids)
}
