// hotspot: no
// Where options differ from HotSpot's: files as editors save them, warnings of missing safety nets, and a punctual timer.
// jdk: 25 28
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

public class OwnOptions {
    static final String BYTE_ORDER_MARK = "\ufeff";

    public static class Hot {
        static native void unbound();

        static int twice(int x) {
            return 2 * x;
        }

        static long twice(long x) {
            return 2 * x;
        }

        static int thrice(int x) {
            return 3 * x;
        }

        public static void main(String[] args) {
            for (int i = 0; i < 1000; i++) {
                twice(i);
                twice((long) i);
                thrice(i);
            }
            Check.thrown(UnsatisfiedLinkError.class, Hot::unbound);
            System.out.println("max " + (Runtime.getRuntime().maxMemory() >> 20) + ", " + System.getProperty("java.vm.info"));
        }
    }

    public static class Greedy {
        public static void main(String[] args) {
            System.out.println("starting");
            Check.thrown(OutOfMemoryError.class, () -> System.out.println(new long[1 << 24].length));
        }
    }

    public static class Sleeper {
        public static void main(String[] args) throws Exception {
            Thread.sleep(100_000);
        }
    }

    static void files() throws Exception {
        Files.writeString(Path.of("commands"), BYTE_ORDER_MARK + "compileonly OwnOptions$Hot t*\r\n\r\n# Not these\r\n"
                + "exclude OwnOptions$Hot::twice (J)\r\nexclude,*.thrice # nor this\r\n");
        Files.writeString(Path.of("flags"), BYTE_ORDER_MARK + "+PrintCompilation\r\nCompileCommandFile=commands\r\n");
        Files.writeString(Path.of("options"), BYTE_ORDER_MARK + "-Xmx40m\r\n# It's a comment\r\n-Xbatch -XX:Flags=flags\r\n");
        String output = Child.output(0, Hot.class, "-XX:VMOptionsFile=options");
        Check.contains("max 40,", output);
        Check.that(output.lines().filter(line -> line.matches(".*::t\\w+ #.* bytes.*")).count() == 1 && output.contains("::twice"), output);

        Files.writeString(Path.of("wide"), "-Xmx40m", StandardCharsets.UTF_16);
        Check.contains("save it as UTF-8", Child.output(1, Hot.class, "-XX:VMOptionsFile=wide"));
        Files.writeString(Path.of("commands"), "quiet\nexclud A::b\n");
        Check.contains("commands:2: bad command 'exclud A::b'", Child.output(1, Hot.class, "-XX:CompileCommandFile=commands"));
    }

    static void warnings() throws Exception {
        Check.contains("starting\njava.lang.OutOfMemoryError: Java heap space\nDumping heap to java_pid", Child.output(0, Greedy.class, "-Xmx32m", "-XX:+HeapDumpOnOutOfMemoryError"));
        String output = Child.output(0, Hot.class, "-Xcheck:jni", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:AbortVMOnException=Error",
                "-XX:TieredStopAtLevel=0", "-XX:UseSVE=0", "-XX:UseAVX=0", "-XX:ObjectAlignmentInBytes=16", "-XX:+PrintCommandLineFlags");
        for (String part : new String[] {"AbortVMOnException is not implemented", "unbound()V runs unchecked", "interpreted mode", "-XX:ObjectAlignmentInBytes=8 "}) {
            Check.contains(part, output);
        }
        Check.that(!output.contains("heap dump"), output);
        Check.contains("does not support -Xbootclasspath:a", Child.output(1, Hot.class, "-Xbootclasspath:a"));
    }

    public static void main(String[] args) throws Exception {
        files();
        warnings();
        Check.contains("VM self-destructed", Child.output(255, Sleeper.class, "-XX:SelfDestructTimer=0.01"));
        Check.done();
    }
}
