//! The types of the VM's events and constants, read from the `metadata.bin` of the JDK that runs.
//!
//! The library describes these same types in each chunk, so their ids and the order of their fields must be its own.

use rustc_hash::FxHashMap;

pub struct Schema {
    types: Vec<Type>,
    by_name: FxHashMap<String, usize>,
}

pub struct Type {
    pub name: String,
    pub id: u64,
    /// Its place among [`Schema::types`].
    pub index: usize,
    /// Those of an event start with the ones that the library adds: times, thread and stack trace.
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Field {
    pub name: String,
    pub type_name: String,
    /// Whether its value is the id of a constant.
    pub is_pooled: bool,
    pub is_array: bool,
    pub is_unsigned: bool,
}

impl Field {
    fn plain(name: &str, type_name: &str, is_pooled: bool) -> Self {
        Self { name: name.into(), type_name: type_name.into(), is_pooled, is_array: false, is_unsigned: false }
    }
}

impl Schema {
    /// `None` if the bytes do not have the form that releases 25 to 28 give them.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut input = DataInput(bytes);
        let types = (0..input.count()?).map(|index| input.a_type(index)).collect::<Option<_>>()?;
        input.0.is_empty().then(|| Self::new(types))
    }

    fn new(types: Vec<Type>) -> Self {
        Self { by_name: types.iter().map(|it| (it.name.clone(), it.index)).collect(), types }
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn find(&self, name: &str) -> Option<&Type> {
        self.by_name.get(name).map(|&index| &self.types[index])
    }

    /// For a type that every release has.
    pub(crate) fn expect(&self, name: &str) -> &Type {
        self.find(name).unwrap_or_else(|| panic!("this JDK's flight recorder has no type {name}"))
    }
}

/// What a `DataOutputStream` has written.
struct DataInput<'a>(&'a [u8]);

impl<'a> DataInput<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn count(&mut self) -> Option<usize> {
        Some(u32::from_be_bytes(self.array()?) as usize)
    }

    fn flags<const N: usize>(&mut self) -> Option<[bool; N]> {
        Some(self.array()?.map(|byte| byte != 0))
    }

    fn texts<const N: usize>(&mut self) -> Option<[String; N]> {
        let mut text = || {
            let length = usize::from(u16::from_be_bytes(self.array()?));
            Some(String::from_utf8_lossy(self.0.split_off(..length)?).into_owned())
        };
        (0..N).map(|_| text()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn field(&mut self) -> Option<Field> {
        let [name, type_name, _label, _description] = self.texts()?;
        let [is_pooled, is_array, is_unsigned] = self.flags()?;
        let ([_annotations, _transition, _relation], [_is_experimental]) = (self.texts()?, self.flags()?);
        Some(Field { name, type_name, is_pooled, is_array, is_unsigned })
    }

    fn a_type(&mut self, index: usize) -> Option<Type> {
        let declared: Vec<Field> = (0..self.count()?).map(|_| self.field()).collect::<Option<_>>()?;
        let [name, _label, _description, _category] = self.texts()?;
        let ([has_thread, has_trace, has_duration], [period]) = (self.flags()?, self.texts()?);
        let ([has_cutoff, _has_throttle], [_levels]) = (self.flags()?, self.texts()?);
        let [_is_experimental, _is_internal] = self.flags()?;
        let (id, [is_event, _is_relation]) = (u64::from_be_bytes(self.array()?), self.flags()?);
        let implicit = [
            (true, Field::plain("startTime", "long", false)),
            (has_duration && period.is_empty() || has_cutoff, Field::plain("duration", "long", false)),
            (has_thread, Field::plain("eventThread", "java.lang.Thread", true)),
            (has_trace && period.is_empty(), Field::plain("stackTrace", "jdk.types.StackTrace", true)),
        ];
        let implicit = implicit.into_iter().filter_map(|(is_there, field)| (is_event && is_there).then_some(field));
        Some(Type { name, id, index, fields: implicit.chain(declared).collect() })
    }
}

#[cfg(test)]
impl Schema {
    /// Each type is its name and its fields, as `name:type`, with `*` after a pooled type. Ids count from 10.
    pub(crate) fn of(types: &[&str]) -> Self {
        let field = |text: &str| {
            let (name, type_name) = text.trim_end_matches('*').split_once(':').unwrap();
            Field::plain(name, type_name, text.ends_with('*'))
        };
        let a_type = |(index, text): (usize, &&str)| {
            let mut words = text.split(' ');
            Type {
                name: words.next().unwrap().into(),
                id: 10 + index as u64,
                index,
                fields: words.map(field).collect(),
            }
        };
        Self::new(types.iter().enumerate().map(a_type).collect())
    }
}
