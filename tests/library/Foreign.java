// The foreign function and memory API: calls into the C library and back, and arenas that threads share.
// flags: --enable-native-access=ALL-UNNAMED
// also: -Xint
// jdk: 25 28
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.CountDownLatch;

public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();

    static MethodHandle function(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static void callsPassEveryKind(Arena arena) throws Throwable {
        MethodHandle scale = function("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));
        for (int i = 0; i < 20_000; i++) {
            Check.equal(i * 8.0, (double) scale.invokeExact((double) i, 3));
        }
        MemoryLayout pair = MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG);
        var division = (MemorySegment) function("ldiv", FunctionDescriptor.of(pair, JAVA_LONG, JAVA_LONG)).invoke(arena, 17, 5);
        Check.equal(new long[] {3, 2}, division.toArray(JAVA_LONG));

        MemorySegment text = arena.allocate(64);
        var manyArguments = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_DOUBLE, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG);
        function("sprintf", manyArguments, Linker.Option.firstVariadicArg(2))
                .invoke(text, arena.allocateFrom("%.1f %d%d%d%d %ld"), 0.5, 1, 2, 3, 4, -5L);
        Check.equal("0.5 1234 -5", text.getString(0));
    }

    static int compare(MemorySegment first, MemorySegment second) {
        System.gc();
        return Integer.compare(first.get(JAVA_INT, 0), second.get(JAVA_INT, 0));
    }

    static void cCallsBack(Arena arena) throws Throwable {
        var type = FunctionDescriptor.of(JAVA_INT, ADDRESS.withTargetLayout(JAVA_INT), ADDRESS.withTargetLayout(JAVA_INT));
        MethodHandle compare = MethodHandles.lookup().findStatic(Foreign.class, "compare", type.toMethodType());
        MemorySegment numbers = arena.allocateFrom(JAVA_INT, 3, -1, 4, 1);
        function("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
                .invoke(numbers, 4, JAVA_INT.byteSize(), LINKER.upcallStub(compare, type, arena));
        Check.equal(new int[] {-1, 1, 3, 4}, numbers.toArray(JAVA_INT));
    }

    static void closingStopsOtherThreads() throws Throwable {
        Arena arena = Arena.ofShared();
        MemorySegment segment = arena.allocate(1 << 20).fill((byte) 1);
        CountDownLatch reading = new CountDownLatch(500_000);
        Task reader = new Task(() -> Check.thrown(IllegalStateException.class, () -> {
            while (true) {
                Check.equal(1, segment.get(JAVA_BYTE, reading.getCount()));
                reading.countDown();
            }
        }));
        reading.await();
        arena.close();
        reader.finish();
    }

    public static void main(String[] args) throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            callsPassEveryKind(arena);
            cCallsBack(arena);
        }
        closingStopsOtherThreads();
        Check.done();
    }
}
