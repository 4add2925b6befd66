// A program that drops its data and goes idle gives the memory back, without asking for a collection.
// hotspot: no
// flags: -Xmx1g
// jdk: 25 28
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

public class Idle {
    static final int MIB = 1 << 20, DATA_MIB = 300;
    static byte[][] data;

    static long residentMib() throws Exception {
        String status = Files.readString(Path.of("/proc/self/status"));
        int start = status.indexOf("RssAnon:") + "RssAnon:".length();
        return Long.parseLong(status.substring(start, status.indexOf("kB", start)).trim()) / 1024;
    }

    static void fill() {
        data = new byte[DATA_MIB * 16][];
        for (int i = 0; i < data.length; i++) {
            Arrays.fill(data[i] = new byte[MIB / 16 - 16], (byte) i);
        }
    }

    public static class Unwatched {
        public static void main(String[] args) throws Exception {
            fill();
            data = null;
            Thread.sleep(5000);
        }
    }

    /** Keeps its data, so that there is always something that a collection might give back. */
    public static class Keeper {
        public static void main(String[] args) throws Exception {
            Object[] kept = new Object[2_000_000];
            Arrays.setAll(kept, i -> new long[4]);
            Thread.sleep(9000);
            Reference.reachabilityFence(kept);
        }
    }

    public static void main(String[] args) throws Exception {
        Process keeper = Child.start(Keeper.class, "-Xmx1g", "-verbose:gc");
        Process unwatched = Child.start(Unwatched.class, "-Xmx1g", "-verbose:gc", "-XX:-ShrinkHeapWhenIdle");
        long before = residentMib();
        for (int spell = 0; spell < 2; spell++) {
            fill();
            Check.that(residentMib() > before + DATA_MIB * 9 / 10, "the data has memory");
            byte[] kept = data[data.length - 1];
            data = null;
            for (int seconds = 0; residentMib() > before + DATA_MIB / 10; seconds++) {
                Check.that(seconds < 120, "the memory goes back");
                Thread.sleep(1000);
            }
            Check.that(Runtime.getRuntime().totalMemory() < DATA_MIB / 5 * MIB, "the heap says so");
            Check.equal((byte) (DATA_MIB * 16 - 1), kept[kept.length - 1]);
        }
        String log = new String(unwatched.getInputStream().readAllBytes());
        Check.that(unwatched.waitFor() == 0 && log.contains("Pause") && !log.contains("(Idle)"), log);
        log = Child.output(0, keeper);
        Check.that(log.indexOf("(Idle)") == log.lastIndexOf("(Idle)"), log);
        Check.done();
    }
}
