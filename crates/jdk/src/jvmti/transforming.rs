//! Passing class files through agents: when a class is defined, and again when an agent asks.

use std::ffi::CString;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use classfile::{Checks, ClassFile, ParseOptions, Utf8, names};
use metadata::{Class, Loader, Readers, boot_loader, known};
use mutator::{Object, Result, Thread, arguments};
use runtime::loading::Definition;
use runtime::prelude::*;

use super::delivery::{send_early, wanting, word_of};
use super::tool::{Can, Kind, Phase, Tool};
use crate::library::system_loader;

metadata::known_classes! {
    modules = "jdk/internal/module/Modules" {
        method OPEN_TO_AGENTS = "transformedByAgent" "(Ljava/lang/Module;)V";
    }
}

struct Subject<'a> {
    loader: &'a Loader,
    name: Option<Utf8<'a>>,
    protection_domain: Option<&'a Object>,
    redefined: Option<&'a Class>,
}

pub fn transform_new_class(
    thread: &mut Thread,
    loader: &Loader,
    definition: &Definition,
    bytes: &[u8],
) -> Result<Option<Vec<u8>>> {
    if Tool::all().is_empty() {
        return Ok(None);
    }
    let subject =
        Subject { loader, name: definition.name, protection_domain: definition.protection_domain, redefined: None };
    // Agents that cannot retransform come first.
    let once = subject.through_agents(thread, false, bytes);
    let start = once.as_deref().unwrap_or(bytes);
    let again = subject.through_agents(thread, true, start);
    if (once.is_some() || again.is_some())
        && let Some(name) = definition.name.or_else(|| name_in(start))
    {
        // A second definition of the name will fail, and must leave no trace.
        if again.is_some() && loader.find_loaded(name).is_none() {
            remember_start(loader, name, start.to_vec());
        }
        open_to_agents(thread, loader, name)?;
    }
    Ok(again.or(once))
}

fn name_in(file: &[u8]) -> Option<Utf8<'_>> {
    let max_major_version = runtime::config().class_file_version;
    let options = ParseOptions { max_major_version, preview_enabled: true, checks: Checks::Structure };
    ClassFile::parse(file, &options).ok().map(|file| file.name)
}

fn remember_start(loader: &Loader, name: Utf8, file: Vec<u8>) {
    loader.starting_files.lock().insert(name.as_bytes().to_vec(), file);
}

/// The file for a new version of a class.
pub struct NewFile<'a> {
    class: &'a Class,
    /// The class file that later retransformations start from, if the version is accepted.
    start: Vec<u8>,
    retransformed: Option<Vec<u8>>,
}

impl<'a> NewFile<'a> {
    /// From `replacement`, or else by retransformation, which leaves out the agents that are not capable of it.
    pub fn of(thread: &mut Thread, class: &'a Class, replacement: Option<&[u8]>) -> Result<Self> {
        let protection_domain = class.mirror(thread).reference(&known::class::PROTECTION_DOMAIN);
        let subject = Subject {
            loader: class.loader(),
            name: Some(class.name()),
            protection_domain: protection_domain.as_ref(),
            redefined: Some(class),
        };
        let start = match replacement {
            Some(given) => subject.through_agents(thread, false, given).unwrap_or_else(|| given.to_vec()),
            None => {
                let remembered = class.loader().starting_files.lock().get(class.name().as_bytes()).cloned();
                remembered.unwrap_or_else(|| class.file_bytes().to_vec())
            }
        };
        let retransformed = subject.through_agents(thread, true, &start);
        if replacement.is_some() || retransformed.is_some() {
            open_to_agents(thread, class.loader(), class.name())?;
        }
        Ok(Self { class, start, retransformed })
    }

    pub fn bytes(&self) -> &[u8] {
        self.retransformed.as_ref().unwrap_or(&self.start)
    }

    pub fn accept(self) {
        let (loader, name) = (self.class.loader(), self.class.name());
        if self.start == self.class.file_bytes() {
            loader.starting_files.lock().remove(name.as_bytes());
        } else {
            remember_start(loader, name, self.start);
        }
    }
}

/// Lets the named module of a changed class read the unnamed ones that agents' classes are in.
///
/// The call that tells the library loads classes, which agents may change too, so it is made only once for each module.
/// The VM adds the read edges itself first, since other threads do not wait for that call.
fn open_to_agents(thread: &mut Thread, loader: &Loader, class: Utf8) -> Result<()> {
    if Phase::now() != Phase::Live {
        return Ok(());
    }
    let module = loader.package(names::package_of(class)).map(|package| package.module());
    let Some(module) = module.filter(|module| !module.is_transformed.load(Acquire)) else { return Ok(()) };
    let system = system_loader(thread)?;
    for agents_loader in [boot_loader(), Loader::of(Some(&system))] {
        module.add_reads(Readers::One(agents_loader.unnamed_module(thread)));
    }
    if !module.is_transformed.swap(true, AcqRel) {
        // This fails if the library was loading one of the classes that it needs here. The class must load anyway.
        _ = modules::OPEN_TO_AGENTS.call(thread, arguments![module.object(thread).as_ref()]);
    }
    Ok(())
}

impl Subject<'_> {
    fn through_agents(&self, thread: &mut Thread, can_retransform: bool, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut changed: Option<Vec<u8>> = None;
        let hooks = wanting(thread, Kind::ClassFileLoadHook);
        for (tool, hook) in hooks.filter(|it| it.0.can(Can::RETRANSFORM_CLASSES) == can_retransform) {
            let (class, loader) = (self.redefined.map(|it| it.mirror(thread)), self.loader.object(thread));
            let name = self.name.and_then(|name| CString::new(name.as_bytes()).ok());
            let (input, mut length, mut output) =
                (changed.as_deref().unwrap_or(bytes), 0i32, std::ptr::null_mut::<u8>());
            let words = [
                word_of(class.as_ref()),
                word_of(loader.as_ref()),
                name.as_ref().map_or(0, |name| name.as_ptr().expose_provenance()),
                word_of(self.protection_domain),
                input.len(),
                input.as_ptr().expose_provenance(),
                (&raw mut length).expose_provenance(),
                (&raw mut output).expose_provenance(),
            ];
            send_early(thread, hook, tool, &words);
            if !output.is_null() {
                // SAFETY: an agent that changes the file returns that many bytes, from `Allocate`.
                unsafe {
                    changed = Some(std::slice::from_raw_parts(output, length.max(0) as usize).to_vec());
                    os::c_heap::free(output.cast());
                }
            }
        }
        changed
    }
}
