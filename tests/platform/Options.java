// hotspot: no
// The options that size and watch the VM do what they say.
// jdk: 25 28
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

public class Options {
    public static class Report {
        static int depth;

        static void recurse() {
            depth++;
            recurse();
        }

        public static void main(String[] args) {
            Runtime runtime = Runtime.getRuntime();
            System.out.println("max " + (runtime.maxMemory() >> 20) + ", processors " + runtime.availableProcessors());
            System.out.println("roomy " + (runtime.totalMemory() >= 40 << 20) + ", assertions " + Report.class.desiredAssertionStatus());
            Check.thrown(StackOverflowError.class, Report::recurse);
            System.out.println("deep " + (depth > 300_000));
            System.gc();
            try {
                ByteBuffer.allocateDirect(2 << 20);
            } catch (OutOfMemoryError e) {
                System.out.println(e.getMessage());
            }
        }
    }

    public static class Greedy {
        public static void main(String[] args) {
            Check.thrown(OutOfMemoryError.class, () -> System.out.println(new long[1 << 24].length));
        }
    }

    public static class Patient {
        public static void main(String[] args) throws Exception {
            System.in.read();
            Report.main(args);
        }
    }

    static void logsSurviveTheirReader() throws Exception {
        Process child = Child.start(Patient.class, "-XX:+PrintCompilation", "-Xbatch", "-verbose:gc", "-XX:+PrintCounters");
        child.getInputStream().close();
        child.getOutputStream().close();
        Check.equal(0, child.waitFor());
    }

    static void contains(String text, String... parts) {
        for (String part : parts) {
            Check.contains(part, text);
        }
    }

    public static void main(String[] args) throws Exception {
        contains(Child.output(0, Report.class, "-Xmx64m", "-Xms48m", "-Xss64m", "-XX:ActiveProcessorCount=7", "-ea",
                        "-XX:MaxDirectMemorySize=1m", "-verbose:class", "-Xlog:gc", "-XX:+PrintCompilation", "-Xbatch"),
                "max 64, processors 7", "roomy true, assertions true", "deep true", "limit: 1048576",
                "[class,load] Options$Report source: file:", "Pause Full (System.gc())", "Options$Report::recurse #");
        contains(Child.output(0, Report.class, "-XX:MaxRAM=400m", "-XX:MaxRAMPercentage=8", "-XX:ThreadStackSize=512",
                        "-XX:+UseG1GC", "-Xshare:auto", "-Xlog:gc*,safepoint:file=gc.log:time,tags:filecount=3"),
                "max 32,", "roomy false, assertions false", "deep false");
        contains(Files.readString(Path.of("gc.log")), "Pause Full");
        contains(Child.output(3, Greedy.class, "-Xmx32m", "-XX:+ExitOnOutOfMemoryError"), "Terminating due to");
        logsSurviveTheirReader();
        Check.done();
    }
}
