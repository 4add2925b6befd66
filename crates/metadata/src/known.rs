//! Well-known classes: the classes, fields and methods of `java.base` that the VM itself uses, found by name on first
//! use.
//!
//! The crates above declare more with [`known_classes!`](crate::known_classes), and `runtime` loads and calls them.
//! They are the boot loader's, so they are never unloaded. A missing one means a broken JDK and is fatal, except with
//! `find`.

use std::sync::OnceLock;

use classfile::Utf8;

use crate::class::{Class, Field, Method, boot_loader};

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

    /// The class if it is loaded.
    #[inline]
    pub fn if_loaded(&self) -> Option<&'static Class> {
        self.class.get().copied().or_else(|| {
            let class = boot_loader().find_loaded(Utf8::new(self.name))?;
            Some(*self.class.get_or_init(|| class))
        })
    }

    /// The class, where an instance of it or the order of booting proves that it is loaded.
    #[inline]
    pub fn loaded(&self) -> &'static Class {
        self.if_loaded().unwrap_or_else(|| panic!("{} is used before it is loaded", self.name))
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
        *self.field.get_or_init(|| self.class.loaded().all_fields().iter().find(|field| field.name() == self.name))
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

    pub fn class(&self) -> &'static KnownClass {
        self.class
    }

    /// The method, whose class must be loaded.
    #[inline]
    pub fn loaded(&self) -> &'static Method {
        self.method.get_or_init(|| {
            let class = self.class.loaded();
            let method = class.declared_method(Utf8::new(self.name), Utf8::new(self.descriptor));
            method.unwrap_or_else(|| {
                panic!("this JDK has no method {}.{}{}", self.class.name, self.name, self.descriptor)
            })
        })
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

known_classes! {
    object = "java/lang/Object" {}
    cloneable = "java/lang/Cloneable" {}
    serializable = "java/io/Serializable" {}
    virtual_machine_error = "java/lang/VirtualMachineError" {}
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
