//! `-ea`, `-da`, `-esa` and `-dsa`.

/// Each list is in the order of the command line, and a later entry wins. Names have dots.
#[derive(Default)]
pub struct Assertions {
    pub classes: Vec<(String, bool)>,
    pub packages: Vec<(String, bool)>,
    pub by_default: bool,
    pub in_system_classes: bool,
}

impl Assertions {
    /// `target` is what follows the option's name: nothing, `:class` or `:package...`.
    pub(super) fn set(&mut self, target: &[u8], enabled: bool) -> Result<(), &'static str> {
        if target.is_empty() {
            self.by_default = enabled;
            return Ok(());
        }
        let target = String::from_utf8_lossy(target.strip_prefix(b":").ok_or("Unrecognized option")?);
        match target.strip_suffix("...") {
            Some(package) => self.packages.push((package.into(), enabled)),
            None => self.classes.push((target.into(), enabled)),
        }
        Ok(())
    }

    /// A rule for the class comes first, then one for the nearest enclosing package.
    pub fn are_enabled(&self, class: &str, is_system_class: bool) -> bool {
        let rule = |rules: &[(String, bool)], name: &str| rules.iter().rfind(|rule| rule.0 == name).map(|rule| rule.1);
        let package = class.rsplit_once('.').map_or("", |(package, _)| package);
        let mut packages = std::iter::successors(Some(package), |package| Some(package.rsplit_once('.')?.0));
        rule(&self.classes, class)
            .or_else(|| packages.find_map(|package| rule(&self.packages, package)))
            .unwrap_or(if is_system_class { self.in_system_classes } else { self.by_default })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_rule_wins() {
        let mut assertions = Assertions::default();
        for (target, enabled) in [(":a...", true), (":a.b...", false), (":a.b.C", true), (":...", true)] {
            assertions.set(target.as_bytes(), enabled).unwrap();
        }
        let enabled = ["a.X", "a.c.X", "a.b.X", "a.b.C", "X", "z.X"].map(|class| assertions.are_enabled(class, false));
        assert_eq!(enabled, [true, true, false, true, true, false]);
    }
}
