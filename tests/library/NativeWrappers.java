// hotspot: no
// flags: --enable-native-access=ALL-UNNAMED -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
// flags: -Xbatch -Xmx32m
// jdk: 25 28

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.atomic.AtomicBoolean;

/** Compiled code calls C through wrappers, with the same results as through the runtime, while another thread collects. */
public class NativeWrappers {
    static final String SOURCE = """
            #include <errno.h>
            #include <fenv.h>
            #include <jni.h>
            #define NATIVE(name) JNICALL Java_NativeWrappers_##name
            jdouble NATIVE(weigh)(JNIEnv *env, jclass class, jbyte a, jfloat b, jchar c, jlong d, jobject e, jshort f, jdouble g, jint h,
                    jobject i, jboolean j, jdouble k, jdouble l, jdouble m, jdouble n, jdouble o, jdouble p, jfloat q, jobject r) {
                return a + 2 * b + 3 * c + 4 * d + 5 * !e + 6 * f + 7 * g + 8 * h + 9 * !i + 10 * j + k + l + m + n + o + 11 * p + 12 * q
                        + (r ? (*env)->GetArrayLength(env, r) : 0);
            }
            jobject NATIVE(either)(JNIEnv *env, jobject self, jobject other, jint which) { return which == 0 ? self : other; }
            jobject NATIVE(holder)(JNIEnv *env, jclass class) { return class; }
            jint NATIVE(asByte)(JNIEnv *env, jclass class, jint bits) { return bits; }
            jint NATIVE(asBoolean)(JNIEnv *env, jclass class, jint bits) { return bits; }
            jint NATIVE(version)(JNIEnv *env, jclass class) { return 1; }
            static jint second(JNIEnv *env, jclass class) { return 2; }
            void NATIVE(rebind)(JNIEnv *env, jclass class) { (*env)->RegisterNatives(env, class, &(JNINativeMethod) {"version", "()I", second}, 1); }
            jobject NATIVE(nest)(JNIEnv *env, jclass class, jint depth) {
                jobject large = (*env)->NewByteArray(env, 4000 + depth);
                if (depth < 0) (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), "from C");
                else if (depth > 0) (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "back", "(I)V"), depth - 1);
                return large;
            }
            void NATIVE(setRounding)(JNIEnv *env, jclass class, jboolean up) { fesetround(up ? FE_UPWARD : FE_TONEAREST); }
            jboolean NATIVE(roundsUp)(JNIEnv *env, jclass class) { return fegetround() == FE_UPWARD; }
            struct pair { long count; double size; };
            struct pair spread(long a, long b, long c, long d, long e, long f, long g, long h, int i, float j) {
                errno = i;
                return (struct pair) {a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h, j};
            }
            int second_of(int unused, int *numbers) { return numbers[1]; }
            int apply(int (*function)(int), int argument) { return function(argument) + 1; }
            """;
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle SPREAD, SECOND_OF, CLOSE, APPLY;
    static final MemorySegment DOUBLED, STATE = Arena.global().allocate(Linker.Option.captureStateLayout());
    static final SegmentAllocator PAIR = SegmentAllocator.prefixAllocator(Arena.global().allocate(16, 8));
    static final int EBADF = 9;
    static volatile double one = 1;

    static {
        try {
            System.load(CSource.library("wrappers", SOURCE));
            SPREAD = link("spread", FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE), JAVA_LONG, JAVA_LONG, JAVA_LONG,
                    JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_FLOAT), Linker.Option.captureCallState("errno"));
            SECOND_OF = link("second_of", FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS), Linker.Option.critical(true));
            CLOSE = LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow("close"), FunctionDescriptor.of(JAVA_INT, JAVA_INT),
                    Linker.Option.critical(true), Linker.Option.captureCallState("errno"));
            APPLY = link("apply", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
            DOUBLED = LINKER.upcallStub(MethodHandles.lookup().findStatic(NativeWrappers.class, "doubled", MethodType.methodType(int.class, int.class)),
                    FunctionDescriptor.of(JAVA_INT, JAVA_INT), Arena.global());
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    static MethodHandle link(String name, FunctionDescriptor descriptor, Linker.Option... options) {
        return LINKER.downcallHandle(SymbolLookup.loaderLookup().findOrThrow(name), descriptor, options);
    }

    static native double weigh(byte a, float b, char c, long d, Object e, short f, double g, int h, Object i, boolean j,
            double k, double l, double m, double n, double o, double p, float q, int[] r);

    native Object either(Object other, int which);

    static native Object holder();

    static native byte asByte(int bits);

    static native boolean asBoolean(int bits);

    static native int version();

    static native void rebind();

    static native byte[] nest(int depth);

    static native void setRounding(boolean up);

    static native boolean roundsUp();

    static void back(int depth) {
        Check.equal(4000 + depth, nest(depth).length);
    }

    static int doubled(int number) {
        return 2 * number * version();
    }

    static void callJni(int n) {
        Check.equal(-3 + 5 + 3 * 60_000 + 4L * n - 6 * 7 + 7 + 8 * n + 9 + 10 + 5 + 22 + 36 + n % 5,
                weigh((byte) -3, 2.5f, (char) 60_000, n, "", (short) -7, 1, n, null, true, 1, 1, 1, 1, 1, 2, 3, n % 5 == 0 ? null : new int[n % 5]));
        NativeWrappers self = new NativeWrappers();
        Object other = n % 3 == 0 ? null : new Object();
        Check.that(self.either(other, 0) == self && self.either(other, 1) == other && holder() == NativeWrappers.class, "references");
        Check.that(asByte(n) == (byte) n && asBoolean(n) == ((byte) n != 0), "narrow results");
        back(n % 3);
        if (n % 16 == 0) {
            StackTraceElement top = Check.thrown(IllegalStateException.class, () -> nest(-1)).getStackTrace()[0];
            Check.that(top.isNativeMethod() && top.getMethodName().equals("nest"), "the native method is in the trace");
        }
        setRounding(n % 8 == 0);
        Check.that(one + Double.MIN_NORMAL == 1 && roundsUp() == (n % 8 == 0), "C keeps its mode, and Java its own");
        setRounding(false);
    }

    static void callDown(int n) throws Throwable {
        MemorySegment pair = (MemorySegment) SPREAD.invokeExact(PAIR, STATE, 1L, 1L, 1L, 1L, 1L, 1L, 2L, (long) n, n, 1.5f);
        Check.that(pair.get(JAVA_LONG, 0) == 35 + 8L * n && pair.get(JAVA_DOUBLE, 8) == 1.5 && STATE.get(JAVA_INT, 0) == n, "a struct and errno");
        Check.equal(n, (int) SECOND_OF.invokeExact(0, MemorySegment.ofArray(new int[] {0, 0, n}).asSlice(4)));
        int[] state = new int[3];
        Check.equal(-1, (int) CLOSE.invokeExact(MemorySegment.ofArray(state).asSlice(4), -1));
        Check.that(state[0] == 0 && state[1] == EBADF, "errno is kept in the heap");
        Check.equal(2 * n + 1, (int) APPLY.invokeExact(DOUBLED, n));
    }

    static void repeatUntil(String counter, long calls, Check.Action action) throws Throwable {
        for (long counted = 0; counted < calls; ) {
            counted = Counters.during(counter, action);
        }
    }

    public static void main(String[] args) throws Throwable {
        AtomicBoolean done = new AtomicBoolean();
        Task collector = new Task(() -> {
            while (!done.get()) {
                System.gc();
                Thread.sleep(20);
            }
        });
        // A wrapper leaves a call to the runtime during a collection, so most but not all are counted.
        repeatUntil("WrappedJniCall", 9 * 2000, () -> {
            for (int n = 0; n < 2000; n++) {
                callJni(n);
            }
        });
        repeatUntil("WrappedDowncall", 7 * 1000, () -> {
            for (int n = 0; n < 2000; n++) {
                callDown(n);
            }
        });
        repeatUntil("WrappedBuiltin", 1000, () -> {
            for (int n = 0; n < 2000; n++) {
                Check.that(!Thread.holdsLock(done), "the lock is free");
            }
        });
        rebind();
        Check.equal(4, doubled(1));
        done.set(true);
        collector.finish();
        Check.done();
    }
}
