//! Sites of `LambdaMetafactory`: which of them the VM links, and the definition of their classes.
//!
//! The rules are a subset of the library's. Left to it are widening conversions, and implementations
//! that are protected, caller-sensitive or reached by `super`.

use classfile::{Constant, MethodFlags, ReferenceKind, Utf8, names};
use metadata::{Annotations, Class, Id, Method, known, polymorphic};
use mutator::{ClassMirror, Object, Result, Thread};

use super::lambda_class::{FACTORY_NAME, Forwarder, Lambda, wrapper_of};
use super::{Linkage, Signature, Site};
use crate::calls::Constructing;
use crate::exceptions::{INTERNAL_ERROR, Throwing, VIRTUAL_MACHINE_ERROR};
use crate::loading::{DefiningClasses, Definition, Initializing, Linking, Loading, Resolving, access};

/// Well below the limits of method handles, and of the one-byte operands in the class.
const MOST_SLOTS: usize = 100;
/// A longer name of a class or descriptor might not fit into a constant with what is added to it.
const LONGEST_TEXT: usize = 30_000;

/// The flags of `altMetafactory`.
const SERIALIZABLE: i32 = 1;
const HAS_MARKERS: i32 = 2;
const HAS_BRIDGES: i32 = 4;
const MOST_MARKERS_OR_BRIDGES: usize = 16;

/// What the further arguments of `altMetafactory` ask for.
#[derive(Default)]
struct Extras<'a> {
    is_serializable: bool,
    markers: Vec<&'a Class>,
    bridges: Vec<Signature<'a>>,
}

pub(super) fn link_plain<'a>(
    thread: &mut Thread,
    site: &Site<'a>,
    factory: &Signature<'a>,
) -> Result<Option<Linkage<'a>>> {
    if site.arguments.len() == 3 { link(thread, site, factory) } else { Ok(None) }
}

pub(super) fn link_with_extras<'a>(
    thread: &mut Thread,
    site: &Site<'a>,
    factory: &Signature<'a>,
) -> Result<Option<Linkage<'a>>> {
    if site.arguments.len() > 3 { link(thread, site, factory) } else { Ok(None) }
}

fn link<'a>(thread: &mut Thread, site: &Site<'a>, factory: &Signature<'a>) -> Result<Option<Linkage<'a>>> {
    let (caller, &[erased, handle, instantiated, ref more @ ..]) = (site.caller, &site.arguments[..]) else {
        return Ok(None);
    };
    // A hidden class has no name by which another could call it.
    if caller.is_hidden || caller.original() != caller {
        return Ok(None);
    }
    let Some(erased) = site.method_type(thread, erased)? else { return Ok(None) };
    let Some((named, method, mut called)) = site.method_of_handle(thread, handle)? else { return Ok(None) };
    let (kind, _) = caller.pool().method_handle(handle).expect("a MethodHandle constant");
    if !is_plain_call(caller, kind, named, method)
        || access::obstacle_to_class(thread, caller, method.holder()).is_some()
        || !sees_same_classes(method.holder(), &called)
    {
        return Ok(None);
    }
    site.resolve_part(thread, handle, |thread| [named, method.holder()].iter().try_for_each(|it| it.link(thread)))?;
    let Some(instantiated) = site.method_type(thread, instantiated)? else { return Ok(None) };
    let Some(extras) = resolve_extras(thread, site, more)? else { return Ok(None) };

    if method.is_constructor() {
        called.result = named;
    } else if !method.is_static() {
        called.parameters.insert(0, named);
    }
    let (name, signatures) = (site.dynamic.name, Vec::from_iter([&erased].into_iter().chain(&extras.bridges)));
    let is_small = |it: &&Signature| {
        it.descriptor.parameter_slots() < MOST_SLOTS && it.descriptor.descriptor().as_bytes().len() < LONGEST_TEXT
    };
    let is_acceptable = [factory, &called].iter().chain(&signatures).all(is_small)
        && [caller, factory.result].iter().all(|class| class.name().as_bytes().len() < LONGEST_TEXT)
        && !name.as_bytes().iter().any(|byte| b".;[/<>".contains(byte))
        && !name.is_empty()
        && name != FACTORY_NAME
        // The serialized form names the declaring class.
        && (!extras.is_serializable || method.holder() == named);
    let Some(interfaces) = interfaces(factory, &extras).filter(|_| is_acceptable) else { return Ok(None) };
    let mut forwarders = Vec::new();
    for erased in signatures {
        let fits = fits(thread, method, factory, erased, &instantiated, &called)?;
        let forwarder = fits.then(|| Forwarder::new(erased, &instantiated, &called));
        let Some(forwarder) = forwarder.flatten() else { return Ok(None) };
        forwarders.push(forwarder);
    }
    let serialized = extras.is_serializable.then_some((kind, instantiated.descriptor));
    match define(thread, &Lambda { caller, name, factory, interfaces, named, method, forwarders, serialized }) {
        Err(error) if !error.is(&VIRTUAL_MACHINE_ERROR) => Err(thread.throw_wrapping(&INTERNAL_ERROR, &error.0)),
        outcome => outcome.map(Some),
    }
}

/// `None` if the arguments are not as the flags say.
fn resolve_extras<'a>(thread: &mut Thread, site: &Site<'a>, mut rest: &[u16]) -> Result<Option<Extras<'a>>> {
    let (caller, mut extras) = (site.caller, Extras::default());
    let integer = |&index| if let Constant::Integer(value) = caller.pool().get(index) { Some(value) } else { None };
    let Some(flags) = rest.split_off_first().map_or(Some(0), integer) else { return Ok(None) };
    let mut counted = |flag| {
        let count = if flags & flag == 0 { 0 } else { usize::try_from(integer(rest.split_off_first()?)?).ok()? };
        rest.split_off(..count).filter(|_| count <= MOST_MARKERS_OR_BRIDGES)
    };
    let (Some(markers), Some(bridges), []) = (counted(HAS_MARKERS), counted(HAS_BRIDGES), rest) else {
        return Ok(None);
    };
    for &index in markers {
        if caller.pool().class_name(index).is_none() {
            return Ok(None);
        }
        extras.markers.push(caller.resolve_class(thread, index)?);
    }
    for &index in bridges {
        let Some(bridge) = site.method_type(thread, index)? else { return Ok(None) };
        extras.bridges.push(bridge);
    }
    Ok(Some(Extras { is_serializable: flags & SERIALIZABLE != 0, ..extras }))
}

/// Those that the class implements. `None` if one is no interface, or if they make it serializable by accident.
fn interfaces<'a>(factory: &Signature<'a>, extras: &Extras<'a>) -> Option<Vec<&'a Class>> {
    let (serializable, mut all) = (known::serializable::CLASS.loaded(), vec![factory.result]);
    for &marker in &extras.markers {
        if !all.contains(&marker) {
            all.push(marker);
        }
    }
    all.iter().all(|class| class.is_interface()).then_some(())?;
    match (all.iter().any(|class| class.is_subtype_of(serializable)), extras.is_serializable) {
        (true, false) => return None,
        (false, true) => all.push(serializable),
        _ => {}
    }
    Some(all)
}

/// Whether the handle does just what one instruction of a nestmate would.
fn is_plain_call(caller: &Class, kind: ReferenceKind, named: &Class, method: &Method) -> bool {
    let (is_declared, is_instance_method) = (method.holder() == named, !method.is_static() && !method.is_constructor());
    let is_of_kind = match kind {
        ReferenceKind::InvokeStatic => method.is_static() && is_declared,
        ReferenceKind::InvokeVirtual => {
            is_instance_method && !named.is_interface() && (is_declared || !method.is_private())
        }
        ReferenceKind::InvokeInterface => {
            is_instance_method
                && method.holder().is_interface()
                && named.is_interface()
                && (is_declared || !method.is_private())
        }
        ReferenceKind::InvokeSpecial => is_instance_method && method.is_private() && is_declared && named == caller,
        ReferenceKind::NewInvokeSpecial => method.is_constructor() && is_declared && named.is_instantiable(),
        _ => false,
    };
    let is_inherited_in_package =
        is_declared || method.flags.contains(MethodFlags::PUBLIC) || named.is_in_runtime_package_of(caller);
    is_of_kind
        && is_inherited_in_package
        && !named.is_array()
        && method.name() != names::CLASS_INITIALIZER
        && !method.flags.contains(MethodFlags::PROTECTED)
        && !method.annotations.contains(Annotations::CALLER_SENSITIVE)
        && !polymorphic::is_polymorphic(method)
}

/// Whether the library would find the signature's classes visible from `holder` without asking its loader.
fn sees_same_classes(holder: &Class, signature: &Signature) -> bool {
    let mut classes = signature.parameters.iter().chain([&signature.result]).map(|class| class.element());
    classes.all(|class| class.is_primitive() || holder.loaded_class(class.name()) == Some(class))
}

/// The linkage invariants in the specification of `LambdaMetafactory`. `called` has the receiver, and a constructor's result.
fn fits(
    thread: &mut Thread,
    method: &Method,
    factory: &Signature,
    erased: &Signature,
    instantiated: &Signature,
    called: &Signature,
) -> Result<bool> {
    let Some((captured, passed)) = called.parameters.split_at_checked(factory.parameters.len()) else {
        return Ok(false);
    };
    let has_receiver = !method.is_static() && !method.is_constructor();
    let may_capture = |(index, (from, to)): (usize, (&&Class, &&Class))| {
        if index == 0 && has_receiver { is_assignable(from, to) } else { from == to }
    };
    let mut fits = [&erased.parameters, &instantiated.parameters].iter().all(|it| it.len() == passed.len())
        && factory.parameters.iter().zip(captured).enumerate().all(may_capture)
        && instantiated.parameters.iter().zip(&erased.parameters).all(|(from, to)| is_assignable(from, to))
        // A receiver is never boxed.
        && (!has_receiver || !captured.is_empty() || !instantiated.parameters[0].is_primitive());
    for (from, to) in instantiated.parameters.iter().zip(passed).chain([(&instantiated.result, &erased.result)]) {
        fits = fits && is_adaptable(thread, from, to)?;
    }
    // A result is dropped, or cast if need be.
    let is_free = is_void(instantiated.result) || !called.result.is_primitive() && !instantiated.result.is_primitive();
    Ok(fits && (is_free || is_adaptable(thread, called.result, instantiated.result)?))
}

fn is_void(class: &Class) -> bool {
    class.basic_type() == classfile::BasicType::Void
}

fn is_assignable(from: &Class, to: &Class) -> bool {
    from == to || !from.is_primitive() && !to.is_primitive() && from.is_subtype_of(to)
}

/// By subtyping, boxing or unboxing.
fn is_adaptable(thread: &mut Thread, from: &Class, to: &Class) -> Result<bool> {
    let mut wrapper = |class: &Class| {
        let name = wrapper_of(class.basic_type());
        name.map(|name| metadata::boot_loader().resolve(thread, Utf8::new(name))).transpose()
    };
    Ok(match (from.is_primitive(), to.is_primitive()) {
        (true, false) => wrapper(from)?.is_some_and(|boxed| boxed.is_subtype_of(to)),
        (false, true) => wrapper(to)? == Some(from),
        _ => is_assignable(from, to),
    })
}

/// Defines and initializes the class as the library would: a hidden nestmate that lives as long as the caller's loader.
fn define<'a>(thread: &mut Thread, lambda: &Lambda<'a, '_>) -> Result<Linkage<'a>> {
    let (caller, name, source) = (lambda.caller, lambda.class_name(), lambda.caller.to_string());
    let protection_domain = caller.mirror(thread).reference(&known::class::PROTECTION_DOMAIN);
    let definition = Definition {
        name: Some(Utf8(&name)),
        protection_domain: protection_domain.as_ref(),
        is_hidden: true,
        nest_host: Some(caller.nest_host(thread)?),
        honours_annotations: true,
        source: Some(&source),
        ..Definition::default()
    };
    let class = caller.loader().define(thread, &lambda.class_file(), &definition)?;
    class.initialize(thread)?;
    let instance: Option<Object> =
        lambda.factory.parameters.is_empty().then(|| class.construct(thread, "()V", &[])).transpose()?;
    let factory = class.methods().iter().find(|method| method.name() == FACTORY_NAME).expect("the class has a factory");
    // SAFETY: the class is in the loader data of the caller's loader.
    Ok(Linkage { invoker: unsafe { Id::of(factory).get(caller) }, appendix: instance })
}
