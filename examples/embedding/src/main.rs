//! Starts the VM of `JAVA_HOME` in this process through the `jni` crate, and calls Java from two threads.
//!
//! ```sh
//! JAVA_HOME=$(cargo xtask home 28) cargo run -p embedding
//! ```

use anyhow::Result;
use jni::objects::{JObject, JString};
use jni::{InitArgsBuilder, JNIEnv, JavaVM};

fn main() -> Result<()> {
    let vm = JavaVM::new(InitArgsBuilder::new().option("-Xmx64m").build()?)?;
    let mut env = vm.attach_current_thread()?;

    let key = env.new_string("java.vm.name")?;
    let descriptor = "(Ljava/lang/String;)Ljava/lang/String;";
    let name = env.call_static_method("java/lang/System", "getProperty", descriptor, &[(&key).into()])?.l()?;
    println!("running on {}", to_text(&mut env, &name)?);

    let power = std::thread::scope(|scope| scope.spawn(|| power_of_two(&mut *vm.attach_current_thread()?, 100)).join());
    println!("2^100 is {}", power.expect("the thread does not panic")?);

    if power_of_two(&mut env, -1).is_err() {
        let exception = env.exception_occurred()?;
        env.exception_clear()?;
        println!("2^-1 throws {}", to_text(&mut env, &exception)?);
    }
    Ok(())
}

fn power_of_two(env: &mut JNIEnv, exponent: i32) -> Result<String> {
    let two = env.get_static_field("java/math/BigInteger", "TWO", "Ljava/math/BigInteger;")?.l()?;
    let power = env.call_method(two, "pow", "(I)Ljava/math/BigInteger;", &[exponent.into()])?.l()?;
    to_text(env, &power)
}

fn to_text(env: &mut JNIEnv, object: &JObject) -> Result<String> {
    let text = JString::from(env.call_method(object, "toString", "()Ljava/lang/String;", &[])?.l()?);
    Ok(env.get_string(&text)?.into())
}
