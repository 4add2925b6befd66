// hotspot: no
// flags: -Djdk.virtualThreadScheduler.parallelism=2
// jdk: 25 28
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.invoke.MethodHandles;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/** Pinned threads take every carrier while the thread that they wait for is suspended, and all finish. */
public class ScarceCarriers {
    static final Object LOCK = new Object();
    static final PrintStream OUT = new PrintStream(OutputStream.nullOutputStream());
    static final ThreadLocal<Check.Action> IN_INITIALIZER = new ThreadLocal<>();

    public static void main(String[] args) throws Throwable {
        parkedInitializer();
        notification();
        suspendedOwner();
        printing();
        Check.done();
    }

    static class Pin {
        static {
            try {
                IN_INITIALIZER.get().run();
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }
    }

    /** Runs the action in the initializer of a fresh class. */
    static void pinned(Check.Action action) throws Throwable {
        IN_INITIALIZER.set(action);
        try (var file = ScarceCarriers.class.getResourceAsStream("ScarceCarriers$Pin.class")) {
            MethodHandles.lookup().defineHiddenClass(file.readAllBytes(), true);
        }
    }

    static final class Group {
        final Semaphore finished = new Semaphore(0);
        final List<Thread> threads = new ArrayList<>();

        Thread start(Check.Action action) {
            threads.add(Thread.startVirtualThread(() -> {
                try {
                    action.run();
                    finished.release();
                } catch (Throwable e) {
                    throw new AssertionError(e);
                }
            }));
            return threads.getLast();
        }

        void start(Thread.State state, Check.Action action) {
            Thread thread = start(action);
            Task.until(() -> thread.getState() == state);
        }

        void finish() throws InterruptedException {
            for (Thread thread : threads) {
                Check.that(thread.join(Duration.ofSeconds(120)), "the thread ends");
            }
            Check.equal(threads.size(), finished.availablePermits());
        }
    }

    /** Each waiter notifies the next. The longest waiter could not run. */
    static void notification() throws Exception {
        Check.Action passOn = () -> {
            synchronized (LOCK) {
                LOCK.wait();
                LOCK.notify();
            }
        };
        Group group = new Group();
        group.start(Thread.State.WAITING, passOn);
        group.start(Thread.State.WAITING, () -> pinned(passOn));
        group.start(Thread.State.WAITING, () -> pinned(passOn));
        synchronized (LOCK) {
            LOCK.notify();
        }
        group.finish();
    }

    static void suspendedOwner() throws Exception {
        CountDownLatch go = new CountDownLatch(1);
        Group group = new Group();
        group.start(Thread.State.WAITING, () -> {
            synchronized (LOCK) {
                go.await();
            }
        });
        for (int i = 0; i < 4; i++) {
            group.start(Thread.State.BLOCKED, () -> pinned(() -> {
                synchronized (LOCK) {}
            }));
        }
        go.countDown();
        group.finish();
    }

    static final ReentrantLock LOG = new ReentrantLock();

    static class Settings {
        static {
            LOG.lock();
            LOG.unlock();
        }
    }

    /** One carrier parks inside an initializer, and the other waits for that class by reflection. */
    static void parkedInitializer() throws Exception {
        CountDownLatch go = new CountDownLatch(1);
        Group group = new Group();
        group.start(Thread.State.WAITING, () -> {
            LOG.lock();
            go.await();
            LOG.unlock();
        });
        group.start(Thread.State.WAITING, () -> Class.forName("ScarceCarriers$Settings"));
        group.start(() -> Class.forName("ScarceCarriers$Settings"));
        Thread.sleep(100);
        go.countDown();
        group.finish();
    }

    static void printing() throws Exception {
        Group group = new Group();
        for (int i = 0; i < 1000; i++) {
            int index = i;
            group.start(() -> {
                OUT.printf("thread %d%n", index);
                if (index % 10 == 0) {
                    pinned(() -> OUT.println(index));
                }
            });
        }
        group.finish();
    }
}
