//! `-XX:+PrintValueEntries`: prints the calling conventions of a compiled method that takes or returns
//! values as fields.

use abi::{HOST, Plan};
use code::CompiledCode;
use layout::flat::Protocol;
use metadata::{Class, Field};
use os::errln;
use vmdata::{EntryKind, Passed};

/// A name for each of the class's cells.
fn name_cells(class: &Class) -> Vec<String> {
    let fields = class.fields_inherited_first();
    let names_of = |field: &Field| match field.flat() {
        Err(_) => vec![field.name().to_string()],
        Ok(flat) if flat.layout.protocol == Protocol::Packed => vec![format!("{} (packed)", field.name())],
        Ok(flat) => {
            let inner = name_cells(flat.class).into_iter().map(|inner| format!("{}.{inner}", field.name()));
            std::iter::once(format!("{} (marker)", field.name())).chain(inner).collect()
        }
    };
    fields.flat_map(names_of).collect()
}

fn name_parts(name: String, passed: Passed) -> Vec<String> {
    let Passed::Fields(value) = passed else { return vec![name] };
    // SAFETY: a method keeps the classes of its shape alive.
    let cells = value.fields.iter().zip(name_cells(unsafe { Class::at(value.class) }));
    let parts = cells.flat_map(|(field, cell)| name_parts(format!("{name}.{cell}"), field.passed));
    std::iter::once(format!("{name} (word)")).chain(parts).collect()
}

/// Prints in one piece, so that no other thread's output comes between the lines.
pub(crate) fn print(code: &CompiledCode) {
    let (shape, entries) = (code.method().shape(), code.metadata.entries);
    if code.osr_entry.is_some() || !shape.has_values() {
        return;
    }
    let plan = Plan::new(shape, HOST);
    let mut text = format!("{}, {} bytes at {:#x}\n", code.method().signature(), code.size, code.start.get());
    for entry in plan.distinct_entries() {
        let numbered = (1..).map(|number| format!("p{number}"));
        let arguments =
            shape.receiver.map(|_| "this".to_owned()).into_iter().chain(numbered).zip(shape.arguments(entry));
        let names: Vec<_> = arguments.flat_map(|(name, passed)| name_parts(name, passed)).collect();
        text += &format!("{entry:?} entry at +{:#x}", entries.verified[entry as usize]);
        if let Some(checked) = entries.checked.filter(|_| entry == plan.shared_entry(EntryKind::ReceiverOnly)) {
            text += &format!(", for dispatch, with the class check at +{checked:#x}");
        }
        text += &format!("\n{}", plan.table(entry, &names, HOST));
    }
    if plan.returns_fields() {
        text += &format!("Result\n{}", plan.result_table(&name_parts("result".to_owned(), shape.result), HOST));
    }
    errln!("{text}");
}
