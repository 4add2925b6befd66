// Weak, soft and phantom references, cleaners and finalizers.
// flags: -Xmx64m
// also: -Xint
// jdk: 25 28
import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;

public class References {
    static void weakOnesGoWithTheLastStrongOne() throws Exception {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        Object kept = new Object();
        Reference<Object> toKept = new WeakReference<>(kept, queue);
        Reference<Object> toLost = new WeakReference<>(new Object(), queue);
        System.gc();
        Check.that(toKept.get() == kept && toLost.refersTo(null), "only the unreachable is cleared");
        Check.equal(toLost, queue.remove());
        Check.equal(null, queue.poll());
        Reference.reachabilityFence(kept);
    }

    static void softOnesGoBeforeMemoryRunsOut() {
        List<SoftReference<byte[]>> cache = new ArrayList<>(List.of(new SoftReference<>(new byte[1])));
        System.gc();
        Check.that(cache.getFirst().get() != null, "a fresh one stays while there is room");
        for (int i = 0; i < 400; i++) {
            cache.add(new SoftReference<>(new byte[400_000]));
        }
        Check.that(cache.stream().filter(entry -> entry.refersTo(null)).count() > 200, "most are cleared");
    }

    static CompletableFuture<Phoenix> risen = new CompletableFuture<>();

    static class Phoenix {
        final int[] feathers = {7};

        @Override
        @SuppressWarnings("removal")
        protected void finalize() { risen.complete(this); }
    }

    static List<Reference<Phoenix>> referencesToNew(ReferenceQueue<Phoenix> queue) {
        Phoenix phoenix = new Phoenix();
        return List.of(new WeakReference<>(phoenix), new PhantomReference<>(phoenix, queue));
    }

    static boolean hasRisenWhole() {
        return risen.join().feathers[0] == 7;
    }

    static void finalizersComeBetweenWeakAndPhantom() throws Exception {
        ReferenceQueue<Phoenix> queue = new ReferenceQueue<>();
        List<Reference<Phoenix>> references = referencesToNew(queue);
        System.gc();
        Check.that(hasRisenWhole(), "what a finalizer reaches is kept");
        Check.that(references.get(0).refersTo(null) && !references.get(1).refersTo(null), "weak goes before phantom");
        risen = new CompletableFuture<>();
        do {
            System.gc();
        } while (queue.remove(10) != references.get(1));
        Check.that(!risen.isDone(), "a finalizer runs once");
    }

    static void cleanersRun() throws Exception {
        CountDownLatch cleaned = new CountDownLatch(100);
        Cleaner cleaner = Cleaner.create();
        for (int i = 0; i < 100; i++) {
            cleaner.register(new Object(), cleaned::countDown);
        }
        System.gc();
        cleaned.await();
    }

    public static void main(String[] args) throws Exception {
        weakOnesGoWithTheLastStrongOne();
        softOnesGoBeforeMemoryRunsOut();
        finalizersComeBetweenWeakAndPhantom();
        cleanersRun();
        Check.done();
    }
}
