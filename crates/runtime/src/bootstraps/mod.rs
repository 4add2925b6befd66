//! Links the commonest call sites, those of lambdas and string concatenation, without running their bootstrap methods.
//!
//! The library builds such a site from method handles and generates classes for it, mostly in the interpreter, which
//! takes milliseconds for the first and a fraction of one for each later site. The VM writes equivalent classes directly.
//!
//! It takes only sites whose arguments the library is sure to accept, and leaves it all others. Until
//! it knows, it only resolves constants, in the library's order: the program's loaders see the same requests either way.

mod concatenation;
mod lambda_class;
mod lambdas;

use classfile::{DynamicRef, MethodDescriptor, ReferenceKind};
pub(crate) use concatenation::Concatenators;
pub use lambda_class::is_lambda_factory;
use metadata::{Class, Id, Method, Resolution, ResolutionKey};
use mutator::counters::count;
use mutator::{LoaderRoots, Object, Result, Thread, Thrown};
use vmdata::Counter;

use crate::exceptions::Throwing;
use crate::loading::{Loading, Resolving, access};
use crate::runtime;

const FORCE_INLINE: &[u8] = b"Ljdk/internal/vm/annotation/ForceInline;";

/// An `invokedynamic` instruction.
struct Site<'a> {
    caller: &'a Class,
    dynamic: DynamicRef<'a>,
    /// The indexes of its static arguments.
    arguments: Vec<u16>,
}

/// What a site calls: a static method of an initialized class, which the caller's loader keeps alive. It takes the site's
/// arguments, and then the appendix.
struct Linkage<'a> {
    invoker: &'a Method,
    appendix: Option<Object>,
}

/// A method descriptor with its classes.
struct Signature<'a> {
    descriptor: MethodDescriptor<'a>,
    parameters: Vec<&'a Class>,
    result: &'a Class,
}

/// The [`Resolution::Invoker`] of a call site, or `None` if the library is to link it.
pub(crate) fn link<'a>(
    thread: &mut Thread,
    caller: &'a Class,
    dynamic: DynamicRef<'a>,
) -> Result<Option<Resolution<'a>>> {
    let bootstrap = &caller.file().expect("a class with a pool").bootstrap_methods[usize::from(dynamic.bootstrap)];
    let Some((ReferenceKind::InvokeStatic, named)) = caller.pool().method_handle(bootstrap.handle) else {
        return Ok(None);
    };
    let link = match [named.class, named.name].map(|text| text.as_bytes()) {
        [b"java/lang/invoke/LambdaMetafactory", b"metafactory"] => lambdas::link_plain,
        [b"java/lang/invoke/LambdaMetafactory", b"altMetafactory"] => lambdas::link_with_extras,
        [b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants"] => concatenation::link,
        _ => return Ok(None),
    };
    let site = Site { caller, dynamic, arguments: bootstrap.arguments.collect() };
    let has_failed = |&index: &u16| {
        matches!(caller.resolution(ResolutionKey::Constant(index), |_| Err(())), Ok((Resolution::Failed(_), _)))
    };
    if site.arguments.iter().chain([&bootstrap.handle]).any(has_failed) || !runtime().library.has_stock_bootstraps() {
        return Ok(None);
    }
    thread.check_stack()?;
    let Some((_, method, _)) = site.method_of_handle(thread, bootstrap.handle)? else { return Ok(None) };
    if !method.holder().loader().is_boot() {
        return Ok(None);
    }
    let signature = site.signature(thread, MethodDescriptor::new(dynamic.descriptor))?;
    let Some(Linkage { invoker, appendix }) = link(thread, &site, &signature)? else { return Ok(None) };
    count(Counter::SiteLinkedByVm);
    let data = caller.loader_data();
    data.depend_on(thread, invoker.holder());
    // SAFETY: the caller keeps the invoker's class alive from now on.
    let method = unsafe { Id::of(invoker).get(caller) };
    Ok(Some(Resolution::Invoker { method, appendix: appendix.map(|appendix| data.root(Some(&appendix))) }))
}

impl<'a> Site<'a> {
    /// Resolves the classes, as for a `MethodType`.
    fn signature(&self, thread: &mut Thread, descriptor: MethodDescriptor<'a>) -> Result<Signature<'a>> {
        let mut accessible = |ty| {
            let class = self.caller.loader().resolve_type(thread, ty)?;
            access::check_class(thread, self.caller, class).map(|()| class)
        };
        let parameters = descriptor.parameters().map(&mut accessible).collect::<Result<_>>()?;
        Ok(Signature { descriptor, parameters, result: accessible(descriptor.result())? })
    }

    /// Does the VM's part of resolving a constant. An error is recorded for the constant, as if all of it had been tried.
    fn resolve_part<T>(
        &self,
        thread: &mut Thread,
        index: u16,
        resolve: impl FnOnce(&mut Thread) -> Result<T>,
    ) -> Result<T> {
        resolve(thread).inspect_err(|error| {
            _ = self.caller.resolve_once(thread, ResolutionKey::Constant(index), |_, _| Err(Thrown(error.0.clone())));
        })
    }

    /// `None` if the constant is no `MethodType`.
    fn method_type(&self, thread: &mut Thread, index: u16) -> Result<Option<Signature<'a>>> {
        let descriptor = self.caller.pool().method_type(index);
        self.resolve_part(thread, index, |thread| descriptor.map(|it| self.signature(thread, it)).transpose())
    }

    /// The class that a `MethodHandle` constant names, its method and that method's classes. `None` for any other constant.
    fn method_of_handle(
        &self,
        thread: &mut Thread,
        index: u16,
    ) -> Result<Option<(&'a Class, &'a Method, Signature<'a>)>> {
        let caller = self.caller;
        let classfile::Constant::MethodHandle { kind, member } = caller.pool().get(index) else { return Ok(None) };
        if kind.is_field_access() {
            return Ok(None);
        }
        self.resolve_part(thread, index, |thread| {
            let reference = caller.member_ref(member);
            let named = caller.resolve_class(thread, reference.class_index)?;
            let method = caller.resolve_method(thread, member)?;
            Ok(Some((named, method, self.signature(thread, MethodDescriptor::new(reference.descriptor))?)))
        })
    }
}
