//! Classes, fields and methods of `java.base` that the VM itself uses, found by name on first use.
//!
//! The crate above declares more with [`known_classes!`](crate::known_classes). A missing one means a broken JDK, and is
//! fatal, unless it is asked for with `find`.

use std::sync::OnceLock;

use classfile::{BasicType, Utf8};

use crate::{Argument, Class, Field, Method, Object, Result, Thread, Value, vm};

pub struct KnownClass {
    name: &'static str,
    class: OnceLock<&'static Class>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: OnceLock::new() }
    }

    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The class if it is loaded. Never collects.
    #[inline]
    pub fn if_loaded(&self) -> Option<&'static Class> {
        self.class.get().copied().or_else(|| {
            let class = vm().boot_loader().find_loaded(Utf8::new(self.name))?;
            Some(*self.class.get_or_init(|| class))
        })
    }

    /// The class, where an instance of it or the order of booting proves that it is loaded.
    #[inline]
    pub fn loaded(&self) -> &'static Class {
        self.if_loaded().unwrap_or_else(|| panic!("{} is used before it is loaded", self.name))
    }

    pub fn load(&self, thread: &Thread) -> Result<&'static Class> {
        self.if_loaded().map_or_else(|| vm().boot_loader().resolve(thread, Utf8::new(self.name)), Ok)
    }

    pub fn initialize(&self, thread: &Thread) -> Result<&'static Class> {
        let class = self.load(thread)?;
        class.initialize(thread)?;
        Ok(class)
    }

    /// Initializes the class and makes an instance without running a constructor.
    pub fn allocate(&self, thread: &Thread) -> Result<Object> {
        Object::allocate(thread, self.initialize(thread)?)
    }

    /// An array of nulls with this component class.
    pub fn new_array(&self, thread: &Thread, length: usize) -> Result<Object> {
        Object::new_array(thread, self.load(thread)?.array_class(thread)?, length)
    }

    /// An array with this component class. Each element is made when it is stored.
    pub fn array_of<T>(
        &self,
        thread: &Thread,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(T) -> Result<Object>,
    ) -> Result<Object> {
        let items = items.into_iter();
        let array = self.new_array(thread, items.len())?;
        for (index, item) in items.enumerate() {
            array.set_element(index, Some(&element(item)?));
        }
        Ok(array)
    }

    pub fn is_instance(&self, object: &Object) -> bool {
        self.if_loaded().is_some_and(|class| object.class().is_subtype_of(class))
    }
}

/// Dereferences to the [`Field`], whose class must be loaded.
pub struct KnownField {
    class: &'static KnownClass,
    name: &'static str,
    field: OnceLock<Option<&'static Field>>,
}

impl KnownField {
    pub const fn new(class: &'static KnownClass, name: &'static str) -> Self {
        Self { class, name, field: OnceLock::new() }
    }

    /// The field, if this JDK has it.
    #[inline]
    pub fn find(&self) -> Option<&'static Field> {
        *self.field.get_or_init(|| self.class.loaded().all_fields().iter().find(|field| field.name == self.name))
    }
}

impl std::ops::Deref for KnownField {
    type Target = Field;

    #[inline]
    fn deref(&self) -> &Field {
        self.find().unwrap_or_else(|| panic!("this JDK has no field {}.{}", self.class.name, self.name))
    }
}

pub struct KnownMethod {
    class: &'static KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: OnceLock<&'static Method>,
}

impl KnownMethod {
    pub const fn new(class: &'static KnownClass, name: &'static str, descriptor: &'static str) -> Self {
        Self { class, name, descriptor, method: OnceLock::new() }
    }

    /// The method, with its class initialized.
    pub fn get(&self, thread: &Thread) -> Result<&'static Method> {
        let class = self.class.initialize(thread)?;
        Ok(self.method.get_or_init(|| {
            let method = class.declared_method(Utf8::new(self.name), Utf8::new(self.descriptor));
            method.unwrap_or_else(|| {
                panic!("this JDK has no method {}.{}{}", self.class.name, self.name, self.descriptor)
            })
        }))
    }

    /// Calls the method, with dispatch on the first argument if it has a receiver.
    pub fn call(&self, thread: &Thread, arguments: &[Argument]) -> Result<Value> {
        self.get(thread)?.call_virtual(thread, arguments)
    }

    /// Makes an instance with this constructor.
    pub fn construct(&self, thread: &Thread, arguments: &[Argument]) -> Result<Object> {
        self.get(thread)?.construct(thread, arguments)
    }
}

/// Declares a module for each class, with `CLASS` and a static for each member.
#[macro_export]
macro_rules! known_classes {
    ($($module:ident = $class:literal {
        $(field $field:ident = $field_name:expr;)*
        $(method $method:ident = $method_name:literal $descriptor:literal;)*
    })*) => {$(
        pub mod $module {
            pub static CLASS: $crate::known::KnownClass = $crate::known::KnownClass::new($class);
            $(pub static $field: $crate::known::KnownField = $crate::known::KnownField::new(&CLASS, $field_name);)*
            $(pub static $method: $crate::known::KnownMethod =
                $crate::known::KnownMethod::new(&CLASS, $method_name, $descriptor);)*
        }
    )*};
}

/// Fields that the VM adds to library classes, invisible to Java. No field of a class file can have such a name.
pub(crate) fn injected_fields(class: Utf8) -> &'static [(&'static str, BasicType)] {
    match class.as_bytes() {
        b"java/lang/Class" => {
            &[("vm.class", BasicType::Int), ("vm.size", BasicType::Int), ("vm.staticReferences", BasicType::Int)]
        }
        b"java/lang/ClassLoader" => &[("vm.loader", BasicType::Long)],
        b"java/lang/Module" => &[("vm.module", BasicType::Long)],
        b"java/lang/invoke/MemberName" | b"java/lang/invoke/ResolvedMethodName" => &[("vm.target", BasicType::Int)],
        b"jdk/internal/reflect/ConstantPool" => &[("vm.class", BasicType::Reference)],
        b"jdk/internal/vm/StackChunk" => &[("vm.words", BasicType::Reference), ("vm.references", BasicType::Reference)],
        b"java/lang/VirtualThread" => &[("vm.queued", BasicType::Boolean)],
        _ => &[],
    }
}

known_classes! {
    object = "java/lang/Object" {}
    cloneable = "java/lang/Cloneable" {}
    serializable = "java/io/Serializable" {}
    record = "java/lang/Record" {}
    class = "java/lang/Class" {
        field VM_CLASS = "vm.class";
        field VM_SIZE = "vm.size";
        field VM_STATIC_REFERENCES = "vm.staticReferences";
        field NAME = "name";
        field MODULE = "module";
        field LOADER = "classLoader";
        field CLASS_DATA = "classData";
        field MODIFIERS = "modifiers";
        field CLASS_FILE_FLAGS = "classFileAccessFlags";
        field PRIMITIVE = "primitive";
        field COMPONENT_TYPE = "componentType";
        field PROTECTION_DOMAIN = "protectionDomain";
    }
    string = "java/lang/String" {
        field VALUE = "value";
        field CODER = "coder";
    }
    class_loader = "java/lang/ClassLoader" {
        field VM_LOADER = "vm.loader";
        field NAME_AND_ID = "nameAndId";
        field UNNAMED_MODULE = "unnamedModule";
        field PARALLEL_LOCK_MAP = "parallelLockMap";
        method LOAD_CLASS = "loadClass" "(Ljava/lang/String;)Ljava/lang/Class;";
        method ADD_CLASS = "addClass" "(Ljava/lang/Class;)V";
    }
    module = "java/lang/Module" {
        field VM_MODULE = "vm.module";
        field NAME = "name";
        field LOADER = "loader";
    }
    thread = "java/lang/Thread" {
        field EETOP = "eetop";
        field ID = "tid";
        field NAME = "name";
        field INTERRUPTED = "interrupted";
        field HOLDER = "holder";
        method RUN = "run" "()V";
        method EXIT = "exit" "()V";
        method DISPATCH_UNCAUGHT = "dispatchUncaughtException" "(Ljava/lang/Throwable;)V";
    }
    thread_fields = "java/lang/Thread$FieldHolder" {
        field STACK_SIZE = "stackSize";
        field PRIORITY = "priority";
        field DAEMON = "daemon";
        field STATUS = "threadStatus";
    }
    throwable = "java/lang/Throwable" {
        field BACKTRACE = "backtrace";
        field DEPTH = "depth";
        field MESSAGE = "detailMessage";
        field CAUSE = "cause";
        field STACK_TRACE = "stackTrace";
    }
    reference = "java/lang/ref/Reference" {
        field REFERENT = "referent";
    }
    finalizer = "java/lang/ref/Finalizer" {
        method REGISTER = "register" "(Ljava/lang/Object;)V";
    }
    method_handle = "java/lang/invoke/MethodHandle" {
        field FORM = "form";
    }
    var_handle = "java/lang/invoke/VarHandle" {}
    lambda_form = "java/lang/invoke/LambdaForm" {
        field VMENTRY = "vmentry";
    }
    member_name = "java/lang/invoke/MemberName" {
        field VM_TARGET = "vm.target";
        field CLAZZ = "clazz";
        field NAME = "name";
        field TYPE = "type";
        field FLAGS = "flags";
        field METHOD = "method";
    }
    call_site = "java/lang/invoke/CallSite" {
        field TARGET = "target";
    }
    method_handle_natives = "java/lang/invoke/MethodHandleNatives" {
        method FIND_METHOD_TYPE = "findMethodHandleType"
            "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        method LINK_HANDLE_CONSTANT = "linkMethodHandleConstant"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        method LINK_METHOD = "linkMethod"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        method LINK_CALL_SITE = "linkCallSite"
            "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        method LINK_DYNAMIC_CONSTANT = "linkDynamicConstant"
            "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
    }
}
