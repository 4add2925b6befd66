// The heap may be vast, and the default one fits whatever address space there is.
// jdk: 25 28
import java.util.List;
import java.util.concurrent.CountDownLatch;

public class AddressSpace {
    static class Work {
        static Object garbage;

        public static void main(String[] args) throws Exception {
            CountDownLatch end = new CountDownLatch(1);
            for (int i = 0; i < 100; i++) {
                Thread.ofPlatform().start(() -> {
                    try {
                        end.await();
                    } catch (InterruptedException e) {
                        throw new AssertionError(e);
                    }
                });
            }
            // Only the write barrier keeps what is stored in this.
            int[][] old = new int[1000][];
            System.gc();
            for (int i = 0; i < 200_000; i++) {
                Check.that(i < old.length || old[i % old.length][0] == i - old.length, "an element has survived");
                old[i % old.length] = new int[] {i};
                garbage = new byte[500];
            }
            end.countDown();
            System.out.print(Math.round(Runtime.getRuntime().maxMemory() / (double) (1 << 30)));
        }
    }

    static int gibibytes(String limit, String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Work.class, flags);
        builder.command().addAll(1, List.of("-Xms32m", "-Xmn16m", "-XX:+UseSerialGC", "-XX:+IgnoreUnrecognizedVMOptions"));
        builder.command().addAll(0, List.of("sh", "-c", "ulimit -v " + limit + "; exec \"$@\"", "sh"));
        return Integer.parseInt(Child.output(0, builder.start()).lines().toList().getLast());
    }

    public static void main(String[] args) throws Exception {
        Check.equal(512, gibibytes("unlimited", "-Xmx512g"));
        int vast = gibibytes("unlimited", "-XX:MaxRAM=8t"), limited = gibibytes("8000000", "-XX:MaxRAM=64g");
        // HotSpot ignores that option from JDK 28 on.
        if (Runtime.version().feature() == 25) {
            Check.equal(2048, vast);
            Check.that(limited == 3 || limited == 4, limited + " GiB under a limit");
        }
        Check.equal(0, gibibytes("3500000", "-Xmx64m", "-XX:+AlwaysPreTouch"));
        Check.done();
    }
}
