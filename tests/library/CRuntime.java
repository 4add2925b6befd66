// C code finds `libm` without naming it, and may cancel a thread that is inside the VM.
// hotspot: no
// flags: --enable-native-access=ALL-UNNAMED
public class CRuntime {
    static native double cubeRoot(double number);

    static native boolean cancelsAnAttachingThread();

    /** The agent holds a thread in its attachment, at a point where it can be cancelled. */
    static final String AGENT = """
        #include <pthread.h>

        static JavaVM *the_vm;
        static _Thread_local int is_victim;
        static atomic_int is_inside;

        static void JNICALL on_start(jvmtiEnv *ti, JNIEnv *jni, jthread thread) {
            while (is_victim) {
                is_inside = 1;
                sleep(1);
            }
        }

        JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            the_vm = vm;
            start(vm, (jvmtiCapabilities) {0}, (jvmtiEventCallbacks) {.ThreadStart = on_start});
            ENABLE(THREAD_START);
            return 0;
        }

        static void *attach(void *unused) {
            void *jni;
            is_victim = 1;
            (*the_vm)->AttachCurrentThreadAsDaemon(the_vm, &jni, NULL);
            return NULL;
        }

        JNIEXPORT jboolean JNICALL Java_CRuntime_cancelsAnAttachingThread(JNIEnv *jni, jclass class) {
            pthread_t victim;
            void *result;
            THAT(!pthread_create(&victim, NULL, attach, NULL));
            while (!is_inside) usleep(1000);
            THAT(!pthread_cancel(victim) && !pthread_join(victim, &result));
            return result == PTHREAD_CANCELED;
        }
        """;

    static final String CUBE_ROOT = """
        #include <dlfcn.h>
        #include <jni.h>

        JNIEXPORT jdouble JNICALL Java_CRuntime_cubeRoot(JNIEnv *jni, jclass class, jdouble number) {
            double (*root)(double) = dlsym(RTLD_DEFAULT, "cbrt");
            return root ? root(number) : -1;
        }
        """;

    public static class Cancelling {
        public static void main(String[] args) {
            System.out.print(cancelsAnAttachingThread());
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(CSource.compile("libroot.so", CUBE_ROOT, "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,--as-needed"));
        Check.equal(2.0, cubeRoot(8));
        String agent = "-agentpath:" + NativeAgent.compile("cancelling", AGENT);
        Check.equal("true", Child.output(0, Cancelling.class, agent, "--enable-native-access=ALL-UNNAMED"));
        Check.done();
    }
}
