// hotspot: no
// A program's compiled code serves its next run, and changes no result whatever has changed or is damaged.
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;

public class SavedCode {
    static final List<String> METHODS = List.of("inlining", "flagged", "dispatching", "addresses");

    static Path cache = Path.of("my caché").toAbsolutePath();
    /** It comes first on the class path. */
    static final Path LIBRARY = Path.of("library", "Program$Library.class");

    record Run(List<String> lines) {
        List<String> results() {
            return lines.stream().filter(line -> !line.matches(" *\\d+ \\S+::.*")).toList();
        }

        Stream<String> code(String method) {
            return lines.stream().filter(line -> line.contains(" Program::" + method + " #"));
        }

        boolean loads(String method) {
            return code(method).anyMatch(line -> line.endsWith(", saved"));
        }

        boolean compiles(String method) {
            return code(method).anyMatch(line -> !line.endsWith(", saved"));
        }
    }

    static ProcessBuilder builder(String... flags) {
        ProcessBuilder builder = Child.builder(Program.class, flags);
        List<String> command = builder.command();
        command.set(command.size() - 2, "library:" + System.getProperty("java.class.path"));
        command.addAll(1, List.of("-Xbatch", "-XX:+PrintCompilation", "-XX:+AbortVMOnCompilationFailure"));
        builder.environment().put("FLATWHITE_CACHE", cache.toString());
        return builder;
    }

    static Run finish(Process process) throws Exception {
        return new Run(Child.output(0, process).lines().toList());
    }

    static List<String> expected(String... flags) throws Exception {
        ProcessBuilder builder = builder(flags);
        builder.command().addAll(1, List.of("-Xshare:off", "-Xint"));
        return finish(builder.start()).results();
    }

    /** A run whose results are those of the interpreter. */
    static Run run(String... flags) throws Exception {
        Run run = finish(builder(flags).start());
        Check.equal(expected(flags), run.results());
        return run;
    }

    static List<Path> files() throws Exception {
        try (Stream<Path> listing = Files.exists(cache.resolve("code")) ? Files.list(cache.resolve("code")) : Stream.of()) {
            return listing.filter(file -> !file.getFileName().toString().startsWith(".")).toList();
        }
    }

    static void fillsItself(List<String> expected) throws Exception {
        Check.that(METHODS.stream().allMatch(finish(builder("-Xshare:off").start())::compiles), "all are compiled");
        Check.that(Files.notExists(cache), "-Xshare:off writes nothing");
        for (Process racing : List.of(builder().start(), builder().start(), builder().start())) {
            Check.equal(expected, finish(racing).results());
        }
        Check.equal(1, files().size());
        Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(files().getFirst())));
        Run shifted = run("-Dshifted=true");
        for (String method : METHODS) {
            Check.that(shifted.loads(method) && !shifted.compiles(method), method + " has only saved code");
        }
        Check.that(!shifted.loads("lookalikes") && shifted.compiles("lookalikes"), "numbers are not taken for symbols");
        Check.that(!finish(builder("-Xshare:off").start()).loads("inlining"), "-Xshare:off bypasses it");
    }

    static void followsTheProgram() throws Exception {
        Check.that(run("-Dflag=true", "-Dsquare=true", "-Dhandle=min").compiles("flagged"), "a constant has changed");
        // The saved code of the guest has the rare path, whose classes must be loaded no sooner for that.
        run("-Drare=" + Program.ROUNDS / 2);
        Check.that(run("-Drare=" + Program.ROUNDS).lines.stream().noneMatch(line -> line.contains("is initialized")), "it is not");

        byte[] original = Files.readAllBytes(LIBRARY);
        FileTime time = Files.getLastModifiedTime(LIBRARY);
        Files.setLastModifiedTime(Files.write(LIBRARY, Program.withFactor(original, "BBBB")), time);
        Run changed = run();
        Check.that(changed.compiles("inlining") && changed.loads("flagged"), "only what has inlined the class is stale");
        Files.setLastModifiedTime(Files.write(LIBRARY, original), time);

        Manifest manifest = new Manifest();
        manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", "Program");
        new JarOutputStream(Files.newOutputStream(Path.of("agent.jar")), manifest).close();
        Check.that(!run("-javaagent:agent.jar=CCCC").results().equals(run("-javaagent:agent.jar=DDDD").results()), "it acts");
    }

    static void keepsNoSecret() throws Exception {
        long number = 0x5ec2_e75e_7abc_1234L;
        String text = "correct horse battery";
        run("-Dnumber=" + number, "-Dtext=" + text);
        Check.that(run("-Dnumber=7", "-Dtext=other").loads("settings"), "tier 1 does without the numbers");
        List<String> secrets = new ArrayList<>(List.of(text));
        for (int word : new int[] {(int) number, (int) number + 1, (int) number + 2, (int) (number >> 32), text.hashCode()}) {
            secrets.add(new String(ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN).putInt(word).array(), ISO_8859_1));
        }
        try (Stream<Path> all = Files.walk(cache)) {
            for (Path file : all.filter(Files::isRegularFile).toList()) {
                Check.that(secrets.stream().noneMatch(Files.readString(file, ISO_8859_1)::contains), "no secret in " + file);
            }
        }
    }

    static void followsTheOptions() throws Exception {
        for (String flag : List.of("-XX:-UseCompressedOops", "-XX:-UseCompactObjectHeaders", "--enable-preview", "-XX:-TieredCompilation")) {
            // With values, a list runs in a copy of its methods, which is not saved.
            String method = flag.equals("--enable-preview") ? "dispatching" : "addresses";
            Check.that(!run(flag).loads("inlining") && run(flag, "-Dshifted=true").loads(method), flag + " has its own code");
        }
        String commands = "-XX:CompileCommandFile=" + Files.writeString(Path.of("commands"), "quiet\n");
        Check.that(!run(commands).loads("inlining") && !run(commands).loads("inlining"), "a harness's runs are independent");
    }

    static void survivesDamage(List<String> expected) throws Exception {
        Path file = files().getFirst();
        byte[] whole = Files.readAllBytes(file), flipped = whole.clone();
        for (int at = 0; at < whole.length * 9 / 10; at += 64) {
            flipped[at] ^= 1;
        }
        for (byte[] damaged : List.of(flipped, Arrays.copyOf(whole, whole.length / 2), new byte[0])) {
            Files.write(file, damaged);
            Check.equal(expected, finish(builder().start()).results());
            Check.that(METHODS.stream().allMatch(finish(builder().start())::loads), "the file is written anew");
        }
    }

    static void servesWhenReadOnly() throws Exception {
        Path copy = Files.createDirectories(Path.of("image", "code"));
        Path file = Files.copy(files().getFirst(), copy.resolve(files().getFirst().getFileName()));
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("r--r--r--"));
        Files.setPosixFilePermissions(copy, PosixFilePermissions.fromString("r-xr-xr-x"));
        cache = copy.getParent().toAbsolutePath();
        byte[] before = Files.readAllBytes(file);
        Check.that(run("-Dflag=true", "-Dshifted=true").loads("addresses"), "a copy serves");
        Check.equal(before, Files.readAllBytes(file));
        Files.setPosixFilePermissions(copy, PosixFilePermissions.fromString("rwxrwxrwx"));
        Check.that(!run().loads("addresses"), "a folder that others can write is not trusted");
    }

    static void survivesAFullDisk(List<String> expected) throws Exception {
        cache = Path.of("small").toAbsolutePath();
        ProcessBuilder limited = builder();
        limited.command().addAll(0, List.of("sh", "-c", "ulimit -f 64; exec \"$@\"", "sh"));
        Check.equal(expected, finish(limited.start()).results());
        Check.equal(List.of(), files());
    }

    static void savesWhileItRuns() throws Exception {
        cache = Path.of("killed").toAbsolutePath();
        Process server = builder("-Dlasts=true").redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
        while (files().isEmpty()) {
            Check.that(server.isAlive(), "it goes on");
            Thread.sleep(20);
        }
        server.toHandle().destroyForcibly();
        server.waitFor();
        Check.that(run().lines.stream().anyMatch(line -> line.endsWith(", saved")), "a killed program has left code");
    }

    static void renewsWhatIsHot() throws Exception {
        Process server = builder("-Dlasts=true").start();
        var lines = server.inputReader().lines().dropWhile(line -> !line.contains("its profile was of an earlier run"));
        String next = lines.filter(line -> line.contains("Program::inlining #")).findFirst().orElseThrow();
        Check.that(!next.endsWith(", saved"), "it is compiled from this run's profile");
        server.destroyForcibly().waitFor();
    }

    public static class Local {
        static final ThreadLocal<int[]> COUNT = ThreadLocal.withInitial(() -> new int[1]);

        static void count() {
            for (int i = 0; i < 1000; i++) {
                COUNT.get()[0]++;
            }
        }

        public static void main(String[] args) {
            while (true) {
                count();
            }
        }
    }

    /** Code that is saved loads a `ThreadLocal`'s hash. Even a first run ends up with it built in. */
    static void buildsHashesIntoWhatIsHot() throws Exception {
        ProcessBuilder builder = Child.builder(Local.class, "-XX:+PrintCompilation");
        builder.environment().put("FLATWHITE_CACHE", Path.of("hashes").toAbsolutePath().toString());
        Process server = builder.start();
        server.onExit().orTimeout(5, java.util.concurrent.TimeUnit.MINUTES).whenComplete((ended, late) -> server.destroyForcibly());
        var lines = server.inputReader().lines().dropWhile(line -> !line.contains("it was made to be saved"));
        Check.that(lines.anyMatch(line -> line.contains("not saved: it has a number")), "the hash is built in");
        server.destroyForcibly().waitFor();
    }

    static void keepsClosedStreamsOut() throws Exception {
        cache = Path.of("closed").toAbsolutePath();
        ProcessBuilder closed = builder("-XX:-UsePerfData");
        closed.command().remove("-XX:+PrintCompilation");
        closed.command().addAll(0, List.of("sh", "-c", "exec \"$@\" <&- >&- 2>&-", "sh"));
        finish(closed.start());
        Check.that(!Files.readString(files().getFirst(), ISO_8859_1).contains("= round"), "no output is in the file");
    }

    public static void main(String[] args) throws Exception {
        Files.createDirectory(LIBRARY.getParent());
        Files.write(LIBRARY, Definer.bytesOf(Program.Library.class));
        List<String> expected = expected();
        fillsItself(expected);
        survivesDamage(expected);
        Path own = cache;
        servesWhenReadOnly();
        cache = own;
        followsTheProgram();
        renewsWhatIsHot();
        keepsNoSecret();
        followsTheOptions();
        survivesAFullDisk(expected);
        savesWhileItRuns();
        keepsClosedStreamsOut();
        buildsHashesIntoWhatIsHot();
        Check.done();
    }
}
