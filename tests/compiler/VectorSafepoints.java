// hotspot: no
// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,VectorSafepoints::*
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED --add-modules=jdk.incubator.vector -Xmx256m
// also: -XX:+DeoptimizeALot -Ddeoptimizes=true

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import jdk.incubator.vector.*;

/**
 * A vector loop polls, and every lane of its accumulator is intact after a collection and after a deoptimization there.
 * No element is zero, so a sum is wrong if any lane is lost. The VM's counters say when the loop has really been stopped.
 */
public class VectorSafepoints {
    /** Several strips, and a rest that fills no vector. */
    static final int SIZE = 140_003;
    static final int WANTED = 3;

    value record Pair(long left, long right) {}

    static long addLongs(long[] numbers, int end) {
        long sum = 7;
        for (int i = 0; i < end; i++) {
            sum += numbers[i];
        }
        return sum;
    }

    /** The Vector API's accumulator stays in a register across the polls. */
    static long addVectors(long[] numbers, int end) {
        VectorSpecies<Long> species = LongVector.SPECIES_PREFERRED;
        LongVector sums = LongVector.zero(species);
        int i = 0;
        for (; i < species.loopBound(end); i += species.length()) {
            sums = sums.add(LongVector.fromArray(species, numbers, i));
        }
        return sums.add(LongVector.fromArray(species, numbers, i, species.indexInRange(i, end))).reduceLanes(VectorOperators.ADD);
    }

    /** Here it waits on the stack during a call. */
    static long addAroundCalls(long[] numbers, int rounds) {
        LongVector sums = LongVector.zero(LongVector.SPECIES_128);
        for (int round = 0; round < rounds; round++) {
            sums = sums.add(LongVector.fromArray(LongVector.SPECIES_128, numbers, 0)).add(addLongs(numbers, 0));
        }
        return sums.reduceLanes(VectorOperators.ADD);
    }

    /** A trip that is made twice, or not at all, shows in the array. */
    static int stepAndMix(int[] numbers, int end) {
        int mixed = -5;
        for (int i = 0; i < end; i++) {
            int next = numbers[i] + 1;
            numbers[i] = next;
            mixed ^= next * 0x9e3779b1;
        }
        return mixed;
    }

    /** Markers are searched and set between its strips. */
    static long copyAndAdd(Pair[] to, Pair[] from, int end) {
        long sum = 0;
        for (int i = 0; i < end; i++) {
            Pair pair = from[i];
            to[i] = new Pair(pair.right, pair.left);
            sum += pair.left;
        }
        return sum;
    }

    static long element(int index) {
        return (index + 1) * 0x9e3779b97f4a7c15L;
    }

    static final long[] longs = new long[SIZE];
    static final int[] ints = new int[SIZE];
    static final Pair[] pairs = new Pair[SIZE];
    static long total;
    static int steps;

    static void checkLongs() {
        Check.that(addLongs(longs, SIZE) == total + 7, "the sum of longs");
    }

    static void checkVectors() {
        Check.that(addVectors(longs, SIZE) == total, "the sum of vectors");
        Check.that(addAroundCalls(longs, 5000) == 5000 * (element(0) + element(1) + 14), "the sum around calls");
    }

    static void checkInts() {
        int mixed = stepAndMix(ints, SIZE);
        steps++;
        for (int i = 0; i < SIZE; i++) {
            mixed ^= (i + steps) * 0x9e3779b1;
        }
        Check.that(mixed == -5, "the mix of ints");
    }

    static void checkPairs(Pair[] copies) {
        Check.that(copyAndAdd(copies, pairs, SIZE) == total, "the sum of flat values");
        for (int i = 0; i < SIZE; i += 1023) {
            Check.that(copies[i] == new Pair(i, element(i)), "a copy");
        }
    }

    static void repeatUntilCounted(Check.Action action, String counter) throws Throwable {
        for (long counted = 0; counted < WANTED; ) {
            counted += Counters.during(counter, action);
        }
    }

    static void whileAnotherThreadRepeats(Runnable disturbance, Check.Action action) throws Throwable {
        AtomicBoolean done = new AtomicBoolean();
        Thread other = Thread.ofPlatform().daemon().start(() -> {
            while (!done.get()) {
                disturbance.run();
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            }
        });
        action.run();
        done.set(true);
        other.join();
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < SIZE; i++) {
            longs[i] = element(i);
            ints[i] = i;
            pairs[i] = new Pair(element(i), i);
            total += element(i);
        }
        Pair[] few = new Pair[200];
        for (int call = 0; call < 1000; call++) {
            addLongs(longs, few.length);
            addVectors(longs, few.length - 1);
            addAroundCalls(longs, 20);
            stepAndMix(new int[few.length], few.length);
            copyAndAdd(few, pairs, few.length);
        }
        if (Boolean.getBoolean("deoptimizes")) {
            repeatUntilCounted(VectorSafepoints::checkVectors, "VectorRebuiltFromRegister");
            repeatUntilCounted(VectorSafepoints::checkVectors, "VectorRebuiltFromStack");
            repeatUntilCounted(VectorSafepoints::checkLongs, "Deoptimization");
            repeatUntilCounted(VectorSafepoints::checkInts, "Deoptimization");
            repeatUntilCounted(() -> checkPairs(new Pair[SIZE]), "Deoptimization");
        } else {
            // A thread that takes the array in the middle of the loop ends the plain stores to it.
            AtomicReference<Pair[]> offered = new AtomicReference<>(few);
            whileAnotherThreadRepeats(() -> offered.get()[1] = new Pair(1, element(1)), () -> {
                for (long before = Counters.total("Deoptimization"); Counters.total("Deoptimization") == before; ) {
                    offered.set(new Pair[SIZE]);
                    checkPairs(offered.get());
                }
            });
            whileAnotherThreadRepeats(System::gc, () -> {
                repeatUntilCounted(VectorSafepoints::checkVectors, "CollectionWithVectors");
                repeatUntilCounted(VectorSafepoints::checkLongs, "WorldStopped");
                repeatUntilCounted(VectorSafepoints::checkInts, "WorldStopped");
            });
        }
        Check.done();
    }
}
