//! Passing class files through agents: when a class is defined, and again when an agent asks.

use std::ffi::CString;

use classfile::{Utf8, names};
use runtime::class::Definition;
use runtime::{Class, Loader, Object, Result, Thread, arguments, known};

use super::ToolEnv;
use crate::jni::{Env, Reference};

runtime::known_classes! {
    modules = "jdk/internal/module/Modules" {
        method OPEN_TO_AGENTS = "transformedByAgent" "(Ljava/lang/Module;)V";
    }
}

struct Subject<'a> {
    loader: &'static Loader,
    name: Option<Utf8<'a>>,
    protection_domain: Option<&'a Object>,
    redefined: Option<&'static Class>,
}

pub fn transform_new_class(
    thread: &Thread,
    loader: &'static Loader,
    definition: &Definition,
    bytes: &[u8],
) -> Result<Option<Vec<u8>>> {
    let subject =
        Subject { loader, name: definition.name, protection_domain: definition.protection_domain, redefined: None };
    subject.transform(thread, bytes, true)
}

/// The file for a new version of a class: from `replacement`, or else by retransformation.
pub fn transform_loaded_class(thread: &Thread, class: &'static Class, replacement: Option<&[u8]>) -> Result<Vec<u8>> {
    let domain = class.mirror(thread).reference(&known::class::PROTECTION_DOMAIN);
    let subject = Subject {
        loader: class.loader,
        name: Some(class.name),
        protection_domain: domain.as_ref(),
        redefined: Some(class),
    };
    let remembered = || class.loader.starting_files.lock().get(class.name.as_bytes()).cloned();
    let start = replacement.map(<[u8]>::to_vec).or_else(remembered).unwrap_or_else(|| class.file_bytes.to_vec());
    Ok(subject.transform(thread, &start, replacement.is_some())?.unwrap_or(start))
}

impl Subject<'_> {
    /// Agents that cannot retransform come first, and see only a file that `is_new`.
    fn transform(&self, thread: &Thread, bytes: &[u8], is_new: bool) -> Result<Option<Vec<u8>>> {
        let once = if is_new { self.through_agents(thread, false, bytes)? } else { None };
        let start = once.as_deref().unwrap_or(bytes);
        let again = self.through_agents(thread, true, start)?;
        if let Some(name) = self.name.filter(|_| is_new && (again.is_some() || self.redefined.is_some())) {
            self.loader.starting_files.lock().insert(name.as_bytes().to_vec(), start.to_vec());
        }
        let changed = again.or(once);
        let package =
            self.name.filter(|_| changed.is_some()).and_then(|name| self.loader.package(names::package_of(name)));
        if let Some(module) = package.and_then(|package| package.module.object(thread)) {
            // The new code may well call the agent's classes, which are in no named module.
            modules::OPEN_TO_AGENTS.call(thread, arguments![&module])?;
        }
        Ok(changed)
    }

    fn through_agents(&self, thread: &Thread, can_retransform: bool, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut changed: Option<Vec<u8>> = None;
        for tool in ToolEnv::all().into_iter().filter(|tool| tool.can_retransform() == can_retransform) {
            let Some(hook) = tool.class_file_callback() else { continue };
            let objects = [
                self.redefined.map(|it| it.mirror(thread)),
                self.loader.object(thread),
                self.protection_domain.cloned(),
            ];
            let [class, loader, domain] =
                objects.each_ref().map(|it| it.as_ref().map_or(Reference::NULL, Reference::to));
            let name = self.name.and_then(|name| CString::new(name.as_bytes()).ok());
            let input = changed.as_deref().unwrap_or(bytes);
            let call = |env| {
                let name = name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr());
                let (mut length, mut output) = (0, std::ptr::null_mut());
                hook(
                    tool,
                    env,
                    class,
                    loader,
                    name,
                    domain,
                    input.len() as i32,
                    input.as_ptr(),
                    &mut length,
                    &mut output,
                );
                // SAFETY: an agent that changes the file answers that many bytes, from `Allocate`.
                (!output.is_null()).then(|| unsafe {
                    let bytes = std::slice::from_raw_parts(output, length as usize).to_vec();
                    libc::free(output.cast());
                    bytes
                })
            };
            changed = Env::of(thread).call_out(call, |output| output)?.or(changed);
        }
        Ok(changed)
    }
}
