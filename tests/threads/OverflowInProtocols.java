// flags: -Xss300k
// also: -Xint
// also: -Xbatch
// jdk: 25 28
import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;

/** A stack overflow leaves no scoped value bound, no lock half taken and no virtual thread lost. */
public class OverflowInProtocols {
    static final ScopedValue<Integer> VALUE = ScopedValue.newInstance();
    static final Object MONITOR = new Object();
    static int wrong;

    public static void main(String[] args) throws Throwable {
        new Task(OverflowInProtocols::scopedValues).finish();
        new Task(OverflowInProtocols::locks).finish();
        waiting();
        Check.done();
    }

    static void padded(int frames, Runnable task) {
        if (frames > 0) {
            padded(frames - 1, task);
        } else {
            task.run();
        }
    }

    static void bind(int level) {
        try {
            ScopedValue.where(VALUE, level + 1).run(() -> {
                VALUE.get();
                bind(level + 1);
            });
        } catch (StackOverflowError expected) {
            // The inner scope has ended.
        }
        if (VALUE.get() != level) {
            wrong++;
        }
    }

    static void scopedValues() {
        for (int frames = 0; frames < 100; frames++) {
            padded(frames, () -> ScopedValue.where(VALUE, 0).run(() -> bind(0)));
            Check.that(!VALUE.isBound(), "no binding is left");
        }
        Check.equal(0, wrong);
    }

    static final ReentrantLock[] LOCKS = new ReentrantLock[30_000];
    static int last;

    static void lockFrom(int index) {
        LOCKS[last = index].lock();
        lockFrom(index + 1);
    }

    static void locks() {
        for (int frames = 0; frames < 40; frames++) {
            java.util.Arrays.setAll(LOCKS, _ -> new ReentrantLock());
            int padding = frames;
            Check.thrown(StackOverflowError.class, () -> padded(padding, () -> lockFrom(0)));
            Check.that(LOCKS[last].isLocked() == LOCKS[last].isHeldByCurrentThread(), "a locked lock has an owner");
        }
    }

    static void pause() throws InterruptedException {
        synchronized (MONITOR) {
            MONITOR.wait(1);
        }
    }

    static void dive() throws InterruptedException {
        try {
            dive();
        } catch (StackOverflowError e) {
            pause();
        }
    }

    static void waiting() throws InterruptedException {
        int[] rounds = {0};
        Thread thread = Thread.startVirtualThread(() -> {
            try {
                for (pause(); rounds[0] < 20; rounds[0]++) {
                    dive();
                }
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        });
        Check.that(thread.join(Duration.ofSeconds(120)), "the thread ends");
        Check.equal(20, rounds[0]);
    }
}
