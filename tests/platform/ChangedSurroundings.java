// hotspot: no
// A filled cache gives no stale result after a change to the JDK, the VM, a jar, an agent or an option, even with the same size and time.
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.OutputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;

public class ChangedSurroundings {
    /** The constant of {@code Random}'s multiplier, as a class file has it, and another. */
    static final String MULTIPLIER = "\5\0\0\0\5\u00de\u00ec\u00e6\u006d", OTHER_MULTIPLIER = "\5\0\0\0\5\u00de\u00ec\u00e6\u0075";

    static byte[] replace(byte[] bytes, String old, String changed) {
        return new String(bytes, ISO_8859_1).replace(old, changed).getBytes(ISO_8859_1);
    }

    public static class Library {
        static int factor() {
            return 0x41414141;
        }
    }

    /** Its hot method inlines a boot class and a jar's, and has an assertion. */
    public static class Hot {
        static int asserted;

        static int step(Random random) {
            assert ++asserted > 0;
            return random.nextInt() * Library.factor();
        }

        public static void main(String[] args) {
            Random random = new Random(1);
            int sum = 0;
            for (int count = 0; count < 20_000; count++) {
                sum += step(random);
            }
            System.out.println("= " + sum + " " + asserted);
        }
    }

    /** Prints the classes that the main thread loads, and may change {@code Random}. */
    public static class Agent implements ClassFileTransformer {
        final Thread main = Thread.currentThread();
        final List<String> seen = new ArrayList<>();
        boolean changes;

        public static void premain(String option, Instrumentation instrumentation) {
            Agent agent = new Agent();
            agent.changes = option.equals("change");
            replace(new byte[0], MULTIPLIER, OTHER_MULTIPLIER);
            Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("= ".concat(agent.seen.toString()))));
            instrumentation.addTransformer(agent);
        }

        @Override
        public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
            if (Thread.currentThread() == main && !seen.contains("java/lang/Shutdown")) {
                seen.add(name);
            }
            return changes && name.equals("java/util/Random") ? replace(file, MULTIPLIER, OTHER_MULTIPLIER) : null;
        }
    }

    static Path home = Path.of(System.getProperty("java.home"));
    static final Path JAR = Path.of("library.jar");

    record Run(String output) {
        List<String> results() {
            return output.lines().filter(line -> line.startsWith("= ")).toList();
        }

        boolean usesSavedCode() {
            return output.lines().anyMatch(line -> line.contains("$Hot::step #") && line.endsWith(", saved"));
        }

        boolean usesSavedLayer() {
            return !output.contains("jdk.internal.module.SystemModulesMap ");
        }
    }

    static Run start(List<String> flags) throws Exception {
        List<String> command = new ArrayList<>(List.of(home.resolve("bin/java").toString(), "-Xbatch", "-XX:+PrintCompilation"));
        command.addAll(flags);
        command.addAll(List.of("-verbose:class", "-cp", JAR + ":" + System.getProperty("java.class.path"), Hot.class.getName()));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().put("FLATWHITE_CACHE", Path.of("cache").toAbsolutePath().toString());
        return new Run(Child.output(0, builder.start()));
    }

    /** A run whose results are those without a cache. */
    static Run run(String... flags) throws Exception {
        Run run = start(List.of(flags));
        List<String> uncached = new ArrayList<>(List.of(flags));
        uncached.addAll(List.of("-Xshare:off", "-Xint"));
        Check.equal(start(uncached).results(), run.results());
        return run;
    }

    static void differs(Run usual, Run changed) {
        Check.that(!usual.results().getFirst().equals(changed.results().getFirst()), "the change has an effect");
    }

    /** Without compression, so that every version has one size. */
    static void writeJar(String factor) throws Exception {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", Agent.class.getName());
        try (OutputStream file = Files.newOutputStream(JAR); JarOutputStream jar = new JarOutputStream(file, manifest)) {
            jar.setLevel(Deflater.NO_COMPRESSION);
            jar.putNextEntry(new ZipEntry(Library.class.getName() + ".class"));
            jar.write(replace(Definer.bytesOf(Library.class), "AAAA", factor));
        }
        Files.setLastModifiedTime(JAR, FileTime.fromMillis(0));
    }

    static void followsAJar(Run usual) throws Exception {
        long size = Files.size(JAR);
        writeJar("BBBB");
        Check.equal(size, Files.size(JAR));
        differs(usual, run());
        writeJar("AAAA");
    }

    static void followsOptions(Run usual) throws Exception {
        differs(usual, run("-ea"));
        Path patch = Files.createDirectories(Path.of("patch/java/util")).resolve("Random.class");
        byte[] original = Files.readAllBytes(Path.of(URI.create("jrt:/java.base/java/util/Random.class")));
        Files.write(patch, replace(original, MULTIPLIER, OTHER_MULTIPLIER));
        differs(usual, run("--patch-module=java.base=patch"));
    }

    static void followsAnAgent(Run usual) throws Exception {
        Check.contains("java/util/Random, ", run("-javaagent:" + JAR + "=watch").results().getLast());
        run("-javaagent:" + JAR + "=watch");
        differs(usual, run("-javaagent:" + JAR + "=change"));
    }

    /** Puts a copy, with the same time, in place of a link. */
    static Path detach(Path link) throws Exception {
        Path target = link.toRealPath();
        if (Files.isSymbolicLink(link)) {
            Files.delete(link);
            Files.setLastModifiedTime(Files.copy(target, link), Files.getLastModifiedTime(target));
        }
        return link;
    }

    static void overwrite(Path file, long position, byte[] bytes) throws Exception {
        FileTime time = Files.getLastModifiedTime(file);
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
            channel.write(ByteBuffer.wrap(bytes), position);
        }
        Files.setLastModifiedTime(file, time);
    }

    static void followsTheJdkAndTheVm(Run usual) throws Exception {
        Child.output(0, new ProcessBuilder("cp", "-a", home.toRealPath().toString(), "copy").start());
        home = Path.of("copy").toAbsolutePath();
        Path image = detach(home.resolve("lib/modules")), library = detach(home.resolve("lib/server/libjvm.so"));
        Run copied = run();
        Check.that(copied.usesSavedCode() && copied.usesSavedLayer(), "a copy shares the cache");

        String contents = Files.readString(image, ISO_8859_1);
        for (int at = contents.indexOf(MULTIPLIER); at >= 0; at = contents.indexOf(MULTIPLIER, at + 1)) {
            overwrite(image, at, OTHER_MULTIPLIER.getBytes(ISO_8859_1));
        }
        differs(usual, run());

        // The type and the name of the ELF note that holds the build's identifier.
        String note = "\3\0\0\0GNU\0";
        try (var start = Files.newInputStream(library)) {
            int at = new String(start.readNBytes(4096), ISO_8859_1).indexOf(note);
            Check.that(at > 0, "the library has an identifier");
            overwrite(library, at + note.length(), "another".getBytes(ISO_8859_1));
        }
        Run ofOtherVm = run();
        Check.that(!ofOtherVm.usesSavedCode() && !ofOtherVm.usesSavedLayer(), "another VM shares nothing");
    }

    public static void main(String[] args) throws Exception {
        writeJar("AAAA");
        start(List.of());
        Run usual = run();
        Check.that(usual.usesSavedCode() && usual.usesSavedLayer(), "the cache is filled");
        followsAJar(usual);
        followsOptions(usual);
        followsAnAgent(usual);
        // An emulated home starts its original launcher from a script, so a copy of it would test nothing.
        if (!Files.readString(home.resolve("bin/java"), ISO_8859_1).startsWith("#!")) {
            followsTheJdkAndTheVm(usual);
        }
        Check.done();
    }
}
