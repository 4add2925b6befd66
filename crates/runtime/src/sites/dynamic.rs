//! Linking through upcalls to `MethodHandleNatives`: method types and handles, dynamic constants, `invokedynamic` and
//! signature-polymorphic calls.

use classfile::{BasicType, Constant, DynamicRef, FieldType, MethodDescriptor, ReferenceKind};
use easy_ext::ext;
use metadata::known::{KnownMethod, method_handle_natives as natives};
use metadata::{Class, Id, Method, Resolution, ResolutionKey, known, polymorphic};
use mutator::{Argument, ClassMirror, LoaderRoots, Object, Result, SlotAccess, Thread, arguments, strings};
use vmdata::LowAddress;

use crate::calls::CallingKnown;
use crate::exceptions::Throwing;
use crate::loading::{Initializing, Linking, Loading, LoadingKnown, Resolving, access};
use crate::objects::boxing;

/// The method of a resolved `MemberName` for a method or constructor.
pub fn member_target(member_name: &Object) -> Option<&Method> {
    const IS_METHOD_OR_CONSTRUCTOR: i32 = 0x3_0000;
    let target = LowAddress(member_name.get::<i32>(&known::member_name::VM_TARGET).cast_unsigned());
    let is_method = member_name.get::<i32>(&known::member_name::FLAGS) & IS_METHOD_OR_CONSTRUCTOR != 0;
    // SAFETY: the hidden field of such a name holds zero or a method, whose class the name keeps alive.
    (is_method && !target.is_null()).then(|| unsafe { Method::at(target) })
}

/// The `MethodType` of a descriptor, whose classes `resolve` gives.
pub fn method_type<'a, 'c>(
    thread: &mut Thread,
    descriptor: MethodDescriptor<'a>,
    resolve: impl Fn(&mut Thread, FieldType<'a>) -> Result<&'c Class>,
) -> Result<Object> {
    let mirror = |thread: &mut Thread, ty| Ok(resolve(thread, ty)?.mirror(thread));
    let parameters = known::class::CLASS.array_of(thread, descriptor.parameters().collect::<Vec<_>>(), mirror)?;
    let result = mirror(thread, descriptor.result())?;
    upcall(thread, &natives::FIND_METHOD_TYPE, arguments![&result, &parameters])
}

fn upcall(thread: &mut Thread, method: &KnownMethod, arguments: &[Argument]) -> Result<Object> {
    let answer = method.call(thread, arguments)?.into_object();
    thread.non_null(answer)
}

/// Resolving the constants and call sites that need the library.
#[ext(LinkingDynamically)]
pub impl Class {
    /// What `ldc` pushes: [`Resolution::Primitive`] or [`Resolution::Object`].
    fn resolve_constant(&self, thread: &mut Thread, index: u16) -> Result<Resolution<'_>> {
        let pool = self.pool();
        let mut once = |resolve: &dyn Fn(&mut Thread) -> Result<Object>| {
            self.resolve_once(thread, ResolutionKey::Constant(index), |thread, class| {
                Ok(Resolution::Object(class.loader_data().root(Some(&resolve(thread)?))))
            })
        };
        match pool.get(index) {
            Constant::Integer(value) => Ok(Resolution::Primitive(Argument::from(value).primitive_bits())),
            Constant::Long(value) => Ok(Resolution::Primitive(Argument::from(value).primitive_bits())),
            Constant::Float(value) => Ok(Resolution::Primitive(Argument::from(value).primitive_bits())),
            Constant::Double(value) => Ok(Resolution::Primitive(Argument::from(value).primitive_bits())),
            Constant::Class { .. } => Ok(Resolution::Object(self.resolve_class(thread, index)?.mirror_slot())),
            Constant::String { .. } => {
                once(&|thread| strings::literal(thread, pool.string(index).expect("a String constant")))
            }
            Constant::MethodType { .. } => once(&|thread| {
                self.accessible_method_type(thread, pool.method_type(index).expect("a MethodType constant"))
            }),
            Constant::MethodHandle { kind, member } => once(&|thread| self.link_handle_constant(thread, kind, member)),
            _ => self.resolve_once(thread, ResolutionKey::Constant(index), |thread, class| {
                class.link_dynamic_constant(thread, index)
            }),
        }
    }

    /// A loadable constant as an object, which for a primitive is its wrapper.
    fn constant_as_object(&self, thread: &mut Thread, index: u16) -> Result<Option<Object>> {
        match (self.resolve_constant(thread, index)?, self.pool().loadable_type(index)) {
            (Resolution::Object(root), _) => Ok(root.get(thread)),
            (Resolution::Primitive(bits), Some(ty)) => {
                let declared =
                    self.pool().dynamic(index).map_or(ty, |constant| FieldType::new(constant.descriptor).basic_type());
                boxing::to_object(thread, declared, Argument::from_primitive_bits(declared, bits))
            }
            _ => unreachable!("a loadable constant is a primitive or an object"),
        }
    }

    /// The [`Resolution::Invoker`] for the `invokedynamic` at `bci` of one of this class's methods.
    fn link_call_site(&self, thread: &mut Thread, method: &Method, bci: u32, index: u16) -> Result<Resolution<'_>> {
        let key = ResolutionKey::CallSite { method: method.index().expect("a declared method"), bci: bci as u16 };
        self.resolve_once(thread, key, |thread, caller| {
            let dynamic = caller.pool().dynamic(index).expect("an InvokeDynamic constant");
            if let Some(invoker) = crate::bootstraps::link(thread, caller, dynamic)? {
                return Ok(invoker);
            }
            let ty =
                |thread: &mut Thread| self.accessible_method_type(thread, MethodDescriptor::new(dynamic.descriptor));
            let objects = self.bootstrap_arguments(thread, dynamic, ty)?;
            link_invoker(
                thread,
                caller,
                &natives::LINK_CALL_SITE,
                &objects.each_ref().map(|object| object.as_ref().into()),
            )
        })
    }

    /// The [`Resolution::Invoker`] for a reference to a signature-polymorphic method that is not a linker.
    fn link_polymorphic_call(&self, thread: &mut Thread, index: u16, declared: &Method) -> Result<Resolution<'_>> {
        self.resolve_once(thread, ResolutionKey::Invoker(index), |thread, class| {
            let ty = self.accessible_method_type(thread, MethodDescriptor::new(self.member_ref(index).descriptor))?;
            let (caller, holder) = (self.mirror(thread), declared.holder().mirror(thread));
            let (kind, name) = (ReferenceKind::InvokeVirtual as i32, strings::literal(thread, declared.name())?);
            link_invoker(thread, class, &natives::LINK_METHOD, arguments![&caller, kind, &holder, &name, &ty])
        })
    }
}

#[ext]
impl Class {
    fn accessible_type(&self, thread: &mut Thread, ty: FieldType) -> Result<&Class> {
        let class = self.loader().resolve_type(thread, ty)?;
        access::check_class(thread, self, class).map(|()| class)
    }

    fn accessible_method_type(&self, thread: &mut Thread, descriptor: MethodDescriptor) -> Result<Object> {
        method_type(thread, descriptor, |thread, ty| self.accessible_type(thread, ty))
    }

    fn link_handle_constant(&self, thread: &mut Thread, kind: ReferenceKind, member_index: u16) -> Result<Object> {
        let member = self.member_ref(member_index);
        let named = self.resolve_class(thread, member.class_index)?;
        let ty = if kind.is_field_access() {
            self.resolve_field(thread, member_index)?;
            self.accessible_type(thread, FieldType::new(member.descriptor))?.mirror(thread)
        } else {
            self.resolve_method(thread, member_index)?;
            self.accessible_method_type(thread, MethodDescriptor::new(member.descriptor))?
        };
        let (caller, name) = (self.mirror(thread), strings::literal(thread, member.name)?);
        upcall(
            thread,
            &natives::LINK_HANDLE_CONSTANT,
            arguments![&caller, kind as i32, &named.mirror(thread), &name, &ty],
        )
    }

    /// The caller, bootstrap method, name, type and static arguments that both kinds of bootstrapping start with.
    fn bootstrap_arguments(
        &self,
        thread: &mut Thread,
        dynamic: DynamicRef,
        ty: impl FnOnce(&mut Thread) -> Result<Object>,
    ) -> Result<[Option<Object>; 5]> {
        thread.check_stack()?;
        let bootstrap = &self.file().expect("a class with a pool").bootstrap_methods[usize::from(dynamic.bootstrap)];
        let handle = self.constant_as_object(thread, bootstrap.handle)?;
        let (name, ty) = (strings::literal(thread, dynamic.name)?, ty(thread)?);
        let constants = known::object::CLASS.new_array(thread, bootstrap.arguments.len())?;
        for (position, index) in bootstrap.arguments.iter().enumerate() {
            constants.set_element(position, self.constant_as_object(thread, index)?.as_ref());
        }
        Ok([
            Some(self.mirror(thread)),
            handle,
            Some(name),
            Some(ty),
            Some(constants).filter(|array| array.length() > 0),
        ])
    }

    fn link_dynamic_constant(&self, thread: &mut Thread, index: u16) -> Result<Resolution<'_>> {
        let dynamic = self.pool().dynamic(index).expect("a Dynamic constant");
        let ty = FieldType::new(dynamic.descriptor);
        let objects =
            self.bootstrap_arguments(thread, dynamic, |thread| Ok(self.accessible_type(thread, ty)?.mirror(thread)))?;
        let arguments = objects.each_ref().map(|object| object.as_ref().into());
        let constant = natives::LINK_DYNAMIC_CONSTANT.call(thread, &arguments)?.into_object();
        if ty.basic_type() == BasicType::Reference {
            return Ok(Resolution::Object(self.loader_data().root(constant.as_ref())));
        }
        let (_, value) =
            constant.as_ref().and_then(boxing::unbox).expect("the library converts a constant to its type");
        Ok(Resolution::Primitive(value.primitive_bits()))
    }
}

/// Makes an upcall that returns an invoker, and stores its appendix in an array that is passed as one more argument.
fn link_invoker<'a>(
    thread: &mut Thread,
    caller: &'a Class,
    link: &KnownMethod,
    arguments: &[Argument],
) -> Result<Resolution<'a>> {
    let appendix = known::object::CLASS.new_array(thread, 1)?;
    let invoker = upcall(thread, link, &[arguments, arguments![&appendix]].concat())?;
    let method = member_target(&invoker).expect("the library answers a resolved method");
    method.holder().initialize(thread)?;
    caller.loader_data().depend_on(thread, method.holder());
    // SAFETY: the caller keeps the method's class alive from now on.
    let method = unsafe { Id::of(method).get(caller) };
    Ok(Resolution::Invoker {
        method,
        appendix: appendix.element(0).map(|appendix| caller.loader_data().root(Some(&appendix))),
    })
}

/// The method that implements a signature-polymorphic one for `descriptor`, if it is one of the VM's.
pub fn linker<'a>(
    thread: &mut Thread,
    declared: &'a Method,
    descriptor: MethodDescriptor,
) -> Result<Option<&'a Method>> {
    let Some(kind) = polymorphic::linker_kind(declared.name()) else { return Ok(None) };
    known::lambda_form::CLASS.load(thread)?;
    known::member_name::CLASS.load(thread)?;
    declared.holder().link(thread)?;
    Ok(Some(polymorphic::linker(declared, kind, descriptor)))
}
