// jdk: 25 28
import com.sun.tools.attach.*;
import java.lang.instrument.Instrumentation;
import java.nio.file.*;
import java.util.jar.*;

/** Native and Java agents are loaded into a running VM, unless an option forbids it. */
public class LateAgents {
    static final String AGENT = """
        static void on_dump(jvmtiEnv *env) { SAY("asked for data"); }

        JNIEXPORT jint Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
            if (!options || !*options) return 42;
            start(vm, (jvmtiCapabilities) {.can_tag_objects = 1, .can_suspend = 1}, (jvmtiEventCallbacks) {.DataDumpRequest = on_dump});
            ENABLE(DATA_DUMP_REQUEST);
            jvmtiCapabilities possible;
            jint count;
            jthread *threads;
            OK(GetPotentialCapabilities, &possible);
            OK(GetAllThreads, &count, &threads);
            SAY("native agent with %s, steps %d", options, possible.can_generate_single_step_events);
            return 0;
        }

        JNIEXPORT void Agent_OnUnload(JavaVM *vm) { SAY("unloaded"); }
        """;

    interface Action {
        void on(VirtualMachine vm) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        String library = NativeAgent.compile("late", AGENT), jar = Path.of("late agent.jar").toAbsolutePath().toString();
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
        manifest.getMainAttributes().putValue("Agent-Class", Program.class.getName());
        manifest.getMainAttributes().putValue("Can-Retransform-Classes", "true");
        new JarOutputStream(Files.newOutputStream(Path.of(jar)), manifest).close();

        Action loadBoth = vm -> {
            Check.equal(42, Check.thrown(AgentInitializationException.class, () -> vm.loadAgentPath(library)).returnValue());
            Check.thrown(AgentInitializationException.class, () -> vm.loadAgentLibrary("instrument"));
            Check.contains("absent.so", Check.thrown(AgentLoadException.class, () -> vm.loadAgentPath("/absent.so")).getMessage());
            vm.loadAgentPath(library, "a=b");
            vm.loadAgent(jar, "c");
            Child.output(0, new ProcessBuilder(System.getProperty("java.home") + "/bin/jcmd", vm.id(), "JVMTI.data_dump").start());
        };
        String output = run(loadBoth);
        for (String part : new String[] {"native agent with a=b, steps 0", "Java agent with c", "asked for data", "unloaded",
                "WARNING: A JVM TI agent has been loaded dynamically", "WARNING: A Java agent has been loaded dynamically"}) {
            Check.contains(part, output);
        }
        Check.that(!run(loadBoth, "-XX:+EnableDynamicAgentLoading").contains("WARNING"), "no warning where it was asked for");
        run(vm -> {
            Check.contains("not enabled", Check.thrown(AgentLoadException.class, () -> vm.loadAgent(jar)).getMessage());
            Check.contains("not enabled", Check.thrown(AgentLoadException.class, () -> vm.loadAgentPath(library, "")).getMessage());
        }, "-XX:-EnableDynamicAgentLoading");
        Check.done();
    }

    static String run(Action action, String... flags) throws Exception {
        Process process = Child.start(Program.class, flags);
        try (var input = process.getOutputStream()) {
            Check.equal('!', process.getInputStream().read());
            VirtualMachine vm = VirtualMachine.attach(Long.toString(process.pid()));
            action.on(vm);
            vm.detach();
        }
        return Child.output(0, process);
    }

    public static class Program {
        public static void agentmain(String options, Instrumentation instrumentation) throws Exception {
            instrumentation.retransformClasses(String.class, Program.class);
            System.out.println("Java agent with " + options);
        }

        public static void main(String[] args) throws Exception {
            System.out.print("!");
            System.out.flush();
            System.in.read();
        }
    }
}
