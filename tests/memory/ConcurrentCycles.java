// Threads that keep moving references about lose no object to cycles that mark and evacuate meanwhile.
// hotspot: no
// flags: --enable-preview -Xmx96m -XX:+StressConcurrentCycles -XX:+ExplicitGCInvokesConcurrent
// also: -XX:+VerifyAfterGC -XX:ParallelGCThreads=4 -XX:ConcGCThreads=3 -XX:+ScavengeALot -XX:ScavengeALotInterval=20000
// also: -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders -XX:MaxGCPauseMillis=1 -XX:+StressFlatStorage
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

public class ConcurrentCycles {
    static final int COUNT = 3000, CYCLES = 6;

    /** Only one reference leads to each, and it keeps moving. */
    record Token(int number, String name, int[] digits) {
        Token(int number) {
            this(number, "token " + number, new int[] {number, -number});
        }

        int checked() {
            Check.that(name.equals("token " + number) && digits[0] == number && digits[1] == -number, "a token is whole");
            return number;
        }
    }

    value record Tagged(Token token, long tag) {}

    static final class Box {
        Token token;
    }

    public static final class Plugin {
        public static final Object STATE = new int[] {42};
    }

    static volatile boolean isOver;
    static final AtomicReferenceArray<Token> exchange = new AtomicReferenceArray<>(COUNT);

    /** Swaps tokens among a local, fields, long and flat arrays and other threads. Answers the sum of their numbers. */
    static long juggle(int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Token[] array = new Token[30 * COUNT];
        Tagged[] flat = new Tagged[COUNT];
        Box[] boxes = new Box[COUNT];
        for (int i = 0; i < COUNT; i++) {
            array[30 * i] = new Token(i);
            flat[i] = new Tagged(new Token(i), i);
            (boxes[i] = new Box()).token = new Token(i);
        }
        Token held = new Token(0);
        while (!isOver) {
            int i = random.nextInt(COUNT);
            Token given = held;
            switch (random.nextInt(1000)) {
                case 0 -> flat = flat.clone();
                case 1 -> System.arraycopy(flat.clone(), 0, flat, 0, COUNT);
                case 2 -> Thread.yield();
                case 3 -> array = i % 16 == 0 ? array.clone() : array;
                default -> {}
            }
            switch (random.nextInt(6)) {
                case 0 -> {
                    held = array[30 * i];
                    array[30 * i] = given;
                }
                case 1 -> {
                    held = flat[i].token();
                    flat[i] = new Tagged(given, i);
                }
                case 2 -> {
                    held = boxes[i].token;
                    (i % 2 == 0 ? boxes[i] : (boxes[i] = new Box())).token = given;
                }
                case 3 -> held = exchange.getAndSet(i, given);
                case 4 -> held = new WeakReference<>(given).get();
                default -> held = i % 8 == 0 ? new Token(given.checked()) : given;
            }
            Reference.reachabilityFence(given);
        }
        long sum = held.checked();
        for (int i = 0; i < COUNT; i++) {
            sum += array[30 * i].checked() + flat[i].token().checked() + boxes[i].token.checked();
        }
        return sum;
    }

    static Class<?> plugin() throws Exception {
        return MethodHandles.lookup().defineHiddenClass(Definer.bytesOf(Plugin.class), true).lookupClass();
    }

    static void whatIsDeadGoes() throws Exception {
        Object[] doomed = {new Token(1), plugin()};
        Object survivor = plugin().getConstructor().newInstance();
        var references = new WeakReference<?>[] {new WeakReference<>(doomed[0]), new WeakReference<>(doomed[1])};
        CountDownLatch cleaned = new CountDownLatch(1);
        Cleaner.create().register(doomed, cleaned::countDown);
        System.gc();
        long unloaded = ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
        Reference.reachabilityFence(doomed);
        doomed = null;
        System.gc();
        Check.that(references[0].refersTo(null) && references[1].refersTo(null), "a cycle clears old references");
        Check.that(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > unloaded, "it unloads classes");
        Check.equal(42, ((int[]) survivor.getClass().getField("STATE").get(null))[0]);
        cleaned.await();
    }

    /** Only the instance keeps each class alive, and it may well grow old before the class's mirror does. */
    static void newClassesLive() throws Exception {
        Object[][] instances = new Object[200][];
        for (int i = 0; i < instances.length; i++) {
            // An array this long is promoted by the first collection that it survives.
            instances[i] = (Object[]) Array.newInstance(plugin(), i % 10 == 0 ? 70_000 : 1);
            Thread.sleep(1);
        }
        System.gc();
        for (Object[] instance : instances) {
            Check.equal(42, ((int[]) instance.getClass().componentType().getField("STATE").get(null))[0]);
        }
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < COUNT; i++) {
            exchange.set(i, new Token(i));
        }
        long[] sums = new long[3];
        Thread sleeper = Thread.ofVirtual().start(() -> {
            Token token = new Token(7);
            while (!isOver) {
                LockSupport.park();
            }
            sums[2] = juggle(2) + token.checked();
        });
        Task platform = new Task(() -> sums[0] = juggle(0));
        Thread virtual = Thread.ofVirtual().start(() -> sums[1] = juggle(1));
        whatIsDeadGoes();
        newClassesLive();
        for (int cycle = 0; cycle < CYCLES; cycle++) {
            System.gc();
        }
        isOver = true;
        LockSupport.unpark(sleeper);
        platform.finish();
        virtual.join();
        sleeper.join();
        long sum = sums[0] + sums[1] + sums[2];
        for (int i = 0; i < COUNT; i++) {
            sum += exchange.get(i).checked();
        }
        Check.equal(10L * COUNT * (COUNT - 1) / 2 + 7, sum);
        Check.done();
    }
}
