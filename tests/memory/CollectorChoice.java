// A large old generation is collected by concurrent cycles, unless an option asks for throughput. A small program has none.
// hotspot: no
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;

public class CollectorChoice {
    /** Keeps so many MiB alive, and replaces them four times over. */
    public static class Cache {
        public static void main(String[] args) throws Exception {
            byte[][] entries = new byte[Integer.getInteger("live") << 8][];
            SplittableRandom random = new SplittableRandom(1);
            for (int step = 0; step < 5 * entries.length; step++) {
                entries[step < entries.length ? step : random.nextInt(entries.length)] = new byte[4 << 10];
                if (step == entries.length) {
                    System.out.println("filled");
                }
            }
            try (var tasks = Files.list(Path.of("/proc/self/task"))) {
                for (Path task : tasks.toList()) {
                    System.out.print("thread " + Files.readString(task.resolve("comm")));
                }
            }
        }
    }

    static String afterFilling(int live, String flag) throws Exception {
        String log = Child.output(0, Cache.class, "-Xmx512m", "-verbose:gc", "-Dlive=" + live, flag);
        return log.substring(log.indexOf("filled"));
    }

    public static void main(String[] args) throws Exception {
        String log = afterFilling(100, "-XX:+UseG1GC");
        Check.contains("Pause Young (Remark)", log);
        Check.contains("Pause Young (Mixed)", log);
        Check.contains("thread Marker", log);
        Check.that(!log.contains("Pause Full"), log);
        for (String flag : new String[] {"-XX:+UseParallelGC", "-XX:+UseSerialGC", "-XX:MaxGCPauseMillis=1000"}) {
            log = afterFilling(100, flag);
            Check.that(log.contains("Pause Full") && !log.contains("Remark") && !log.contains("thread Marker"), log);
            Check.that(!flag.contains("Serial") || !log.contains("workers"), log);
        }
        log = afterFilling(4, "-XX:+UseG1GC");
        Check.that(!log.contains("thread Marker"), log);
        Check.done();
    }
}
