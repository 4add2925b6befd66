//! The Java objects for memory pools and their managers, which are made once, on first use, and those that carry readings.

use std::sync::OnceLock;

use classfile::BasicType;
use metadata::known;
use mutator::{Object, Result, Root, Thread, arguments, strings};
use runtime::exceptions::{ILLEGAL_ARGUMENT, NO_CLASS_DEF_FOUND_ERROR};
use runtime::objects::boxing;
use runtime::prelude::*;
use tools::statistics::{Collection, Manager, Pool, Usage, Usages};

metadata::known_classes! {
    pool = "sun/management/MemoryPoolImpl" {
        method NEW = "<init>" "(Ljava/lang/String;ZJJ)V";
    }
    manager = "sun/management/MemoryManagerImpl" {
        method NEW = "<init>" "(Ljava/lang/String;)V";
    }
    collector = "sun/management/GarbageCollectorImpl" {
        method NEW = "<init>" "(Ljava/lang/String;)V";
    }
    extended_collector = "com/sun/management/internal/GarbageCollectorExtImpl" {
        method NEW = "<init>" "(Ljava/lang/String;)V";
    }
    usage = "java/lang/management/MemoryUsage" {
        method NEW = "<init>" "(JJJJ)V";
    }
    gc_info = "com/sun/management/GcInfo" {
        method NEW = "<init>" "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
            [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    }
}

/// What has one bean for the life of the VM.
pub trait Managed: Copy + 'static {
    const ALL: &[Self];

    fn root(self) -> &'static OnceLock<Root>;

    fn new_bean(self, thread: &mut Thread) -> Result<Object>;

    /// If threads race to make it, the first one's is kept.
    fn bean(self, thread: &mut Thread) -> Result<Object> {
        if self.root().get().is_none() {
            let made = self.new_bean(thread)?;
            self.root().get_or_init(|| Root::new(Some(&made)));
        }
        Ok(self.root().get().and_then(|root| root.get(thread)).expect("the bean has been made"))
    }

    fn of_bean(thread: &mut Thread, bean: &Object) -> Result<Self> {
        let is_its = |it: &&Self| it.root().get().is_some_and(|root| root.raw(thread) == bean.raw(thread));
        let found = Self::ALL.iter().find(is_its).copied();
        found.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "the bean is not one of the VM's"))
    }
}

impl Managed for Pool {
    const ALL: &[Self] = &Pool::ALL;

    fn root(self) -> &'static OnceLock<Root> {
        static ROOTS: [OnceLock<Root>; Pool::ALL.len()] = [const { OnceLock::new() }; _];
        &ROOTS[self as usize]
    }

    fn new_bean(self, thread: &mut Thread) -> Result<Object> {
        let threshold = |is_supported| if is_supported { 0i64 } else { -1 };
        let (name, is_heap) = (strings::new(thread, self.name())?, self.is_heap());
        pool::NEW
            .construct(thread, arguments![&name, is_heap, threshold(self.has_usage_threshold()), threshold(is_heap)])
    }
}

impl Managed for Manager {
    const ALL: &[Self] = &Manager::ALL;

    fn root(self) -> &'static OnceLock<Root> {
        static ROOTS: [OnceLock<Root>; Manager::ALL.len()] = [const { OnceLock::new() }; _];
        &ROOTS[self as usize]
    }

    fn new_bean(self, thread: &mut Thread) -> Result<Object> {
        let constructor = match self.is_collector().then(|| extended_collector::CLASS.load(thread)) {
            None => &manager::NEW,
            Some(Ok(_)) => &extended_collector::NEW,
            // The module `jdk.management` is left out.
            Some(Err(thrown)) if thrown.is(&NO_CLASS_DEF_FOUND_ERROR) => &collector::NEW,
            Some(Err(thrown)) => return Err(thrown),
        };
        let name = strings::new(thread, self.name())?;
        constructor.construct(thread, arguments![&name])
    }
}

pub fn new_usage(thread: &mut Thread, Usage { initial, used, committed, most }: Usage) -> Result<Object> {
    let most = most.map_or(-1, |most| most as i64);
    usage::NEW.construct(thread, arguments![initial as i64, used as i64, committed as i64, most])
}

/// The name, the type and the description of the one attribute that a `GcInfo` has beyond the standard ones.
pub const EXTRA_ATTRIBUTE: (&str, BasicType, &str) =
    ("GcThreadCount", BasicType::Int, "The most threads that collected at once");

/// `builder` is the `GcInfoBuilder` of the collector's bean.
pub fn new_gc_info(thread: &mut Thread, builder: &Object, collection: &Collection) -> Result<Object> {
    let mut usages = |usages: Usages| usage::CLASS.array_of(thread, usages, new_usage);
    let (before, after) = (usages(collection.before)?, usages(collection.after)?);
    let workers = boxing::to_object(thread, EXTRA_ATTRIBUTE.1, (collection.workers as i32).into())?;
    let extra = known::object::CLASS.array_of(thread, workers, |_, workers| Ok(workers))?;
    let [start, end] = [collection.start, collection.end].map(|time| time.as_millis() as i64);
    gc_info::NEW.construct(thread, arguments![builder, collection.number as i64, start, end, &before, &after, &extra])
}
