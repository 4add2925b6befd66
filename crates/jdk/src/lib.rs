//! `libjvm.so`: what the JDK's launcher, native libraries and classes ask of a VM. It never knows a frame's layout or
//! where an object's header keeps its bits.
//!
//! The modules form layers, and each uses only those in the rows above its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `c_abi`, `home`, `private_files` | The C calling convention; the JDK's folder and release; files for the user alone |
//! | `reflection`, `attaching`, `thread_dump` | The class library's objects for members and threads |
//! | `options`, `hooks`, `boot_path` | What the user or an embedding program has asked for |
//! | `library` | The open JDK, which `jdk()` returns: home, options and boot classes |
//! | `heap_dump`, `properties`, `start_cache`, `explanation` | Services that need the open JDK |
//! | `crash`, `perf_data` | The report of a crash; the counters that `jstat` reads |
//! | `jni` | The functions of `JNIEnv`, and calls of native methods that are written in C |
//! | `jvm` | The `JVM_*` functions that the JDK's native libraries import |
//! | `jvmti`, `management`, `recorder` | The tool interface; the JMX agent and notifications; flight recordings |
//! | `builtins`, `agents` | Native methods that are written in Rust; loading agents |
//! | `commands` | The diagnostic commands of `jcmd` |
//! | `attach` | Listening for tools |
//! | `callbacks` | What the runtime asks of all these |
//! | `boot` | Starting and shutting down |
//! | `invocation` | `JNI_CreateJavaVM` and the rest of the invocation interface |

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod attach;
mod attaching;
mod boot;
mod boot_path;
mod builtins;
mod c_abi;
mod callbacks;
mod commands;
mod crash;
mod explanation;
mod heap_dump;
mod home;
mod hooks;
mod invocation;
mod jni;
mod jvm;
mod jvmti;
mod library;
mod management;
mod options;
mod perf_data;
mod private_files;
mod properties;
mod recorder;
mod reflection;
mod start_cache;
mod thread_dump;

const PRODUCT: &str = "Flatwhite";
/// JMH and JOL look for the last word, and some libraries for the word size.
const VM_NAME: &str = "Flatwhite 64-Bit VM for OpenJDK";
const VM_VERSION: &str = env!("CARGO_PKG_VERSION");
