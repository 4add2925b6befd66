import java.util.function.BooleanSupplier;

/** A running thread whose failure is not lost. */
public final class Task extends Thread {
    private final Check.Action action;
    private Throwable failure;

    public Task(Check.Action action) {
        this.action = action;
        setDaemon(true);
        start();
    }

    @Override
    public void run() {
        try {
            action.run();
        } catch (Throwable thrown) {
            failure = thrown;
        }
    }

    /** Waits for the end of the action, and throws what it threw. */
    public void finish() throws Throwable {
        join();
        if (failure != null) {
            throw failure;
        }
    }

    public Task reaching(State state) {
        until(() -> getState() == state);
        return this;
    }

    /** Runs the action on several threads at once, and waits for them all. */
    public static void together(int threads, Check.Action action) throws Throwable {
        Task[] tasks = new Task[threads];
        for (int i = 0; i < threads; i++) {
            tasks[i] = new Task(action);
        }
        for (Task task : tasks) {
            task.finish();
        }
    }

    /** Waits without a limit: the harness ends a program that hangs. */
    public static void until(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            Thread.yield();
        }
    }
}
