// Objects have the header that the flags ask for, and in each a value is always locked: for bytecode and for JNI.
// hotspot: no
// flags: --enable-preview --enable-native-access=ALL-UNNAMED --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// flags: -Xbatch -XX:CompileThreshold=40 -XX:CompileCommand=compileonly,Headers::* -XX:CompileCommand=dontinline,Headers::*
// also: -XX:-UseCompactObjectHeaders -Dheader=12
// also: -XX:-UseCompressedClassPointers -XX:+UseCompactObjectHeaders -XX:-UseCompressedOops -Dheader=16 -Dreference=8
// also: -Xmx33g -Dreference=8
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Arrays;
import java.util.Collections;
import jdk.internal.misc.Unsafe;

public class Headers {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    /** The value bit, and lock bits that say "locked". */
    static final long ALWAYS_LOCKED = 0b100, STATE = 0b111;

    static class First {
        int field;
    }

    value record Empty() {}

    value record Other() {}

    value record Wrapper(Object content) {}

    static Object make(int n) { return new Wrapper(n % 2 == 0 ? null : "odd"); }

    static boolean canLock(Object object) {
        try {
            synchronized (object) {
                return true;
            }
        } catch (IdentityException refused) {
            return false;
        }
    }

    static int hash(Object object) { return System.identityHashCode(object); }

    static void sizes() throws Exception {
        Check.equal(Integer.getInteger("header", 8).intValue(), UNSAFE.objectFieldOffset(First.class.getDeclaredField("field")));
        Check.equal(Integer.getInteger("reference", 4).intValue(), UNSAFE.arrayIndexScale(String[].class));
    }

    /** The first rounds are interpreted, and the last are compiled. */
    static void marks() {
        Object oldest = make(1);
        for (int round = 0; round < 300; round++) {
            Object value = make(round);
            Check.that(canLock(new First()) && !canLock(value) && !canLock(oldest), "only identity objects can be locked");
            Check.equal(hash(Empty.class), hash(new Empty()));
            Check.that(hash(new Wrapper(new Empty())) != hash(new Wrapper(new Other())), "the class of a nested value counts");
            Check.equal(ALWAYS_LOCKED, UNSAFE.getLong(value, 0) & STATE);
        }
        System.gc();
        Check.equal(ALWAYS_LOCKED, UNSAFE.getLong(oldest, 0) & STATE);
    }

    /** Calls JNI as C would. Every argument and result is a word. */
    static class Jni {
        static final int FIND_CLASS = 6, EXCEPTION_OCCURRED = 15, EXCEPTION_CLEAR = 17, IS_SAME_OBJECT = 24, ALLOC_OBJECT = 27,
                IS_INSTANCE_OF = 32, GET_STATIC_METHOD_ID = 113, CALL_STATIC_OBJECT_METHOD_A = 116, MONITOR_ENTER = 217,
                MONITOR_EXIT = 218, NEW_WEAK_GLOBAL_REF = 226, HAS_IDENTITY = 236;
        static final int GET_ENV = 6, VERSION_28 = 0x1C0000;

        final Arena arena = Arena.global();
        final long env;

        Jni() throws Throwable {
            MemorySegment answer = arena.allocate(JAVA_LONG);
            long find = SymbolLookup.libraryLookup("libjvm.so", arena).findOrThrow("JNI_GetCreatedJavaVMs").address();
            invoke(find, answer.address(), 1, arena.allocate(JAVA_INT).address());
            long vm = answer.get(JAVA_LONG, 0);
            Check.equal(0, (int) invoke(slot(vm, GET_ENV), vm, answer.address(), VERSION_28));
            env = answer.get(JAVA_LONG, 0);
        }

        static long slot(long table, int index) { return UNSAFE.getLong(UNSAFE.getLong(table) + 8L * index); }

        static long invoke(long function, long... words) throws Throwable {
            var type = FunctionDescriptor.of(JAVA_LONG, Collections.nCopies(4, JAVA_LONG).toArray(MemoryLayout[]::new));
            long[] all = Arrays.copyOf(words, 4);
            return (long) Linker.nativeLinker().downcallHandle(MemorySegment.ofAddress(function), type)
                    .invokeExact(all[0], all[1], all[2], all[3]);
        }

        long call(int index, long a, long b, long c) throws Throwable { return invoke(slot(env, index), env, a, b, c); }

        long text(String text) { return arena.allocateFrom(text).address(); }

        long find(String name) throws Throwable { return call(FIND_CLASS, text(name), 0, 0); }

        long box(int number) throws Throwable {
            long integer = find("java/lang/Integer");
            long method = call(GET_STATIC_METHOD_ID, integer, text("valueOf"), text("(I)Ljava/lang/Integer;"));
            return call(CALL_STATIC_OBJECT_METHOD_A, integer, method, arena.allocateFrom(JAVA_LONG, number).address());
        }

        boolean says(int index, long a, long b) throws Throwable { return (byte) call(index, a, b, 0) != 0; }

        void refuses(int index, long object, String exception) throws Throwable {
            long expected = find(exception);
            call(index, object, 0, 0);
            long thrown = call(EXCEPTION_OCCURRED, 0, 0, 0);
            call(EXCEPTION_CLEAR, 0, 0, 0);
            Check.that(thrown != 0 && says(IS_INSTANCE_OF, thrown, expected), exception);
        }

        void check() throws Throwable {
            long value = box(1000), identity = call(ALLOC_OBJECT, find("java/lang/Object"), 0, 0);
            Check.that(says(HAS_IDENTITY, identity, 0) && !says(HAS_IDENTITY, value, 0) && !says(HAS_IDENTITY, 0, 0), "HasIdentity");
            Check.that(says(IS_SAME_OBJECT, value, box(1000)) && !says(IS_SAME_OBJECT, value, box(1001)), "IsSameObject is ==");
            Check.equal(0, (int) call(MONITOR_ENTER, identity, 0, 0) | (int) call(MONITOR_EXIT, identity, 0, 0));
            refuses(MONITOR_ENTER, value, "java/lang/IdentityException");
            refuses(MONITOR_EXIT, value, "java/lang/IllegalMonitorStateException");
            refuses(NEW_WEAK_GLOBAL_REF, value, "java/lang/IdentityException");
        }
    }

    public static void main(String[] args) throws Throwable {
        sizes();
        marks();
        new Jni().check();
        Check.done();
    }
}
