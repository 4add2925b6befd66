//! Every option that the VM acts on: its spellings, its help, and what it does. `docs/options.md` is made from this.
//!
//! A `-XX:` flag is one row that names a field of [`Options`]. The field's type says how the value is spelt, and the
//! listings of flags read it back. An `-X` option that stands for a flag sets it by name.

use os::console::Stream;

use super::logging::STANDARD_OUTPUT;
use super::values::{Setting, Value, parse_size};
use super::{Agent, Options, Query};

pub enum Action {
    Plain(fn(&mut Options)),
    /// The name is a prefix, and the rest is the value. The error is what is wrong with the option.
    Suffixed(fn(&mut Options, &[u8]) -> Result<(), String>),
    /// The name is a prefix, and the class library gets the rest as this system property.
    Property(&'static str),
    /// The same, with the number of earlier such options after the property's name.
    NumberedProperty(&'static str),
    /// `-XX:+Name`, `-XX:-Name` or `-XX:Name=value`.
    Flag(Field),
    /// A flag of HotSpot that tools can change while the VM runs. It has no field, and is read by its name.
    Manageable,
}

pub struct Field {
    pub get: fn(&Options) -> Value,
    /// A value that is out of range gives `None`.
    pub set: fn(&mut Options, Value) -> Option<()>,
}

/// Binds a flag to a field of [`Options`]. `field in RANGE` limits its values, `!field` inverts a switch, and
/// `field == CHOICE` makes a switch that selects one value of an `Option`.
macro_rules! field {
    ($($path:ident).+ $(in $range:expr)?) => {
        Flag(Field {
            get: |it| it.$($path).+.to_value(),
            set: |it, value| Setting::from_value(value)$(.filter(|new| $range.contains(new)))?.map(|new| it.$($path).+ = new),
        })
    };
    (!$($path:ident).+) => {
        Flag(Field {
            get: |it| Value::Bool(!it.$($path).+),
            set: |it, value| bool::from_value(value).map(|is_on| it.$($path).+ = !is_on),
        })
    };
    ($($path:ident).+ == $choice:expr) => {
        Flag(Field {
            get: |it| Value::Bool(it.$($path).+ == Some($choice)),
            set: |it, value| {
                let other = it.$($path).+.filter(|&chosen| chosen != $choice);
                bool::from_value(value).map(|is_on| it.$($path).+ = is_on.then_some($choice).or(other))
            },
        })
    };
}

pub struct Entry {
    /// The option's spellings, separated by spaces. A value follows its name in angle or square brackets, and a switch
    /// is written with the sign that changes its default.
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
            => Suffixed(|it, target| Ok(it.assertions.set(target, true)?));
        "-da[:target] -disableassertions[:target]": "Disables them"
            => Suffixed(|it, target| Ok(it.assertions.set(target, false)?));
        "-esa -enablesystemassertions": "Enables the JDK's assertions"
            => Plain(|it| it.assertions.in_system_classes = true);
        "-dsa -disablesystemassertions": "Disables them" => Plain(|it| it.assertions.in_system_classes = false);

        "-Xbootclasspath/a:<paths>": "Gives the boot loader more folders and jars" => Suffixed(append_boot_path);
        "--finalization=<mode>": "With `disabled`, no `finalize` method is run. `enabled` by default" => Suffixed(set_finalization);
        "-Xverify:none": "Verifies no bytecode" => Plain(|it| set_verification(it, false, false));
        "-XX:-BytecodeVerificationRemote": "The same" => field!(verifies_classes);
        "-Xverify:remote": "Verifies the bytecode of every loader but the boot loader, as by default"
            => Plain(|it| set_verification(it, true, false));
        "-Xverify:all -Xverify": "Verifies the boot loader's too" => Plain(|it| set_verification(it, true, true));
        "-XX:+BytecodeVerificationLocal": "The same" => field!(verifies_boot_classes);
        "-Xshare:off": "Neither reads nor fills the start cache and the saved code" => Plain(|it| it.uses_start_cache = false);
        "-Xshare:auto -Xshare:on": "Uses it, as by default" => Plain(|it| it.uses_start_cache = true);
        "-XX:-ShowCodeDetailsInExceptionMessages": "A `NullPointerException` does not say what was null"
            => field!(detailed_null_messages);
        "-XX:MaxJavaStackTraceDepth=<n>": "The most frames in an exception's trace, or 0 for no limit. 1024 by default"
            => field!(max_trace_depth in 0..=i32::MAX as usize);
        "-XX:-StackTraceInThrowable": "Exceptions have no trace" => field!(fills_traces);
        "-XX:AutoBoxCacheMax=<n>": "The largest `Integer` that is cached" => field!(largest_cached_integer in 0..=i32::MAX);
    }
    "The process" {
        "-XX:ActiveProcessorCount=<n>": "The processors to use and report, if above 0. By default the machine's, or the container's quota, rounded up"
            => field!(active_processors);
        "-XX:-UseContainerSupport": "A container's limits of memory and processors are ignored" => field!(container_support);
        "-XX:-MaxFDLimit": "The soft limit of open files is not raised to the hard one" => field!(raises_file_limit);
        "-Xrs": "Leaves `SIGHUP`, `SIGINT`, `SIGTERM` and `SIGQUIT` alone" => Plain(|it| it.switch("ReduceSignalUsage", true));
        "-XX:+ReduceSignalUsage": "The same" => field!(!handles_shutdown_signals);
        "-XX:-UseSignalChaining": "A fault that the VM does not handle is a crash, even if native code has a handler for it"
            => field!(chains_signals);
        "-XX:SelfDestructTimer=<minutes>": "Ends the process after this time" => field!(self_destruct_minutes in 0.0..=1e9);
    }
    "Tools" {
        "-javaagent:<jar[=options]>": "Runs a Java agent" => Suffixed(|it, text| it.add_agent(Agent::java(text)));
        "-agentlib:<name[=options]>": "Runs a native agent, such as `jdwp`, from the JDK or the system's library path"
            => Suffixed(|it, text| it.add_agent(Agent::named(text, b'=')));
        "-Xrun<name[:options]>": "The same" => Suffixed(|it, text| it.add_agent(Agent::named(text, b':')));
        "-agentpath:<file[=options]>": "Runs the native agent in this file" => Suffixed(|it, text| it.add_agent(Agent::at(text)));
        "-XX:-EnableDynamicAgentLoading": "No agent can be loaded into the running VM. With `+`, one is loaded without a warning"
            => field!(tools.loads_agents_late);
        "-XX:+DisableAttachMechanism": "`jcmd` and the other tools cannot attach" => field!(!tools.allows_attaching);
        "-XX:+StartAttachListener": "Listens for them from the start, and not only once one has sent its signal"
            => field!(tools.listens_from_start);
        "-XX:-UsePerfData": "Keeps no counters, so `jps` and `jstat` do not see the VM" => field!(tools.keeps_counters);
        "-XX:+PerfDisableSharedMem": "Keeps them, but in no file" => field!(!tools.shares_counters);
        "-XX:+ManagementServer": "Starts the JMX agent, as any property `com.sun.management.*` does" => field!(tools.starts_management_agent);
        "-XX:StartFlightRecording[:parameters]": "Starts a flight recording, with the parameters of `JFR.start`"
            => Suffixed(|it, text| parameters(text).map(|text| it.tools.recordings.push(text)));
        "-XX:FlightRecorderOptions[:parameters]": "Configures the recorder: `repository`, `preserve-repository`, `stackdepth`, `memorysize`, `threadbuffersize`, `maxchunksize`"
            => Suffixed(|it, text| parameters(text).map(|text| it.tools.recorder_options.push(text)));
    }
    "Failures" {
        "-XX:+HeapDumpOnOutOfMemoryError": "Writes a heap dump when the heap or the metadata is first exhausted" => Manageable;
        "-XX:HeapDumpPath=<path>": "The file or folder for it, in place of `java_pid%p.hprof`" => Manageable;
        "-XX:HeapDumpGzipLevel=<n>": "Compresses it, from 1 to 9" => Manageable;
        "-XX:OnOutOfMemoryError=<commands>":
            "Runs shell commands when the heap or the metadata is first exhausted. `;` separates them, and `%p` is the process's id"
            => field!(crash.on_out_of_memory);
        "-XX:+CrashOnOutOfMemoryError": "On that exhaustion, crashes with a report in place of throwing" => field!(crash.crashes_on_out_of_memory);
        "-XX:+ExitOnOutOfMemoryError": "On that exhaustion, exits with 3 in place of throwing" => field!(crash.exits_on_out_of_memory);
        "-XX:OnError=<commands>": "Runs shell commands after the report of a crash" => field!(crash.on_error);
        "-XX:ErrorFile=<file>": "Where that report goes, in place of `hs_err_pid%p.log`" => field!(crash.error_file);
        "-XX:+ErrorFileToStderr": "It goes to standard error only" => field!(crash.report_stream == Stream::Error);
        "-XX:+ErrorFileToStdout": "It goes to standard output only" => field!(crash.report_stream == Stream::Output);
        "-XX:+SuppressFatalErrorMessage": "There is no report, and `OnError` is not run" => field!(!crash.reports);
        "-XX:-CreateCoredumpOnCrash": "A crash exits with 1, and so leaves no core dump" => field!(crash.dumps_core);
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
        "-Xmx<size>": "The largest heap" => Suffixed(|it, size| set_size(it, &["MaxHeapSize"], size, "Invalid maximum heap size"));
        "-XX:MaxHeapSize=<size>": "The same" => field!(sizes.max_heap in 1..=usize::MAX);
        "-XX:MaxRAMPercentage=<n>": "The largest heap, as a percentage of the machine's or the container's memory. By default 25, but at least 125 MiB"
            => field!(sizes.max_percentage in 0.0..=100.0);
        "-XX:MinRAMPercentage=<n>": "The percentage that is taken instead on a small machine, where it gives less than 125 MiB. 50 by default"
            => field!(sizes.small_machine_percentage in 0.0..=100.0);
        "-XX:MaxRAM=<size>": "The memory of which those are percentages" => field!(sizes.memory);
        "-XX:ErgoHeapSizeLimit=<size>": "The largest heap that such a percentage may give" => field!(sizes.share_limit);
        "-Xms<size>": "The size below which the heap does not shrink"
            => Suffixed(|it, size| set_size(it, &["InitialHeapSize", "MinHeapSize"], size, "Invalid initial heap size"));
        "-XX:InitialHeapSize=<size>": "The same" => field!(sizes.initial_heap);
        "-XX:MinHeapSize=<size>": "The same. The larger of the two counts" => field!(sizes.min_heap);
        "-XX:InitialRAMPercentage=<n>": "The same, as a percentage of the memory" => field!(sizes.initial_percentage in 0.0..=100.0);
        "-Xmn<size>": "A fixed size for the young generation"
            => Suffixed(|it, size| set_size(it, &["NewSize", "MaxNewSize"], size, "Invalid initial young generation size"));
        "-XX:MaxNewSize=<size>": "The same, but no more than 256 MiB or `NewSize`, whichever is larger"
            => field!(sizes.max_young);
        "-XX:NewSize=<size>": "Counts only together with `MaxNewSize`" => field!(sizes.young);
        "-XX:ParallelGCThreads=<n>": "The most collector threads in a pause. By default, or with 0, one for each processor"
            => field!(heap.workers);
        "-XX:ConcGCThreads=<n>": "The most collector threads beside the program. By default, or with 0, a quarter of those in a pause"
            => field!(heap.concurrent_workers);
        "-XX:MaxGCPauseMillis=<n>": "The goal for pauses. Without it the goal is 10 ms, and gives way where it would cost over 3% of the time. With it, only at 25%"
            => field!(pause_millis in 1..=usize::MAX);
        "-XX:+UseParallelGC": "Asks for throughput: no goal for pauses, unless one is given, and so no concurrent cycles" => field!(asks_for_parallel);
        "-XX:+UseSerialGC": "The same, with one collector thread" => field!(asks_for_serial);
        "-XX:+AlwaysPreTouch": "The memory of `-Xms` is taken from the system at the start" => field!(heap.pre_touch);
        "-XX:SoftRefLRUPolicyMSPerMB=<n>": "The milliseconds that a soft reference may go unused, for each free MiB. 1000 by default"
            => field!(heap.soft_millis_per_mebibyte);
        "-XX:-UseGCOverheadLimit": "No `OutOfMemoryError` is thrown for a heap that is thrashing" => field!(heap.overhead_limit);
        "-XX:GCTimeLimit=<n>": "The heap is thrashing when pauses take this percentage of the time, by default 98, and it is also nearly full" => field!(heap.time_limit in 0..=100);
        "-XX:GCHeapFreeLimit=<n>": "It is nearly full when collections leave less than this percentage free, by default 2" => field!(heap.free_limit in 0..=100);
        "-XX:-ShrinkHeapWhenIdle": "A program that goes idle is not collected, and keeps its memory" => field!(shrinks_when_idle);
        "-XX:+DisableExplicitGC": "`System.gc()` does nothing" => field!(!explicit_collections);
        "-XX:+ExplicitGCInvokesConcurrent": "`System.gc()` waits for a concurrent cycle, and stops no other thread for long" => field!(explicit_collections_are_concurrent);
        "-Xss<size>": "The stack of each thread. 1 MiB by default, or with 0" => Suffixed(set_stack_size);
        "-XX:ThreadStackSize=<n>": "The same, in KiB" => field!(sizes.stack_kibibytes in 0..=usize::MAX >> 10);
        "-XX:-RestrictReservedStack": "`@ReservedStackAccess` is honoured outside the JDK too" => field!(restricts_reserved_stack);
        "-XX:StackReservedPages=<n>": "With 0, `@ReservedStackAccess` is ignored everywhere" => field!(reserved_stack_pages);
        "-XX:MaxDirectMemorySize=<size>": "The limit of memory in direct buffers" => field!(sizes.max_direct);
        "-XX:MaxMetaspaceSize=<size>": "The limit of class metadata" => field!(sizes.max_metadata);
        "-XX:CompressedClassSpaceSize=<size>": "Limits the metadata to eight times this, since on HotSpot it bounds about an eighth of it"
            => field!(sizes.class_space);
        "-Xnoclassgc": "No class is unloaded" => Plain(|it| it.switch("ClassUnloading", false));
        "-XX:-ClassUnloading": "The same" => field!(unloads_classes);
    }
    "Layout" {
        "-XX:-UseFieldFlattening": "Fields hold values as references" => field!(flatten_fields);
        "-XX:-UseArrayFlattening": "Arrays hold values as references" => field!(flatten_arrays);
        "-XX:-UseCompactObjectHeaders": "Headers of 12 bytes, not 8" => field!(compact_headers);
        "-XX:-UseCompressedClassPointers": "Headers of 16 bytes" => field!(narrow_classes);
        "-XX:-UseCompressedOops": "References of 64 bits, even in a heap of up to 32 GiB" => field!(!heap.wide_references);
        "-XX:-RestrictContended": "`@Contended` is honoured outside the JDK too" => field!(restricts_contended);
        "-XX:-EnableContended": "`@Contended` is ignored everywhere" => field!(enables_contended);
        "-XX:ContendedPaddingWidth=<n>": "The bytes on each side of contended fields. 128 by default"
            => field!(contended_padding in 0..=8192);
    }
    "Compiler" {
        "-Xint": "Compiles nothing" => Plain(|it| set_mode(it, false, false));
        "-XX:-UseCompiler": "The same" => field!(jit.enabled);
        "-XX:TieredStopAtLevel=<n>": "With 0, the same" => field!(highest_tier in 0..=4);
        "-Xmixed": "Compiles what is hot, as by default" => Plain(|it| set_mode(it, true, false));
        "-Xcomp": "Compiles every method before its first run" => Plain(|it| set_mode(it, true, true));
        "-Xbatch": "A thread waits for the compilations that it asks for" => Plain(|it| it.switch("BackgroundCompilation", false));
        "-XX:-BackgroundCompilation": "The same" => field!(jit.in_background);
        "-XX:CICompilerCount=<n>": "The most threads that compile. By default, or with 0, half of the processors, up to 16" => field!(jit.threads);
        "-XX:CompileThreshold=<n>": "The calls before a method is compiled" => field!(jit.threshold);
        "-XX:ReservedCodeCacheSize=<size>": "The size of the code cache. 240 MiB by default, and at most 512 MiB" => field!(jit.code_capacity);
        "-Xmaxjitcodesize<size>": "The same"
            => Suffixed(|it, size| set_size(it, &["ReservedCodeCacheSize"], size, "Invalid maximum code cache size"));
        "-XX:-TieredCompilation": "Hot methods go straight to tier 2, and nothing is compiled at tier 1" => field!(jit.is_tiered);
        "-XX:-UseOnStackReplacement": "No OSR entries: a running loop does not move to compiled code until its method is called again" => field!(jit.on_stack_replacement);
        "-XX:-ValueTypePassFieldsAsArgs": "Values are passed as references" => field!(jit.pass_fields);
        "-XX:-ValueTypeReturnedAsFields": "Values are returned as references" => field!(jit.return_fields);
        "-XX:CompileCommand=<verb,Class::method>":
            "`print` its graph after each pass and the calls and allocations that remain, `inline`, `dontinline`, `blackhole`, `exclude`, \
             `compileonly`, or `fail` as if the compiler had a fault. HotSpot's other verbs do nothing. `*` matches any text, \
             `package/Class.method` is the same, and the start of a descriptor may follow"
            => field!(compile_commands);
        "-XX:CompileCommandFile=<file>": "Takes such a command from each line" => field!(compile_command_file);
        "-XX:CompileOnly=<patterns>": "`compileonly` for each pattern" => field!(compile_only);
    }
    "Options about options" {
        "-XX:VMOptionsFile=<file>": "Stands for the options in the file. Quotes keep spaces, and `#` starts a comment" => Suffixed(|_, _| Ok(()));
        "-XX:Flags=<file>": "The same for flags without their `-XX:`, which come before all other options" => Suffixed(|_, _| Ok(()));
        "-XX:+IgnoreUnrecognizedVMOptions": "An unknown option is no error" => field!(ignore_unrecognized);
        "-XX:+PrintFlagsFinal": "Prints each flag with its value and where that came from, as `getVMOption` gives them" => field!(prints_final_flags);
        "-XX:+PrintFlagsInitial": "Prints the values from before any option, and exits" => field!(query == Query::InitialFlags);
        "-XX:+PrintCommandLineFlags": "Prints the flags that were given, or chosen for this machine" => field!(prints_changed_flags);
        "-XX:+PrintVMOptions": "Prints each `-XX:` option that was given" => field!(prints_given_flags);
        "-XX:+UnlockDiagnosticVMOptions": "HotSpot's diagnostic flags are listed too. They are accepted either way" => field!(lists_diagnostic_flags);
        "-XX:+UnlockExperimentalVMOptions": "The same for its experimental flags" => field!(lists_experimental_flags);
        "-XX:+PrintOptions": "Prints this page, and exits" => field!(query == Query::Help);
        "-Xinternalversion": "Prints the VM's version, and exits" => Plain(|it| it.query = Some(Query::Version));
        "vfprintf exit abort": "JNI's hooks, for a program that embeds the VM" => Plain(|_| {});
    }
    "Looking inside" {
        "-XX:+ExplainValues": "Prints at exit where values are flat, and why any are still put on the heap" => field!(jit.explains_values);
        "-XX:ExplainValuesFile=<file>": "Writes that to a file ending in `.html`, `.json` or `.txt`" => field!(explanation_path);
        "-verbose:class -verbose": "Prints each class that is loaded or unloaded"
            => Plain(|it| it.logging.select("class*", STANDARD_OUTPUT));
        "-verbose:gc": "Prints each collection" => Plain(|it| it.switch("PrintGC", true));
        "-XX:+PrintGC": "The same" => field!(prints_collections);
        "-XX:+PrintGCDetails": "The same" => field!(prints_collection_details);
        "-Xloggc:<file>": "Sends that to a file instead, which is rotated as by `-Xlog`" => Suffixed(set_collection_file);
        "-Xlog:help": "Prints this page, and exits" => Plain(|it| it.query = Some(Query::Help));
        "-Xlog[:selections[:output[:decorators[:options]]]]": "Turns on [logs](#logs)"
            => Suffixed(|it, text| it.logging.configure(text).map_err(|why| format!("Invalid -Xlog option\n{why}")));
        "-XX:+DisplayVMOutputToStderr": "All that the VM prints, but for logs, goes to standard error" => field!(only_stream == Stream::Error);
        "-XX:+DisplayVMOutputToStdout": "It goes to standard output" => field!(only_stream == Stream::Output);
        "-XX:-PrintWarnings": "The VM prints no warnings" => field!(prints_warnings);
        "-XX:+PrintCompilation": "Prints each compilation, and the reason for each deoptimization or invalidation" => field!(jit.print_compilation);
        "-XX:+PrintValueEntries": "Prints to standard error the conventions of compiled methods with values" => field!(jit.print_value_entries);
        "-XX:+PrintCounters": "Counts the entries, adapters and inline caches that calls take, and prints that at exit" => field!(jit.counts);
        "-XX:+PerfMap": "Names compiled code for `perf`" => field!(jit.perf_map);
        "-XX:MaxCompilations=<n>": "Compiles nothing after the first n. With `-Xbatch`, bisects a fault" => field!(jit.max_compilations);
        "-XX:DisablePass=<name>": "Leaves an optional pass out" => field!(disabled_passes);
        "-Xcheck:jni": "Checks nothing, and warns of that at the first call of a program's native method"
            => Plain(|it| it.switch("CheckJNICalls", true));
        "-XX:+CheckJNICalls": "The same" => field!(asks_for_jni_checks);
    }
    "Stress" {
        "-XX:+VerifyGraphs": "Checks the graph after every pass, as debug builds do" => field!(jit.verify_graphs);
        "-XX:+AbortVMOnCompilationFailure": "A fault inside the compiler ends the process, as in debug builds" => field!(jit.aborts_on_failure);
        "-XX:+VerifyBeforeGC": "Checks the heap before each collection" => field!(heap.verify_before);
        "-XX:+VerifyAfterGC": "Checks it after each, and each concurrent marking against a stopped one" => field!(heap.verify);
        "-XX:+ScavengeALot": "Collects often, and also while adapters put values on the heap. With `ParallelGCThreads`, even the smallest collection runs in parallel"
            => field!(scavenges_a_lot);
        "-XX:ScavengeALotInterval=<n>": "How many TLABs of 1 KiB lie between those collections. 2000 by default" => field!(scavenge_interval);
        "-XX:+StressConcurrentCycles": "A concurrent cycle is always running, and evacuates every old region" => field!(heap.always_cycles);
        "-XX:+DeoptimizeALot": "Deoptimizes all compiled frames every millisecond, at each collection and in adapters. Slows down changes to a method's entry points, to expose races"
            => field!(jit.deoptimizes_a_lot);
        "-XX:+StressFlatStorage": "Makes an `Object[]` of any length flat on the slightest sign, and gives flat arrays and fields references all the time"
            => field!(stresses_storage);
        "-XX:+StressValueTypePassFieldsAsArgs": "The interpreter calls compiled code through its all-references entry" => field!(jit.stress_pass_fields);
        "-XX:+StressValueTypeReturnedAsFields": "Compiled callers get a value's fields even if it has a heap copy" => field!(jit.stress_return_fields);
    }
};

/// Prefixes of options that tune parts of HotSpot which have no counterpart here.
pub const IGNORED: &str = "--illegal-access= -Xdebug -Xmaxf -Xminf -Xprof -Xshare:dump -native -verbose:";

/// Prefixes of options that ask for something that is missing here.
pub const UNSUPPORTED: &str = "-Xbootclasspath";

/// HotSpot's flags that promise a check, a dump or a view which is missing here, and would be in use from the start.
pub const MISSING_SAFETY_NETS: &str = "AbortVMOnException AbortVMOnSafepointTimeout AbortVMOnVMOperationTimeout \
     AllowRedefinitionToAddDeleteMethods DiagnoseSyncOnValueBasedClasses HeapDumpAfterFullGC HeapDumpBeforeFullGC \
     MallocLimit SafepointTimeout ShowHiddenFrames";

fn set_size(options: &mut Options, flags: &[&'static str], size: &[u8], error: &str) -> Result<(), String> {
    let size = parse_size(size).ok_or(error)?.to_value();
    Ok(flags.iter().try_for_each(|flag| options.set_flag(flag, size.clone())).ok_or(error)?)
}

fn set_stack_size(options: &mut Options, size: &[u8]) -> Result<(), String> {
    let set =
        parse_size(size).and_then(|bytes| options.set_flag("ThreadStackSize", bytes.div_ceil(1 << 10).to_value()));
    Ok(set.ok_or("Invalid thread stack size")?)
}

fn set_mode(options: &mut Options, compiles: bool, compiles_first: bool) {
    options.switch("UseCompiler", compiles);
    options.jit.compiles_first = compiles_first;
}

fn set_verification(options: &mut Options, of_programs: bool, of_boot_loader: bool) {
    options.switch("BytecodeVerificationRemote", of_programs);
    options.switch("BytecodeVerificationLocal", of_boot_loader);
}

fn set_finalization(options: &mut Options, mode: &[u8]) -> Result<(), String> {
    options.finalization = match mode {
        b"enabled" => true,
        b"disabled" => false,
        _ => return Err("Invalid finalization value, must be 'disabled' or 'enabled'".into()),
    };
    Ok(())
}

fn set_collection_file(options: &mut Options, file: &[u8]) -> Result<(), String> {
    options.collection_file = Some(file.into());
    Ok(())
}

fn define(options: &mut Options, definition: &[u8]) -> Result<(), String> {
    let mut parts = definition.splitn(2, |&byte| byte == b'=').map(<[u8]>::to_vec);
    options.properties.push((parts.next().unwrap_or_default(), parts.next().unwrap_or_default()));
    Ok(())
}

fn patch_module(options: &mut Options, patch: &[u8]) -> Result<(), String> {
    let equals = patch.iter().position(|&byte| byte == b'=').ok_or("Missing '=' after module name")?;
    options.extend_boot_path(Some(&patch[..equals]), &patch[equals + 1..]);
    options.add_numbered_property("jdk.module.patch", patch);
    Ok(())
}

fn append_boot_path(options: &mut Options, paths: &[u8]) -> Result<(), String> {
    options.extend_boot_path(None, paths);
    let all = options.boot_path.iter().filter(|(module, _)| module.is_none()).map(|(_, path)| path);
    let all = std::env::join_paths(all).map_err(|_| "Invalid boot class path")?;
    options.set_property("jdk.boot.class.path.append", all.as_encoded_bytes());
    Ok(())
}

/// What follows the name of an option of the flight recorder.
fn parameters(rest: &[u8]) -> Result<Vec<u8>, String> {
    match rest {
        [] => Ok(Vec::new()),
        [b':' | b'=', parameters @ ..] => Ok(parameters.to_vec()),
        _ => Err("Unrecognized option".into()),
    }
}
