//! The commands `VM.*` that list classes, their loaders and their metadata.

use std::fmt::Write;

use metadata::{Class, ClassLoaderData, ClassState, Loader, known};
use mutator::thread::StoppedWorld;
use mutator::{Thread, strings};
use runtime::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{Type, argument, switch};
use super::{Call, Command, Outcome};

metadata::known_classes! {
    class_loader = "java/lang/ClassLoader" {
        field PARENT = "parent";
        field NAME = "name";
    }
}

const IMPACT: &str = "Medium: It depends on the number of classes.";

pub(super) const COMMANDS: &[Command] = &[
    Command::new("VM.class_hierarchy", "Prints the loaded classes as a tree of subclasses.", hierarchy)
        .impact(IMPACT)
        .with(&[
            argument("classname", Type::Text, "Prints only this class and its superclasses").optional(),
            switch("-i", "Adds the interfaces of each class"),
            switch("-s", "Adds the subclasses of the named class"),
        ]),
    Command::new("VM.classes", "Lists the loaded classes.", list).impact(IMPACT),
    Command::new("VM.classloader_stats", "Prints the classes and the metadata of each class loader.", |thread, _| {
        Ok(loader_table(&thread.stop_the_world()))
    })
    .impact(IMPACT),
    Command::new("VM.classloaders", "Prints the class loaders as a tree.", loader_tree)
        .impact(IMPACT)
        .with(&[switch("show-classes", "Adds the classes that each has defined")]),
    Command::new("VM.metaspace", "Prints the use of the memory for metadata.", metaspace).impact(IMPACT).with(&[
        switch("basic", "Prints only the totals, and stops no thread"),
        switch("show-loaders", "Adds each loader's share"),
    ]),
];

/// By name.
fn defined<'a>(world: &'a StoppedWorld) -> Vec<&'a Class> {
    let mut classes: Vec<_> = world.classes().filter(|class| class.is_defined()).collect();
    classes.sort_by_key(|class| class.name().0);
    classes
}

/// The address of its metadata names a loader, since that never changes.
fn address_of(loader: &Loader) -> String {
    format!("{:#018x}", if loader.is_boot() { 0 } else { std::ptr::from_ref(loader).addr() })
}

fn list(thread: &mut Thread, _: &Call) -> Outcome {
    let world = thread.stop_the_world();
    let mut text = format!("{:18}  {:>8}  {:20}  ClassName\n", "KlassAddr", "FileSize", "State");
    for class in defined(&world) {
        let state = match class.state() {
            ClassState::Loaded => "loaded",
            ClassState::Linked => "linked",
            ClassState::Initializing => "being_initialized",
            ClassState::Failed => "initialization_error",
            ClassState::Initialized => "fully_initialized",
        };
        _ = writeln!(text, "{:#018x}  {:8}  {state:20}  {class}", class.address().get(), class.file_bytes().len());
    }
    Ok(text)
}

/// Visits a tree in preorder, with each node's depth. A program decides how deep it is, so this does not recurse.
fn preorder<'a, T: 'a>(root: &'a T, children: impl Fn(&'a T) -> &'a [&'a T], mut visit: impl FnMut(&'a T, usize)) {
    let mut pending = vec![(root, 0)];
    while let Some((node, depth)) = pending.pop() {
        visit(node, depth);
        pending.extend(children(node).iter().rev().map(|&child| (child, depth + 1)));
    }
}

fn hierarchy(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    let world = thread.stop_the_world();
    let mut classes = defined(&world);
    if let Some(name) = values.text("classname") {
        let is_named = |class: &Class| class.to_string() == name;
        let above: FxHashSet<_> =
            classes.iter().filter(|class| is_named(class)).flat_map(|class| class.ancestry()).collect();
        if above.is_empty() {
            return Ok(format!("No class named {name} is loaded\n"));
        }
        classes.retain(|class| above.contains(class) || values.is_on("-s") && class.ancestry().any(is_named));
    }
    let mut subclasses = FxHashMap::<_, Vec<_>>::default();
    classes.into_iter().for_each(|class| subclasses.entry(class.superclass()).or_default().push(class));
    let label = |class: &Class| {
        format!("{class}/{}", if class.loader().is_boot() { "null".into() } else { address_of(class.loader()) })
    };
    let mut text = String::new();
    let children = |class| subclasses.get(&Some(class)).map_or(&[][..], Vec::as_slice);
    preorder(known::object::CLASS.loaded(), children, |class, depth| {
        let branch = if depth == 0 { String::new() } else { "|  ".repeat(depth - 1) + "|--" };
        _ = writeln!(text, "{branch}{}{}", label(class), if class.is_interface() { " (intf)" } else { "" });
        for interface in class.all_interfaces().iter().filter(|_| values.is_on("-i")) {
            let how = if class.interfaces().contains(interface) { "declared" } else { "inherited" };
            _ = writeln!(text, "{}implements {} ({how} intf)", "|  ".repeat(depth), label(interface));
        }
    });
    Ok(text)
}

/// The boot loader, and those that have loaded a class or are the parent of one that has.
struct Loaders<'a> {
    parents: Vec<(&'a Loader, Option<&'a Loader>)>,
    classes: FxHashMap<&'a Loader, Vec<&'a Class>>,
}

impl<'a> Loaders<'a> {
    fn new(world: &'a StoppedWorld) -> Self {
        let thread = world.thread();
        let parent_object = |object: &mutator::Object| object.reference(&class_loader::PARENT);
        // A parent that has loaded nothing gets its metadata here.
        for object in Loader::all(thread).into_iter().filter_map(|loader| loader.object(thread)) {
            std::iter::successors(parent_object(&object), parent_object)
                .for_each(|parent| _ = Loader::of(Some(&parent)));
        }
        let all = Loader::all(thread);
        let by_object: FxHashMap<_, _> = all.iter().map(|&it| (it.object_slot().raw(thread), it)).collect();
        let parent = |loader: &Loader| {
            by_object.get(&mutator::Raw::of(thread, parent_object(&loader.object(thread)?).as_ref())).copied()
        };
        let mut classes = FxHashMap::<_, Vec<_>>::default();
        defined(world).into_iter().for_each(|class| classes.entry(class.loader()).or_default().push(class));
        Self { parents: all.into_iter().map(|loader| (loader, parent(loader))).collect(), classes }
    }

    fn classes_of(&self, loader: &'a Loader) -> &[&'a Class] {
        self.classes.get(loader).map_or(&[], Vec::as_slice)
    }
}

fn loader_name(thread: &Thread, loader: &Loader) -> String {
    let Some(object) = loader.object(thread) else { return "<bootstrap>".into() };
    let name = object.reference(&class_loader::NAME).map(|name| format!("\"{}\", ", strings::to_rust(&name)));
    format!("{}{}", name.unwrap_or_default(), object.class())
}

fn loader_tree(thread: &mut Thread, call: &Call) -> Outcome {
    let world = thread.stop_the_world();
    let (loaders, mut children, mut text) = (Loaders::new(&world), FxHashMap::<_, Vec<_>>::default(), String::new());
    loaders.parents.iter().for_each(|&(loader, parent)| children.entry(parent).or_default().push(loader));
    let children = |loader| children.get(&Some(loader)).map_or(&[][..], Vec::as_slice);
    preorder(metadata::boot_loader(), children, |loader, depth| {
        let indent = "      ".repeat(depth);
        _ = writeln!(text, "{indent}+-- {}", loader_name(world.thread(), loader));
        for class in loaders.classes_of(loader).iter().filter(|_| call.values.is_on("show-classes")) {
            _ = writeln!(text, "{indent}        {class}");
        }
    });
    Ok(text)
}

fn loader_table(world: &StoppedWorld) -> String {
    let loaders = Loaders::new(world);
    let mut text = format!("{:18}  {:18}  {:>7}  {:>10}  Type\n", "ClassLoader", "Parent", "Classes", "ChunkSz");
    let (mut all_classes, mut all_bytes) = (0, 0);
    for &(loader, parent) in &loaders.parents {
        let classes = loaders.classes_of(loader);
        // A hidden class may have data of its own.
        let data: FxHashSet<_> =
            classes.iter().map(|class| class.loader_data()).chain([loader.loader_data()]).collect();
        let bytes: usize = data.into_iter().map(|data: &ClassLoaderData| data.arena().taken_bytes()).sum();
        let name =
            loader.object(world.thread()).map_or("<boot class loader>".into(), |object| object.class().to_string());
        let parent = address_of(parent.unwrap_or(loader));
        _ = writeln!(text, "{}  {parent}  {:7}  {bytes:10}  {name}", address_of(loader), classes.len());
        (all_classes, all_bytes) = (all_classes + classes.len(), all_bytes + bytes);
    }
    text + &format!(
        "Total = {:<30}  {all_classes:7}  {all_bytes:10}\nChunkSz: the bytes taken for metadata\n",
        loaders.parents.len()
    )
}

pub(super) fn summary() -> String {
    let (used, limit) = metadata::usage();
    format!("Metaspace used {}K, limit {}K\n", used >> 10, limit >> 10)
}

fn metaspace(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    if values.is_on("basic") {
        return Ok(summary());
    }
    let world = thread.stop_the_world();
    let (loaders, classes) = (Loader::all(world.thread()).len(), defined(&world).len());
    let shares = if values.is_on("show-loaders") { loader_table(&world) } else { String::new() };
    Ok(format!("{}Total Usage - {loaders} loaders, {classes} classes\n{shares}", summary()))
}
