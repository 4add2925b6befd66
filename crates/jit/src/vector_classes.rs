//! The concrete classes of the Vector API, which are known by their names.

use compiler::environment::{Lane, Lanes, VectorClass};
use metadata::Class;

const LANES: [(&str, Lane); 6] = [
    ("Byte", Lane::I8),
    ("Short", Lane::I16),
    ("Int", Lane::I32),
    ("Long", Lane::I64),
    ("Float", Lane::F32),
    ("Double", Lane::F64),
];

pub(crate) fn describe(class: &Class) -> Option<VectorClass> {
    let name = class.name().as_str()?.strip_prefix("jdk/incubator/vector/").filter(|_| class.loader().is_boot())?;
    let (lanes, is_mask) = parse(name, code::widest_vector())?;
    let offset = class.instance_fields().find(|field| field.name() == "payload")?.offset;
    Some(VectorClass { lanes, is_mask, offset })
}

/// A name has the lane's type, and then a kind and a size in either order, as in `FloatVector256$FloatMask256`.
fn parse(name: &str, widest: u32) -> Option<(Lanes, bool)> {
    let name = name.rsplit('$').next()?;
    let (rest, lane) = LANES.iter().find_map(|&(word, lane)| Some((name.strip_prefix(word)?, lane)))?;
    let sized = |kind| Some((kind, rest.strip_prefix(kind).or(rest.strip_suffix(kind))?));
    let (kind, size) = ["Vector", "Mask", "Shuffle"].into_iter().find_map(sized)?;
    let bytes = if size == "Max" { widest } else { size.parse::<u32>().ok().filter(|&bits| bits >= 64)? / 8 };
    let lane = if kind == "Shuffle" { lane.as_integer() } else { lane };
    Some((Lanes { lane, count: (bytes / lane.bytes()) as u8 }, kind == "Mask"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_both_releases_give_their_lanes() {
        let lanes = |lane, count| Lanes { lane, count };
        assert_eq!(parse("FloatVector256", 32), Some((lanes(Lane::F32, 8), false)));
        assert_eq!(parse("Byte64Vector$Byte64Mask", 32), Some((lanes(Lane::I8, 8), true)));
        assert_eq!(parse("DoubleVectorMax$DoubleShuffleMax", 16), Some((lanes(Lane::I64, 2), false)));
        for other in ["FloatVector", "Float16Vector", "Float16Vector128", "IntVector$IntSpecies", "VectorShape"] {
            assert_eq!(parse(other, 32), None, "{other}");
        }
    }
}
