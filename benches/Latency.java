import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/**
 * A cache server's worst waits: {@code Latency LIVE_MIB MILLIS}, for {@code cargo xtask bench latency}.
 *
 * <p>One thread serves requests on a fixed schedule. Each makes short-lived garbage, and one in four replaces an old
 * entry. A wait is counted from when the request was due, so a pause also delays all that queue behind it.
 */
public class Latency {
    record Entry(byte[] body, String[] tags, Entry previous) {}

    static final int ENTRY_BYTES = 600, SHARD = 1024, REQUESTS_PER_SECOND = 200_000;
    static long seed = 1;
    static Object reply;

    static int next(int bound) {
        seed = seed * 6364136223846793005L + 1442695040888963407L;
        return (int) ((seed >>> 33) % bound);
    }

    static Entry entry() {
        String[] tags = new String[4];
        Arrays.setAll(tags, _ -> "tag" + next(1 << 20));
        return new Entry(new byte[100 + next(400)], tags, new Entry(null, tags, null));
    }

    static void serve(Entry[][] cache, int request) {
        Entry[] shard = cache[next(cache.length)];
        int slot = next(SHARD);
        reply = new Object[] {String.join(",", shard[slot].tags()), new byte[2000]};
        if (request % 4 == 0) shard[slot] = entry();
    }

    public static void main(String[] args) {
        long live = Long.parseLong(args[0]) << 20, millis = Long.parseLong(args[1]);
        Entry[][] cache = new Entry[(int) (live / ENTRY_BYTES / SHARD)][SHARD];
        for (Entry[] shard : cache) Arrays.setAll(shard, _ -> entry());
        for (int request = 0; request < 3 * REQUESTS_PER_SECOND; request++) serve(cache, request);

        int[] micros = new int[(int) Math.max(1, millis * REQUESTS_PER_SECOND / 1000)];
        long start = System.nanoTime();
        for (int request = 0; request < micros.length; request++) {
            long due = start + request * 1_000_000_000L / REQUESTS_PER_SECOND;
            if (due - System.nanoTime() > 0) LockSupport.parkNanos(100_000);
            serve(cache, request);
            micros[request] = (int) Math.max(0, (System.nanoTime() - due) / 1000);
        }
        Arrays.sort(micros);
        System.out.println("Median: " + micros[micros.length / 2] / 1e3);
        System.out.println("99th percentile: " + micros[(int) (micros.length * 0.99)] / 1e3);
        System.out.println("99.9th percentile: " + micros[(int) (micros.length * 0.999)] / 1e3);
        System.out.println("Longest: " + micros[micros.length - 1] / 1e3);
    }
}
