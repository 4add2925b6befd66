//! The example runs on both releases, with the VM on the process's first thread and no launcher.

use std::process::Command;

use anyhow::Result;

#[test]
fn a_rust_program_embeds_the_vm() -> Result<()> {
    for release in ["25", "28"] {
        let home = xtask::home_under_test(&xtask::jdk(release.parse::<homes::Release>()?)?)?;
        let output = xtask::java::execute(Command::new(env!("CARGO_BIN_EXE_embedding")).env("JAVA_HOME", home))?;
        assert_eq!(
            output.success()?,
            "running on Flatwhite 64-Bit VM for OpenJDK\n2^100 is 1267650600228229401496703205376\n\
             2^-1 throws java.lang.ArithmeticException: Negative exponent\n"
        );
    }
    Ok(())
}
