// flags: -Xmx64m -Djdk.virtualThreadScheduler.parallelism=2
// also: -Xint
// also: -XX:+IgnoreUnrecognizedVMOptions -XX:+DeoptimizeALot -XX:CompileThreshold=20
// jdk: 25 28

import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;

/** The frames of a virtual thread that stay frozen while it runs are intact when it returns, throws or looks at them. */
public class DeepContinuations {
    static final int DEPTH = 300;

    static class Step {
        int size() {
            return 1;
        }
    }

    /** Loading it invalidates the code of frames that are frozen. */
    static final class LongStep extends Step {
        @Override
        int size() {
            return 2;
        }
    }

    static volatile Step step = new Step();

    /** Some of its arguments travel on the stack. Each frame adds the size of a step after its call. */
    static long descend(int depth, Runnable bottom, int[] own, long a, long b, long c, Object d, Object e, double f) {
        if (depth == 0) {
            bottom.run();
            return 0;
        }
        long below = descend(depth - 1, bottom, new int[] {depth - 1}, a + 1, b, c, e, d, f);
        if (depth % 37 == 0) {
            Thread.yield();
        }
        Check.that(own[0] == depth && a + depth == b && c == -1 && f == 0.5 && !d.equals(e), "the frame is intact");
        return below + step.size();
    }

    static long descend(int depth, Runnable bottom) {
        return descend(depth, bottom, new int[] {depth}, 0, depth, -1, new int[1], "other", 0.5);
    }

    static long framesIn(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(frame -> frame.getMethodName().equals("descend")).count();
    }

    static void yieldOften() {
        for (int i = 0; i < 3; i++) {
            Thread.yield();
        }
    }

    static FutureTask<Long> start(int depth, Runnable bottom) {
        FutureTask<Long> task = new FutureTask<>(() -> descend(depth, bottom));
        Thread.startVirtualThread(task);
        return task;
    }

    static void wander(Random random) {
        int depth = random.nextInt(DEPTH), what = random.nextInt(4);
        long before = framesIn(new Throwable().getStackTrace());
        try {
            Check.equal(depth, descend(depth, () -> {
                yieldOften();
                switch (what) {
                    case 0 -> Check.equal(before + depth + 2, framesIn(new Throwable().getStackTrace()));
                    case 1 -> Check.equal(before + depth + 2, (long) StackWalker.getInstance()
                            .walk(frames -> frames.filter(frame -> frame.getMethodName().equals("descend")).count()));
                    case 2 -> throw new IllegalStateException("unwinds", null) {
                        @Override
                        public Throwable fillInStackTrace() {
                            return this;
                        }
                    };
                    default -> { }
                }
                yieldOften();
            }));
        } catch (IllegalStateException e) {
            Check.equal(2, what);
        }
    }

    static volatile Thread waiting;
    static volatile boolean isReleased;

    /** Another thread collects, changes the code and takes the stack trace, while the thread is parked or spins. */
    static void disturbed(Runnable pause, Step next) throws Exception {
        waiting = null;
        isReleased = false;
        FutureTask<Long> task = start(DEPTH, () -> {
            yieldOften();
            waiting = Thread.currentThread();
            while (!isReleased) {
                pause.run();
            }
        });
        Task.until(() -> waiting != null);
        System.gc();
        Check.equal(DEPTH + 2, framesIn(waiting.getStackTrace()));
        System.gc();
        step = next;
        isReleased = true;
        LockSupport.unpark(waiting);
        Check.equal(DEPTH * next.size(), (long) task.get());
    }

    public static void main(String[] args) throws Exception {
        FutureTask<?>[] tasks = new FutureTask<?>[4];
        Arrays.setAll(tasks, seed -> start(40, () -> {
            Random random = new Random(seed);
            for (int round = 0; round < 60; round++) {
                wander(random);
            }
        }));
        for (FutureTask<?> task : tasks) {
            Check.equal(40L, task.get());
        }
        disturbed(Thread::onSpinWait, step);
        disturbed(LockSupport::park, step);
        FutureTask<Long> frozen = start(DEPTH, () -> {
            yieldOften();
            try {
                step = (Step) Class.forName("DeepContinuations$LongStep").getDeclaredConstructor().newInstance();
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        });
        Check.equal(2 * DEPTH, (long) frozen.get());
        Check.done();
    }
}
