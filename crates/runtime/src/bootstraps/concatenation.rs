//! Sites of `StringConcatFactory.makeConcatWithConstants`, which get the code that the library would give them.
//!
//! The simplest call one of the library's methods. The others call a *concatenator*: the one static method of a hidden
//! class, which all sites with the same erased parameters share. The site's constant text is in its appendix.

use classfile::bytecode::opcode::{
    AALOAD, BIPUSH, DUP, GETFIELD, INVOKESPECIAL, INVOKESTATIC, INVOKEVIRTUAL, IOR, ISUB, NEW,
};
use classfile::{BasicType, ClassFlags, ClassWriter, CodeWriter, MemberKind, MethodFlags, MethodOutline, Utf8};
use locks::{Mutex, rank};
use metadata::known::KnownClass;
use metadata::{Class, Id, Method, boot_loader, known};
use mutator::{Object, Result, Thread, arguments, strings};
use rustc_hash::FxHashMap;

use super::{FORCE_INLINE, Linkage, Signature, Site};
use crate::calls::Constructing;
use crate::exceptions::LINKAGE_ERROR;
use crate::loading::{DefiningClasses, Definition, Initializing, Loading, LoadingKnown, Resolving};
use crate::{config, runtime};

metadata::known_classes! {
    helper = "java/lang/StringConcatHelper" {}
    // Any subclass of `StringConcatBase` can hold the text, whatever the number of arguments.
    text = "java/lang/StringConcatHelper$Concat1" {}
}

/// The library no longer forces longer concatenations inline.
const MOST_ARGUMENTS: usize = 15;
/// They are never unloaded, and the library's are.
const MOST_CONCATENATORS: usize = 512;
const ARGUMENT_TAG: u8 = 1;
const CONSTANT_TAG: u8 = 2;

const CLASS_NAME: &str = "java/lang/String$$StringConcat";
const OBJECT: &str = "Ljava/lang/Object;";
const STRING: &str = "Ljava/lang/String;";

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    /// A reference after a text, which is the appendix.
    Prefixed,
    /// The arguments' types, in which `byte` and `short` are `int`.
    General(Vec<BasicType>),
}

#[derive(Default)]
pub(crate) struct Concatenators(Mutex<rank::Leaf, FxHashMap<Form, Option<&'static Method>>>);

pub(super) fn link<'a>(thread: &mut Thread, site: &Site<'a>, signature: &Signature<'a>) -> Result<Option<Linkage<'a>>> {
    let recipe = if let &[recipe] = &site.arguments[..] { site.caller.pool().string(recipe) } else { None };
    let Some(Utf8(recipe)) = recipe.filter(|recipe| !recipe.0.contains(&CONSTANT_TAG)) else { return Ok(None) };
    let texts: Vec<_> = recipe.split(|&byte| byte == ARGUMENT_TAG).collect();
    let erase = |class: &&Class| match class.basic_type() {
        BasicType::Byte | BasicType::Short => BasicType::Int,
        ty => ty,
    };
    let types: Vec<_> = signature.parameters.iter().map(erase).collect();
    if signature.result != known::string::CLASS.loaded()
        || texts.len() != types.len() + 1
        || !(1..=MOST_ARGUMENTS).contains(&types.len())
        || boot_loader().load(thread, Utf8::new(text::CLASS.name()))?.is_none()
    {
        return Ok(None);
    }
    helper::CLASS.initialize(thread)?;
    let new_string = |thread: &mut Thread, text: &[u8]| strings::from_utf8(thread, Utf8(text));
    let pair = || library_method(&helper::CLASS, "simpleConcat", &format!("({OBJECT}{OBJECT}){STRING}"));
    let (invoker, appendix): (_, Option<Object>) = match (&types[..], &texts[..]) {
        ([BasicType::Reference], [b"", b""]) => {
            (library_method(&helper::CLASS, "newStringOf", &format!("({OBJECT}){STRING}")), None)
        }
        (&[ty], [b"", b""]) => {
            (library_method(&known::string::CLASS, "valueOf", &format!("({}){STRING}", of(ty))), None)
        }
        ([BasicType::Reference, BasicType::Reference], [b"", b"", b""]) => (pair(), None),
        ([BasicType::Reference], [b"", suffix]) => (pair(), Some(new_string(thread, suffix)?)),
        ([BasicType::Reference], [prefix, b""]) => {
            (concatenator(thread, Form::Prefixed)?, Some(new_string(thread, prefix)?))
        }
        _ => {
            let texts = known::string::CLASS.array_of(thread, texts, new_string)?;
            let holder =
                text::CLASS.initialize(thread)?.construct(thread, "([Ljava/lang/String;)V", arguments![&texts])?;
            (concatenator(thread, Form::General(types))?, Some(holder))
        }
    };
    Ok(invoker.map(|invoker| Linkage { invoker, appendix }))
}

fn library_method(class: &KnownClass, name: &str, descriptor: &str) -> Option<&'static Method> {
    class.loaded().declared_method(Utf8::new(name), Utf8::new(descriptor))
}

fn of(ty: BasicType) -> String {
    if ty.is_reference() { OBJECT.into() } else { char::from(ty.descriptor_char()).into() }
}

/// `None` if there are too many, or if this build of the JDK lacks something that the code uses.
fn concatenator(thread: &mut Thread, form: Form) -> Result<Option<&'static Method>> {
    let all = &runtime().concatenators.0;
    let (known, count) = {
        let all = all.lock();
        (all.get(&form).copied(), all.len())
    };
    if known.is_some() || count >= MOST_CONCATENATORS {
        return Ok(known.flatten());
    }
    let (name, source) = (Some(Utf8::new(CLASS_NAME)), Some("java.lang.String"));
    let definition = Definition { name, source, is_hidden: true, ..Definition::default() };
    let class = boot_loader().define(thread, &class_file(&form), &definition)?;
    class.initialize(thread)?;
    // SAFETY: the boot loader's classes are permanent.
    let method = unsafe { Id::of(&class.methods()[0]).get(boot_loader().loader_data()) };
    let is_complete = finds_all_members(thread, &class)?;
    Ok(*all.lock().entry(form).or_insert(is_complete.then_some(method)))
}

fn finds_all_members(thread: &mut Thread, class: &Class) -> Result<bool> {
    let mut members = (0..class.pool().len() as u16).filter_map(|index| Some((index, class.pool().member_ref(index)?)));
    let outcome = members.try_for_each(|(index, member)| match member.kind {
        MemberKind::Field => class.resolve_field(thread, index).map(drop),
        _ => class.resolve_method(thread, index).map(drop),
    });
    outcome.map(|()| true).or_else(|error| if error.is(&LINKAGE_ERROR) { Ok(false) } else { Err(error) })
}

fn class_file(form: &Form) -> Vec<u8> {
    let (version, flags) =
        (config().class_file_version, ClassFlags::FINAL | ClassFlags::IDENTITY | ClassFlags::SYNTHETIC);
    let mut class = ClassWriter::new(version, flags, CLASS_NAME.as_bytes(), b"java/lang/Object", &[]);
    let mut code = class.begin_method();
    let parameters = match form {
        Form::Prefixed => {
            code.load(BasicType::Reference, 1).load(BasicType::Reference, 0);
            call_helper(&mut code, "simpleConcat", &format!("({OBJECT}{OBJECT}){STRING}"));
            [OBJECT, OBJECT].concat()
        }
        Form::General(types) => {
            match types[..] {
                [ty] => write_single(&mut code, ty),
                _ => write_general(&mut code, types),
            }
            format!("{}L{};", types.iter().copied().map(of).collect::<String>(), text::CLASS.name())
        }
    };
    code.return_value(BasicType::Reference);
    code.finish(MethodOutline {
        flags: MethodFlags::STATIC,
        name: b"concat",
        descriptor: format!("({parameters}){STRING}").as_bytes(),
        max_stack: 7,
        annotation: Some(FORCE_INLINE),
    });
    class.finish()
}

fn call_helper(code: &mut CodeWriter, name: &str, descriptor: &str) {
    code.with_member(INVOKESTATIC, [helper::CLASS.name(), name, descriptor].map(str::as_bytes));
}

fn write_single(code: &mut CodeWriter, ty: BasicType) {
    code.load(BasicType::Reference, ty.slots() as u8).load(ty, 0);
    code.with_member(
        INVOKEVIRTUAL,
        [text::CLASS.name(), "concat", &format!("({}){STRING}", of(ty))].map(str::as_bytes),
    );
}

/// Turns the arguments that need it into strings, from the first on. Then it measures the result, and fills it from its end.
fn write_general(code: &mut CodeWriter, types: &[BasicType]) {
    use BasicType::{Char, Double, Float, Int, Reference};
    let string =
        |name: &'static str, descriptor: &'static str| ["java/lang/String", name, descriptor].map(str::as_bytes);
    let appendix = types.iter().map(|ty| ty.slots() as u8).sum();
    let [coder, length, buffer] = [1, 2, 3].map(|after| appendix + after);
    let field = |code: &mut CodeWriter, name: &str, descriptor: &str| {
        code.load(Reference, appendix).with_member(GETFIELD, [text::CLASS.name(), name, descriptor].map(str::as_bytes));
    };
    let constant = |code: &mut CodeWriter, index: usize| {
        field(code, "constants", "[Ljava/lang/String;");
        code.plain(&[BIPUSH, index as u8, AALOAD]);
    };

    let (mut parts, mut slot) = (Vec::new(), 0);
    for &ty in types {
        if matches!(ty, Reference | Float | Double) {
            call_helper(code.load(ty, slot), "stringOf", &format!("({}){STRING}", of(ty)));
            let own = buffer + 1 + parts.len() as u8;
            code.store(Reference, own);
            parts.push((Reference, own, STRING.into()));
        } else {
            parts.push((ty, slot, of(ty)));
        }
        slot += ty.slots() as u8;
    }

    field(code, "coder", "B");
    for (&(held, slot, _), ty) in parts.iter().zip(types).filter(|(_, ty)| matches!(ty, Char | Reference)) {
        code.load(held, slot);
        match ty {
            Char => call_helper(code, "stringCoder", "(C)B"),
            _ => _ = code.with_member(INVOKEVIRTUAL, string("coder", "()B")),
        }
        code.plain(&[IOR]);
    }
    code.store(Int, coder);

    field(code, "length", "I");
    for (ty, slot, descriptor) in &parts {
        call_helper(code.load(*ty, *slot), "stringSize", &format!("(I{descriptor})I"));
    }
    constant(code, types.len());
    code.with_member(INVOKEVIRTUAL, string("length", "()I")).plain(&[ISUB]).store(Int, length);

    constant(code, types.len());
    call_helper(code.load(Int, length).load(Int, coder), "newArrayWithSuffix", &format!("({STRING}IB)[B"));
    code.store(Reference, buffer).load(Int, length);
    for (index, (ty, slot, descriptor)) in parts.iter().enumerate().rev() {
        constant(code.load(Int, coder).load(Reference, buffer).load(*ty, *slot), index);
        call_helper(code, "prepend", &format!("(IB[B{descriptor}{STRING})I"));
    }
    code.with_class(NEW, b"java/lang/String").plain(&[DUP]).load(Reference, buffer).load(Int, coder);
    code.with_member(INVOKESPECIAL, string("<init>", "([BB)V"));
}
