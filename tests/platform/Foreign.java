// flags: --enable-native-access=ALL-UNNAMED
// also: -Xint
// jdk: 25 28
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;

/** Calls between Java and C in both directions, and closing memory that other threads are reading. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final Arena ARENA = Arena.global();
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);
    static volatile Thread startedByC;

    public static void main(String[] args) throws Throwable {
        downcalls();
        cCallsBack();
        roundTrips();
        threadOfC();
        for (int round = 0; round < 5; round++) {
            closeUnderReader();
        }
        Check.done();
    }

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static MemorySegment stub(String name, FunctionDescriptor type) throws ReflectiveOperationException {
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(Foreign.class, name, type.toMethodType()), type, ARENA);
    }

    static void downcalls() throws Throwable {
        MethodHandle labs = libc("labs", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
        for (long i = 0; i < 20_000; i++) {
            Check.equal(i << 33, (long) labs.invokeExact(-i << 33));
        }
        Check.equal(8.0f, (float) libc("powf", FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT)).invoke(2f, 3f));

        MethodHandle strlen = libc("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Linker.Option.critical(true));
        Check.equal(2, (long) strlen.invoke(MemorySegment.ofArray(new byte[] {9, 9, 9, 0}).asSlice(1)));

        MemorySegment state = ARENA.allocate(Linker.Option.captureStateLayout());
        MethodHandle dup = libc("dup", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
        Check.equal(-1, (int) dup.invoke(state, -7));
        int badFileDescriptor = 9;
        Check.equal(badFileDescriptor, state.get(JAVA_INT, 0));

        Check.equal(40.0, (double) libc("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT)).invoke(5.0, 3));
        MemoryLayout pair = MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG);
        var division = (MemorySegment) libc("ldiv", FunctionDescriptor.of(pair, JAVA_LONG, JAVA_LONG)).invoke(ARENA, 17, 5);
        Check.equal(new long[] {3, 2}, division.toArray(JAVA_LONG));

        MemorySegment text = ARENA.allocate(64);
        var manyArguments = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_DOUBLE, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG);
        libc("sprintf", manyArguments, Linker.Option.firstVariadicArg(2))
                .invoke(text, ARENA.allocateFrom("%.1f %d%d%d%d %ld"), 0.5, 1, 2, 3, 4, -5L);
        Check.equal("0.5 1234 -5", text.getString(0));
    }

    static int compare(MemorySegment first, MemorySegment second) {
        System.gc();
        return Integer.compare(first.get(JAVA_INT, 0), second.get(JAVA_INT, 0));
    }

    static void cCallsBack() throws Throwable {
        var type = FunctionDescriptor.of(JAVA_INT, ADDRESS.withTargetLayout(JAVA_INT), ADDRESS.withTargetLayout(JAVA_INT));
        MemorySegment numbers = ARENA.allocateFrom(JAVA_INT, 3, -1, 4, 1);
        libc("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
                .invoke(numbers, 4, JAVA_INT.byteSize(), stub("compare", type));
        Check.equal(new int[] {-1, 1, 3, 4}, numbers.toArray(JAVA_INT));
    }

    static MemorySegment weigh(long a, long b, long c, long d, long e, long f, int onStack, MemorySegment pair) {
        System.gc();
        MemorySegment result = ARENA.allocate(MIXED);
        result.set(JAVA_DOUBLE, 0, pair.get(JAVA_DOUBLE, 0) * onStack);
        result.set(JAVA_LONG, 8, a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + pair.get(JAVA_LONG, 8));
        return result;
    }

    static void roundTrips() throws Throwable {
        FunctionDescriptor type =
                FunctionDescriptor.of(MIXED, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, MIXED);
        MemorySegment pair = ARENA.allocate(MIXED);
        pair.set(JAVA_DOUBLE, 0, 1.5);
        pair.set(JAVA_LONG, 8, 1000);
        var result = (MemorySegment) LINKER.downcallHandle(stub("weigh", type), type).invoke(ARENA, 1, 2, 3, 4, 5, 6, -4, pair);
        Check.equal(-6.0, result.get(JAVA_DOUBLE, 0));
        Check.equal(1091, result.get(JAVA_LONG, 8));
    }

    static long run(long argument) {
        startedByC = Thread.currentThread();
        return argument;
    }

    static void threadOfC() throws Throwable {
        MemorySegment id = ARENA.allocate(JAVA_LONG);
        libc("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG))
                .invoke(id, 0, stub("run", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG)), 0);
        libc("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG)).invoke(id.get(JAVA_LONG, 0), 0);
        Check.that(startedByC.isDaemon() && !startedByC.isAlive(), "the thread was a daemon, and was detached");
    }

    static void closeUnderReader() throws Exception {
        Arena arena = Arena.ofShared();
        // So large that freeing it unmaps it.
        MemorySegment memory = arena.allocate(40 << 20).asSlice(0, 4096).fill((byte) 1);
        CountDownLatch hot = new CountDownLatch(1);
        FutureTask<Long> reader = new FutureTask<>(() -> {
            long reads = 0, sum = 0;
            try {
                for (; ; reads++) {
                    sum += memory.get(JAVA_BYTE, reads & 4095);
                    if (reads == 100_000) {
                        hot.countDown();
                    }
                }
            } catch (IllegalStateException closed) {
                return sum - reads;
            }
        });
        new Thread(reader).start();
        hot.await();
        arena.close();
        Check.equal(0, (long) reader.get());
    }
}
