// The longest stop of a program while its old generation is collected, with one thing that tends to lengthen pauses.
//
// `java -Xmx4g Hazards NUMBER` builds the hazard with that number, and then keeps replacing the entries of a cache. A second
// thread wakes each millisecond, so time to safepoint counts too. Without an argument it prints how many there are.
import java.lang.invoke.MethodHandles;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

public class Hazards {
    static final int ENTRIES = 400_000, TICKS = 20_000, ENTRIES_PER_TICK = 100;

    interface Activity {
        void tick(int number) throws Exception;
    }

    record Hazard(String title, Callable<Activity> build) {}

    value record Account(String owner, long balance) {}

    static final class Plugin {
        static Object state = new Object();
    }

    static final SplittableRandom random = new SplittableRandom(1);
    static Object garbage;
    static volatile long longestNanos;

    static Activity parked(Thread.Builder builder, int count) {
        List<Thread> threads = IntStream.range(0, count).mapToObj(_ -> builder.start(() -> parkAtDepth(10))).toList();
        return _ -> LockSupport.unpark(threads.get(random.nextInt(count)));
    }

    static void parkAtDepth(int depth) {
        Object local = new int[2];
        while (depth == 0) {
            LockSupport.park();
        }
        parkAtDepth(depth - 1);
        Reference.reachabilityFence(local);
    }

    static Activity weakReferences() {
        Object[] referents = new Object[3_000_000], references = new Object[referents.length];
        Arrays.setAll(references, i -> new WeakReference<>(referents[i] = new Object()));
        return _ -> {
            for (int i = 0; i < 50; i++) {
                referents[random.nextInt(referents.length)] = null;
            }
            Reference.reachabilityFence(references);
        };
    }

    static Activity hugeArray() {
        Object[][] array = {new Object[60_000_000]};
        Arrays.fill(array[0], "shared");
        return tick -> {
            array[0][random.nextInt(array[0].length)] = new Object();
            if (tick % 4000 == 3999) {
                array[0] = Arrays.copyOf(array[0], array[0].length + 1);
            }
        };
    }

    static Activity flatArray() {
        Account[] accounts = new Account[20_000_000];
        Arrays.setAll(accounts, i -> new Account(i % 16 == 0 ? "owner " + i : null, i));
        return tick -> accounts[random.nextInt(accounts.length)] = new Account("owner " + tick, tick);
    }

    static Activity classes() throws Exception {
        byte[] bytes = Hazards.class.getResourceAsStream("Hazards$Plugin.class").readAllBytes();
        return _ -> garbage = MethodHandles.lookup().defineHiddenClass(bytes, true);
    }

    static final List<Hazard> HAZARDS = List.of(
            new Hazard("Nothing special", () -> _ -> {}),
            new Hazard("A million parked virtual threads", () -> parked(Thread.ofVirtual(), 1_000_000)),
            new Hazard("5,000 platform threads", () -> parked(Thread.ofPlatform().daemon(), 5000)),
            new Hazard("Three million weak references, a quarter of which die", Hazards::weakReferences),
            new Hazard("An array of 60 million references, copied now and then", Hazards::hugeArray),
            new Hazard("A flat array of 20 million values with references", Hazards::flatArray),
            new Hazard("A thousand classes a second that die", Hazards::classes));

    static void watch() {
        for (long last = System.nanoTime(); ; ) {
            LockSupport.parkNanos(1_000_000);
            longestNanos = Math.max(longestNanos, -last + (last = System.nanoTime()));
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            System.out.println(HAZARDS.size());
            return;
        }
        Hazard hazard = HAZARDS.get(Integer.parseInt(args[0]));
        Activity activity = hazard.build().call();
        byte[][] cache = new byte[ENTRIES][];
        Arrays.setAll(cache, _ -> new byte[1000]);
        System.gc();
        Thread.ofPlatform().daemon().start(Hazards::watch);
        long start = System.nanoTime();
        for (int tick = 0; tick < TICKS; tick++) {
            activity.tick(tick);
            for (int i = 0; i < 5 * ENTRIES_PER_TICK; i++) {
                garbage = new byte[1000];
                if (i % 5 == 0) {
                    cache[random.nextInt(ENTRIES)] = new byte[1000];
                }
            }
            LockSupport.parkNanos(start + tick * 1_000_000L - System.nanoTime());
        }
        System.out.printf("%s: %.1f%n", hazard.title(), longestNanos / 1e6);
    }
}
