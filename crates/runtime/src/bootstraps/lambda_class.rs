//! The class file of a lambda. It has the fields, constructor and methods that the library would give it, and a static
//! *factory* for the call site to call, which reflection does not show.

use classfile::bytecode::opcode::{
    AASTORE, ANEWARRAY, BIPUSH, CHECKCAST, DUP, GETFIELD, INVOKEINTERFACE, INVOKESPECIAL, INVOKESTATIC, INVOKEVIRTUAL,
    LDC_W, NEW, PUTFIELD,
};
use classfile::{
    BasicType, ClassFlags, ClassWriter, CodeWriter, FieldFlags, MethodDescriptor, MethodFlags, MethodOutline,
    ReferenceKind, Utf8,
};
use metadata::{Class, Method};

use super::{FORCE_INLINE, Signature};
use crate::config;

/// No Java source can give a method this name.
pub(super) const FACTORY_NAME: &str = "lambda factory";
const OBJECT: &[u8] = b"java/lang/Object";

/// Whether this is the method that the VM has added to a lambda's class.
pub fn is_lambda_factory(method: &Method) -> bool {
    method.holder().is_hidden && method.flags.contains(MethodFlags::SYNTHETIC) && method.name() == FACTORY_NAME
}

pub(super) fn wrapper_of(ty: BasicType) -> Option<&'static str> {
    Some(match ty {
        BasicType::Boolean => "java/lang/Boolean",
        BasicType::Byte => "java/lang/Byte",
        BasicType::Char => "java/lang/Character",
        BasicType::Short => "java/lang/Short",
        BasicType::Int => "java/lang/Integer",
        BasicType::Long => "java/lang/Long",
        BasicType::Float => "java/lang/Float",
        BasicType::Double => "java/lang/Double",
        BasicType::Reference | BasicType::Void => return None,
    })
}

fn is_wrapper_of(class: &Class, primitive: &Class) -> bool {
    class.loader().is_boot() && wrapper_of(primitive.basic_type()).is_some_and(|name| class.name() == name)
}

/// What happens to an argument or a result, in this order.
#[derive(Default)]
struct Conversion<'a> {
    boxed: Option<BasicType>,
    casts: Vec<&'a Class>,
    unboxed: Option<BasicType>,
}

impl<'a> Conversion<'a> {
    /// A reference is cast to `through` on its way. `None` if a number would have to change its type.
    fn between(from: &'a Class, through: &'a Class, to: &'a Class) -> Option<Self> {
        let mut conversion = Self::default();
        if to.basic_type() == BasicType::Void || from.is_primitive() && from == to {
            return Some(conversion);
        }
        if from.is_primitive() {
            // Its wrapper is known to be a subtype of `to`, unless the two types of result differ in their wrappers.
            let is_other_wrapper = BasicType::ALL.into_iter().filter_map(wrapper_of).any(|name| to.name() == name);
            (!to.is_primitive() && (is_wrapper_of(to, from) || !is_other_wrapper)).then_some(())?;
            conversion.boxed = Some(from.basic_type());
            conversion.casts.extend((!is_wrapper_of(to, from)).then_some(to));
            return Some(conversion);
        }
        let source = if through.is_primitive() { from } else { through };
        conversion.casts.extend((source != from).then_some(source));
        if to.is_primitive() {
            conversion.unboxed = Some(is_wrapper_of(source, to).then_some(to.basic_type())?);
        } else if to != source {
            conversion.casts.push(to);
        }
        Some(conversion)
    }

    fn write(&self, code: &mut CodeWriter) {
        let wrapper = |ty| wrapper_of(ty).expect("a primitive type");
        if let Some(ty) = self.boxed {
            let descriptor = format!("({})L{};", char::from(ty.descriptor_char()), wrapper(ty));
            code.with_member(INVOKESTATIC, [wrapper(ty), "valueOf", &descriptor].map(str::as_bytes));
        }
        for class in self.casts.iter().filter(|class| class.name().0 != OBJECT) {
            code.with_class(CHECKCAST, class.name().0);
        }
        if let Some(ty) = self.unboxed {
            let holder =
                if matches!(ty, BasicType::Boolean | BasicType::Char) { wrapper(ty) } else { "java/lang/Number" };
            let (name, descriptor) = (format!("{}Value", ty.java_name()), [b'(', b')', ty.descriptor_char()]);
            code.with_member(INVOKEVIRTUAL, [holder.as_bytes(), name.as_bytes(), &descriptor]);
        }
    }
}

/// The interface's method, or a bridge for it.
pub(super) struct Forwarder<'a, 's> {
    erased: &'s Signature<'a>,
    parameters: Vec<Conversion<'a>>,
    result: Conversion<'a>,
}

impl<'a, 's> Forwarder<'a, 's> {
    /// The parameters of `called` end with one for each of the other two signatures'.
    pub fn new(erased: &'s Signature<'a>, instantiated: &Signature<'a>, called: &Signature<'a>) -> Option<Self> {
        let targets = &called.parameters[called.parameters.len() - erased.parameters.len()..];
        let triples = erased.parameters.iter().zip(&instantiated.parameters).zip(targets);
        let parameters =
            triples.map(|((from, through), to)| Conversion::between(from, through, to)).collect::<Option<_>>()?;
        Some(Self { erased, parameters, result: Conversion::between(called.result, erased.result, erased.result)? })
    }
}

pub(super) struct Lambda<'a, 's> {
    pub caller: &'a Class,
    /// That of the interface's method.
    pub name: Utf8<'a>,
    /// From the captured values to the interface.
    pub factory: &'s Signature<'a>,
    pub interfaces: Vec<&'a Class>,
    /// The implementation, and the class through which it is called.
    pub method: &'a Method,
    pub named: &'a Class,
    /// Bridges come last.
    pub forwarders: Vec<Forwarder<'a, 's>>,
    /// If it is serializable, the kind of the implementation's handle and the instantiated type.
    pub serialized: Option<(ReferenceKind, MethodDescriptor<'a>)>,
}

/// The type and the local variable of each parameter.
fn slots<'a>(signature: &'a Signature, first: u8) -> impl Iterator<Item = (BasicType, u8)> + 'a {
    signature.parameters.iter().map(|class| class.basic_type()).scan(first, |next, ty| {
        *next += ty.slots() as u8;
        Some((ty, *next - ty.slots() as u8))
    })
}

impl Lambda<'_, '_> {
    pub fn class_name(&self) -> Vec<u8> {
        [self.caller.name().0, b"$$Lambda"].concat()
    }

    pub fn class_file(&self) -> Vec<u8> {
        let (name, flags) = (self.class_name(), ClassFlags::FINAL | ClassFlags::IDENTITY | ClassFlags::SYNTHETIC);
        let interfaces: Vec<_> = self.interfaces.iter().map(|interface| interface.name().0).collect();
        let mut class = ClassWriter::new(config().class_file_version, flags, &name, OBJECT, &interfaces);
        let field_names: Vec<_> = (1..=self.factory.parameters.len()).map(|number| format!("arg${number}")).collect();
        let types = self.factory.descriptor.parameters().map(|ty| ty.descriptor().0);
        let fields: Vec<_> = field_names.iter().zip(types).map(|(field, ty)| [&name, field.as_bytes(), ty]).collect();
        for [_, name, descriptor] in &fields {
            class.add_field(FieldFlags::PRIVATE | FieldFlags::FINAL, name, descriptor);
        }
        let captured: Vec<_> = fields.iter().flat_map(|field| field[2]).copied().collect();
        let constructor = [&name, &b"<init>"[..], &[b"(", &captured[..], b")V"].concat()];
        self.write_constructor(class.begin_method(), constructor, &fields);
        for (index, forwarder) in self.forwarders.iter().enumerate() {
            let flags = if index == 0 { MethodFlags::PUBLIC } else { MethodFlags::PUBLIC | MethodFlags::BRIDGE };
            self.write_forwarder(class.begin_method(), flags, forwarder, &fields);
        }
        if let Some((kind, instantiated)) = self.serialized {
            self.write_replacement(class.begin_method(), kind, instantiated, &fields);
        }
        self.write_factory(class.begin_method(), constructor);
        class.finish()
    }

    fn write_constructor(&self, mut code: CodeWriter, [_, name, descriptor]: [&[u8]; 3], fields: &[[&[u8]; 3]]) {
        for (&field, (ty, slot)) in fields.iter().zip(slots(self.factory, 1)) {
            code.load(BasicType::Reference, 0).load(ty, slot).with_member(PUTFIELD, field);
        }
        code.load(BasicType::Reference, 0).with_member(INVOKESPECIAL, [OBJECT, name, b"()V"]);
        code.return_value(BasicType::Void);
        code.finish(MethodOutline { flags: MethodFlags::PRIVATE, name, descriptor, max_stack: 3, annotation: None });
    }

    fn write_forwarder(&self, mut code: CodeWriter, flags: MethodFlags, forwarder: &Forwarder, fields: &[[&[u8]; 3]]) {
        let Self { named, method, .. } = self;
        if method.is_constructor() {
            code.with_class(NEW, named.name().0).plain(&[DUP]);
        }
        for &field in fields {
            code.load(BasicType::Reference, 0).with_member(GETFIELD, field);
        }
        for (conversion, (ty, slot)) in forwarder.parameters.iter().zip(slots(forwarder.erased, 1)) {
            conversion.write(code.load(ty, slot));
        }
        let member = [named.name().0, method.name().0, method.descriptor().descriptor().0];
        match (method.is_static(), named.is_interface()) {
            _ if method.is_constructor() => code.with_member(INVOKESPECIAL, member),
            (true, false) => code.with_member(INVOKESTATIC, member),
            (true, true) => code.with_interface_method(INVOKESTATIC, member),
            (false, false) => code.with_member(INVOKEVIRTUAL, member),
            (false, true) => code.with_interface_method(INVOKEINTERFACE, member),
        };
        forwarder.result.write(&mut code);
        code.return_value(forwarder.erased.result.basic_type());
        // The new object twice, the arguments, and a wide one that is about to be boxed.
        let max_stack = method.descriptor().parameter_slots() as u16 + 3;
        let (name, descriptor) = (self.name.0, forwarder.erased.descriptor.descriptor().0);
        code.finish(MethodOutline { flags, name, descriptor, max_stack, annotation: None });
    }

    /// `writeReplace`, which gives a `SerializedLambda`.
    fn write_replacement(
        &self,
        mut code: CodeWriter,
        kind: ReferenceKind,
        instantiated: MethodDescriptor,
        fields: &[[&[u8]; 3]],
    ) {
        const CLASS: &[u8] = b"java/lang/invoke/SerializedLambda";
        const CONSTRUCTOR: &[u8] = b"(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I\
            Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V";
        let Self { caller, name, factory, named, method, .. } = self;
        code.with_class(NEW, CLASS).plain(&[DUP]).with_class(LDC_W, caller.name().0);
        for text in [factory.result.name(), *name, self.forwarders[0].erased.descriptor.descriptor()] {
            code.load_string(text.0);
        }
        code.plain(&[BIPUSH, kind as u8]);
        for text in [named.name(), method.name(), method.descriptor().descriptor(), instantiated.descriptor()] {
            code.load_string(text.0);
        }
        code.plain(&[BIPUSH, fields.len() as u8]).with_class(ANEWARRAY, OBJECT);
        for ((&field, class), index) in fields.iter().zip(&factory.parameters).zip(0..) {
            code.plain(&[DUP, BIPUSH, index]).load(BasicType::Reference, 0).with_member(GETFIELD, field);
            let boxed = class.is_primitive().then(|| class.basic_type());
            Conversion { boxed, ..Conversion::default() }.write(&mut code);
            code.plain(&[AASTORE]);
        }
        code.with_member(INVOKESPECIAL, [CLASS, b"<init>", CONSTRUCTOR]).return_value(BasicType::Reference);
        let (flags, descriptor) = (MethodFlags::PRIVATE | MethodFlags::FINAL, b"()Ljava/lang/Object;");
        code.finish(MethodOutline { flags, name: b"writeReplace", descriptor, max_stack: 16, annotation: None });
    }

    /// If nothing is captured, the site has one instance, which it passes as its appendix.
    fn write_factory(&self, mut code: CodeWriter, constructor: [&[u8]; 3]) {
        let with_appendix;
        let descriptor = if self.factory.parameters.is_empty() {
            code.load(BasicType::Reference, 0);
            with_appendix = [b"(L", self.factory.result.name().0, b";)L", self.factory.result.name().0, b";"].concat();
            &with_appendix
        } else {
            code.with_class(NEW, constructor[0]).plain(&[DUP]);
            slots(self.factory, 0).for_each(|(ty, slot)| _ = code.load(ty, slot));
            code.with_member(INVOKESPECIAL, constructor);
            self.factory.descriptor.descriptor().0
        };
        code.return_value(BasicType::Reference);
        code.finish(MethodOutline {
            flags: MethodFlags::PRIVATE | MethodFlags::STATIC | MethodFlags::SYNTHETIC,
            name: FACTORY_NAME.as_bytes(),
            descriptor,
            max_stack: self.factory.descriptor.parameter_slots() as u16 + 2,
            annotation: Some(FORCE_INLINE),
        });
    }
}
