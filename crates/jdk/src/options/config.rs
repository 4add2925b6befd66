//! From flags to the runtime's settings: all that can be decided only when every option has been read.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use heap::{HeapConfig, PauseGoal};
use layout::{HeaderMode, OBJECT_ALIGNMENT};
use metadata::Honoured;
use os::machine;
use runtime::Config;
use tools::log::Logs;

use super::logging::{Place, STANDARD_OUTPUT};
use super::table::MISSING_SAFETY_NETS;
use super::{Options, Value, compile_commands, sources};
use crate::home::Home;

impl Options {
    /// Applies the flags that depend on others, or hold more than a plain value.
    pub(super) fn settle(&mut self) -> Result<(), String> {
        self.settle_compiler()?;
        self.settle_tools();
        match self.collection_file.take() {
            Some(file) if file.is_empty() => self.logging.select("gc", STANDARD_OUTPUT),
            Some(file) => self.logging.select("gc", Place::file(&file)),
            None if self.prints_collections || self.prints_collection_details => {
                self.logging.select("gc", STANDARD_OUTPUT)
            }
            None => {}
        }
        for (flag, property) in [
            ("AutoBoxCacheMax", "java.lang.Integer.IntegerCache.high"),
            ("MaxDirectMemorySize", "sun.nio.MaxDirectMemorySize"),
        ] {
            self.given(flag).inspect(|value| self.set_property(property, value.to_string().as_bytes()));
        }
        MISSING_SAFETY_NETS.split(' ').for_each(|flag| self.warn_if_missing(flag));
        Ok(())
    }

    fn settle_compiler(&mut self) -> Result<(), String> {
        let improper =
            |flag: &str, value: &OsStr| format!("Improperly specified VM option '{flag}={}'", value.display());
        self.jit.enabled &= self.highest_tier > 0 || !self.jit.is_tiered;
        self.jit.compiles_first &= self.jit.enabled;
        self.jit.threads = self.jit.threads.or(Some(jit::Config::threads_for(self.first_processors())));
        for command in &self.compile_commands {
            let text = command.to_string_lossy();
            text.lines()
                .try_for_each(|line| compile_commands::apply(&mut self.jit, line))
                .map_err(|why| format!("{}\n{why}", improper("CompileCommand", command)))?;
        }
        for patterns in &self.compile_only {
            for pattern in patterns.to_string_lossy().split(',').filter(|pattern| !pattern.is_empty()) {
                compile_commands::apply(&mut self.jit, &format!("compileonly,{pattern}"))
                    .map_err(|why| format!("{}\n{why}", improper("CompileOnly", patterns)))?;
            }
        }
        if !self.compile_command_file.is_empty() {
            let file = Path::new(&self.compile_command_file);
            match sources::read_text(file) {
                Ok(text) => compile_commands::apply_lines(&mut self.jit, file, &text)?,
                Err(error) => {
                    self.warn(format_args!("Could not read CompileCommandFile '{}': {error}", file.display()))
                }
            }
        }
        if let Some(unknown) = self.disabled_passes.iter().find(|pass| !self.jit.disable_pass(&pass.to_string_lossy()))
        {
            return Err(improper("DisablePass", unknown));
        }
        if !self.explanation_path.is_empty() {
            let path = PathBuf::from(&self.explanation_path);
            let format =
                explain::Format::of_file(&path).ok_or_else(|| improper("ExplainValuesFile", path.as_os_str()))?;
            self.explanation_file = Some((path, format));
            self.jit.explains_values = true;
        }
        Ok(())
    }

    /// Whether HotSpot would only work on an archive of classes, and not run the program.
    pub fn is_only_about_archives(&self) -> bool {
        self.given("AOTMode") == Some(Value::Text("create".into())) || self.is_turned_on("PrintSharedArchiveAndExit")
    }

    /// It is not kept, since a container's quota can change.
    pub fn processors(&self) -> NonZeroUsize {
        let given = usize::try_from(self.active_processors).ok().and_then(NonZeroUsize::new);
        given.unwrap_or_else(|| machine::processors(self.container_support))
    }

    /// As at the start. Asking the system reads files.
    pub fn first_processors(&self) -> NonZeroUsize {
        *self.first_processors.get_or_init(|| self.processors())
    }

    pub(super) fn memory(&self) -> usize {
        if self.sizes.memory > 0 { self.sizes.memory } else { machine::memory(self.container_support) }
    }

    /// Creates the files of logs.
    pub fn open_logs(&self) -> Result<Logs, String> {
        let [collection, loading, unloading] = self.logging.open()?;
        Ok(Logs { loading, unloading, collection })
    }

    pub fn config(&self, home: &Home, is_debuggable: bool) -> Result<Config, String> {
        let mut heap = self.heap;
        self.sizes.size_heap(&mut heap, self.memory(), self.given("MaxRAMPercentage").is_some())?;
        heap.eager_workers = self.scavenges_a_lot && heap.workers.is_some();
        let workers = *heap
            .workers
            .get_or_insert_with(|| if self.asks_for_serial { NonZeroUsize::MIN } else { self.first_processors() });
        heap.concurrent_workers.get_or_insert(HeapConfig::concurrent_share_of(workers));
        let is_chosen = self.given("MaxGCPauseMillis").is_some();
        let goal =
            PauseGoal { time: Duration::from_millis(self.pause_millis as u64).min(PauseGoal::LONGEST), is_chosen };
        heap.pause_goal = (is_chosen || !(self.asks_for_parallel || self.asks_for_serial)).then_some(goal);
        heap.header = match (self.narrow_classes, self.compact_headers) {
            (true, true) => HeaderMode::Compact,
            (true, false) => HeaderMode::NarrowClass,
            (false, _) => HeaderMode::WideClass,
        };
        // So they do by default on HotSpot 25, and libraries that read a `byte[]` in words rely on it.
        heap.aligns_elements =
            home.release < 28 && self.narrow_classes && self.given("UseCompactObjectHeaders").is_none();
        heap.stress_interval = self.scavenges_a_lot.then_some(self.scavenge_interval);

        Ok(Config {
            heap,
            shrinks_when_idle: self.shrinks_when_idle,
            stack_size: self.sizes.stack(),
            class_file_version: home.class_file_version(),
            preview: self.preview,
            verify: self.verifies_classes || self.verifies_boot_classes,
            verify_boot_classes: self.verifies_boot_classes,
            unloads_classes: self.unloads_classes,

            finalization: self.finalization,
            max_metadata_bytes: self.sizes.metadata_limit(),
            // No array holds more frames than that.
            max_trace_depth: match self.max_trace_depth {
                _ if !self.fills_traces => 0,
                0 => i32::MAX as usize,
                depth => depth,
            },
            contended: honoured(self.enables_contended, self.restricts_contended),
            contended_padding: self.contended_padding.next_multiple_of(OBJECT_ALIGNMENT),
            reserved_stack_access: honoured(self.reserved_stack_pages > 0, self.restricts_reserved_stack),
            flatten_fields: self.flatten_fields,
            flatten_arrays: self.flatten_arrays,
            stresses_storage: self.stresses_storage && self.preview,
            code: self.jit.for_code(is_debuggable),
        })
    }
}

fn honoured(is_enabled: bool, is_restricted: bool) -> Honoured {
    match (is_enabled, is_restricted) {
        (false, _) => Honoured::Nowhere,
        (true, true) => Honoured::InJdk,
        (true, false) => Honoured::Everywhere,
    }
}
