// hotspot: no
// flags: --enable-preview -Xbatch

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.time.LocalDate;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** Values stay fields through merges, loops, comparisons, generic code and constant method handles. */
public class ValuesInLoops {
    value record Pair(int low, int high) {
        Pair next() {
            return new Pair(low + 1, high + 2);
        }
    }

    value record Box<T>(T content) {}

    static final int TRIPS = 100;
    static final MethodHandle NEXT;
    static Pair stored = new Pair(1, 7);

    static {
        try {
            NEXT = MethodHandles.lookup().findVirtual(Pair.class, "next", MethodType.methodType(Pair.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long merged() {
        Pair best = null;
        for (int trip = 0; trip < TRIPS; trip++) {
            Pair pair = trip % 3 == 0 ? new Pair(trip, 0) : new Pair(0, trip);
            if (best == null || pair.low > best.low) {
                best = pair;
            }
        }
        return best.low;
    }

    static long compared() {
        int equal = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            Object left = new Box<>(new Pair(trip % 2, 7));
            if (left == new Box<>(new Pair(1, 7))) {
                equal++;
            }
        }
        return equal;
    }

    static long comparedAfterMerge() {
        int equal = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            Pair pair = trip % 2 == 0 ? new Pair(1, 7) : new Pair(trip, 8);
            if (pair == stored) {
                equal++;
            }
        }
        return equal;
    }

    static <T> T twice(UnaryOperator<T> step, T start) {
        return step.apply(step.apply(start));
    }

    static long generic() {
        Pair pair = new Pair(0, 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            pair = twice(Pair::next, pair);
        }
        return pair.high;
    }

    static long boxed() {
        Long sum = 0L;
        for (int trip = 0; trip < TRIPS; trip++) {
            sum += Optional.of(1000L).map(amount -> amount + 1).orElse(0L);
        }
        return sum;
    }

    static long dated() {
        long days = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            days += LocalDate.of(2000 + trip, 3, 2).plusDays(1).getDayOfMonth();
        }
        return days;
    }

    static long throughHandle() {
        Pair pair = new Pair(0, 0);
        try {
            for (int trip = 0; trip < TRIPS; trip++) {
                pair = (Pair) NEXT.invokeExact(pair);
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        return pair.low;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(TRIPS - 1, ValuesInLoops::merged));
        Check.equal(0, Allocations.whenHot(TRIPS / 2, ValuesInLoops::compared));
        Check.equal(0, Allocations.whenHot(TRIPS / 2, ValuesInLoops::comparedAfterMerge));
        Check.equal(0, Allocations.whenHot(4 * TRIPS, ValuesInLoops::generic));
        Check.equal(0, Allocations.whenHot(1001 * TRIPS, ValuesInLoops::boxed));
        Check.equal(0, Allocations.whenHot(3 * TRIPS, ValuesInLoops::dated));
        Check.equal(0, Allocations.whenHot(TRIPS, ValuesInLoops::throughHandle));
        Check.done();
    }
}
