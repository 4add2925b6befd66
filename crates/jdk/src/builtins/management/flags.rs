//! `HotSpotDiagnosticMXBean.getVMOption`, for the flags from which libraries estimate the sizes of objects.

use classfile::BasicType;
use layout::{HeaderMode, OBJECT_ALIGNMENT};
use runtime::invoke::{Builtin, boxing};
use runtime::{Object, Result, Thread, Value, arguments, builtin, known, strings, vm};

runtime::known_classes! {
    flag = "com/sun/management/internal/Flag" {
        method NEW = "<init>" "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    }
    origin = "com/sun/management/VMOption$Origin" {
        field OTHER = "OTHER";
    }
}

fn all() -> [(&'static str, BasicType, u64); 5] {
    let (model, switch) = (vm().model, BasicType::Boolean);
    [
        ("UseCompressedOops", switch, (model.reference_size() == 4).into()),
        ("UseCompressedClassPointers", switch, (model.header_mode() != HeaderMode::WideClass).into()),
        ("UseCompactObjectHeaders", switch, (model.header_mode() == HeaderMode::Compact).into()),
        ("ObjectAlignmentInBytes", BasicType::Long, OBJECT_ALIGNMENT as u64),
        ("MaxHeapSize", BasicType::Long, vm().heap.statistics().max_bytes as u64),
    ]
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "getInternalFlagCount" => builtin!(|_: &Thread| Ok(all().len() as i32)),
        "getAllFlagNames" => {
            builtin!(|thread: &Thread| known::string::CLASS.array_of(thread, all(), |flag| strings::new(thread, flag.0)))
        }
        "getFlags" => builtin!(fill),
        _ => return None,
    })
}

/// Fills `into` with the named flags, or with all, and answers how many were found.
fn fill(thread: &Thread, names: Option<Object>, into: Object, _count: i32) -> Result<i32> {
    let names = names.map(|names| names.elements().flatten().map(|name| strings::to_rust(&name)).collect::<Vec<_>>());
    let wanted =
        all().into_iter().filter(|flag| names.as_ref().is_none_or(|names| names.iter().any(|it| it == flag.0)));
    let origin = origin::CLASS.initialize(thread)?.mirror(thread).reference(&origin::OTHER);
    let mut count = 0;
    for (name, ty, bits) in wanted.take(into.length()) {
        let (name, value) =
            (strings::new(thread, name)?, boxing::to_object(thread, ty, Value::from_primitive_bits(ty, bits))?);
        let flag = flag::NEW.construct(thread, arguments![&name, value.as_ref(), false, true, origin.as_ref()])?;
        into.set_element(count, Some(&flag));
        count += 1;
    }
    Ok(count as i32)
}
