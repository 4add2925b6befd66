// Values in fields and arrays may be null, are never seen torn, and compare by `==` in atomic updates (JEP 401).
// flags: --enable-preview
// also: -Xint
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;

public class Storage {
    value record Pair(long number, long negated, String text) {
        static Pair of(long number) { return new Pair(number, -number, number % 2 == 0 ? "even" : "odd"); }
    }

    static Pair shared;

    static void arraysHoldValuesAndNull() {
        Pair[] pairs = new Pair[100];
        Check.equal(null, pairs[7]);
        Arrays.setAll(pairs, i -> Pair.of(99 - i));
        Arrays.sort(pairs, (a, b) -> Long.compare(a.number, b.number));
        System.gc();
        Check.equal(new Pair[] {Pair.of(99), null}, Arrays.copyOfRange(pairs, 99, 101));
        Object[] objects = pairs.clone();
        objects[3] = null;
        Check.thrown(ArrayStoreException.class, () -> objects[4] = 4L);
        Object[] mixed = new Object[3];
        System.arraycopy(objects, 2, mixed, 0, 3);
        Check.that(mixed[0] == Pair.of(2) && mixed[1] == null && mixed[2] == pairs[4], "a copy holds the same values");
    }

    static void racesNeverTear() throws Throwable {
        Pair[] slot = new Pair[1];
        Task.together(3, () -> {
            for (int i = 0; i < 100_000; i++) {
                Pair seen = i % 2 == 0 ? slot[0] : shared;
                Check.that(seen == null || seen == Pair.of(seen.number), "a value is whole");
                shared = slot[0] = i % 7 == 0 ? null : Pair.of(i);
            }
        });
    }

    static void atomicUpdatesCompareFields() throws Throwable {
        var atomic = new AtomicReference<>(Pair.of(0));
        Check.that(!atomic.compareAndSet(Pair.of(1), null), "another value does not match");
        Task.together(3, () -> {
            for (int i = 0; i < 2000; i++) {
                long number;
                do {
                    number = atomic.get().number;
                } while (!atomic.compareAndSet(Pair.of(number), Pair.of(number + 1)));
            }
        });
        Check.equal(Pair.of(6000), atomic.get());
    }

    public static void main(String[] args) throws Throwable {
        arraysHoldValuesAndNull();
        racesNeverTear();
        atomicUpdatesCompareFields();
        Check.done();
    }
}
