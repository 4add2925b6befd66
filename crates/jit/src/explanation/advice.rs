//! Says what would remove a heap copy. Each sentence restates a rule of `docs/flat-storage.md`, `docs/generic-code.md` or
//! `docs/calling-convention.md`, and changes with it.

use layout::flat::MAX_MUTABLE_BYTES;
use metadata::{Class, Drawback, FlatArrays, NotFlat};
use vmdata::ValueShape;

use super::stacks::Sample;
use super::ways_back;

/// What keeps a value from staying off the heap.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    /// A field or an array that would not be flat even if it were declared with the value's class.
    NotFlat(NotFlat),
    WayBack(Drawback),
    /// A field of the application with a wider type.
    Field,
    LibraryField(Option<Library>),
    /// A field with a wider type, in a value that is stored flat.
    Inside,
    /// An array of a wider or an unknown type.
    Array,
    /// An array of the value's class, which has got references.
    DeclaredArray,
    /// A call of the application's method, or a return.
    Call,
    LibraryCall(Option<Library>),
    Dynamic,
    Constructor,
    Variable,
    TooManyFields,
    /// The runtime has read it from a flat slot.
    Load,
}

/// A part of the JDK that has advice of its own, since a user cannot change its declarations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Library {
    Map,
    Optional,
    Sort,
    Stream,
}

impl Library {
    /// That of a class, or of a frame.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.strip_prefix("java.util.")?.split('(').next()?;
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match name.strip_prefix("stream.") {
            Some(name) if name.starts_with("Collectors") && has(&["MapAccumulator", "toMap", "groupingBy"]) => {
                Some(Self::Map)
            }
            Some(_) => Some(Self::Stream),
            None if name.starts_with("Optional") => Some(Self::Optional),
            None if has(&["TimSort", ".sort"]) => Some(Self::Sort),
            // A stream only passes through a map's spliterator.
            None if has(&["Map", "Set", "Hashtable"]) && !has(&["Spliterator"]) => Some(Self::Map),
            None => None,
        }
    }

    fn advice(self, name: &str) -> String {
        match self {
            Self::Map => "Maps and sets hold references. Use an array that a number indexes, or update a field in a \
                          mutable object that the map holds."
                .into(),
            Self::Optional => format!("An Optional holds an Object. Use a plain {name}, which is flat even if null."),
            Self::Sort => {
                "A sort passes Objects, and inlines at most two classes of comparator for a value class. Use \
                           fewer, or sort primitive keys."
                    .into()
            }
            Self::Stream => {
                "A stream passes Objects from stage to stage. Write it as a loop, or go over to primitives \
                             in its first stage, as with mapToLong."
                    .into()
            }
        }
    }
}

/// `class` is `None` if the class has been unloaded.
pub(super) fn for_copies(obstacle: Obstacle, sample: &Sample, class_name: &str, class: Option<&Class>) -> String {
    use Obstacle::*;
    let name = source_name(class_name);
    let beneath = || sample.frames.iter().find_map(|frame| Library::of(frame));
    let library = match obstacle {
        LibraryField(library) | LibraryCall(library) => library.or_else(beneath),
        Call | Variable | Load | Dynamic => beneath(),
        _ => None,
    };
    match (obstacle, library) {
        // The threads of a parallel stream have no line of the application either.
        _ if sample.line.is_none() && library != Some(Library::Stream) => {
            "None in the application: the JDK does this on its own.".into()
        }
        (_, Some(library @ Library::Map)) => library.advice(name),
        (Call | LibraryCall(_) | Dynamic | Constructor, _) if sample.is_warming_up => {
            "None needed unless they grow with the length of the run: tier 1 made them, and tier 2 inlines more.".into()
        }
        (_, Some(library)) => library.advice(name),
        (NotFlat(why), _) => for_storage(why, name),
        (WayBack(drawback), _) => for_drawback(drawback, name),
        (Field, _) => {
            format!("Declare the field as {name}. Object, an interface or a type variable holds a reference.")
        }
        (LibraryField(_), _) => format!("The library holds a reference. Keep it in your own field or array of {name}."),
        (Inside, _) => format!("Declare it as {name} in the outer value, or store it without that wrapper."),
        (Array | DeclaredArray, _) => for_array(matches!(obstacle, DeclaredArray), name, class),
        (LibraryCall(_), _) => instead_of_library(name),
        (Call | Variable | Dynamic, _) if !sample.frames.is_empty() => instead_of_library(name),
        (Call, _) => format!(
            "Declare the parameter, result or receiver as {name}, which is passed as its fields. An Object stays off \
             the heap only in a hot call with at most two receiver classes."
        ),
        (Dynamic, _) => "Give the lambda, the string concatenation or the switch only the fields that it needs.".into(),
        (Constructor, _) => "Shorten the constructor, by moving its work to a static factory method.".into(),
        (Variable, _) => format!("Keep it in a variable of type {name}, and other classes in another."),
        (TooManyFields, _) => format!("Split {name}. Calls pass at most {} fields.", ValueShape::MAX_PARTS - 1),
        (Load, _) => format!(
            "Read it directly from a field or an array declared with {name}, not by reflection, a VarHandle or a copy \
             into an array of references."
        ),
    }
}

fn instead_of_library(name: &str) -> String {
    format!(
        "The library handles it as an Object. Use a loop, or a method or interface of your own that declares {name}."
    )
}

fn for_storage(why: NotFlat, name: &str) -> String {
    match why {
        NotFlat::NoValue => format!("Declare it as {name}."),
        NotFlat::TurnedOff => "Run without -XX:-UseFieldFlattening and -XX:-UseArrayFlattening.".into(),
        NotFlat::Static => {
            format!("Move it to an instance field of type {name}, in an object that a static field holds.")
        }
        NotFlat::Volatile => format!("Make it a plain field of type {name}, and guard it with a lock."),
        NotFlat::Constant => {
            "A lambda holds references. Pass the value as an argument, or capture only its fields.".into()
        }
        NotFlat::NotListed => format!("Compile the field's class again, against the value class {name}."),
        NotFlat::LoadedLate => format!("Change {name} so that it does not contain the field's class."),
        NotFlat::TooWide => format!("Split {name} into values of at most {MAX_MUTABLE_BYTES} bytes, and store those."),
    }
}

fn for_array(is_declared: bool, name: &str, class: Option<&Class>) -> String {
    let arrays = class.and_then(|class| class.flat_arrays().ok());
    let drawback = arrays.and_then(ways_back::commonest);
    let way_back = drawback.map(|it| format!("Arrays of {name} took the way back. {}", for_drawback(it, name)));
    let declare = format!("Use an array declared as {name}[].");
    match (way_back, runtime::storage::least_generic_length()) {
        (Some(way_back), _) if is_declared => way_back,
        (Some(way_back), _) => format!("{way_back} Or use an array declared as {name}[]."),
        (None, _) if is_declared => format!("Make the array with new {name}[n], which is flat."),
        (None, Some(least)) if arrays.is_none_or(FlatArrays::may_be_generic) => format!(
            "{declare} A list or an Object[] is flat only from {least} elements, if it and those before it hold no \
             other class."
        ),
        (None, _) => format!("{declare} An Object[] is never flat for so small a value."),
    }
}

pub(super) fn for_drawback(drawback: Drawback, name: &str) -> String {
    match drawback {
        Drawback::TooLarge | Drawback::ShortOfMemory => "Raise -Xmx.".into(),
        Drawback::Mixed => format!("Keep other classes out of the lists and arrays that hold {name}."),
        Drawback::WrittenShared => "Let each thread fill a list of its own, and hand over the whole list.".into(),
        Drawback::MostlyNull => "Make the arrays no longer than they need to be.".into(),
        Drawback::ReadAsObjects => {
            "Keep their elements out of maps, Object fields and calls that are not inlined.".into()
        }
    }
}

/// A class's name without its package and its enclosing classes.
pub(super) fn source_name(name: &str) -> &str {
    name.rsplit(['.', '$']).find(|part| !part.is_empty()).unwrap_or(name)
}
