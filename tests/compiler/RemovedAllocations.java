// hotspot: no
// flags: -Xbatch
// jdk: 25 28

import java.util.ArrayList;
import java.util.List;

/** Objects that do not escape are not allocated, and are rebuilt with their locks when their frame deoptimizes. */
public class RemovedAllocations {
    static final class Counter {
        int count;
        Counter partner;

        synchronized void add(int amount) {
            count += amount;
        }
    }

    static final List<Integer> NUMBERS = new ArrayList<>(List.of(1, 2, 3, 4));
    static Counter escaped;
    static boolean wasLocked;

    static long iterated() {
        long sum = 0;
        for (int number : NUMBERS) {
            sum += number;
        }
        return sum;
    }

    static int sumOf(int... terms) {
        return terms[0] + terms[1] + terms[2];
    }

    static long counted(int escapeAt) {
        Counter counter = new Counter();
        counter.partner = new Counter();
        for (int trip = 0; trip < 10; trip++) {
            synchronized (counter) {
                counter.add(sumOf(trip, 1, -trip));
                if (trip == escapeAt) {
                    escaped = counter;
                    wasLocked = Thread.holdsLock(counter);
                }
            }
        }
        return counter.count;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(10, RemovedAllocations::iterated));
        Check.equal(0, Allocations.whenHot(10, () -> counted(-1)));

        Check.equal(10, counted(6));
        Check.equal(10, escaped.count);
        Check.equal(0, escaped.partner.count);
        Check.that(wasLocked && !Thread.holdsLock(escaped), "the rebuilt object is locked for as long as it should be");
        Check.done();
    }
}
