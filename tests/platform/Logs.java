// -Xlog's decorators and outputs, and the rotation that keeps an earlier run's log and bounds the disk that is used.
// jdk: 25 28
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

public class Logs {
    public static class Collector {
        public static void main(String[] args) {
            System.gc();
        }
    }

    static List<String> files(String prefix) throws Exception {
        try (var all = Files.list(Path.of(""))) {
            return all.map(Path::toString).filter(name -> name.startsWith(prefix)).sorted().toList();
        }
    }

    static String read(String file) throws Exception {
        return Files.readString(Path.of(file));
    }

    static void hasLine(String pattern, String text) {
        Check.that(text.lines().anyMatch(line -> line.matches(pattern)), text);
    }

    static void decorators() throws Exception {
        ProcessBuilder builder = Child.builder(Collector.class, "-Xlog:gc::tags,l,pid,utc,time,um", "-Xlog:gc:\"a:b\":none", "-Xlog:gc:file=p-%p-%t");
        builder.environment().put("TZ", "XXX-2");
        Process child = builder.start();
        String time = "\\[\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{3}";
        hasLine(time + "\\+0200]" + time + "\\+0000]\\[\\d+ms]\\[" + child.pid() + "]\\[info]\\[gc] GC.* Pause Full.*", Child.output(0, child));
        hasLine("GC\\(\\d+\\) Pause Full.*", read("a:b"));
        String named = files("p-").getFirst();
        Check.that(named.matches("p-" + child.pid() + "-\\d{4}-\\d\\d-\\d\\d_\\d\\d-\\d\\d-\\d\\d"), named);
        hasLine("\\[\\d+\\.\\d{3}s]\\[info]\\[gc] GC.*", read(named));
    }

    static void restarts() throws Exception {
        for (String name : List.of("kept", "kept.0", "legacy", "lost")) {
            Files.writeString(Path.of(name), "earlier " + name);
        }
        String output = Child.output(0, Collector.class, "-Xlog:gc:kept", "-Xloggc:legacy", "-XX:+PrintGCDetails", "-Xlog:gc:lost::filecount=0");
        Check.that(!output.contains("Pause"), output);
        Check.equal(List.of("earlier kept.0", "earlier kept", "earlier legacy"), List.of(read("kept.0"), read("kept.1"), read("legacy.0")));
        Check.contains("Pause Full", read("legacy"));
        Check.that(files("lost").size() == 1 && !read("lost").contains("earlier"), read("lost"));
    }

    static void sizes() throws Exception {
        Child.output(0, Collector.class, "-Xlog:class+load:ring::filecount=11,filesize=1k");
        List<String> ring = files("ring");
        Check.equal(List.of(12, "ring.00", "ring.10"), List.of(ring.size(), ring.get(1), ring.getLast()));
        for (String file : ring) {
            Check.that(read(file).length() < 2048, file);
        }
    }

    public static void main(String[] args) throws Exception {
        decorators();
        restarts();
        sizes();
        for (String bad : List.of("-Xlog:gcc", "-Xlog:gc::tim", "-Xlog:gc:a::filecount=many")) {
            Check.contains("Invalid -Xlog option", Child.output(1, Collector.class, bad));
        }
        Check.contains("Error opening log file 'absent/gc.log'", Child.output(1, Collector.class, "-Xlog:gc:absent/gc.log"));
        Check.done();
    }
}
