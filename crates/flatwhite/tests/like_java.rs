//! The command on the real VM, with the stock `java` as the judge of what it prints and how it exits.

use std::path::{Path, PathBuf};
use std::{fs, process::Command};

use homes::{Jdk, Release};
use tempfile::TempDir;
use xtask::java::{self, Outcome};

/// A working folder that holds `Probe.java` and `Probe.class`. Its name, and so the home's, has a space and accents.
struct Setting {
    folder: TempDir,
    jdk: Jdk,
}

impl Setting {
    fn new() -> Self {
        Self::on(Release::NEWEST)
    }

    fn on(release: Release) -> Self {
        let folder = tempfile::Builder::new().prefix("crème brûlée ").tempdir().unwrap();
        let setting = Self { folder, jdk: xtask::jdk(release).unwrap() };
        setting.add("Probe");
        setting
    }

    /// Copies a source file from beside this one into the folder, with its class.
    fn add(&self, name: &str) {
        let [source, class] = ["java", "class"].map(|extension| format!("{name}.{extension}"));
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(&source);
        fs::copy(&original, self.path(&source)).unwrap();
        let classes = java::compile(&self.jdk, &[original], &[]).unwrap();
        fs::copy(classes.join(&class), self.path(&class)).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Outcome {
        let mut command = Command::new(program.as_ref());
        command.env("FLATWHITE_LIBRARY", xtask::library_under_test().unwrap());
        command.env("FLATWHITE_JDK", &self.jdk.home).env("FLATWHITE_CACHE", self.path("cache"));
        java::execute(command.current_dir(&self.folder).args(arguments)).unwrap()
    }

    fn flatwhite(&self, arguments: &[&str]) -> Outcome {
        self.run(env!("CARGO_BIN_EXE_flatwhite"), arguments)
    }

    /// Both VMs exit with `code` and print the same, which includes `text`.
    #[track_caller]
    fn agree(&self, arguments: &[&str], code: i32, text: &str) {
        self.agree_for(usize::MAX, arguments, code, text);
    }

    /// Compares only the first `lines` lines of each stream.
    #[track_caller]
    fn agree_for(&self, lines: usize, arguments: &[&str], code: i32, text: &str) {
        let [stock, ours] = [self.run(self.jdk.tool("java"), arguments), self.flatwhite(arguments)].map(|outcome| {
            let heads =
                [outcome.stdout, outcome.stderr].map(|all| all.split_inclusive('\n').take(lines).collect::<String>());
            (outcome.status.code(), heads)
        });
        assert_eq!(ours, stock, "{arguments:?}");
        assert!(ours.0 == Some(code) && ours.1.concat().contains(text), "{arguments:?}: {ours:?}");
    }

    fn jar(&self, name: &str) {
        self.run(self.jdk.tool("jar"), &["-cfe", name, "Probe", "Probe.class"]).success().unwrap();
    }
}

#[test]
fn linked_images_hold_flatwhite_with_their_options_and_may_be_compressed() {
    let setting = Setting::new();
    let home = setting.flatwhite(&["--print-home"]).success().unwrap();
    // The stock `jlink` starts sooner than a debug VM, and takes the VM from the same place.
    let modules = format!("--module-path={}/jmods", home.trim_end());
    for (image, compression) in [("zipped", "--compress=zip-1"), ("shared", "--compress=1")] {
        let linking =
            [&*modules, "--add-modules=java.base", "--add-options=-Dlinked=yes", compression, "--output", image];
        setting
            .run(setting.jdk.tool("jlink"), &[&["-J-XX:TieredStopAtLevel=1"], &linking[..]].concat())
            .success()
            .unwrap();
        java::assert_flatwhite(&setting.path(image)).unwrap();
        let outcome = setting.run(setting.path(image).join("bin/java"), &["Probe", "property", "linked"]);
        assert_eq!(outcome.success().unwrap(), "yes\n");
    }
}

#[test]
fn linked_images_of_one_size_and_time_share_a_cache_and_their_libraries_are_checked() {
    let setting = Setting::new();
    let home = setting.flatwhite(&["--print-home"]).success().unwrap();
    let write = |name: &str, text: &str| fs::write(setting.path(name), text).unwrap();
    let tool = |name: &str, arguments: &[&str]| {
        let arguments = [&["-J-XX:TieredStopAtLevel=1"], arguments].concat();
        setting.run(setting.jdk.tool(name), &arguments).success().unwrap()
    };
    write("module-info.java", "module app {}");
    write(
        "Main.java",
        "package app; public class Main extends Base { void method() {} static void main() {} } class Base { void method() {} }",
    );
    write("Base.java", "package app; class Base { final void method() {} }");
    let modules = format!("--module-path={}/jmods:classes", home.trim_end());
    let images = ["1", "2"].map(|version| {
        tool("javac", &["--module-version", version, "-d", "classes", "module-info.java", "Main.java"]);
        tool("javac", &["-d", "classes", "Base.java"]);
        tool("jlink", &[&modules, "--add-modules=app", "--output", version]);
        let image = fs::File::open(setting.path(version).join("lib/modules")).unwrap();
        image.set_modified(std::time::UNIX_EPOCH).unwrap();
        (version, image.metadata().unwrap().len())
    });
    assert_eq!(images[0].1, images[1].1);
    for (version, _) in images {
        let java = setting.path(version).join("bin/java");
        let outcome = setting.run(&java, &["--add-modules=app", "Probe", "version", "app"]);
        assert_eq!(outcome.success().unwrap(), format!("app@{version}\n"));
        let outcome = setting.run(&java, &["-m", "app/app.Main"]);
        assert!(outcome.stderr.contains("IncompatibleClassChangeError"), "{outcome:?}");
    }
}

#[test]
fn the_trial_of_a_new_jdk_passes_on_flatwhite_alone() {
    let setting = Setting::new();
    let source = xtask::workspace().join("crates/homes/src/install/Trial.java");
    let classes = java::compile(&setting.jdk, &[source], &[]).unwrap();
    let arguments = ["-cp", classes.to_str().unwrap(), "Trial"];
    setting.flatwhite(&arguments).success().unwrap();
    assert!(setting.run(setting.jdk.tool("java"), &arguments).stderr.contains("Choosing the VM did not work"));
}

#[test]
fn the_version_and_the_printed_home_are_flatwhite() {
    for release in Release::ALL {
        let setting = Setting::on(release);
        let version = setting.flatwhite(&["-version"]);
        let names_both =
            version.stderr.contains("Flatwhite") && version.stderr.contains(&format!("version \"{release}"));
        assert!(version.status.success() && names_both, "{version:?}");

        let printed = setting.flatwhite(&["--print-home"]).success().unwrap();
        let home = Path::new(printed.trim_end());
        java::assert_flatwhite(home).unwrap();
        assert_eq!(setting.flatwhite(&["Probe", "property", "java.home"]).success().unwrap(), printed);
        let listing = setting.run(home.join("bin/javap"), &["Probe.class"]).success().unwrap();
        assert!(listing.contains("static int recurse();"), "{listing}");
    }
}

#[test]
fn a_class_a_jar_or_a_source_file_is_launched() {
    let setting = Setting::new();
    setting.jar("my äpp.jar");
    let echo = ["echo", "", "two words", "ünï€ode"];
    for launch in [&["Probe"][..], &["-jar", "my äpp.jar"], &["-cp", "absent:my äpp.jar", "Probe"], &["Probe.java"]] {
        setting.agree(&[launch, &echo].concat(), 0, "[, two words, ünï€ode]");
    }
}

#[test]
fn options_come_from_the_line_and_from_argument_files() {
    let setting = Setting::new();
    fs::write(setting.path("mes options"), "# A comment\n-Xmx64m \"-Dgreeting=très bien\"\nProbe property").unwrap();
    setting.agree(&["@mes options", "greeting"], 0, "très bien");
    fs::write(setting.path("réglages de la VM"), "-Xmx64m\r\n'-Dgreeting=très bien'\r\n").unwrap();
    setting.agree(&["-XX:VMOptionsFile=réglages de la VM", "Probe", "property", "greeting"], 0, "très bien");
    setting.agree(&["-Dtwice=1", "-Dtwice=a=b", "Probe", "property", "twice"], 0, "a=b");
    setting.agree(&["-ea", "Probe", "assert"], 1, "AssertionError: enabled");
    setting.agree(&["-ea", "-da:Probe", "Probe", "assert"], 0, "");
    setting.agree(&["@absent"], 1, "could not open `absent'");
}

#[test]
fn agents_and_the_boot_class_path_change_what_is_loaded() {
    let setting = Setting::new();
    setting.add("Agent");
    fs::write(setting.path("manifest"), "Premain-Class: Agent\n").unwrap();
    setting.run(setting.jdk.tool("jar"), &["-cfm", "agent.jar", "manifest", "Agent.class"]).success().unwrap();
    setting.agree(&["-javaagent:agent.jar=line", "Probe", "exit"], 42, "line");
    setting.jar("boot.jar");
    setting.agree(&["-Xbootclasspath/a:boot.jar", "-cp", "absent", "Probe", "echo", "found"], 0, "[found]");
}

#[test]
fn a_program_ends_in_every_way() {
    let setting = Setting::new();
    setting.agree(&["Probe", "exit"], 42, "hook");
    setting.agree(&["Probe", "throw"], 1, "Caused by: java.lang.ArithmeticException");
    setting.agree(&["Probe", "outlive"], 0, "after main");
    setting.agree(&["Probe", "terminate"], 143, "hook");
}

#[test]
fn an_exhausted_heap_or_stack_is_an_error() {
    let setting = Setting::new();
    setting.agree(&["Probe", "recurse"], 1, "java.lang.StackOverflowError");
    setting.agree_for(1, &["-Xmx16m", "Probe", "hoard"], 1, "java.lang.OutOfMemoryError: Java heap space");
    setting.agree(&["-Xmx16m", "-XX:+ExitOnOutOfMemoryError", "Probe", "hoard"], 3, "Terminating due to");
}

#[test]
fn a_missing_main_class_is_reported() {
    let setting = Setting::new();
    setting.agree(&["Absent"], 1, "Could not find or load main class Absent");
    setting.agree(&["java.lang.String"], 1, "Main method not found");
    fs::rename(setting.path("Probe.class"), setting.path("Renamed.class")).unwrap();
    setting.agree(&["Renamed"], 1, "wrong name");
}

#[test]
fn a_damaged_class_file_is_reported() {
    Release::ALL.map(Setting::on).iter().for_each(damage_the_class_file);
}

fn damage_the_class_file(setting: &Setting) {
    let good = fs::read(setting.path("Probe.class")).unwrap();
    let with = |offset: usize, byte: u8| [&good[..offset], &[byte], &good[offset + 1..]].concat();
    // The end of `recurse` is `iconst_1`, `iadd`, `ireturn`.
    let constant = good.windows(3).position(|code| code == [0x04, 0x60, 0xAC]).unwrap();
    let cases = [
        (good[..good.len() / 2].to_vec(), "ClassFormatError: Truncated class file"),
        (with(0, 0), "ClassFormatError: Incompatible magic value"),
        (with(7, 99), "UnsupportedClassVersionError"),
        ([&good[..4], &[0xFF, 0xFF], &good[6..]].concat(), "Preview features are not enabled"),
        (with(constant, 0x01), "VerifyError: Bad type on operand stack"),
    ];
    for (bytes, error) in cases {
        fs::write(setting.path("Probe.class"), bytes).unwrap();
        setting.agree_for(5, &["Probe"], 1, error);
    }
}

#[test]
fn a_damaged_jar_is_reported() {
    let setting = Setting::new();
    setting.agree(&["-jar", "app.jar"], 1, "Unable to access jarfile");
    setting.jar("app.jar");
    let mut bytes = fs::read(setting.path("app.jar")).unwrap();
    let middle = bytes.len() / 2;
    fs::write(setting.path("cut.jar"), &bytes[..middle]).unwrap();
    setting.agree(&["-jar", "cut.jar"], 1, "jarfile cut.jar");
    bytes[middle..middle + 200].fill(0xFF);
    fs::write(setting.path("app.jar"), bytes).unwrap();
    setting.agree(&["-jar", "app.jar"], 1, "main class Probe");
}

#[test]
fn a_bad_option_is_reported() {
    let setting = Setting::new();
    setting.agree(&["--nonsense", "Probe"], 1, "Unrecognized option: --nonsense");
    setting.agree(&["-Xnonsense", "Probe"], 1, "Unrecognized option: -Xnonsense");
    setting.agree(&["-XX:+Nonsense", "Probe"], 1, "Unrecognized VM option 'Nonsense'");
    setting.agree(&["-Xmxlots", "Probe"], 1, "Invalid maximum heap size: -Xmxlots");
    setting.agree(&["-Xssdeep", "Probe"], 1, "Invalid thread stack size: -Xssdeep");
    setting.agree(&["-Xmx1k", "Probe"], 1, "Too small maximum heap");
    setting.agree(&["-Xms64m", "-Xmx32m", "Probe"], 1, "Initial heap size set to a larger value");
    setting.agree(&["--add-modules=absent", "Probe"], 1, "Module absent not found");
}

#[test]
fn the_example_draws_what_it_draws_on_hotspot() {
    let setting = Setting::new();
    let source = xtask::workspace().join("examples/RayTracer.java");
    let arguments = |picture| ["--enable-preview", source.to_str().unwrap(), picture, "96", "4"];
    let report = setting.flatwhite(&arguments("ours.png")).success().unwrap();
    assert!(report.contains("96 x 54 pixels") && report.contains("Flatwhite"), "{report}");
    setting.run(setting.jdk.tool("java"), &arguments("stock.png")).success().unwrap();
    let [ours, stock] = ["ours.png", "stock.png"].map(|picture| fs::read(setting.path(picture)).unwrap());
    assert!(ours == stock && ours.len() > 5000, "the pictures differ, or are blank");
}
