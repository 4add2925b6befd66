// jdk: 25 28
import java.nio.file.Path;

/** How a native agent is found and started, which phases and capabilities it sees, and how it ends. */
public class AgentPhases {
    static final String AGENT = """
        static int phase(void) { jvmtiPhase now; OK(GetPhase, &now); return now; }
        static int hooked_object;

        static void on_start(jvmtiEnv *env, JNIEnv *jni) { SAY("start %d", phase()); }
        static void on_death(jvmtiEnv *env, JNIEnv *jni) { SAY("death %d", phase()); }

        static void on_init(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
            jvmtiThreadInfo info;
            OK(GetThreadInfo, thread, &info);
            SAY("init %d in %s after %d Object", phase(), info.name, hooked_object);
            GIVES(WRONG_PHASE, SetSystemProperty, "given", "late");
            jvmtiCapabilities steps = {.can_generate_single_step_events = 1};
            GIVES(NOT_AVAILABLE, AddCapabilities, &steps);
            GIVES(MUST_POSSESS_CAPABILITY, SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_SINGLE_STEP, NULL);
            GIVES(MUST_POSSESS_CAPABILITY, SetTag, thread, 1);
            GIVES(INVALID_EVENT_TYPE, SetEventNotificationMode, JVMTI_ENABLE, 7, NULL);
            GIVES(ILLEGAL_ARGUMENT, SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, thread);
            GIVES(NULL_POINTER, GetThreadInfo, thread, NULL);
            GIVES(INVALID_CLASS, GetClassSignature, thread, NULL, NULL);
            GIVES(INVALID_THREAD, GetThreadInfo, JNI(GetObjectClass, thread), &info);
            GIVES(ILLEGAL_ARGUMENT, AddToBootstrapClassLoaderSearch, "no such.jar");
        }

        static void on_file(jvmtiEnv *env, JNIEnv *jni, jclass old, jobject loader, const char *name, jobject domain,
                            jint length, const unsigned char *bytes, jint *new_length, unsigned char **new_bytes) {
            hooked_object += name && !strcmp(name, "java/lang/Object");
            if (!name || strcmp(name, "AgentPhases$Program")) return;
            OK(Allocate, *new_length = length, new_bytes);
            memcpy(*new_bytes, bytes, length);
            for (int at = 0; at + 9 <= length; at++) if (!memcmp(bytes + at, "unchanged", 9)) memcpy(*new_bytes + at, "rewritten", 9);
        }

        static void on_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) {
            jint count;
            jmethodID *methods;
            if (is_class(class, "LAgentPhases$Program;")) SAY("loaded %d", TI(GetClassMethods, class, &count, &methods));
        }

        static void on_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) {
            jint status;
            OK(GetClassStatus, class, &status);
            if (is_class(class, "LAgentPhases$Program;")) SAY("prepared %d", status);
        }

        JNIEXPORT jint Java_AgentPhases_00024Program_answer(JNIEnv *jni, jclass class) { return 1; }
        static jint other_answer(JNIEnv *jni, jclass class) { return 2; }

        static void on_bind(jvmtiEnv *env, JNIEnv *jni, jthread thread, jmethodID method, void *function, void **replacement) {
            if (function == Java_AgentPhases_00024Program_answer) *replacement = other_answer;
        }

        JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            if (!options) return 1;
            jvmtiCapabilities wanted = {.can_generate_all_class_hook_events = 1, .can_generate_early_class_hook_events = 1,
                                        .can_generate_native_method_bind_events = 1, .can_suspend = 1};
            start(vm, wanted, (jvmtiEventCallbacks) {.VMStart = on_start, .VMInit = on_init, .VMDeath = on_death,
                .ClassFileLoadHook = on_file, .ClassLoad = on_load, .ClassPrepare = on_prepare, .NativeMethodBind = on_bind});
            ENABLE(VM_START); ENABLE(VM_INIT); ENABLE(VM_DEATH); ENABLE(CLASS_FILE_LOAD_HOOK);
            ENABLE(CLASS_LOAD); ENABLE(CLASS_PREPARE); ENABLE(NATIVE_METHOD_BIND);
            char *value, *name;
            jint count;
            jthread *threads;
            OK(GetSystemProperty, "given", &value);
            OK(SetSystemProperty, "given", "changed");
            GIVES(NOT_AVAILABLE, SetSystemProperty, "java.vm.name", "other");
            GIVES(WRONG_PHASE, GetAllThreads, &count, &threads);
            OK(GetErrorName, JVMTI_ERROR_INVALID_METHODID, &name);
            SAY("load %d with %s and %s, %s", phase(), options, value, name);

            jvmtiEnv *second;
            jvmtiCapabilities left;
            THAT((*vm)->GetEnv(vm, (void **) &second, JVMTI_VERSION + (1 << 16)) == JNI_EVERSION);
            THAT((*vm)->GetEnv(vm, (void **) &second, JVMTI_VERSION_1_0) == JNI_OK);
            THAT(!(*second)->GetPotentialCapabilities(second, &left) && !left.can_suspend && left.can_pop_frame);
            THAT(!(*second)->DisposeEnvironment(second) && (*second)->GetCapabilities(second, &left) == JVMTI_ERROR_INVALID_ENVIRONMENT);
            return 0;
        }

        JNIEXPORT void Agent_OnUnload(JavaVM *vm) { SAY("unload %d", phase()); }
        """;

    static final String EXPECTED = """
        load 1 with a=b and first, JVMTI_ERROR_INVALID_METHODID
        start 6
        init 4 in main after 1 Object
        loaded 22
        prepared 3
        rewritten changed 2
        Checks passed: 3
        death 4
        unload 8
        """;

    public static void main(String[] args) throws Exception {
        String library = NativeAgent.compile("phases", AGENT);
        Check.equal(EXPECTED, run(0, "-agentpath:" + library + "=a=b"));
        Check.equal(EXPECTED, run(7, "-agentlib:phases=a=b", "-Dexit=7"));
        Check.equal(EXPECTED, run(0, "-Xrunphases:a=b"));
        Check.contains("failed Agent_OnLoad", run(1, "-agentlib:phases"));
        Check.contains("Could not find agent library absent", run(1, "-agentlib:absent"));
        // HotSpot 25 crashes on this.
        if (System.getProperty("java.vm.name").startsWith("Flatwhite")) {
            Check.contains("Agent_OnLoad function", run(1, "-agentpath:" + CSource.library("empty", "int nothing;")));
        }
        Check.done();
    }

    static String run(int exitCode, String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Program.class, flags);
        builder.command().addAll(1, java.util.List.of("-Dgiven=first", "-Xshare:off"));
        builder.environment().put("LD_LIBRARY_PATH", Path.of("").toAbsolutePath().toString());
        return Child.output(exitCode, builder.start());
    }

    public static class Program {
        static native int answer();

        public static void main(String[] args) {
            System.out.println(String.join(" ", "unchanged", System.getProperty("given"), Integer.toString(answer())));
            Check.equal(2, answer());
            Check.done();
            if (Integer.getInteger("exit") != null) {
                System.exit(Integer.getInteger("exit"));
            }
        }
    }
}
