// Recording from the command line: the file, who may read it, the stock tool's view of it, and options that are wrong.
// hotspot: no
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import jdk.jfr.Event;

public class RecorderOptions {
    static class Greeting extends Event {
        String text = "hello, world";
    }

    static class Flood {
        public static void main(String[] args) {
            for (int i = 0; i < 200_000; i++) {
                new Greeting().commit();
            }
        }
    }

    static class Program {
        public static void main(String[] args) throws Exception {
            new Greeting().commit();
            String repository = System.getProperty("jdk.jfr.repository");
            System.out.println("repository: " + (repository == null ? "none" : permissions(Path.of(repository))));
        }
    }

    static String permissions(Path path) throws Exception {
        return PosixFilePermissions.toString(Files.getPosixFilePermissions(path));
    }

    public static void main(String[] args) throws Throwable {
        Path file = Path.of("at exit.jfr");
        String output = Child.output(0, Program.class, "-XX:StartFlightRecording:filename=" + file,
                "-XX:FlightRecorderOptions:stackdepth=1");
        Check.contains("[info][jfr,startup] Started recording 1.", output);
        Check.contains("repository: rwx------", output);
        Check.equal("rw-------", permissions(file));
        Recorded recorded = Recorded.read(file);
        Check.equal(List.of("main"), Recorded.methods(recorded.first("RecorderOptions$Greeting")));
        Check.contains("stackdepth=1", recorded.first("jdk.JVMInformation").getString("jvmArguments"));
        String tool = Path.of(System.getProperty("test.stock")).resolveSibling("jfr").toString();
        Process view = new ProcessBuilder(tool, "view", "jvm-information", file.toString()).redirectErrorStream(true).start();
        Check.contains("Flatwhite", Child.output(0, view));

        // A limit on the size of files stands for a full disk. The shell counts it in blocks of 512 bytes or more.
        ProcessBuilder limited = Child.builder(Flood.class, "-XX:StartFlightRecording:filename=full.jfr,settings=none");
        limited.command().addAll(0, List.of("sh", "-c", "ulimit -f 4000; exec \"$@\"", "sh"));
        Check.contains("so events are lost: File too large", Child.output(0, limited.start()));
        Check.that(!Recorded.read(Path.of("full.jfr")).all("RecorderOptions$Greeting").isEmpty(), "what was written can be read");

        String unrecorded = Child.output(0, Program.class, "-verbose:class");
        Check.contains("repository: none", unrecorded);
        Check.that(!unrecorded.contains("jdk.jfr.internal"), "without a recording, an event loads nothing of the recorder");

        Check.contains("Unknown argument 'depth'", Child.output(1, Program.class, "-XX:FlightRecorderOptions:depth=1"));
        Check.contains("memorysize=much", Child.output(1, Program.class, "-XX:FlightRecorderOptions:memorysize=much"));
        Check.contains("at least", Child.output(1, Program.class, "-XX:FlightRecorderOptions:memorysize=1k"));
        Check.contains("duration", Child.output(1, Program.class, "-XX:StartFlightRecording:duration=soon"));
        Check.done();
    }
}
