// JNI as libraries use it: with the wrong types, with many local references, on long strings, and while a thread ends.
// flags: --enable-native-access=ALL-UNNAMED -Xmx64m
// jdk: 25 28
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

public class JniFunctions {
    static final String SOURCE = """
        #include <jni.h>
        #include <malloc.h>
        #include <pthread.h>
        #include <stdlib.h>
        #define NATIVE(type, name, ...) JNIEXPORT type Java_JniFunctions_##name(JNIEnv *env, jclass class, ##__VA_ARGS__)
        #define JNI(function, ...) (*env)->function(env, __VA_ARGS__)
        #define STATIC(name, type) class, (*env)->GetStaticMethodID(env, class, name, type)
        #define FIELD(name, type) object, (*env)->GetFieldID(env, class, name, type)

        NATIVE(jlongArray, mistypedCalls, jobject object) {
            JNI(CallStaticBooleanMethod, STATIC("count", "()V"));
            JNI(CallStaticDoubleMethod, STATIC("count", "()V"));
            JNI(CallStaticObjectMethod, STATIC("count", "()V"));
            JNI(CallVoidMethod, object, JNI(GetStaticMethodID, class, "count", "()V"));
            JNI(CallStaticVoidMethod, STATIC("same", "(J)J"), 1L);
            JNI(CallStaticObjectMethod, STATIC("same", "(I)I"), 1);
            jlong results[] = {
                JNI(CallStaticIntMethod, STATIC("same", "(J)J"), 0x100000007L),
                (jint) JNI(CallStaticLongMethod, STATIC("same", "(I)I"), -9),
                JNI(CallStaticBooleanMethod, STATIC("same", "(I)I"), 0x102),
                JNI(CallStaticCharMethod, STATIC("same", "(I)I"), -1),
                JNI(CallStaticIntMethod, STATIC("same", "(F)F"), 1.0),
                JNI(CallStaticFloatMethod, STATIC("same", "(I)I"), 0x40400000),
                JNI(CallStaticDoubleMethod, STATIC("same", "(J)J"), 0x4010000000000000L),
                JNI(CallLongMethod, object, JNI(GetMethodID, class, "toString", "()Ljava/lang/String;")) != 0,
            };
            jlongArray array = JNI(NewLongArray, 8);
            JNI(SetLongArrayRegion, array, 0, 8, results);
            return array;
        }

        NATIVE(jint, mistypedFields, jobject object) {
            jint low = JNI(GetIntField, FIELD("wide", "J"));
            JNI(SetIntField, FIELD("wide", "J"), -1);
            JNI(SetIntField, FIELD("real", "F"), JNI(GetIntField, FIELD("real", "F")) + 0x800000);
            JNI(SetByteField, FIELD("flag", "Z"), 1);
            JNI(SetStaticShortField, class, JNI(GetStaticFieldID, class, "shared", "I"), -1);
            return low;
        }

        NATIVE(jint, mistypedArrays, jarray flags, jarray reals, jarray ints) {
            jbyte one = 1;
            jshort half;
            JNI(SetByteArrayRegion, flags, 1, 1, &one);
            jint *bits = JNI(GetIntArrayElements, reals, NULL);
            bits[1] += 0x800000;
            JNI(ReleaseIntArrayElements, reals, bits, 0);
            JNI(GetShortArrayRegion, ints, 1, 1, &half);
            return half;
        }

        NATIVE(jlong, sumInPieces, jstring text) {
            jlong sum = 0;
            for (jsize at = 0; at < JNI(GetStringLength, text); at += 16) {
                jchar units[16];
                char bytes[3 * 16 + 1];
                JNI(GetStringRegion, text, at, 16, units);
                JNI(GetStringUTFRegion, text, at + 15, 1, bytes);
                sum += units[15] + (unsigned char) bytes[0];
            }
            return sum;
        }

        NATIVE(jchar, criticalUnit, jstring text, jint index) {
            const jchar *units = JNI(GetStringCritical, text, NULL);
            jchar unit = units[index];
            JNI(ReleaseStringCritical, text, units);
            return unit;
        }

        NATIVE(void, readRegion, jstring text, jint start, jint length) {
            jchar units[4];
            JNI(GetStringRegion, text, start, length, units);
        }

        /* Makes, deletes and checks references in a seeded order across frames. Answers how many were wrong. */
        NATIVE(jint, shuffleLocals, jobjectArray objects) {
            enum { PLACES = 200, FRAMES = 5 };
            jobject held[PLACES] = {0};
            int frame_of[PLACES], frame = 0, wrong = 0;
            unsigned seed = 1;
            for (int step = 0; step < 100000; step++) {
                int place = rand_r(&seed) % PLACES, choice = rand_r(&seed) % 200;
                if (choice == 0 && frame < FRAMES) {
                    JNI(PushLocalFrame, 16);
                    frame++;
                } else if (choice == 1 && frame > 0) {
                    JNI(PopLocalFrame, NULL);
                    for (int i = 0; i < PLACES; i++) if (held[i] && frame_of[i] == frame) held[i] = NULL;
                    frame--;
                } else if (held[place]) {
                    jobject fresh = JNI(GetObjectArrayElement, objects, place);
                    wrong += !JNI(IsSameObject, fresh, held[place]);
                    JNI(DeleteLocalRef, held[place]);
                    held[place] = choice % 2 ? fresh : (JNI(DeleteLocalRef, fresh), NULL);
                    frame_of[place] = frame;
                } else {
                    held[place] = JNI(GetObjectArrayElement, objects, place);
                    frame_of[place] = frame;
                }
            }
            return wrong;
        }

        /* Twice the heap passes through the references, which are deleted oldest first, from an inner frame. */
        NATIVE(jint, deleteOldestFirst) {
            enum { ROUNDS = 8, COUNT = 60000 };
            jobject *held = malloc(COUNT * sizeof *held);
            int deleted = 0;
            for (int round = 0; round < ROUNDS; round++) {
                for (int i = 0; i < COUNT; i++) if (!(held[i] = JNI(NewByteArray, 256))) return -1;
                JNI(PushLocalFrame, 16);
                for (int i = 0; i < COUNT; i++, deleted++) JNI(DeleteLocalRef, held[i]);
                JNI(PopLocalFrame, NULL);
            }
            free(held);
            return deleted;
        }

        /* Walks a list as C code does. Answers by how many bytes the C heap has grown. */
        NATIVE(jlong, walk, jobject object, jint steps) {
            jfieldID next = JNI(GetFieldID, class, "next", "LJniFunctions;");
            struct mallinfo2 before = mallinfo2();
            while (steps--) {
                jobject following = JNI(GetObjectField, object, next);
                JNI(DeleteLocalRef, object);
                object = following;
            }
            struct mallinfo2 after = mallinfo2();
            return after.uordblks + after.hblkhd - before.uordblks - before.hblkhd;
        }

        static JavaVM *vm;
        static jclass tested;
        static pthread_key_t key;
        static void (*upcall)(jint);

        static void report(jint step, int detaches) {
            JNIEnv *env;
            jclass class = tested;
            if (upcall) return upcall(step);
            (*vm)->AttachCurrentThread(vm, (void **) &env, NULL);
            JNI(CallStaticVoidMethod, STATIC("reached", "(I)V"), step);
            if (detaches) (*vm)->DetachCurrentThread(vm);
        }

        static void at_end(void *round) {
            report((long) round, 1);
            if ((long) round == 1) pthread_setspecific(key, (void *) 2);
        }

        static void *body(void *calls) {
            if (calls) report(0, 0);
            pthread_setspecific(key, (void *) 1);
            return NULL;
        }

        NATIVE(void, runThread, jlong stub, jboolean calls_in_body) {
            pthread_t thread;
            JNI(GetJavaVM, &vm);
            tested = JNI(NewGlobalRef, class);
            upcall = (void (*)(jint)) stub;
            pthread_key_create(&key, at_end);
            pthread_create(&thread, NULL, body, (void *) (long) calls_in_body);
            pthread_join(thread, NULL);
        }
        """;

    static native long[] mistypedCalls(JniFunctions object);
    static native int mistypedFields(JniFunctions object);
    static native int mistypedArrays(boolean[] flags, float[] reals, int[] ints);
    static native long sumInPieces(String text);
    static native char criticalUnit(String text, int index);
    static native void readRegion(String text, int start, int length);
    static native int shuffleLocals(Object[] objects);
    static native int deleteOldestFirst();
    static native long walk(JniFunctions object, int steps);
    static native void runThread(long stub, boolean callsInBody);

    static final List<Integer> STEPS = new CopyOnWriteArrayList<>();
    static int calls, shared = 0x10000;
    long wide = 0x500000006L;
    float real = 1.5f;
    boolean flag;
    JniFunctions next = this;

    static void count() { calls++; }
    static int same(int value) { return value; }
    static long same(long value) { return value; }
    static float same(float value) { return value; }
    static void reached(int step) { STEPS.add(step); }

    static void wrongTypesSeeTheSameBits() {
        JniFunctions object = new JniFunctions();
        Check.equal(new long[] {7, -9, 2, 0xffff, 0x3f800000, 3, 4, 1}, mistypedCalls(object));
        Check.equal(4, calls);
        Check.equal(6, mistypedFields(object));
        Check.equal(List.of(0x5ffffffffL, 3f, true, 0x1ffff), List.of(object.wide, object.real, object.flag, shared));
        boolean[] flags = new boolean[3];
        float[] reals = {1, 2};
        Check.equal(0x12, mistypedArrays(flags, reals, new int[] {0x120034, 0}));
        Check.equal(new boolean[] {false, true, false}, flags);
        Check.equal(new float[] {1, 4}, reals);
    }

    /** Copying the whole string for each piece would take hours. */
    static void stringsAreReadInPieces() {
        int pieces = 1 << 18;
        Check.equal((0xe9L + 0xc3) * pieces, sumInPieces("fifteen letters\u00e9".repeat(pieces)));
        String wide = "fifteen letters\u20ac".repeat(pieces);
        Check.equal((0x20acL + 0xe2) * pieces, sumInPieces(wide));
        for (int piece = 0; piece < pieces; piece += 2) Check.equal(0x20ac, criticalUnit(wide, 16 * piece + 15));
        Check.equal(0xe9, criticalUnit("caf\u00e9", 3));
        readRegion("\u20acb", 2, 0);
        Check.thrown(StringIndexOutOfBoundsException.class, () -> readRegion("\u20acb", 1, 2));
        Check.thrown(StringIndexOutOfBoundsException.class, () -> readRegion("ab", -1, 1));
    }

    static void localsAreDeletedInAnyOrder() {
        int steps = 3_000_000;
        Check.that(walk(new JniFunctions(), steps) < 6L * steps, "a deleted reference keeps not even a word");
        Object[] objects = new Object[200];
        java.util.Arrays.setAll(objects, index -> new Object());
        Check.equal(0, shuffleLocals(objects));
        Check.equal(480_000, deleteOldestFirst());
    }

    static void keyDestructorsCallJava() throws Exception {
        var target = MethodHandles.lookup().findStatic(JniFunctions.class, "reached", MethodType.methodType(void.class, int.class));
        var type = FunctionDescriptor.ofVoid(java.lang.foreign.ValueLayout.JAVA_INT);
        long stub = Linker.nativeLinker().upcallStub(target, type, Arena.global()).address();
        for (long callback : new long[] {0, stub, stub}) {
            for (boolean callsInBody : new boolean[] {true, false}) {
                STEPS.clear();
                runThread(callback, callsInBody);
                Check.equal(callsInBody ? List.of(0, 1, 2) : List.of(1, 2), STEPS);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(CSource.library("functions", SOURCE));
        wrongTypesSeeTheSameBits();
        stringsAreReadInPieces();
        localsAreDeletedInAnyOrder();
        keyDestructorsCallJava();
        Check.done();
    }
}
