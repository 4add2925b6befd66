// Racing threads never see a torn, lost or resurrected flat value, also while its holder changes from owned to shared.
// flags: --enable-preview
// also: -Xint -Dscale=1
// also: -Dscale=3 -XX:+ScavengeALot -XX:+VerifyAfterGC
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

public class FlatRaces {
    static final int SCALE = Integer.getInteger("scale", 10);
    static final String[] NAMES = {"zero", "one", "two"};

    value record Wide(long a, long b, long c, long d, long e, long f, String name) {
        static Wide of(long n) { return new Wide(n, ~n, n, ~n, n, ~n, NAMES[(int) (n % 3)]); }
    }
    value record Small(short a, short b, short c) {
        static Small of(long n) { return new Small((short) n, (short) ~n, (short) n); }
    }

    static final class Places implements Cloneable {
        final Wide[] wides = new Wide[2];
        final Small[] smalls = new Small[1];
        Wide wide;
        Small small;
        volatile boolean isDone;

        void write(long n) {
            boolean isNull = n % 16 == 0;
            wide = wides[0] = isNull ? null : Wide.of(n);
            small = smalls[0] = isNull ? null : Small.of(n);
        }

        void read() {
            whole(wide);
            whole(wides[0]);
            for (Small seen : new Small[] {small, smalls[0]}) {
                Check.that(seen == null || seen == Small.of(seen.a), "a packed value is whole");
            }
        }

        void copy() throws CloneNotSupportedException {
            whole(((Places) clone()).wide);
            whole(wides.clone()[0]);
            System.arraycopy(wides, 0, wides, 1, 1);
            whole(wides[1]);
        }
    }

    static void whole(Wide seen) {
        Check.that(seen == null || seen == Wide.of(seen.a), "a wide value is whole");
    }

    static void sharedFromTheStart() throws Throwable {
        Places places = new Places();
        AtomicInteger threads = new AtomicInteger();
        Task.together(3, () -> {
            long first = threads.getAndIncrement() * 1_000_003L;
            for (int i = 0; i < SCALE * 20_000; i++) {
                places.write(first + i);
                places.read();
                if (i % 64 == 0) {
                    places.copy();
                }
            }
        });
    }

    /** Two threads read an array that nobody has written since it became shared, until one begins to. */
    static void whileUnwrittenEnds() throws Throwable {
        for (int round = 0; round < SCALE * 4; round++) {
            Wide[] wides = {Wide.of(1), Wide.of(2)};
            AtomicInteger threads = new AtomicInteger();
            int delay = 1000 + round * 997 % 5000;
            Task.together(2, () -> {
                boolean isWriter = threads.getAndIncrement() == 1;
                for (int i = 0; i < 10_000; i++) {
                    whole(wides[0]);
                    if (isWriter && i > delay) {
                        wides[0] = Wide.of(i);
                    }
                }
            });
        }
    }

    /** Long copies take the locks of shared arrays in turn, upwards and downwards. */
    static void copiesOfSharedArrays() throws Throwable {
        Wide[] wides = new Wide[100];
        Object[] expected = new Object[wides.length];
        new Task(() -> wides[0] = null).finish();
        for (int i = 0; i < 500; i++) {
            int from = i * 7 % 60, to = i * 11 % 60, count = i % 41;
            expected[i * 13 % 100] = wides[i * 13 % 100] = i % 5 == 0 ? null : Wide.of(i);
            System.arraycopy(i % 3 == 0 ? wides.clone() : wides, from, wides, to, count);
            System.arraycopy(expected, from, expected, to, count);
            Check.that(Arrays.equals(expected, wides), "each element is in its place");
        }
        AtomicInteger threads = new AtomicInteger();
        Task.together(2, () -> {
            int shift = threads.getAndIncrement();
            for (int i = 0; i < SCALE * 500; i++) {
                wides[i % 100] = Wide.of(i);
                System.arraycopy(wides, shift, wides, 1 - shift, 99);
                Arrays.stream(wides.clone()).forEach(FlatRaces::whole);
            }
        });
    }

    static volatile Places offered;

    /** A loop without calls, which compiled code runs on the strength of one test of its ownership. */
    static void writeMany(Wide[] wides, long from, long to) {
        for (long n = from; n < to; n++) {
            wides[0] = Wide.of(n);
        }
    }

    /** Each round, an owner in the middle of its stores loses its array to a reader. */
    static void whileOwnershipEnds() throws Throwable {
        for (int i = 0; i < SCALE * 1000; i++) {
            writeMany(new Wide[1], 0, 100);
        }
        for (int round = 0; round < 24; round++) {
            Places places = new Places();
            Task reader = new Task(() -> {
                Task.until(() -> offered == places);
                for (long latest = 0; !places.isDone; ) {
                    Wide seen = places.wides[0];
                    whole(seen);
                    Check.that(seen == null ? latest == 0 : seen.a >= latest, "an overwritten value never comes back");
                    latest = seen == null ? 0 : seen.a;
                }
            });
            offered = places;
            writeMany(places.wides, 0, SCALE * 20_000L);
            places.isDone = true;
            reader.finish();
            Check.equal(Wide.of(SCALE * 20_000L - 1), places.wides[0]);
        }
    }

    /** So many objects change hands that their owner takes a new owner id, and their class is allocated shared. */
    static void manyChangeHands() throws Throwable {
        for (int round = 0; round < 3; round++) {
            Places[] many = new Places[500];
            for (int i = 0; i < many.length; i++) {
                (many[i] = new Places()).write(i);
            }
            Task other = new Task(() -> touchAll(many));
            touchAll(many);
            other.finish();
        }
    }

    static void touchAll(Places[] many) {
        for (int i = 0; i < many.length; i++) {
            for (int n = 0; n < SCALE; n++) {
                many[i].read();
                many[i].write(n);
            }
        }
    }

    /** A counter that passes through null between its values loses a count if any store is lost or comes back. */
    static void noStoreIsLost() throws Throwable {
        VarHandle element = MethodHandles.arrayElementVarHandle(Wide[].class);
        Wide[] counter = {Wide.of(0)};
        Task.together(3, () -> {
            for (int i = 0; i < SCALE * 500; i++) {
                Wide taken;
                while ((taken = (Wide) element.getAndSet(counter, 0, (Wide) null)) == null) {
                    Thread.yield();
                }
                counter[0] = Wide.of(taken.a + 1);
            }
        });
        Check.equal(Wide.of(3 * SCALE * 500), counter[0]);
    }

    public static void main(String[] args) throws Throwable {
        whileOwnershipEnds();
        sharedFromTheStart();
        whileUnwrittenEnds();
        copiesOfSharedArrays();
        manyChangeHands();
        noStoreIsLost();
        Check.done();
    }
}
