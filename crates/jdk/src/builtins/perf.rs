//! `jdk.internal.perf.Perf`: the library's [counters](crate::perf_data), and its view of those of other VMs.
//!
//! Creating a counter named `flatwhite.NAME` returns the VM's own counter `NAME`, which is how a program reads one.

use std::io::ErrorKind;

use locks::{Mutex, rank};
use memmap2::Mmap;
use mutator::{Object, Result, Thread, counters, strings};
use runtime::builtin;
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::natives::Builtin;
use runtime::prelude::*;

use crate::jni::new_direct_buffer;
use crate::perf_data::{self, Kind};
use crate::private_files::reason;

metadata::known_classes! {
    buffer = "java/nio/Buffer" {
        field ADDRESS = "address";
    }
    io_exception = "java/io/IOException" {}
}

/// The counters of other VMs that buffers show.
static MAPPED: Mutex<rank::Leaf, Vec<Mmap>> = Mutex::new(Vec::new());

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "createLong" => builtin!(create_long),
        "createByteArray" => builtin!(create_text),
        "attach0" => builtin!(attach),
        "detach" => builtin!(|_: &mut Thread, _: Object, buffer: Object| {
            let address = buffer.get::<i64>(&buffer::ADDRESS);
            MAPPED.lock().retain(|mapping| mapping.as_ptr().addr() as i64 != address);
            Ok(())
        }),
        "highResCounter" => builtin!(|_: &mut Thread, _: Object| Ok(runtime::started().elapsed().as_nanos() as i64)),
        "highResFrequency" => builtin!(|_: &mut Thread, _: Object| Ok(1_000_000_000i64)),
        _ => return None,
    })
}

fn create_long(
    thread: &mut Thread,
    _: Object,
    name: Object,
    variability: i32,
    units: i32,
    value: i64,
) -> Result<Object> {
    let name = strings::to_rust(&name);
    match name.strip_prefix("flatwhite.").and_then(|name| counters::all().find(|counter| counter.0 == name)) {
        Some(own) => new_direct_buffer(thread, own.1.as_ptr().cast(), size_of::<i64>() as i64),
        None => create(thread, &name, [variability, units], None, &value.to_ne_bytes()),
    }
}

fn create_text(
    thread: &mut Thread,
    _: Object,
    name: Object,
    variability: i32,
    units: i32,
    value: Object,
    room: i32,
) -> Result<Object> {
    let Some(room) = usize::try_from(room).ok().filter(|&room| room > 0) else {
        return Err(thread.throw(&ILLEGAL_ARGUMENT, "A text needs room for at least one byte"));
    };
    let mut text = value.to_bytes();
    text.truncate(room - 1);
    create(thread, &strings::to_rust(&name), [variability, units], Some(room), &text)
}

fn create(
    thread: &mut Thread,
    name: &str,
    traits: [i32; 2],
    text_bytes: Option<usize>,
    value: &[u8],
) -> Result<Object> {
    let [variability, units] = traits.map(|number| number.try_into().unwrap_or(0));
    let kind = Some(Kind { units, variability }).filter(|kind| kind.suits(text_bytes.is_some()));
    let kind =
        kind.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, format_args!("Invalid units or variability for {name}")))?;
    let counter = perf_data::add(name, kind, text_bytes);
    let counter =
        counter.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, format_args!("The counter {name} already exists")))?;
    counter.write(value);
    new_direct_buffer(thread, counter.address().cast(), text_bytes.unwrap_or(value.len()) as i64)
}

fn attach(thread: &mut Thread, _: Object, id: i32) -> Result<Object> {
    if id == 0 {
        return new_direct_buffer(thread, perf_data::address().cast(), perf_data::BYTES as i64);
    }
    let mapping = thread.blocking(|| perf_data::map(id.cast_unsigned())).map_err(|error| match error.kind() {
        ErrorKind::NotFound => thread.throw(&ILLEGAL_ARGUMENT, format_args!("No VM with counters has the id {id}")),
        _ => thread.throw(&io_exception::CLASS, reason(&error)),
    })?;
    let buffer = new_direct_buffer(thread, mapping.as_ptr().cast_mut().cast(), mapping.len() as i64)?;
    MAPPED.lock().push(mapping);
    Ok(buffer)
}
