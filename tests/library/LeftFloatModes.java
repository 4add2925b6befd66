// hotspot: no
// A floating-point mode that C code leaves behind holds for later C code, and never for Java. HotSpot lets it reach Java.
// flags: --enable-native-access=ALL-UNNAMED
// jdk: 25 28
public class LeftFloatModes {
    static final String LIBRARY = """
        #include <fenv.h>
        #include <jni.h>
        JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *unused) {
            fesetround(FE_UPWARD);
            return JNI_VERSION_1_8;
        }

        JNIEXPORT jboolean Java_LeftFloatModes_roundsUp(JNIEnv *env, jclass class) {
            volatile double one = 1, three = 3;
            return one / three == 0x1.5555555555556p-2;
        }
        """;

    static final String HOST = """
        #include <dlfcn.h>
        #include <fenv.h>
        #include <jni.h>
        int main(int count, char **words) {
            jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
            JavaVMOption options[] = {{words[2]}, {"-Xbatch"}};
            JavaVMInitArgs arguments = {JNI_VERSION_1_8, 2, options};
            volatile double one = 1, three = 3;
            JavaVM *vm;
            JNIEnv *env;
            fesetround(FE_UPWARD);
            if (create(&vm, &env, &arguments) != JNI_OK) return 1;
            jclass class = (*env)->FindClass(env, "LeftFloatModes");
            if (!(*env)->CallStaticBooleanMethod(env, class, (*env)->GetStaticMethodID(env, class, "isRight", "()Z"))) return 2;
            (*vm)->DestroyJavaVM(vm);
            return one / three == 0x1.5555555555556p-2 ? 0 : 3;
        }
        """;

    static native boolean roundsUp();

    static volatile double one = 1, three = 3;
    static final double AT_START = one / three;

    static double third(double dividend) {
        return dividend / 3;
    }

    /** The loop is long enough for the compiler's thread to fold the division. */
    static boolean isRight() {
        boolean isRight = AT_START == 0x1.5555555555555p-2;
        for (int i = 0; i < 200_000; i++) isRight &= third(1) == AT_START && one / three == AT_START;
        // The VM itself converts this one.
        return isRight && java.lang.reflect.Array.getFloat(new long[] {(1 << 24) + 1}, 0) == 1 << 24;
    }

    public static void main(String[] args) throws Throwable {
        String vm = System.getProperty("java.home") + "/lib/server/libjvm.so", path = System.getProperty("java.class.path");
        Child.output(0, new ProcessBuilder(CSource.compile("host", HOST), vm, "-Djava.class.path=" + path).redirectErrorStream(true).start());

        System.load(CSource.library("rounding", LIBRARY));
        Check.that(isRight() && roundsUp(), "after JNI_OnLoad");
        Task.together(1, () -> Check.that(isRight(), "in a thread that starts later"));
        long upward = (int) Libc.call("fegetround");
        Libc.call("fesetround", 0);
        Check.that(isRight() && !roundsUp(), "after the mode is reset");
        Libc.call("fesetround", upward);
        Check.that(isRight() && roundsUp(), "after a downcall");
        Check.done();
    }
}
