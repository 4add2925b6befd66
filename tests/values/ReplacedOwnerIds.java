// Bulk revocation deoptimizes a frame that remembers its thread's owner id, even if the frame holds no object.
// hotspot: no
// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=compileonly,ReplacedOwnerIds::write
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
public class ReplacedOwnerIds {
    value record Pair(long a, long b) {}

    static final Pair[][] OWNED = new Pair[20_000][];
    /** Not volatile, since a fence would have the id loaded again. */
    static long sum;
    static volatile boolean isWarm;

    static void write(long steps) {
        OWNED[0][0] = new Pair(steps, steps);
        for (long step = 0; step < steps; step++) {
            sum = sum * 31 + step;
        }
        OWNED[1][0] = new Pair(steps, steps);
    }

    public static void main(String[] args) throws Throwable {
        Thread.ofPlatform().daemon().start(() -> {
            java.util.Arrays.setAll(OWNED, _ -> new Pair[] {new Pair(1, 1)});
            for (int call = 0; call < 20_000; call++) {
                write(200);
            }
            sum = 0;
            isWarm = true;
            write(Long.MAX_VALUE);
        });
        Task.until(() -> isWarm && sum != 0);
        long before = Counters.total("Deoptimization");
        for (int i = 2; i < OWNED.length; i++) {
            Check.equal(1, OWNED[i][0].a);
        }
        while (Counters.total("Deoptimization") == before) {
            Thread.sleep(10);
        }
        Check.done();
    }
}
