//! The thread that tells the library's listeners of collections and of thresholds that were crossed.
//!
//! It starts with the first listener or threshold. Collections only queue their notices, so a slow listener holds up
//! nothing but other listeners.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use mutator::{Result, SafeThread, Thread, arguments, strings};
use runtime::prelude::*;
use tools::statistics::{Collection, Manager, Notice, Pool, Report, Threshold};

use super::beans::{Managed, new_gc_info, new_usage};
use crate::attaching;
use crate::library::jdk;

metadata::known_classes! {
    pool = "sun/management/MemoryPoolImpl" {
        field USAGE_SENSOR = "usageSensor";
        field COLLECTION_SENSOR = "gcSensor";
    }
    sensor = "sun/management/Sensor" {
        method TRIGGER = "trigger" "(ILjava/lang/management/MemoryUsage;)V";
        method CLEAR = "clear" "()V";
    }
    collector = "com/sun/management/internal/GarbageCollectorExtImpl" {
        method BUILDER = "getGcInfoBuilder" "()Lcom/sun/management/internal/GcInfoBuilder;";
        method NOTIFY = "createGCNotification"
            "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    }
}

const NAME: &str = "Notification Thread";

static IS_STARTED: AtomicBool = AtomicBool::new(false);

/// Returns once the thread is among the live ones.
pub fn start(thread: &mut Thread) -> Result<()> {
    if IS_STARTED.swap(true, Relaxed) {
        return Ok(());
    }
    let (started, outcome) = std::sync::mpsc::channel();
    let serve = move |thread: &mut Thread| -> Result<()> {
        attaching::adopt_system_thread(thread, NAME)?;
        _ = started.send(());
        loop {
            for notice in thread.blocking(|| jdk().statistics.memory.await_notices()) {
                // The library has printed what a listener threw, and later notices may still get through.
                _ = deliver(thread, notice);
            }
        }
    };
    // SAFETY: the thread has just been attached, and nothing else has it.
    let run = move || unsafe { runtime::threads::detach(SafeThread::attach(), |thread| serve(thread).err()) };
    let is_spawned =
        SafeThread::has_room_for_another() && std::thread::Builder::new().name(NAME.into()).spawn(run).is_ok();
    if is_spawned && thread.blocking(move || outcome.recv()).is_ok() {
        return Ok(());
    }
    IS_STARTED.store(false, Relaxed);
    Err(thread.out_of_memory("unable to create the thread for notifications"))
}

fn deliver(thread: &mut Thread, notice: Notice) -> Result<()> {
    match notice {
        Notice::Collection(collection) => tell_of_collection(thread, &collection),
        Notice::Sensor(pool, kind, report) => update_sensor(thread, pool, kind, report),
    }
}

fn tell_of_collection(thread: &mut Thread, collection: &Collection) -> Result<()> {
    let bean = collection.collector.bean(thread)?;
    let builder = collector::BUILDER.call(thread, arguments![&bean])?.into_object();
    let builder = thread.non_null(builder)?;
    let info = new_gc_info(thread, &builder, collection)?;
    // Exporters tell the kinds of collection apart by these words.
    let action = if collection.collector == Manager::Young { "end of minor GC" } else { "end of major GC" };
    let (name, action) = (strings::new(thread, collection.collector.name())?, strings::new(thread, action)?);
    let cause = strings::new(thread, &collection.cause)?;
    let age = runtime::started().elapsed().saturating_sub(collection.end);
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age).as_millis() as i64;
    collector::NOTIFY.call(thread, arguments![&bean, time, &name, &action, &cause, &info]).map(drop)
}

fn update_sensor(thread: &mut Thread, pool: Pool, kind: Threshold, report: Report) -> Result<()> {
    let field = if kind == Threshold::Usage { &pool::USAGE_SENSOR } else { &pool::COLLECTION_SENSOR };
    let sensor = pool.bean(thread)?.reference(field);
    let triggered = report.crossings.map_or(Ok(()), |(count, usage)| {
        let usage = new_usage(thread, usage)?;
        sensor::TRIGGER.call(thread, arguments![sensor.as_ref(), count as i32, &usage]).map(drop)
    });
    if !report.is_exceeded {
        sensor::CLEAR.call(thread, arguments![sensor.as_ref()])?;
    }
    triggered
}
