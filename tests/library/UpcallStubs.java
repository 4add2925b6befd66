// hotspot: no
// flags: --enable-native-access=ALL-UNNAMED -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
// flags: -Xmx32m
// also: -Xint
// jdk: 25 28

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Collections;

/** Each upcall goes through a generated stub, which finds the arguments and leaves the results wherever C has them. */
public class UpcallStubs {
    static final Linker LINKER = Linker.nativeLinker();
    static final MemoryLayout MIXED = MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE);
    static final MemoryLayout FLOATS = MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT);
    static final MemoryLayout FOUR_DOUBLES = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(4, JAVA_DOUBLE));
    static final MemoryLayout FIVE_LONGS = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(5, JAVA_LONG));
    static final int CALLS = 3000;

    static double weigh(byte a, float b, char c, long d, short e, double f, int g, boolean h, long i, long j, int k, byte l,
            double m, double n, double o, double p, double q, double r, float s, double t) {
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + (h ? 8 : 0) + 9 * i + 10 * j + 11 * k + 12 * l
                + m + 2 * n + 3 * o + 4 * p + 5 * q + 6 * r + 7 * s + 8 * t;
    }

    /** A C function that calls the handle, as a handle again. */
    static MethodHandle throughC(MethodHandle target, FunctionDescriptor descriptor, Arena arena) {
        return LINKER.downcallHandle(LINKER.upcallStub(target, descriptor, arena), descriptor);
    }

    static void checkCounted(Check.Action call) throws Throwable {
        Check.equal((long) CALLS, Counters.during("UpcallStub", () -> {
            for (int n = 0; n < CALLS; n++) {
                call.run();
            }
        }));
    }

    static void scalarsArriveFromRegistersAndTheStack(Arena arena) throws Throwable {
        FunctionDescriptor descriptor = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_BYTE, JAVA_FLOAT, JAVA_CHAR, JAVA_LONG, JAVA_SHORT,
                JAVA_DOUBLE, JAVA_INT, JAVA_BOOLEAN, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_BYTE, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE,
                JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE);
        MethodHandle direct = MethodHandles.lookup().findStatic(UpcallStubs.class, "weigh", descriptor.toMethodType());
        MethodHandle indirect = throughC(direct, descriptor, arena);
        Object[] arguments = {(byte) -3, 1.5f, (char) 60000, 1L << 40, (short) -7, 0.25, -9, true, -5L, 6L, -1, (byte) -128,
                1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.5f, 8.0};
        checkCounted(() -> Check.equal(direct.invokeWithArguments(arguments), indirect.invokeWithArguments(arguments)));
    }

    static void theLastOfManyArgumentsArrives(Arena arena) throws Throwable {
        FunctionDescriptor descriptor = FunctionDescriptor.of(JAVA_LONG, Collections.nCopies(100, JAVA_LONG).toArray(MemoryLayout[]::new));
        MethodHandle last = MethodHandles.dropArguments(MethodHandles.identity(long.class), 0, Collections.nCopies(99, long.class));
        MethodHandle indirect = throughC(last, descriptor, arena);
        Object[] arguments = java.util.stream.LongStream.range(0, 100).boxed().toArray();
        checkCounted(() -> Check.equal((Object) 99L, indirect.invokeWithArguments(arguments)));
    }

    static void aStructComesBack(MemoryLayout layout, Arena arena) throws Throwable {
        MethodHandle indirect = throughC(MethodHandles.identity(MemorySegment.class), FunctionDescriptor.of(layout, layout), arena);
        MemorySegment sent = arena.allocate(layout);
        for (int i = 0; i < layout.byteSize(); i++) {
            sent.set(JAVA_BYTE, i, (byte) (i + 1));
        }
        SegmentAllocator place = SegmentAllocator.prefixAllocator(arena.allocate(layout).fill((byte) 0));
        checkCounted(() -> Check.equal(-1L, sent.mismatch((MemorySegment) indirect.invokeExact(place, sent))));
    }

    static void upcallsOfOneSignatureKeepTheirTargets(Arena arena) throws Throwable {
        MethodHandle one = throughC(MethodHandles.constant(int.class, 1), FunctionDescriptor.of(JAVA_INT), arena);
        MethodHandle two = throughC(MethodHandles.constant(int.class, 2), FunctionDescriptor.of(JAVA_INT), arena);
        System.gc();
        Check.that((int) one.invokeExact() == 1 && (int) two.invokeExact() == 2, "each has its own target");
    }

    public static void main(String[] args) throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            scalarsArriveFromRegistersAndTheStack(arena);
            theLastOfManyArgumentsArrives(arena);
            for (MemoryLayout layout : new MemoryLayout[] {MIXED, FLOATS, FOUR_DOUBLES, FIVE_LONGS}) {
                aStructComesBack(layout, arena);
            }
            upcallsOfOneSignatureKeepTheirTargets(arena);
        }
        Check.done();
    }
}
