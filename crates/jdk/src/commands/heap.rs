//! The commands `GC.*`.

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::io::Write;
use std::path::Path;

use metadata::Class;
use mutator::{Object, Thread, strings};
use runtime::collection;
use runtime::heap_walk::HeapWalk;
use rustc_hash::FxHashMap;

use super::library;
use super::syntax::{Parameter, Type, argument, option, switch};
use super::{Call, Command, Outcome};
use crate::heap_dump::{GZIP_LEVELS, Request, Scope};
use crate::private_files::{self, reason};

metadata::known_classes! {
    system = "java/lang/System" {
        method RUN_FINALIZATION = "runFinalization" "()V";
    }
    finalizers = "java/lang/ref/FinalizerHistogram" {
        method ENTRIES = "getFinalizerHistogram" "()[Ljava/lang/ref/FinalizerHistogram$Entry;";
    }
    finalizer_entry = "java/lang/ref/FinalizerHistogram$Entry" {
        field COUNT = "instanceCount";
        field NAME = "className";
    }
}

const IMPACT: &str = "High: All threads stop, for a time that depends on the heap's contents.";
const ALL: Parameter = switch("-all", "Leaves out the full collection that comes first");
const PARALLEL: Parameter = option("-parallel", Type::Int, "Has no effect: one thread does the work");

pub(super) const COMMANDS: &[Command] = &[
    Command::new("GC.class_histogram", "Prints how many instances each class has, and their bytes.", |thread, call| {
        Ok(histogram(thread, !call.values.is_on("-all")))
    })
    .impact(IMPACT)
    .with(&[ALL, PARALLEL]),
    Command::new("GC.finalizer_info", "Prints the objects that wait for finalization.", finalizer_info)
        .impact("Medium"),
    Command::new("GC.heap_dump", "Writes a heap dump in the HPROF format.", dump).impact(IMPACT).local_only().with(&[
        argument("filename", Type::File, "The file to write"),
        ALL,
        option("-gz", Type::Int, "Compresses it with gzip, at a level from 1 to 9"),
        switch("-overwrite", "Replaces the file if it exists"),
        PARALLEL,
    ]),
    Command::new("GC.heap_info", "Prints the use of the heap.", |_, _| Ok(summary())),
    Command::new("GC.run", "Runs a full collection.", |thread, _| {
        collection::collect_stopped(&mut thread.stop_the_world(), "Diagnostic Command");
        Ok(String::new())
    })
    .impact(IMPACT),
    Command::new("GC.run_finalization", "Calls System.runFinalization().", |thread, _| {
        library::print(thread, &system::RUN_FINALIZATION, &[])
    })
    .impact("Medium"),
];

/// Writes the text that `make` gives to a file. The file is created first, so that no work is done in vain.
pub fn save(thread: &mut Thread, path: &Path, overwrites: bool, make: impl FnOnce(&mut Thread) -> String) -> Outcome {
    let describe = |error| format!("Unable to write {}: {}", path.display(), reason(&error));
    let mut file = thread.blocking(|| private_files::create(path, overwrites)).map_err(describe)?;
    let text = make(thread);
    thread
        .blocking(|| file.write_all(text.as_bytes()).inspect_err(|_| _ = private_files::discard(&file, path)))
        .map_err(describe)?;
    Ok(format!("Created {}\n", path.display()))
}

pub fn gzip_level(text: &str) -> Result<u32, String> {
    let level = text.parse().ok().filter(|level| GZIP_LEVELS.contains(level));
    level.ok_or_else(|| format!("Compression level out of range (1-9): {text}"))
}

fn dump(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    let request = Request {
        path: &values.file("filename").unwrap_or_default(),
        scope: if values.is_on("-all") { Scope::All } else { Scope::Live },
        gzip_level: values.text("-gz").map(gzip_level).transpose()?,
        overwrites: values.is_on("-overwrite"),
    };
    Ok(request.report(thread))
}

/// A flat value takes no room of its own, so its bytes count as its holder's.
pub fn histogram(thread: &mut Thread, collects_first: bool) -> String {
    let mut world = thread.stop_the_world();
    if collects_first {
        collection::collect_stopped(&mut world, "Heap Inspection Initiated GC");
    }
    let mut totals = FxHashMap::<&Class, (usize, usize)>::default();
    HeapWalk::new(&world).for_each_object(|object| {
        let declared = object.class().component().and_then(Class::array_class_if_made);
        let (count, bytes) = totals.entry(declared.unwrap_or(object.class())).or_default();
        (*count, *bytes) = (*count + 1, *bytes + object.size());
    });
    let mut rows: Vec<_> =
        totals.into_iter().map(|(class, (count, bytes))| (Reverse(bytes), with_module(class), count)).collect();
    drop(world);
    rows.sort();
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{:-<55}\n", "");
    for ((Reverse(bytes), name, count), number) in rows.iter().zip(1..) {
        _ = writeln!(text, "{number:4}: {count:13} {bytes:14}  {name}");
    }
    let (count, bytes) = rows.iter().fold((0, 0), |(count, bytes), row| (count + row.2, bytes + row.0.0));
    text + &format!("Total {count:13} {bytes:14}\n")
}

fn with_module(class: &Class) -> String {
    match (&class.module().name, class.module().version.get()) {
        (Some(name), Some(version)) => format!("{class} ({name}@{version})"),
        (Some(name), None) => format!("{class} ({name})"),
        (None, _) => class.to_string(),
    }
}

fn finalizer_info(thread: &mut Thread, _: &Call) -> Outcome {
    let entries = library::call(thread, &finalizers::ENTRIES, &[])?;
    let row = |entry: Object| {
        let name = entry.reference(&finalizer_entry::NAME).as_ref().map(strings::to_rust).unwrap_or_default();
        format!("{:10}  {name}\n", entry.get::<i32>(&finalizer_entry::COUNT))
    };
    let rows: String = entries.iter().flat_map(Object::elements).flatten().map(row).collect();
    Ok(match rows.is_empty() {
        true => "No instances waiting for finalization found\n".into(),
        false => format!("Unreachable instances waiting for finalization\n#instances  class name\n{:-<23}\n{rows}", ""),
    })
}

pub(super) fn summary() -> String {
    let heap::Statistics { used_bytes, committed_bytes, max_bytes, young, full, .. } = mutator::heap().statistics();
    let [used, committed, most] = [used_bytes, committed_bytes, max_bytes].map(|bytes| bytes >> 10);
    let mut text = format!("heap   total reserved {most}K, committed {committed}K, used {used}K\n");
    for (kind, totals) in [("young", young), ("full", full)] {
        _ = writeln!(text, " {} {kind} collections, {:.3}s", totals.count, totals.time.as_secs_f64());
    }
    text
}
