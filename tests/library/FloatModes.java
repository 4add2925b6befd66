// C code that changes the floating-point mode does not change the arithmetic of the Java code that it calls.
// flags: --enable-native-access=ALL-UNNAMED
// jdk: 25 28
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CompletableFuture;

public class FloatModes {
    static final String FAST_MATH = """
        __attribute__((constructor)) static void flush_to_zero(void) {
        #ifdef __x86_64__
            __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
        #else
            __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
        #endif
        }
        """;

    static final String CALLERS = """
        #include <fenv.h>
        #include <jni.h>
        #include <pthread.h>
        static JavaVM *vm;
        static jclass tested;
        static jboolean (*upcall)(void);

        /* Answers whether Java kept its mode, and C got its own back. */
        static void *call_java(void *method) {
            volatile double one = 1, three = 3;
            JNIEnv *env;
            fesetround(FE_UPWARD);
            (*vm)->AttachCurrentThread(vm, (void **) &env, NULL);
            long is_right = upcall ? upcall() : (*env)->CallStaticBooleanMethod(env, tested, method);
            /* This fails, and does nothing, beneath a native method. */
            (*vm)->DetachCurrentThread(vm);
            volatile double third = one / three;
            fesetround(FE_TONEAREST);
            return (void *) (long) (is_right && third == 0x1.5555555555556p-2);
        }

        JNIEXPORT jboolean Java_FloatModes_callBack(JNIEnv *env, jclass class, jlong stub, jboolean on_new_thread) {
            jmethodID method = (*env)->GetStaticMethodID(env, class, "isRightHereAndInChild", "()Z");
            pthread_t thread;
            void *result;
            (*env)->GetJavaVM(env, &vm);
            tested = (*env)->NewGlobalRef(env, class);
            upcall = (jboolean (*)(void)) stub;
            if (!on_new_thread) return call_java(method) != NULL;
            pthread_create(&thread, NULL, call_java, method);
            pthread_join(thread, &result);
            return result != NULL;
        }
        """;

    static native boolean callBack(long stub, boolean onNewThread);

    static volatile double one = 1, three = 3, least = Double.MIN_VALUE;

    static boolean isRight() {
        return one / three == 0x1.5555555555555p-2 && Double.doubleToRawLongBits(least + least) == 2;
    }

    static boolean isRightHereAndInChild() {
        return isRight() && CompletableFuture.supplyAsync(FloatModes::isRight, task -> new Thread(task).start()).join();
    }

    public static void main(String[] args) throws Throwable {
        System.load(CSource.library("fast", FAST_MATH));
        Check.that(isRightHereAndInChild(), "after System.load");
        java.lang.foreign.SymbolLookup.libraryLookup(CSource.library("faster", FAST_MATH), Arena.global());
        Check.that(isRightHereAndInChild(), "after a lookup has loaded a library");

        System.load(CSource.library("callers", CALLERS));
        var target = MethodHandles.lookup().findStatic(FloatModes.class, "isRightHereAndInChild", MethodType.methodType(boolean.class));
        var stub = Linker.nativeLinker().upcallStub(target, FunctionDescriptor.of(ValueLayout.JAVA_BOOLEAN), Arena.global());
        for (boolean onNewThread : new boolean[] {false, true}) {
            Check.that(callBack(0, onNewThread), "in a JNI call");
            Check.that(callBack(stub.address(), onNewThread), "in an upcall");
        }
        Check.done();
    }
}
