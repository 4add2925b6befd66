// jdk: 25 28
import java.lang.foreign.Arena;

/** However the VM ends, no Java code runs any more once the exit handlers of C code do. */
public class Exit {
    static final int SEMAPHORE_BYTES = 64, MICROS_TO_RUN_LATE = 300_000;

    public static class Ending {
        public static void main(String[] args) throws Throwable {
            long semaphore = Arena.global().allocate(SEMAPHORE_BYTES, 8).address();
            Libc.call("sem_init", semaphore, 0, 1);
            Libc.call("sem_wait", semaphore);
            // Handlers run in the opposite order.
            Libc.call("__cxa_atexit", Libc.address("usleep"), MICROS_TO_RUN_LATE, 0);
            Libc.call("__cxa_atexit", Libc.address("sem_post"), semaphore, 0);
            new Task(() -> {
                Libc.call("sem_wait", semaphore);
                System.out.println("too late");
            });
            System.out.println("ending");
            switch (System.getProperty("way")) {
                case "exit" -> System.exit(0);
                case "halt" -> Runtime.getRuntime().halt(0);
                default -> {}
            }
        }
    }

    public static void main(String[] args) throws Exception {
        for (String way : new String[] {"return", "exit", "halt"}) {
            Check.equal("ending\n", Child.output(0, Ending.class, "--enable-native-access=ALL-UNNAMED", "-Dway=" + way));
        }
        Check.done();
    }
}
