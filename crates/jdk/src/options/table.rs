//! Every option and `-XX:` flag that the VM knows, and what it does.

use super::{Options, parse_size};

pub enum Action {
    /// The name is the whole option. For the other kinds it is a prefix, and the rest is the value.
    Plain(fn(&mut Options)),
    /// The error is what is wrong with the option.
    Suffixed(fn(&mut Options, &[u8]) -> Result<(), &'static str>),
    /// The value goes to the library in this property.
    Property(&'static str),
    /// The same, with the number of earlier such options after the name.
    NumberedProperty(&'static str),
    /// Tunes a part of HotSpot that has no counterpart here.
    Ignored,
    /// Asks for something that is missing here.
    Unsupported,
}

pub enum Setting {
    /// `-XX:+Name` or `-XX:-Name`.
    Switch(fn(&mut Options, bool)),
    /// `-XX:Name=value`. A bad value gives `None`.
    Value(fn(&mut Options, &str) -> Option<()>),
    /// As [`Action::Ignored`].
    Ignored,
}

/// The first match counts.
pub static OPTIONS: &[(&str, Action)] = {
    use Action::*;
    &[
        ("-D", Suffixed(define)),
        ("--enable-preview", Plain(|options| options.preview = true)),
        ("--add-modules=", NumberedProperty("jdk.module.addmods")),
        ("--add-opens=", NumberedProperty("jdk.module.addopens")),
        ("--add-exports=", NumberedProperty("jdk.module.addexports")),
        ("--add-reads=", NumberedProperty("jdk.module.addreads")),
        ("--patch-module=", Suffixed(patch_module)),
        ("--enable-native-access=", NumberedProperty("jdk.module.enable.native.access")),
        ("--enable-final-field-mutation=", NumberedProperty("jdk.module.enable.final.field.mutation")),
        ("--module-path=", Property("jdk.module.path")),
        ("--upgrade-module-path=", Property("jdk.module.upgrade.path")),
        ("--limit-modules=", Property("jdk.module.limitmods")),
        ("--illegal-native-access=", Property("jdk.module.illegal.native.access")),
        ("--illegal-final-field-mutation=", Property("jdk.module.illegal.final.field.mutation")),
        ("--sun-misc-unsafe-memory-access=", Property("sun.misc.unsafe.memory.access")),
        ("-esa", Plain(|options| options.assertions.in_system_classes = true)),
        ("-enablesystemassertions", Plain(|options| options.assertions.in_system_classes = true)),
        ("-dsa", Plain(|options| options.assertions.in_system_classes = false)),
        ("-disablesystemassertions", Plain(|options| options.assertions.in_system_classes = false)),
        ("-ea", Suffixed(|options, target| options.assertions.set(target, true))),
        ("-enableassertions", Suffixed(|options, target| options.assertions.set(target, true))),
        ("-da", Suffixed(|options, target| options.assertions.set(target, false))),
        ("-disableassertions", Suffixed(|options, target| options.assertions.set(target, false))),
        ("-Xmx", Suffixed(|options, size| set_size(&mut options.max_heap, size).ok_or("Invalid maximum heap size"))),
        (
            "-Xms",
            Suffixed(|options, size| set_size(&mut options.initial_heap, size).ok_or("Invalid initial heap size")),
        ),
        (
            "-Xmn",
            Suffixed(|options, size| {
                set_size(&mut options.young_size, size).ok_or("Invalid initial young generation size")
            }),
        ),
        (
            "-Xss",
            Suffixed(|options, size| {
                parse_size(size).map(|size| options.stack_size = size).ok_or("Invalid thread stack size")
            }),
        ),
        ("-Xint", Plain(|options| options.jit.enabled = false)),
        ("-Xmixed", Plain(|options| options.jit.enabled = true)),
        ("-Xbatch", Plain(|options| options.jit.in_background = false)),
        ("-Xrs", Plain(|options| options.handles_shutdown_signals = false)),
        ("-Xverify:none", Plain(|options| options.verify_classes = false)),
        ("-Xverify:remote", Plain(|options| options.verify_classes = true)),
        ("-verbose", Plain(|options| options.log_class_loading = true)),
        ("-verbose:class", Plain(|options| options.log_class_loading = true)),
        ("-verbose:gc", Plain(|options| options.log_collections = true)),
        ("-Xlog:gc", Plain(|options| options.log_collections = true)),
        ("-Xlog:disable", Plain(|options| (options.log_collections, options.log_class_loading) = (false, false))),
        ("-Xshare:", Ignored),
        ("-Xnoclassgc", Ignored),
        ("-Xlog", Unsupported),
        ("-Xbootclasspath/a:", Suffixed(append_boot_path)),
        ("-Xbootclasspath", Unsupported),
        ("-javaagent:", Suffixed(add_agent)),
        ("-agentlib:", Unsupported),
        ("-agentpath:", Unsupported),
    ]
};

pub static FLAGS: &[(&str, Setting)] = {
    use Setting::*;
    &[
        ("IgnoreUnrecognizedVMOptions", Switch(|options, on| options.ignore_unrecognized = on)),
        ("MaxHeapSize", Value(|options, size| set_size(&mut options.max_heap, size.as_bytes()))),
        ("InitialHeapSize", Value(|options, size| set_size(&mut options.initial_heap, size.as_bytes()))),
        (
            "MaxRAMPercentage",
            Value(|options, text| {
                let percentage = text.parse().ok().filter(|percentage| (0.0..=100.0).contains(percentage));
                percentage.map(|percentage| options.max_heap_percentage = percentage)
            }),
        ),
        (
            "MaxDirectMemorySize",
            Value(|options, size| {
                let bytes = parse_size(size.as_bytes());
                bytes.map(|bytes| options.set_property("sun.nio.MaxDirectMemorySize", bytes.to_string().as_bytes()))
            }),
        ),
        (
            "ActiveProcessorCount",
            Value(|options, count| count.parse().ok().map(|count| options.active_processors = Some(count))),
        ),
        ("ExitOnOutOfMemoryError", Switch(|options, on| options.exit_on_out_of_memory = on)),
        ("DisableExplicitGC", Switch(|options, on| options.explicit_collections = !on)),
        ("ShowCodeDetailsInExceptionMessages", Switch(|options, on| options.detailed_null_messages = on)),
        ("UseCompactObjectHeaders", Switch(|options, on| options.compact_headers = on)),
        ("UseCompressedClassPointers", Switch(|options, on| options.narrow_classes = on)),
        ("UseCompressedOops", Switch(|options, on| options.narrow_references = on)),
        ("VerifyHeap", Switch(|options, on| options.verify_heap = on)),
        (
            "CollectEvery",
            Value(|options, refills| refills.parse().ok().map(|refills| options.collection_interval = Some(refills))),
        ),
        ("ValueTypePassFieldsAsArgs", Switch(|options, on| options.jit.pass_fields = on)),
        ("ValueTypeReturnedAsFields", Switch(|options, on| options.jit.return_fields = on)),
        ("BackgroundCompilation", Switch(|options, on| options.jit.in_background = on)),
        ("UseOnStackReplacement", Switch(|options, on| options.jit.on_stack_replacement = on)),
        ("TieredCompilation", Switch(|options, on| options.jit.has_quick_tier = on)),
        ("PrintCompilation", Switch(|options, on| options.jit.print_compilation = on)),
        ("VerifyGraphs", Switch(|options, on| options.jit.verify_graphs = on)),
        ("DeoptimizeAtCollections", Switch(|options, on| options.jit.deoptimize_at_collections = on)),
        ("PerfMap", Switch(|options, on| options.jit.perf_map = on)),
        ("CompileThreshold", Value(|options, calls| calls.parse().ok().map(|calls| options.jit.threshold = calls))),
        (
            "MaxCompilations",
            Value(|options, count| count.parse().ok().map(|count| options.jit.max_compilations = count)),
        ),
        ("CompileCommand", Value(|options, command| options.jit.add_command(command).then_some(()))),
        ("DisablePass", Value(|options, name| options.jit.disable_pass(name).then_some(()))),
        ("AlwaysPreTouch", Ignored),
        ("AutoCreateSharedArchive", Ignored),
        ("CICompilerCount", Ignored),
        ("ConcGCThreads", Ignored),
        ("DisableAttachMechanism", Ignored),
        ("EnableDynamicAgentLoading", Ignored),
        ("ExplicitGCInvokesConcurrent", Ignored),
        ("HeapDumpOnOutOfMemoryError", Ignored),
        ("HeapDumpPath", Ignored),
        ("InitialRAMPercentage", Ignored),
        ("MaxGCPauseMillis", Ignored),
        ("MaxMetaspaceSize", Ignored),
        ("MetaspaceSize", Ignored),
        ("NewRatio", Ignored),
        ("OmitStackTraceInFastThrow", Ignored),
        ("ParallelGCThreads", Ignored),
        ("ReservedCodeCacheSize", Ignored),
        ("SharedArchiveFile", Ignored),
        ("SoftRefLRUPolicyMSPerMB", Ignored),
        ("SurvivorRatio", Ignored),
        ("TieredStopAtLevel", Ignored),
        ("UnlockDiagnosticVMOptions", Ignored),
        ("UnlockExperimentalVMOptions", Ignored),
        ("UseG1GC", Ignored),
        ("UseParallelGC", Ignored),
        ("UsePerfData", Ignored),
        ("UseSerialGC", Ignored),
        ("UseShenandoahGC", Ignored),
        ("UseStringDeduplication", Ignored),
        ("UseZGC", Ignored),
    ]
};

fn define(options: &mut Options, definition: &[u8]) -> Result<(), &'static str> {
    let mut parts = definition.splitn(2, |&byte| byte == b'=').map(<[u8]>::to_vec);
    options.properties.push((parts.next().unwrap_or_default(), parts.next().unwrap_or_default()));
    Ok(())
}

fn patch_module(options: &mut Options, patch: &[u8]) -> Result<(), &'static str> {
    let equals = patch.iter().position(|&byte| byte == b'=').ok_or("Missing '=' after module name")?;
    options.extend_boot_path(Some(&patch[..equals]), &patch[equals + 1..]);
    options.add_numbered_property("jdk.module.patch", patch);
    Ok(())
}

fn append_boot_path(options: &mut Options, paths: &[u8]) -> Result<(), &'static str> {
    options.extend_boot_path(None, paths);
    let all = options.boot_path.iter().filter(|(module, _)| module.is_none()).map(|(_, path)| path);
    let all = std::env::join_paths(all).map_err(|_| "Invalid boot class path")?;
    options.set_property("jdk.boot.class.path.append", all.as_encoded_bytes());
    Ok(())
}

fn add_agent(options: &mut Options, agent: &[u8]) -> Result<(), &'static str> {
    options.agents.push(agent.into());
    options.add_numbered_property("jdk.module.addmods", b"java.instrument");
    Ok(())
}

fn set_size(setting: &mut Option<usize>, text: &[u8]) -> Option<()> {
    parse_size(text).map(|size| *setting = Some(size))
}
