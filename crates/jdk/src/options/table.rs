//! Every option that the VM knows: its spellings, its help, and what it does. `docs/options.md` is made from this.

use std::num::NonZeroUsize;

use super::{Options, parse_size};

pub enum Action {
    Plain(fn(&mut Options)),
    /// The name is a prefix, and the rest is the value. The error is what is wrong with the option.
    Suffixed(fn(&mut Options, &[u8]) -> Result<(), &'static str>),
    /// The rest goes to the library in this property.
    Property(&'static str),
    /// The same, with the number of earlier such options after the property's name.
    NumberedProperty(&'static str),
    /// `-XX:+Name` or `-XX:-Name`.
    Switch(fn(&mut Options, bool)),
    /// `-XX:Name=value`. A bad value gives `None`.
    Value(fn(&mut Options, &str) -> Option<()>),
}

pub struct Entry {
    /// With spaces between them. In each, what follows the name is in angle or square brackets. A switch has the sign that
    /// changes its default.
    pub spellings: &'static str,
    pub help: &'static str,
    pub action: Action,
}

macro_rules! sections {
    ($($title:literal { $($spellings:literal: $help:literal => $action:expr;)* })*) => {{
        use Action::*;
        &[$(($title, &[$(Entry { spellings: $spellings, help: $help, action: $action }),*])),*]
    }};
}

pub static SECTIONS: &[(&str, &[Entry])] = sections! {
    "Programs" {
        "-D<name=value>": "Sets a system property" => Suffixed(define);
        "--enable-preview": "Allows preview features, value classes among them" => Plain(|it| it.preview = true);
        "-ea[:target] -enableassertions[:target]": "Enables assertions: all but the JDK's, a class's, or a `package...`'s"
            => Suffixed(|it, target| it.assertions.set(target, true));
        "-da[:target] -disableassertions[:target]": "Disables them"
            => Suffixed(|it, target| it.assertions.set(target, false));
        "-esa -enablesystemassertions": "Enables the JDK's assertions"
            => Plain(|it| it.assertions.in_system_classes = true);
        "-dsa -disablesystemassertions": "Disables them" => Plain(|it| it.assertions.in_system_classes = false);
        "-javaagent:<jar[=options]>": "Runs an agent" => Suffixed(add_agent);
        "-Xbootclasspath/a:<paths>": "Gives the boot loader more folders and jars" => Suffixed(append_boot_path);
        "-Xverify:none": "Verifies no bytecode" => Plain(|it| it.verify_classes = false);
        "-Xverify:remote -Xverify:all -Xverify": "Verifies the bytecode of every loader but the boot loader, as by default"
            => Plain(|it| it.verify_classes = true);
        "-Xshare:off": "Neither reads nor fills the start cache" => Plain(|it| it.uses_start_cache = false);
        "-Xshare:auto -Xshare:on": "Uses it, as by default" => Plain(|it| it.uses_start_cache = true);
        "-Xrs": "Leaves `SIGHUP`, `SIGINT`, `SIGTERM` and `SIGQUIT` alone"
            => Plain(|it| it.handles_shutdown_signals = false);
        "-XX:ActiveProcessorCount=<n>": "The processors to report, in place of the machine's or the container's"
            => Value(|it, count| count.parse().ok().map(|count| it.active_processors = Some(count)));
        "-XX:-ShowCodeDetailsInExceptionMessages": "A `NullPointerException` does not say what was null"
            => Switch(|it, on| it.detailed_null_messages = on);
        "-XX:AutoBoxCacheMax=<n>": "The largest `Integer` that is cached"
            => Value(|it, n| n.parse::<u32>().ok().map(|_| it.set_property("java.lang.Integer.IntegerCache.high", n.as_bytes())));
        "-XX:+IgnoreUnrecognizedVMOptions": "An unknown option is no error" => Switch(|it, on| it.ignore_unrecognized = on);
        "-XX:+PrintOptions": "Prints this page, and exits" => Switch(|it, on| it.prints_help = on);
    }
    "Modules" {
        "--module-path=<paths>": "Where the program's modules are" => Property("jdk.module.path");
        "--upgrade-module-path=<paths>": "Modules that replace the JDK's" => Property("jdk.module.upgrade.path");
        "--add-modules=<modules>": "More root modules" => NumberedProperty("jdk.module.addmods");
        "--limit-modules=<modules>": "The only modules that can be observed" => Property("jdk.module.limitmods");
        "--add-reads=<module=targets>": "Makes a module read others" => NumberedProperty("jdk.module.addreads");
        "--add-exports=<module/package=targets>": "Exports a package" => NumberedProperty("jdk.module.addexports");
        "--add-opens=<module/package=targets>": "Opens a package" => NumberedProperty("jdk.module.addopens");
        "--patch-module=<module=paths>": "Overrides a module's classes" => Suffixed(patch_module);
        "--enable-native-access=<modules>": "Lets modules use native code"
            => NumberedProperty("jdk.module.enable.native.access");
        "--illegal-native-access=<mode>": "What happens when others do" => Property("jdk.module.illegal.native.access");
        "--enable-final-field-mutation=<modules>": "Lets modules write final fields by reflection"
            => NumberedProperty("jdk.module.enable.final.field.mutation");
        "--illegal-final-field-mutation=<mode>": "What happens when others do"
            => Property("jdk.module.illegal.final.field.mutation");
        "--sun-misc-unsafe-memory-access=<mode>": "What happens when `sun.misc.Unsafe` is used on memory"
            => Property("sun.misc.unsafe.memory.access");
    }
    "Memory" {
        "-Xmx<size>": "The largest heap. A size is in bytes, or ends in `k`, `m`, `g` or `t`"
            => Suffixed(|it, size| set_size(&mut it.max_heap, size).ok_or("Invalid maximum heap size"));
        "-XX:MaxHeapSize=<size>": "The same" => Value(|it, size| set_size(&mut it.max_heap, size.as_bytes()));
        "-XX:MaxRAMPercentage=<n>": "The same, as a share of the machine's or the container's memory. 25 by default"
            => Value(|it, text| percentage(text).map(|share| it.max_heap_percentage = share));
        "-XX:MaxRAM=<size>": "The memory of which that is a share" => Value(|it, size| set_size(&mut it.memory, size.as_bytes()));
        "-Xms<size>": "The size below which the heap does not shrink"
            => Suffixed(|it, size| set_size(&mut it.initial_heap, size).ok_or("Invalid initial heap size"));
        "-XX:InitialHeapSize=<size>": "The same" => Value(|it, size| set_size(&mut it.initial_heap, size.as_bytes()));
        "-XX:InitialRAMPercentage=<n>": "The same, as a share of the memory"
            => Value(|it, text| percentage(text).map(|share| it.initial_heap_percentage = Some(share)));
        "-Xmn<size>": "A fixed size for the young generation"
            => Suffixed(|it, size| set_size(&mut it.young_size, size).ok_or("Invalid initial young generation size"));
        "-XX:ParallelGCThreads=<n>": "The most threads that work in a pause. By default, or with 0, one for each processor"
            => Value(|it, count| count.parse().ok().map(|count| it.collector_threads = NonZeroUsize::new(count)));
        "-XX:-ShrinkHeapWhenIdle": "A program that goes idle is not collected, and keeps its memory"
            => Switch(|it, on| it.shrinks_when_idle = on);
        "-Xss<size>": "The stack of each thread. 1 MiB by default"
            => Suffixed(|it, size| parse_size(size).map(|size| it.stack_size = size).ok_or("Invalid thread stack size"));
        "-XX:ThreadStackSize=<n>": "The same, in KiB"
            => Value(|it, size| parse_size(size.as_bytes())?.checked_mul(1 << 10).map(|size| it.stack_size = size));
        "-XX:MaxDirectMemorySize=<size>": "The most memory in direct buffers" => Value(set_direct_memory);
        "-XX:-UseFieldFlattening": "Fields hold values as references" => Switch(|it, on| it.flatten_fields = on);
        "-XX:-UseArrayFlattening": "Arrays hold values as references" => Switch(|it, on| it.flatten_arrays = on);
        "-XX:+ExitOnOutOfMemoryError -XX:+CrashOnOutOfMemoryError": "Exits with 3 in place of throwing"
            => Switch(|it, on| it.exit_on_out_of_memory = on);
        "-XX:+DisableExplicitGC": "`System.gc()` does nothing" => Switch(|it, on| it.explicit_collections = !on);
        "-XX:-UseCompactObjectHeaders": "Headers of 12 bytes, not 8" => Switch(|it, on| it.compact_headers = on);
        "-XX:-UseCompressedClassPointers": "Headers of 16 bytes" => Switch(|it, on| it.narrow_classes = on);
        "-XX:-UseCompressedOops": "References of 64 bits, even in a heap of up to 32 GiB"
            => Switch(|it, on| it.narrow_references = on);
    }
    "Compiler" {
        "-Xint": "Compiles nothing" => Plain(|it| (it.jit.enabled, it.jit.compiles_first) = (false, false));
        "-Xmixed": "Compiles what is hot, as by default"
            => Plain(|it| (it.jit.enabled, it.jit.compiles_first) = (true, false));
        "-Xcomp": "Compiles every method before its first run"
            => Plain(|it| (it.jit.enabled, it.jit.compiles_first) = (true, true));
        "-Xbatch": "A thread waits for the compilations that it asks for" => Plain(|it| it.jit.in_background = false);
        "-XX:-BackgroundCompilation": "The same" => Switch(|it, on| it.jit.in_background = on);
        "-XX:CompileThreshold=<n>": "The calls before a method is compiled"
            => Value(|it, calls| calls.parse().ok().map(|calls| it.jit.threshold = calls));
        "-XX:ReservedCodeCacheSize=<size>": "The most compiled code, if less than 112 MiB"
            => Value(|it, size| parse_size(size.as_bytes()).map(|bytes| it.jit.code_capacity = bytes));
        "-XX:-TieredCompilation": "All code is thorough" => Switch(|it, on| it.jit.has_quick_tier = on);
        "-XX:-UseOnStackReplacement": "Loops are entered only from the start of their method"
            => Switch(|it, on| it.jit.on_stack_replacement = on);
        "-XX:-ValueTypePassFieldsAsArgs": "Values are passed as references" => Switch(|it, on| it.jit.pass_fields = on);
        "-XX:-ValueTypeReturnedAsFields": "Values are returned as references" => Switch(|it, on| it.jit.return_fields = on);
    }
    "Looking inside" {
        "-XX:+ExplainValues": "Prints at exit where values are flat, and why any are still put on the heap"
            => Switch(|it, on| it.jit.explains_values = on);
        "-XX:ExplainValuesFile=<file>": "Writes that to a file ending in `.html`, `.json` or `.txt`"
            => Value(|it, file| {
                it.explanation_file = Some((file.into(), explain::Format::of_file(file.as_ref())?));
                it.jit.explains_values = true;
                Some(())
            });
        "-verbose:class -verbose": "Prints each class that is loaded or unloaded" => Plain(|it| it.logging.print("class*"));
        "-verbose:gc": "Prints each collection" => Plain(|it| it.logging.print("gc"));
        "-XX:+PrintGC -XX:+PrintGCDetails": "The same"
            => Switch(|it, on| it.logging.print(if on { "gc" } else { "gc=off" }));
        "-Xloggc:<file>": "The same, to a file" => Suffixed(|it, file| it.logging.configure(&[b":gc:file=", file].concat()));
        "-Xlog[:tags[=level],...[:output]]":
            "Sends the logs `gc`, `class+load` and `class+unload` to `stdout`, `stderr` or a file. Other tags log nothing, \
             and decorators and rotation are ignored"
            => Suffixed(|it, text| it.logging.configure(text));
        "-XX:ErrorFile=<file>": "Where a crash report goes, in place of `hs_err_pid%p.log`"
            => Value(|it, file| (!file.is_empty()).then(|| it.error_file = Some(file.into())));
        "-XX:+PrintCompilation": "Prints each compilation, and why code was given up"
            => Switch(|it, on| it.jit.print_compilation = on);
        "-XX:+PrintValueEntries": "Prints to standard error the conventions of compiled methods with values"
            => Switch(|it, on| it.jit.print_value_entries = on);
        "-XX:+PrintCounters": "Counts the entries, adapters and inline caches that calls take, and prints that at exit"
            => Switch(|it, on| it.jit.counts = on);
        "-XX:+PerfMap": "Names compiled code for `perf`" => Switch(|it, on| it.jit.perf_map = on);
        "-XX:CompileCommand=<verb,Class::method>":
            "`print` its graph after each pass and the calls and allocations that remain, `dontinline`, `exclude`, \
             `compileonly`, or `fail` as if the compiler had a fault. `*` matches any text"
            => Value(|it, command| it.jit.add_command(command).then_some(()));
        "-XX:MaxCompilations=<n>": "Compiles nothing after the first n. With `-Xbatch`, bisects a fault"
            => Value(|it, count| count.parse().ok().map(|count| it.jit.max_compilations = count));
        "-XX:DisablePass=<name>": "Leaves an optional pass out" => Value(|it, name| it.jit.disable_pass(name).then_some(()));
    }
    "Stress" {
        "-XX:+VerifyGraphs": "Checks the graph after every pass, as debug builds do"
            => Switch(|it, on| it.jit.verify_graphs = on);
        "-XX:+AbortVMOnCompilationFailure": "A fault inside the compiler ends the process, as in debug builds"
            => Switch(|it, on| it.jit.aborts_on_failure = on);
        "-XX:+VerifyBeforeGC": "Checks the heap before each collection" => Switch(|it, on| it.verify_before_collections = on);
        "-XX:+VerifyAfterGC": "Checks it after each" => Switch(|it, on| it.verify_after_collections = on);
        "-XX:+ScavengeALot": "Collects often, and also while adapters put values on the heap. With `ParallelGCThreads`, they share even the least work"
            => Switch(|it, on| it.scavenges_a_lot = on);
        "-XX:ScavengeALotInterval=<n>": "After how many allocation buffers of 1 KiB it does. 2000 by default"
            => Value(|it, buffers| buffers.parse().ok().map(|buffers| it.scavenge_interval = buffers));
        "-XX:+DeoptimizeALot": "Deoptimizes all compiled frames every millisecond, at each collection and in adapters. Changes entry words slowly"
            => Switch(|it, on| it.jit.deoptimizes_a_lot = on);
        "-XX:+StressValueTypePassFieldsAsArgs": "The interpreter calls compiled code through its all-references entry"
            => Switch(|it, on| it.jit.stress_pass_fields = on);
        "-XX:+StressValueTypeReturnedAsFields": "Compiled callers get a value's fields even if it has a heap copy"
            => Switch(|it, on| it.jit.stress_return_fields = on);
    }
};

/// Prefixes of options that tune parts of HotSpot which have no counterpart here.
pub const IGNORED: &str = "-Xcheck:jni -Xdebug -Xnoclassgc -Xshare:dump -verbose:jni -verbose:module";

/// The same for the names of `-XX:` flags.
pub const IGNORED_FLAGS: &str = "\
     AOTCache AOTMode AdaptiveSizePolicyWeight AlwaysActAsServerClassMachine AlwaysPreTouch AutoCreateSharedArchive \
     BytecodeVerificationLocal BytecodeVerificationRemote CICompilerCount CompactStrings CompressedClassSpaceSize \
     ConcGCThreads CreateCoredumpOnCrash DebugNonSafepoints DisableAttachMechanism DoEscapeAnalysis \
     EliminateAllocations EnableContended EnableDynamicAgentLoading ExplicitGCInvokesConcurrent FreqInlineSize \
     G1ConcRefinementThreads G1HeapRegionSize G1HeapWastePercent G1MaxNewSizePercent G1MixedGCCountTarget \
     G1MixedGCLiveThresholdPercent G1NewSizePercent G1PeriodicGCInterval G1PeriodicGCInvokesConcurrent \
     G1RSetUpdatingPauseTimePercent G1ReservePercent G1UseAdaptiveIHOP GCHeapFreeLimit GCTimeLimit GCTimeRatio \
     GuaranteedSafepointInterval HeapDumpGzipLevel HeapDumpOnOutOfMemoryError HeapDumpPath InitialCodeCacheSize \
     InitiatingHeapOccupancyPercent InlineSmallCode LargePageSizeInBytes LoopStripMiningIter MaxGCPauseMillis \
     MaxHeapFreeRatio MaxInlineLevel MaxInlineSize MaxJavaStackTraceDepth MaxMetaspaceFreeRatio MaxMetaspaceSize \
     MaxNewSize MaxTenuringThreshold MaxTrivialSize MetaspaceSize MinHeapFreeRatio MinHeapSize \
     MinMetaspaceFreeRatio MinRAMPercentage NativeMemoryTracking NewRatio NewSize OmitStackTraceInFastThrow OnError \
     OnOutOfMemoryError OptimizeStringConcat ParallelRefProcEnabled \
     PerBytecodeRecompilationCutoff PerMethodRecompilationCutoff PerfDisableSharedMem PreserveFramePointer \
     PrintWarnings ResizePLAB ResizeTLAB RestrictContended SegmentedCodeCache \
     SharedArchiveFile ShenandoahGCHeuristics ShenandoahGCMode SoftMaxHeapSize SoftRefLRUPolicyMSPerMB \
     StartAttachListener StringTableSize SurvivorRatio TLABSize TargetSurvivorRatio ThreadPriorityPolicy \
     TieredStopAtLevel TrimNativeHeapInterval TypeProfileWidth UnlockDiagnosticVMOptions \
     UnlockExperimentalVMOptions UseAVX UseAdaptiveSizePolicy UseCodeCacheFlushing UseCondCardMark \
     UseContainerSupport UseCountedLoopSafepoints UseDynamicNumberOfCompilerThreads UseDynamicNumberOfGCThreads \
     UseG1GC UseGCOverheadLimit UseLargePages UseNUMA UseParallelGC UsePerfData UseSerialGC UseShenandoahGC \
     UseStringDeduplication UseSuperWord UseTLAB UseThreadPriorities UseTransparentHugePages UseZGC \
     VerifySharedSpaces ZCollectionInterval ZGenerational ZUncommit ZUncommitDelay";

/// Prefixes of options that ask for something that is missing here.
pub const UNSUPPORTED: &str = "-agentlib: -agentpath: -Xbootclasspath -Xrunjdwp: -XX:FlightRecorderOptions \
     -XX:StartFlightRecording";

fn percentage(text: &str) -> Option<f64> {
    text.parse().ok().filter(|percentage| (0.0..=100.0).contains(percentage))
}

fn set_direct_memory(options: &mut Options, size: &str) -> Option<()> {
    let bytes = parse_size(size.as_bytes());
    bytes.map(|bytes| options.set_property("sun.nio.MaxDirectMemorySize", bytes.to_string().as_bytes()))
}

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
