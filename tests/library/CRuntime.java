// C code finds `libm` without naming it, and may cancel a thread that is attaching. `malloc` leaves a limited address space to the VM.
// hotspot: no
// flags: --enable-native-access=ALL-UNNAMED
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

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

    /** Prints how many arenas `malloc` has beside its first: each ends in a reserve, at a multiple of 64 MiB. */
    public static class Arenas {
        public static void main(String[] args) throws Exception {
            int count = 0;
            for (String line : Files.readAllLines(Path.of("/proc/self/maps"))) {
                String[] words = line.split("[- ]");
                long end = Long.parseUnsignedLong(words[1], 16), size = end - Long.parseUnsignedLong(words[0], 16);
                count += line.contains(" ---p ") && end % (64 << 20) == 0 && size > 48 << 20 && size < 64 << 20 ? 1 : 0;
            }
            System.out.print(count);
        }
    }

    /** The launcher's thread may have taken one before the VM could cap them. */
    static void takesNoArenaUnderALimit() throws Exception {
        ProcessBuilder builder = Child.builder(Arenas.class, "-Xmx32m");
        builder.environment().remove("MALLOC_ARENA_MAX");
        builder.command().addAll(0, List.of("sh", "-c", "ulimit -v 1500000; exec \"$@\"", "sh"));
        for (int run = 0; run < 10; run++) {
            Check.that(Integer.parseInt(Child.output(0, builder.start())) <= 1, "no helper thread has an arena");
        }
    }

    public static void main(String[] args) throws Exception {
        takesNoArenaUnderALimit();
        System.load(CSource.compile("libroot.so", CUBE_ROOT, "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,--as-needed"));
        Check.equal(2.0, cubeRoot(8));
        String agent = "-agentpath:" + NativeAgent.compile("cancelling", AGENT);
        Check.equal("true", Child.output(0, Cancelling.class, agent, "--enable-native-access=ALL-UNNAMED"));
        Check.done();
    }
}
