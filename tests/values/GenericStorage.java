// Nothing shows that an Object[] holds values flat, or that it stops doing so.
// flags: --enable-preview --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// also: -Xint -Drounds=6
// also: -Xbatch -XX:CompileThreshold=20
// also: -Xcomp -Drounds=6 -XX:CompileCommand=compileonly,GenericStorage*::*
// also: -XX:+StressFlatStorage -XX:+ScavengeALot -XX:+VerifyAfterGC -Xbatch -XX:CompileThreshold=20 -Drounds=12
// also: -XX:+StressFlatStorage -XX:-UseCompressedClassPointers -XX:-UseCompressedOops -XX:+DeoptimizeALot -Drounds=12
import java.io.*;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.util.*;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import jdk.internal.misc.Unsafe;

public class GenericStorage {
    static final int LENGTH = 100;
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    value record Point(double x, double y) implements Serializable {}
    value record Named(String name, Point at) implements Serializable {}

    static final List<IntFunction<Object>> KINDS = List.of(i -> new Point(i, -i), i -> 1000L + i, i -> 1000 + i,
            i -> new Named(i % 2 == 0 ? "even" : null, i % 3 == 0 ? null : new Point(i, 0)), i -> (short) i);

    /** Every seventh element is null. */
    static Object expected(IntFunction<Object> kind, int i) {
        return i % 7 == 6 ? null : kind.apply(i);
    }

    /** Growing an array of values makes it flat. */
    static Object[] flat(IntFunction<Object> kind) {
        Object[] start = new Object[40];
        Arrays.setAll(start, i -> expected(kind, i));
        Object[] grown = Arrays.copyOf(start, LENGTH);
        for (int i = start.length; i < LENGTH; i++) {
            grown[i] = expected(kind, i);
        }
        return grown;
    }

    static void check(Object[] array, IntFunction<Object> kind, int except, Object there) {
        Check.that(array.getClass() == Object[].class && !(array instanceof Point[]), "it is an Object[]");
        for (int i = 0; i < LENGTH; i++) {
            Check.that(array[i] == (i == except ? there : expected(kind, i)), "each element is what was stored");
        }
    }

    interface Store {
        void into(Object[] array, int index, Object element);
    }

    static long offset(int index) {
        return Unsafe.ARRAY_OBJECT_BASE_OFFSET + (long) index * Unsafe.ARRAY_OBJECT_INDEX_SCALE;
    }

    static final List<Store> STORES = List.of(
            (array, index, element) -> array[index] = element,
            Array::set,
            (array, index, element) -> Arrays.fill(array, index, index + 1, element),
            (array, index, element) -> System.arraycopy(new Object[] {element}, 0, array, index, 1),
            (array, index, element) -> ELEMENT.setVolatile(array, index, element),
            (array, index, element) -> Check.that(ELEMENT.compareAndSet(array, index, array[index], element), "it was as expected"),
            (array, index, element) -> ELEMENT.getAndSet(array, index, element),
            (array, index, element) -> UNSAFE.putReference(array, offset(index), element));

    static void storesOfAnything(IntFunction<Object> kind, int round) {
        for (Store store : STORES) {
            for (Object element : new Object[] {null, kind.apply(500), "text", new Point(1, 2), 3.5, new int[0]}) {
                Object[] array = flat(kind);
                int index = round % LENGTH, hash = array.hashCode();
                synchronized (array) {
                    store.into(array, index, element);
                    Check.that(Thread.holdsLock(array) && hash == array.hashCode(), "it keeps its lock and its hash");
                }
                Check.that(Array.get(array, index) == element && UNSAFE.getReference(array, offset(index)) == element, "it is there");
                check(array, kind, index, element);
            }
        }
    }

    /** What was read from the flat array is another heap copy than the one that the way back makes. */
    static void comparesAcrossConversion(IntFunction<Object> kind) {
        Object[] array = flat(kind);
        Object first = UNSAFE.getReference(array, offset(1)), second = UNSAFE.getReference(array, offset(2));
        array[0] = "text";
        Check.that(UNSAFE.compareAndSetReference(array, offset(1), first, null), "it was as expected");
        Check.that(UNSAFE.compareAndExchangeReference(array, offset(2), second, null) == second, "it answers what it held");
        Check.that(!UNSAFE.compareAndSetReference(array, offset(3), first, null), "another value differs");
        Check.that(array[1] == null && array[2] == null && array[3] == expected(kind, 3), "only the first two were set");
    }

    static void copies(IntFunction<Object> kind, IntFunction<Object> other) throws Exception {
        Object[] array = flat(kind), target = flat(other), clone = array.clone();
        clone[1] = "text";
        check(clone, kind, 1, "text");
        check(array, kind, -1, null);
        System.arraycopy(array, 0, target, 0, LENGTH);
        check(target, kind, -1, null);
        System.arraycopy(clone, 0, array, 0, LENGTH);
        check(array, kind, 1, "text");
        check(Arrays.copyOfRange(flat(kind), 0, 2 * LENGTH), kind, -1, null);
        Check.equal(expected(kind, 5), new AtomicReferenceArray<>(flat(kind)).getAndSet(5, "text"));

        Point[] points = new Point[LENGTH];
        if (kind.apply(0) instanceof Point) {
            System.arraycopy(flat(kind), 0, points, 0, LENGTH);
            check(Arrays.copyOf(points, LENGTH, Object[].class), kind, -1, null);
        } else {
            Check.thrown(ArrayStoreException.class, () -> System.arraycopy(flat(kind), 0, points, 0, LENGTH));
        }
        Check.thrown(ClassCastException.class, () -> ((Point[]) flat(kind)).clone());
    }

    static void serialization(IntFunction<Object> kind) throws Exception {
        var bytes = new ByteArrayOutputStream();
        new ObjectOutputStream(bytes).writeObject(flat(kind));
        Object[] read = (Object[]) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        Check.that(Arrays.equals(flat(kind), read), "it is read as it was written");
    }

    static class Table {
        static final Object[] POINTS = flat(KINDS.getFirst());
    }

    /** Its compiled frame knows the array's layout when {@code between} changes that. */
    static double sum(Object[] array, Runnable between) {
        double sum = 0;
        for (int i = 0; i < 6; i++) {
            sum += ((Point) array[i]).x + ((Point) Table.POINTS[i]).x;
            between.run();
            sum += ((Point) array[i]).x + ((Point) Table.POINTS[i]).x;
        }
        return sum;
    }

    static void conversionsBeneathCompiledFrames() throws Exception {
        Object[] warm = flat(KINDS.getFirst()), first = flat(KINDS.getFirst()), second = flat(KINDS.getFirst());
        Runnable[] actions = {() -> {}, () -> {}, Thread::onSpinWait, () -> first[50] = "text", () -> Table.POINTS[50] = "text", LockSupport::park};
        for (int i = 0; i < 20_000; i++) {
            Check.that(sum(warm, actions[i % 3]) == 60, "it adds up");
        }
        double[] result = new double[1];
        Thread suspended = Thread.startVirtualThread(() -> result[0] = sum(second, actions[5]));
        Task.until(() -> suspended.getState() == Thread.State.WAITING);
        second[50] = "text";
        while (!suspended.join(java.time.Duration.ofMillis(1))) {
            LockSupport.unpark(suspended);
        }
        Check.equal(List.of(60.0, 60.0, 60.0), List.of(result[0], sum(first, actions[3]), sum(warm, actions[4])));
    }

    public static void main(String[] args) throws Exception {
        conversionsBeneathCompiledFrames();
        for (int round = 0; round < Integer.getInteger("rounds", 40); round++) {
            IntFunction<Object> kind = KINDS.get(round % KINDS.size());
            copies(kind, KINDS.get(round / KINDS.size() % KINDS.size()));
            serialization(kind);
            comparesAcrossConversion(kind);
            storesOfAnything(kind, round);
        }
        Check.done();
    }
}
