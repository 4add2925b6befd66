//! A host in C gets the VM's output, its exit and its abort through JNI's hooks, and keeps its own faults, as on HotSpot.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

#[test]
fn hooks_and_earlier_handlers_are_called() -> Result<()> {
    let jdk = xtask::jdk(homes::Release::NEWEST)?;
    let host = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host");
    let includes = ["include", "include/linux"].map(|folder| format!("-I{}", jdk.home.join(folder).display()));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/host.c");
    xtask::run(Command::new("cc").args(includes).arg(source).arg("-ldl").arg("-o").arg(&host))?;

    for home in [xtask::home_under_test(&jdk)?, jdk.home] {
        for (arguments, code, parts) in [
            (&["exit", "-XX:+PrintFlagsFinal"][..], 7, &["[[Global flags]", "exit hook 7\n"][..]),
            (&["fault"], 7, &["own page 1, masked 1\nread 0\n"]),
            (&["fatal"], 9, &["[FATAL ERROR in native method: on purpose", "abort hook\n"]),
            (&["exit", "-Xmx1k"], 9, &["Too small maximum heap", "abort hook\n"]),
            (&["exit", "-XX:+Nonsense"], 2, &["[Unrecognized VM option 'Nonsense'\n]"]),
        ] {
            let outcome =
                xtask::java::execute(Command::new(&host).arg(home.join("lib/server/libjvm.so")).args(arguments))?;
            let is_right =
                outcome.status.code() == Some(code) && parts.iter().all(|part| outcome.stdout.contains(part));
            assert!(is_right && outcome.stderr.is_empty(), "{} {arguments:?}: {outcome:?}", home.display());
        }
    }
    Ok(())
}
