//! An [`Environment`] without a VM, which the declarations at the top of a test file describe.
//!
//! It has what the passes ask for: classes, constant objects, failed speculations and stubs. Its methods are bare
//! addresses with no bytecode, so every site is unresolved.

use super::symbols::Symbols;
use super::tokens::{Parsed, Tokens};
use crate::environment::{
    CallSiteInfo, Class, ClassInfo, Constant, ElementProfile, Environment, FieldInfo, Method, MethodInfo, Mutability,
    Need, Root, SampledReceivers, Settings, TypeProfile, WideInfo, stubs,
};
use crate::ir::{BoxCache, DeoptReason};
use abi::Target;
use asm::CpuFeatures;
use classfile::BasicType;
use layout::{HeaderMode, OBJECT_ALIGNMENT, ObjectModel, ReferenceEncoding};
use rustc_hash::FxHashMap;
use vmdata::{LowAddress, RuntimeCall};

const MODEL: ObjectModel = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
/// Where a class's display of supertypes starts.
const DISPLAY_OFFSET: u32 = 100;
const MIRROR_SUFFIX: &str = ".class";

pub struct Mock {
    pub symbols: Symbols,
    /// x86-64 on every host, unless the file says otherwise.
    pub target: &'static Target,
    settings: Settings,
    classes: FxHashMap<Class, (ClassInfo, Vec<FieldInfo>)>,
    /// The class of each constant object, and its integer contents by offset.
    objects: FxHashMap<Root, (Class, Vec<(u32, i64)>)>,
    failures: Vec<(Method, u32, DeoptReason)>,
    copies: Vec<Method>,
}

impl Mock {
    /// Declares `@m`, which stands for the method being compiled, the stubs that passes call, and three classes.
    pub fn new() -> Mock {
        let symbols = Symbols::default();
        for name in ["m", stubs::SUBSTITUTABLE, stubs::FILL_BYTES, stubs::COUNT_NONZERO_BYTES] {
            symbols.intern(name);
        }
        let [object_class, class_class, throwable_class] =
            ["Object", "Class", "Throwable"].map(|it| symbols.intern(it));
        let settings = Settings {
            least_generic_length: None,
            keeps_variables: false,
            traps_exceptions: false,
            model: MODEL,
            has_values: false,
            explains_values: false,
            always_returns_fields: false,
            object_class,
            class_class,
            throwable_class,
            linkers: None,
            mirror_class_offset: MODEL.header_size(),
            referent_offset: None,
            stripe_table: 0,
            features: CpuFeatures::ALL,
        };
        let object = ClassInfo { may_be_value: true, display_offset: Some(DISPLAY_OFFSET), ..ClassInfo::default() };
        let mut mock = Mock {
            symbols,
            target: &abi::x86_64::TARGET,
            settings,
            classes: [(object_class, (object, Vec::new()))].into_iter().collect(),
            objects: FxHashMap::default(),
            failures: Vec::new(),
            copies: Vec::new(),
        };
        for (class, modifiers) in [(class_class, "final"), (throwable_class, "")] {
            mock.define_class(class, &mut Tokens::new(modifiers)).expect("a valid declaration");
        }
        mock
    }

    /// Reads a line if it is a declaration, and says whether it was.
    pub fn declare(&mut self, tokens: &mut Tokens) -> Parsed<bool> {
        if tokens.eat("class") {
            let class = self.new_symbol(tokens)?;
            self.define_class(class, tokens)?;
        } else if tokens.eat("object") {
            let (object, class) = (self.new_symbol(tokens)?, self.read_class(tokens)?);
            let contents = tokens.optional_list("[]", |tokens| Ok((tokens.number()?, tokens.number()?)))?;
            self.objects.insert(object, (class, contents));
        } else if tokens.eat("method") || tokens.eat("field") {
            self.new_symbol(tokens)?;
        } else if tokens.eat("copy") {
            self.copies.push(self.new_symbol(tokens)?);
        } else if tokens.eat("failed") {
            let method = self.symbols.read(tokens)?;
            tokens.expect(":")?;
            self.failures.push((method, tokens.number()?, tokens.keyword()?));
        } else if tokens.eat("explain") {
            self.settings.explains_values = true;
        } else if tokens.eat("cpu") {
            tokens.expect("aarch64")?;
            self.target = &abi::aarch64::TARGET;
        } else {
            return Ok(false);
        }
        tokens.expect_end().map(|()| true)
    }

    fn new_symbol(&self, tokens: &mut Tokens) -> Parsed<LowAddress> {
        match tokens.name()? {
            name if self.symbols.find(name).is_some() => Err(format!("`@{name}` is declared twice")),
            name => Ok(self.symbols.intern(name)),
        }
    }

    fn read_class(&self, tokens: &mut Tokens) -> Parsed<Class> {
        let (word, class) = (tokens.peek(), self.symbols.read(tokens)?);
        if self.classes.contains_key(&class) { Ok(class) } else { Err(format!("`{word}` is not a class")) }
    }

    /// Reads a primitive type, or the class of a reference.
    fn read_type(&self, tokens: &mut Tokens) -> Parsed<(BasicType, Option<Class>)> {
        match tokens.peek().starts_with('@') {
            true => Ok((BasicType::Reference, Some(self.read_class(tokens)?))),
            false => Ok((tokens.keyword()?, None)),
        }
    }

    fn define_class(&mut self, class: Class, tokens: &mut Tokens) -> Parsed {
        let [is_value, is_final, is_interface] = ["value", "final", "interface"].map(|word| tokens.eat(word));
        let element = tokens.after("array", |tokens| self.read_type(tokens))?;
        let superclass = tokens.after("extends", |it| self.read_class(it))?.unwrap_or(self.settings.object_class);
        let (parent, mut fields) = self.classes[&superclass].clone();
        // A field may be of the class itself.
        self.classes.insert(class, Default::default());
        fields.extend(tokens.optional_list("[]", |tokens| {
            let (offset, (ty, class)) = (tokens.number()?, self.read_type(tokens)?);
            Ok(FieldInfo {
                holder: LowAddress::NULL,
                offset,
                displacement: None,
                ty,
                class,
                mutability: if is_value { Mutability::Strict } else { Mutability::Mutable },
                mirror: None,
                address: LowAddress::NULL,
                flat: None,
                is_null_restricted: false,
                null_seen: false,
            })
        })?);
        let end = fields.iter().map(|field| field.offset + MODEL.size_of(field.ty)).fold(MODEL.header_size(), u32::max);
        let short_size = tokens.after("short", Tokens::number)?;
        let info = ClassInfo {
            wide: short_size.map(|short_size| WideInfo { family: class, short_start: 0, short_size }),
            has_short_instances: short_size.is_some(),
            superclass: Some(superclass),
            is_interface,
            is_final: is_final || is_value || element.is_some_and(|(ty, _)| !ty.is_reference()),
            may_be_value: is_value || is_interface,
            instance_size: end.next_multiple_of(OBJECT_ALIGNMENT as u32),
            display_offset: parent.display_offset.filter(|_| !is_interface).map(|offset| offset + 4),
            selector: is_interface.into(),
            element: element.map(|(ty, _)| ty),
            component: element.and_then(|(_, class)| class),
            value_fields: is_value.then(|| fields.clone()),
            ..ClassInfo::default()
        };
        self.settings.has_values |= is_value;
        self.classes.insert(class, (info, fields));
        Ok(())
    }

    fn name(&self, address: LowAddress) -> String {
        self.symbols.name_of(address.0.into()).unwrap_or_else(|| format!("{:#x}", address.0))
    }

    fn declared(&self, class: Class) -> &(ClassInfo, Vec<FieldInfo>) {
        self.classes.get(&class).unwrap_or_else(|| panic!("`@{}` is not declared as a class", self.name(class)))
    }
}

impl Environment for Mock {
    fn is_trap(&self, _: Method, _: u32) -> bool {
        false
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn class(&self, class: Class) -> ClassInfo {
        self.declared(class).0.clone()
    }

    fn is_subtype(&self, class: Class, supertype: Class) -> bool {
        let components = self.declared(class).0.component.zip(self.declared(supertype).0.component);
        std::iter::successors(Some(class), |&class| self.declared(class).0.superclass).any(|it| it == supertype)
            || components.is_some_and(|(own, other)| self.is_subtype(own, other))
    }

    fn instance_fields(&self, class: Class) -> Vec<FieldInfo> {
        self.declared(class).1.clone()
    }

    fn has_failed(&self, method: Method, bci: u32, reason: DeoptReason) -> bool {
        self.failures.contains(&(method, bci, reason))
    }

    fn is_copy(&self, method: Method) -> bool {
        self.copies.contains(&method)
    }

    fn mirror(&self, class: Class) -> Root {
        self.symbols.intern(&(self.name(class) + MIRROR_SUFFIX))
    }

    fn mirrored_class(&self, mirror: Root) -> Option<Class> {
        self.symbols.find(self.name(mirror).strip_suffix(MIRROR_SUFFIX)?)
    }

    fn class_of(&self, object: Root) -> Class {
        let of_mirror = self.mirrored_class(object).map(|_| self.settings.class_class);
        let class = self.objects.get(&object).map(|declared| declared.0).or(of_mirror);
        class.unwrap_or_else(|| panic!("`@{}` is not declared as an object", self.name(object)))
    }

    fn read(&self, object: Root, offset: u32, _: BasicType) -> Option<Constant> {
        self.objects.get(&object)?.1.iter().find(|field| field.0 == offset).map(|field| Constant::Bits(field.1))
    }

    /// The counter's name shows what it was asked for.
    fn heap_copy_counter(&self, class: Class, frames: &[(Method, u32)], need: Need) -> usize {
        let frames: String = frames.iter().map(|&(method, bci)| format!("/{}.{bci}", self.name(method))).collect();
        let need = match need {
            Need::Field(field) => format!("Field.{}", self.name(field)),
            Need::Element { array } => {
                format!("Element{}", array.map_or(String::new(), |it| format!(".{}", self.name(it))))
            }
            _ => format!("{need:?}"),
        };
        self.symbols.intern(&format!("copies/{}/{need}{frames}", self.name(class))).get()
    }

    /// An object named `@CLASS.cache` holds the boxes from -128 on.
    fn box_cache(&self, class: Class) -> Option<BoxCache> {
        self.symbols.find(&(self.name(class) + ".cache")).map(|array| BoxCache { array, least: -128 })
    }

    fn intrinsic_stub(&self, name: &str) -> Option<LowAddress> {
        self.symbols.find(name)
    }

    // Only the bytecode parser asks the rest.

    fn method(&self, method: Method) -> MethodInfo {
        panic!("`@{}` has no bytecode", self.name(method))
    }

    fn basic_array_class(&self, element: BasicType) -> Class {
        panic!("the class of {element:?} arrays is not declared")
    }

    fn copy_of(&self, method: Method, _: u8) -> Method {
        method
    }

    fn inline_cache(&self, method: Method) -> LowAddress {
        self.symbols.intern(&format!("cache/{}", self.name(method)))
    }

    fn unseen_exception(&self, _: RuntimeCall) -> Option<Root> {
        None
    }

    fn unique_class(&self, _: Class) -> Option<Class> {
        None
    }

    fn array_class_of_mirror(&self, _: Root) -> Option<Class> {
        None
    }

    fn select(&self, _: Class, _: Method) -> Option<Method> {
        None
    }

    fn unique_target(&self, _: Class, _: Method) -> Option<Method> {
        None
    }

    fn field_site(&self, _: Method, _: u32) -> Option<FieldInfo> {
        None
    }

    fn call_site(&self, _: Method, _: u32) -> Option<CallSiteInfo> {
        None
    }

    fn constant_site(&self, _: Method, _: u32) -> Option<(BasicType, Constant)> {
        None
    }

    fn new_site(&self, _: Method, _: u32) -> Option<Class> {
        None
    }

    fn type_check_site(&self, _: Method, _: u32) -> (Option<Class>, TypeProfile) {
        Default::default()
    }

    fn element_site(&self, _: Method, _: u32) -> ElementProfile {
        ElementProfile::default()
    }

    fn catch_class(&self, _: Method, _: u16) -> Option<Class> {
        None
    }

    fn sampled_receivers(&self, _: &[(Method, u32)]) -> Option<SampledReceivers> {
        None
    }

    fn counts(&self, _: Method, _: u32) -> [u32; 2] {
        [0; 2]
    }
}
