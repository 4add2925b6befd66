// C code finds `libm` without naming it, and may cancel a thread that asks the VM for the number of processors. `malloc` leaves a limited address space to the VM.
// hotspot: no
// flags: --enable-native-access=ALL-UNNAMED
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

public class CRuntime {
    static native double cubeRoot(double number);

    static native boolean cancelsAThreadInTheVm();

    /** The thread meets its cancellation where the VM reads a file for it. */
    static final String CANCELLING = """
        #include <jni.h>
        #include <pthread.h>

        jint JVM_ActiveProcessorCount(void);

        static void *ask(void *unused) {
            pthread_cancel(pthread_self());
            JVM_ActiveProcessorCount();
            return NULL;
        }

        JNIEXPORT jboolean JNICALL Java_CRuntime_cancelsAThreadInTheVm(JNIEnv *jni, jclass class) {
            pthread_t victim;
            void *result;
            return !pthread_create(&victim, NULL, ask, NULL) && !pthread_join(victim, &result) && result == PTHREAD_CANCELED;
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
        System.load(CSource.library("cancelling", CANCELLING));
        Check.that(cancelsAThreadInTheVm(), "the unwinder passes the VM's frames");
        Check.done();
    }
}
