//! `-XX:CompileCommand` and its file: a verb, a pattern of methods and, for some verbs, a value.
//!
//! HotSpot's verbs that have no counterpart here are accepted, and do nothing.

use std::path::Path;

use jit::{Config, MethodFilter};

use super::{help, hotspot};

const SEPARATORS: [char; 3] = [',', ' ', '\t'];

fn filter<'a>(config: &'a mut Config, verb: &str) -> Option<&'a mut MethodFilter> {
    Some(match verb {
        "compileonly" => &mut config.compile_only,
        "exclude" => &mut config.exclude,
        "blackhole" => &mut config.blackhole,
        "dontinline" => &mut config.dont_inline,
        "inline" => &mut config.inline,
        "fail" => &mut config.fail,
        "print" => &mut config.print_graphs,
        _ => return None,
    })
}

/// Takes a command such as `dontinline,com.example.Shape::area`. The error is what is wrong with it.
pub fn apply(config: &mut Config, command: &str) -> Result<(), String> {
    let mut words = command.split(SEPARATORS).filter(|word| !word.is_empty()).peekable();
    let verb = words.next().unwrap_or("quiet").to_ascii_lowercase();
    config.is_quiet |= verb == "quiet" && !command.is_empty();
    if ["quiet", "help"].contains(&verb.as_str()) {
        return Ok(());
    }
    if verb != "option" && filter(config, &verb).is_none() && !hotspot::compile_commands().any(|known| known == verb) {
        return Err(format!("Unrecognized option '{verb}'{}", help::suggest(&verb, hotspot::compile_commands())));
    }

    let first = words.next().ok_or("Method pattern missing from command")?;
    let (first, attached) = first.split_at(first.find('(').unwrap_or(first.len()));
    let (class, name) = first
        .split_once("::")
        .or_else(|| first.rsplit_once('.'))
        .or_else(|| Some((first, words.next()?)))
        .or_else(|| first.ends_with('*').then_some((first, "*")))
        .filter(|(class, name)| !class.is_empty() && !name.is_empty())
        .ok_or("Could not parse method pattern")?;
    let (name, attached) = name.find('(').map_or((name, attached), |at| name.split_at(at));
    let descriptor = words.next_if(|word| word.starts_with('(')).unwrap_or(attached).replace('.', "/") + "*";

    // The old form `option,PATTERN,VERB,VERB` has its verbs last.
    let verbs = match verb.as_str() {
        "option" => words.map(str::to_ascii_lowercase).collect(),
        _ if words.next().is_some_and(|value| value.eq_ignore_ascii_case("false")) => Vec::new(),
        _ => vec![verb],
    };
    for verb in verbs {
        // JMH uses black holes only if the VM confirms the command, as HotSpot confirms each.
        if verb == "blackhole" && !config.is_quiet {
            os::outln!("CompileCommand: blackhole {class}.{name} bool blackhole = true");
        }
        filter(config, &verb).into_iter().for_each(|filter| filter.add(&class.replace('/', "."), name, &descriptor));
    }
    Ok(())
}

/// Takes a command from each line of the text of a file.
pub fn apply_lines(config: &mut Config, file: &Path, text: &[u8]) -> Result<(), String> {
    config.has_command_file = true;
    for (line, number) in String::from_utf8_lossy(text).lines().zip(1..) {
        let command = line.split('#').next().unwrap_or_default().trim();
        apply(config, command).map_err(|why| format!("{}:{number}: bad command '{command}': {why}", file.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excluded_by(command: &str) -> MethodFilter {
        let mut config = Config::default();
        apply(&mut config, command).unwrap();
        config.exclude
    }

    fn filter_of(class: &str, name: &str, descriptor: &str) -> MethodFilter {
        let mut filter = MethodFilter::default();
        filter.add(class, name, descriptor);
        filter
    }

    #[test]
    fn every_form_of_pattern_means_the_same() {
        for command in
            ["exclude,a.B::m", "Exclude a/B.m", "exclude a/B m", "exclude,a/B,m,true", "option,a.B::m,exclude"]
        {
            assert_eq!(excluded_by(command), filter_of("a.B", "m", "*"), "{command}");
        }
        for command in
            ["exclude,a.B::m(Lc.D;)", "exclude a/B.m (Lc/D;)", "exclude,a/B.m,(Lc/D;),1000", "exclude a/B m(Lc/D;)"]
        {
            assert_eq!(excluded_by(command), filter_of("a.B", "m", "(Lc/D;)*"), "{command}");
        }
    }

    #[test]
    fn other_verbs_and_false_exclude_nothing() {
        for command in ["exclude,a.B::m,false", "inline,a.B::m", "MemLimit,*.*,1g", "option,a.B::m,intx,MaxNodeLimit,9"]
        {
            assert_eq!(excluded_by(command), MethodFilter::default(), "{command}");
        }
    }

    #[test]
    fn a_bad_command_is_named() {
        let error = |command| apply(&mut Config::default(), command).unwrap_err();
        assert_eq!(error("exclud,A::b"), "Unrecognized option 'exclud'\nDid you mean 'exclude'?");
        assert_eq!(error("exclude"), "Method pattern missing from command");
        assert_eq!(error("exclude,A"), "Could not parse method pattern");
    }
}
