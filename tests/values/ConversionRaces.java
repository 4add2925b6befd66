// No value tears and no store is lost while flat storage takes the way back beneath racing threads.
// flags: --enable-preview
// also: -XX:+StressFlatStorage -XX:+DeoptimizeALot -XX:CompileThreshold=50 -Drounds=60
// also: -XX:+StressFlatStorage -XX:+ScavengeALot -XX:+VerifyAfterGC -XX:-UseCompressedOops -Drounds=30
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;

public class ConversionRaces {
    static final int ROUNDS = Integer.getInteger("rounds", 120), LENGTH = 64, STEPS = 4 * LENGTH;
    /** Each writer has a range of slots to itself. All threads count in one more slot, and the last is for the intruder. */
    static final int WRITERS = 2, RANGE = 31, COUNTER = WRITERS * RANGE, INTRUDER = LENGTH - 1;
    static final String[] NAMES = {"zero", "one", "two"};
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);

    value record Wide(long a, long b, long c, String name) {
        static Wide of(long n) { return new Wide(n, ~n, n, NAMES[(int) (n % 3)]); }
    }

    static class Cell {
        Wide wide = Wide.of(0);
    }

    /** Its wide field is shifted. */
    static final class Padded extends Cell {
        long padding = -1;
    }

    /** What a round races on. Only the stress flag converts the typed array and the cells. */
    record Places(Object[] objects, Wide[] wides, Cell[] cells) {
        static Places make() {
            Object[] model = new Object[LENGTH / 2];
            Arrays.fill(model, Wide.of(0));
            Places made = new Places(Arrays.copyOf(model, LENGTH), new Wide[LENGTH], new Cell[LENGTH]);
            for (int i = 0; i < LENGTH; i++) {
                made.objects[i] = made.wides[i] = Wide.of(0);
                made.cells[i] = i % 2 == 0 ? new Cell() : new Padded();
            }
            return made;
        }

        /** Each store adds to what the one before has left, so the sum shows any that is lost. */
        void add(int first) {
            for (int step = 0; step < STEPS; step++) {
                for (int i = first; i < first + RANGE; i++) {
                    objects[i] = Wide.of(((Wide) objects[i]).a + 1);
                    wides[i] = Wide.of(wides[i].a + 1);
                    cells[i].wide = Wide.of(cells[i].wide.a + 1);
                }
                if (step % 16 == 0) {
                    count();
                }
            }
        }

        void count() {
            for (Object[] array : new Object[][] {objects, wides}) {
                Wide seen;
                do {
                    seen = (Wide) ELEMENT.getVolatile(array, COUNTER);
                } while (!ELEMENT.compareAndSet(array, COUNTER, seen, Wide.of(seen.a + 1)));
            }
        }

        /** Gives what a writer has got to. */
        long read() {
            Object[] cloned = objects.clone(), copied = new Object[LENGTH];
            System.arraycopy(wides, 0, copied, 0, LENGTH);
            for (int i = 0; i < INTRUDER; i++) {
                whole(objects[i]);
                whole(wides[i]);
                whole(cells[i].wide);
                whole(cloned[i]);
                whole(copied[i]);
            }
            return ((Wide) ELEMENT.getVolatile(objects, 0)).a;
        }

        void check(int counts) {
            for (int i = 0; i < COUNTER; i++) {
                Wide sum = Wide.of(STEPS);
                Check.that(objects[i] == sum && wides[i] == sum && cells[i].wide == sum, "no store is lost");
                Check.that(!(cells[i] instanceof Padded padded) || padded.padding == -1, "other fields stay as they are");
            }
            Check.equal(Wide.of(counts), objects[COUNTER]);
            Check.equal(Wide.of(counts), wides[COUNTER]);
            Check.equal("text", objects[INTRUDER]);
        }
    }

    static void whole(Object seen) {
        Check.that(seen == Wide.of(((Wide) seen).a), "a value is whole");
    }

    /** It reads until a writer has got so far, and then converts the array beneath it. */
    static void intrude(Places places, int at) {
        for (long latest = 0; latest < at; Thread.yield()) {
            long seen = places.read();
            Check.that(seen >= latest, "an overwritten value never comes back");
            latest = seen;
        }
        places.objects[INTRUDER] = "text";
        places.count();
        places.read();
    }

    static Places current;

    public static void main(String[] args) throws Throwable {
        AtomicInteger numbers = new AtomicInteger();
        CyclicBarrier between = new CyclicBarrier(WRITERS + 1, () -> {
            if (current != null) {
                current.check(WRITERS * STEPS / 16 + 1);
            }
            current = Places.make();
        });
        Runnable party = () -> {
            int number = numbers.getAndIncrement();
            try {
                for (int round = 0; between.await() >= 0 && round < ROUNDS; round++) {
                    if (number < WRITERS) {
                        current.add(number * RANGE);
                    } else {
                        intrude(current, round * 37 % STEPS);
                    }
                }
            } catch (Throwable failure) {
                // The others would wait for ever.
                failure.printStackTrace();
                System.exit(1);
            }
        };
        for (Thread thread : new Thread[] {Thread.ofPlatform().start(party), Thread.startVirtualThread(party), Thread.ofPlatform().start(party)}) {
            thread.join();
        }
        Check.done();
    }
}
