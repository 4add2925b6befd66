// hotspot: no
// flags: --enable-preview

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongBinaryOperator;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * Writes random programs, and runs each twice: interpreted, and compiled. The compiled ones are trained on tame inputs and
 * then betrayed: besieged for a safepoint, called in a full heap, and given odd inputs on changing threads. A batch of
 * programs shares one source file, and runs in a process of its own.
 *
 * <p>{@code RandomPrograms FIRST_SEED COUNT JAVA} tries other seeds on that launcher.
 */
public class RandomPrograms {
    static final int QUICK_COUNT = 20, BATCH = 250, STARVED_ONE_IN = 16;
    /** Only a VM that hangs takes this long for a batch. */
    static final int SECONDS = Integer.getInteger("seconds", 240);
    /** Of equal length, so that one can replace the other in a class file. */
    static final String INTERPRETED = "Reference", COMPILED = "Optimized";
    static final String FLAGS = "--enable-preview --add-modules=jdk.incubator.vector -Xmx48m -XX:-UseGCOverheadLimit -Xbatch -XX:CompileThreshold=20"
            + " -XX:CompileCommand=compileonly,Optimized*::* -XX:CompileCommand=compileonly,Reference::summary"
            + " -XX:CompileCommand=dontinline,Optimized*::opaque* -XX:CompileCommand=exclude,Optimized*::run"
            + " -XX:CompileCommand=compileonly,java.util.ArrayList*::* -XX:+AbortVMOnCompilationFailure";
    /** The batches take turns. */
    static final String[] MORE_FLAGS = {
        "-XX:-TieredCompilation", "-XX:+TieredCompilation -XX:+VerifyGraphs",
        "-XX:-TieredCompilation -XX:-UseCompressedOops -XX:+VerifyGraphs",
        "-XX:-TieredCompilation -XX:-UseCompactObjectHeaders -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot",
        "-XX:-TieredCompilation -XX:+StressFlatStorage -XX:+VerifyGraphs"
    };

    static Object[] ballast;

    public static void main(String[] args) throws Exception {
        if (args.length == 4) {
            compare(Path.of(args[1]), Integer.parseInt(args[2]), Integer.parseInt(args[3]));
        } else if (args.length == 3) {
            int firstSeed = Integer.parseInt(args[0]), end = firstSeed + Integer.parseInt(args[1]), failures = 0;
            for (int first = firstSeed; first < end; first += BATCH) {
                failures += tryBatch(args[2], first, Math.min(first + BATCH, end), MORE_FLAGS[first / BATCH % MORE_FLAGS.length]) ? 0 : 1;
            }
            System.exit(Math.min(failures, 1));
        } else {
            Check.that(tryBatch(Path.of(System.getProperty("java.home"), "bin", "java").toString(), 0, QUICK_COUNT, MORE_FLAGS), "all agree");
        }
        Check.done();
    }

    /** Keeps the folder of a batch that fails, and prints the command that repeats it. */
    static boolean tryBatch(String java, int first, int end, String... eachFlags) throws Exception {
        Path folder = write(first, end), log = folder.resolve("log");
        // The last process runs the code that an earlier one with its flags has saved.
        for (String flags : Stream.concat(Stream.of(eachFlags), Stream.of(eachFlags[0])).toList()) {
            List<String> command = new ArrayList<>(List.of(java));
            command.addAll(List.of((FLAGS + " " + flags).split(" ")));
            command.addAll(List.of("-cp", System.getProperty("java.class.path"), "RandomPrograms", "--compare",
                    folder.toString(), Integer.toString(first), Integer.toString(end)));
            ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
            builder.environment().put("FLATWHITE_CACHE", folder.resolve("cache").toString());
            Process process = builder.start();
            boolean hasEnded = process.waitFor(SECONDS, TimeUnit.SECONDS);
            if (process.destroyForcibly().waitFor() != 0) {
                System.out.println(Files.readString(log, ISO_8859_1) + (hasEnded ? "failed: " : "hung: ") + String.join(" ", command));
                return false;
            }
        }
        System.out.println("seeds " + first + " to " + (end - 1) + " agree");
        delete(folder);
        return true;
    }

    static void compare(Path folder, int first, int end) throws Exception {
        ClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
        var interpreted = (LongBinaryOperator) loader.loadClass(INTERPRETED).getConstructor().newInstance();
        var compiled = (LongBinaryOperator) loader.loadClass(COMPILED).getConstructor().newInstance();
        for (int seed = first; seed < end; seed++) {
            agree(interpreted, compiled, seed, 0, Prelude.FIRST_WILD_ROUND);
            compiled.applyAsLong(seed, Prelude.SIEGE);
        }
        starve(compiled, first, end);
        Thread.ofPlatform().daemon().start(() -> {
            for (int visits = 0; ; visits++, LockSupport.parkNanos(200_000)) {
                ((Runnable) compiled).run();
                if (visits % 8 == 0) {
                    Thread.getAllStackTraces();
                }
            }
        });
        try (var platform = Executors.newSingleThreadExecutor(); var virtual = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int next = first; next < end; next++) {
                int seed = next, middle = (Prelude.FIRST_WILD_ROUND + Prelude.ROUNDS) / 2;
                agree(interpreted, compiled, seed, Prelude.FIRST_WILD_ROUND, middle);
                Callable<?> rest = Executors.callable(() -> agree(interpreted, compiled, seed, middle, Prelude.ROUNDS));
                (seed % 2 == 0 ? platform : virtual).submit(rest).get();
            }
        }
    }

    static void agree(LongBinaryOperator interpreted, LongBinaryOperator compiled, int seed, int firstRound, int endRound) {
        for (int round = firstRound; round < endRound; round++) {
            if (interpreted.applyAsLong(seed, round) != compiled.applyAsLong(seed, round)) {
                throw new AssertionError("seed " + seed + " differs in round " + round);
            }
        }
    }

    /** Where an {@code OutOfMemoryError} strikes is not defined, but it leaves no lock held. */
    static void starve(LongBinaryOperator compiled, int first, int end) {
        for (int seed = first; seed < end; seed += STARVED_ONE_IN) {
            compiled.applyAsLong(seed, Prelude.PREPARE);
        }
        int leaking = -1;
        for (int length = 1 << 15; length > 0; length >>= 5) {
            try {
                while (true) {
                    Object[] next = new Object[length];
                    next[0] = ballast;
                    ballast = next;
                }
            } catch (OutOfMemoryError full) {
                // Smaller pieces may still fit.
            }
        }
        for (int seed = first; seed < end && leaking < 0; seed += STARVED_ONE_IN) {
            leaking = compiled.applyAsLong(seed, Prelude.CALL) == 0 ? -1 : seed;
        }
        ballast = null;
        Check.that(leaking < 0, "seed " + leaking + " has released its locks");
    }

    /** Gives a folder with the source of these programs, and their classes under both names. */
    static Path write(int first, int end) throws Exception {
        StringBuilder source = new StringBuilder(Prelude.SOURCE.replace("PROGRAM", INTERPRETED)), cases = new StringBuilder();
        for (int seed = first; seed < end; seed++) {
            source.append("static class Program" + seed + " {\n" + new Generator(seed).program() + "}\n");
            cases.append("case " + seed + " -> Program" + seed + ".run(half);\n");
        }
        source.append("static int run(int seed, int half) { return switch (seed) {\n" + cases + "default -> 0; }; }}\n");
        Path folder = Files.createTempDirectory("random-programs");
        Path file = Files.writeString(folder.resolve(INTERPRETED + ".java"), source);
        String release = Integer.toString(Runtime.version().feature());
        var messages = new java.io.ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler()
                .run(null, messages, messages, "--enable-preview", "--add-modules=jdk.incubator.vector", "-source", release, "-proc:none", file.toString());
        Check.that(status == 0, messages.toString());
        for (String name : folder.toFile().list((_, name) -> name.endsWith(".class"))) {
            String bytes = Files.readString(folder.resolve(name), ISO_8859_1).replace(INTERPRETED, COMPILED);
            Files.writeString(folder.resolve(name.replace(INTERPRETED, COMPILED)), bytes, ISO_8859_1);
        }
        return folder;
    }

    static void delete(Path folder) throws Exception {
        try (var files = Files.walk(folder)) {
            files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
        }
    }
}
