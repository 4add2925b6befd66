// The options and defaults that guard a process: commands at failures, limits of files, stacks and memory.
// jdk: 25 28
import java.io.FileInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

public class SafetyOptions {
    static final int ABORTED = 128 + 6, KILLED = 128 + 9;

    public static class Greedy {
        public static void main(String[] args) {
            for (int i = 0; i < 2; i++) {
                Check.thrown(OutOfMemoryError.class, () -> System.out.println(new long[1 << 24].length));
            }
            System.out.println("went on");
        }
    }

    public static class Wild {
        public static void main(String[] args) throws Throwable {
            Libc.call("strlen", 8);
        }
    }

    public static class Report {
        static int descend(int depth) {
            return depth == 0 ? 0 : 1 + descend(depth - 1);
        }

        public static void main(String[] args) throws Exception {
            var open = new ArrayList<FileInputStream>();
            try {
                while (open.size() < 300) open.add(new FileInputStream("/dev/null"));
            } catch (java.io.FileNotFoundException e) {
                for (var file : open) file.close();
            }
            System.out.println("many files " + (open.size() == 300));
            System.out.println("half the memory " + (Runtime.getRuntime().maxMemory() >> 20 == 100));
            Thread thread = new Thread(() -> System.out.println("deep " + descend(4000)));
            thread.start();
            thread.join();
            System.out.println("main deep " + descend(4000));
        }
    }

    static void exhaustion() throws Exception {
        Process child = Child.start(Greedy.class, "-Xmx32m", "-XX:OnOutOfMemoryError=echo %p 5%% >> notes; echo b >> notes",
                "-XX:OnOutOfMemoryError=echo c >> notes");
        String output = Child.output(0, child);
        Check.contains("#   Executing /bin/sh -c \"echo c >> notes\"...\nwent on", output);
        Check.equal(child.pid() + " 5%\nb\nc\n", Files.readString(Path.of("notes")));

        Child.output(KILLED, Greedy.class, "-Xmx32m", "-XX:OnOutOfMemoryError=kill -9 %p", "-XX:+ExitOnOutOfMemoryError");
        child = Child.builder(Greedy.class, "-Xmx32m", "-XX:+ExitOnOutOfMemoryError", "-XX:-CrashOnOutOfMemoryError",
                "-XX:+DisplayVMOutputToStderr").redirectErrorStream(false).start();
        Check.equal("", Child.output(3, child));
        Check.contains("Terminating due to java.lang.OutOfMemoryError", new String(child.getErrorStream().readAllBytes()));
    }

    static void crashes() throws Exception {
        Process child = limited("-c 0", Greedy.class, "-Xmx32m", "-XX:+CrashOnOutOfMemoryError", "-XX:-ExitOnOutOfMemoryError",
                "-XX:ErrorFile=report", "-XX:OnError=cp report copy-%p");
        Check.contains("Aborting due to java.lang.OutOfMemoryError: Java heap space", Child.output(ABORTED, child));
        Check.contains("OutOfMemory encountered", Files.readString(Path.of("copy-" + child.pid())));

        String output = Child.output(1, Wild.class, "-XX:-CreateCoredumpOnCrash", "-XX:+ErrorFileToStderr",
                "-XX:ErrorFile=unwanted", "-XX:OnError=touch crashed");
        Check.contains("SafetyOptions$Wild.main", output);
        Check.that(Files.exists(Path.of("crashed")) && !Files.exists(Path.of("unwanted")), output);
    }

    static Process limited(String limit, Class<?> main, String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(main, flags);
        builder.command().addAll(0, List.of("sh", "-c", "ulimit " + limit + " && exec \"$@\"", "sh"));
        return builder.start();
    }

    static void limits() throws Exception {
        String output = Child.output(0, limited("-Sn 128", Report.class, "-Xss0"));
        Check.contains("many files true", output);
        Check.contains("deep 4000\nmain deep 4000", output);
        // HotSpot 28 has no MaxRAM.
        output = Child.output(0, limited("-Sn 128", Report.class, "-XX:-MaxFDLimit", "-XX:ThreadStackSize=0", "-XX:+UseG1GC",
                Runtime.version().feature() == 25 ? "-XX:MaxRAM=200m" : "-XX:ErgoHeapSizeLimit=100m"));
        Check.contains("many files false\nhalf the memory true\ndeep 4000", output);
    }

    static void libraryPath() throws Exception {
        String release = Files.readString(Path.of(System.getProperty("java.home"), "release"));
        String path = System.getProperty("java.library.path");
        Check.that(path.contains("-linux-gnu/jni:") == release.matches("(?s).*IMPLEMENTOR=\"(Debian|Ubuntu)\".*"), path);
    }

    public static void main(String[] args) throws Exception {
        exhaustion();
        crashes();
        limits();
        libraryPath();
        Check.done();
    }
}
