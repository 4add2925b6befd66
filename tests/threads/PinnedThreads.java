// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
// also: -Xint
// jdk: 25 28
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;

/** With only two carriers: static initializers pin them, and threads that wait for an initializer do not. */
public class PinnedThreads {
    static final Object LOG = new Object();
    static final CountDownLatch GO = new CountDownLatch(1);

    public static void main(String[] args) throws Exception {
        successor();
        if (Runtime.version().feature() >= 28) {
            initializerWaiters();
        }
        Check.done();
    }

    static Thread start(Thread.State state, Runnable task) {
        Thread thread = Thread.startVirtualThread(task);
        Task.until(() -> thread.getState() == state);
        return thread;
    }

    static void finish(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            Check.that(thread.join(Duration.ofSeconds(60)), "the thread ends");
        }
    }

    static void log() {
        synchronized (LOG) {}
    }

    static class First {
        static {
            log();
        }
    }

    static class Second {
        static {
            log();
        }
    }

    /** The first in line is suspended, and the two behind it hold both carriers. */
    static void successor() throws Exception {
        List<Thread> threads = new ArrayList<>();
        synchronized (LOG) {
            for (Runnable task : List.<Runnable>of(PinnedThreads::log, () -> new First(), () -> new Second())) {
                threads.add(start(Thread.State.BLOCKED, task));
            }
        }
        finish(threads);
    }

    static class Slow {
        static int read = 7, written;

        static {
            try {
                GO.await();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }

        static String join(String text, long number, double fraction) {
            return text + number + fraction;
        }
    }

    static class Broken {
        static {
            if (Slow.read == 7) {
                throw new IllegalStateException();
            }
        }
    }

    static void initializerWaiters() throws Exception {
        Task initializer = new Task(() -> Check.thrown(ExceptionInInitializerError.class, () -> new Broken()));
        initializer.reaching(Thread.State.WAITING);
        AtomicInteger right = new AtomicInteger();
        List<Runnable> uses = List.of(
                () -> right.addAndGet(new Slow().getClass() == Slow.class ? 1 : 0),
                () -> right.addAndGet(Slow.read == 7 ? 1 : 0),
                () -> right.addAndGet(Slow.written = 1),
                () -> right.addAndGet(Slow.join(new String("a"), 2, 0.5).equals("a20.5") ? 1 : 0),
                () -> {
                    Check.thrown(NoClassDefFoundError.class, () -> new Broken());
                    right.incrementAndGet();
                },
                () -> {
                    Object own = new Object();
                    synchronized (own) {
                        right.addAndGet(Slow.read == 7 && Thread.holdsLock(own) && Thread.interrupted() ? 1 : 0);
                    }
                });
        List<Thread> threads = uses.stream().map(use -> start(Thread.State.WAITING, use)).toList();
        threads.getLast().interrupt();
        finish(List.of(Thread.startVirtualThread(System::gc)));
        Check.equal(0, right.get());
        GO.countDown();
        finish(threads);
        Check.equal(uses.size(), right.get());
    }
}
