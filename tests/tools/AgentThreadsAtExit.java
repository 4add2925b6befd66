// hotspot: no

/** An agent's own thread is not refused its environment while the process exits. The debugger's agent would abort. */
public class AgentThreadsAtExit {
    static final String AGENT = """
        static JavaVM *the_vm;
        static atomic_int stage;

        static void await(int wanted) { while (stage < wanted) usleep(1000); }

        static void run(jvmtiEnv *env, JNIEnv *jni, void *argument) {
            JNIEnv *again = NULL;
            stage = 1;
            await(2);
            THAT((*the_vm)->GetEnv(the_vm, (void **) &again, JNI_VERSION_1_2) == JNI_OK && again == jni);
            SAY("still attached");
            stage = 3;
        }

        static void on_exit_of_process(void) {
            stage = 2;
            await(3);
        }

        static void on_init(jvmtiEnv *env, JNIEnv *jni, jthread main) {
            jclass class = JNI(FindClass, "java/lang/Thread");
            jmethodID constructor = JNI(GetMethodID, class, "<init>", "()V");
            jthread thread = JNI(NewObject, class, constructor);
            OK(RunAgentThread, thread, run, NULL, 5);
            await(1);
            atexit(on_exit_of_process);
        }

        JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            start(the_vm = vm, (jvmtiCapabilities) {0}, (jvmtiEventCallbacks) {.VMInit = on_init});
            ENABLE(VM_INIT);
            return 0;
        }
        """;

    public static class Program {
        public static void main(String[] args) {}
    }

    public static void main(String[] args) throws Exception {
        Check.contains("still attached", Child.output(0, Program.class, "-agentpath:" + NativeAgent.compile("lasting", AGENT)));
        Check.done();
    }
}
