// jdk: 25 28
// also: -Ddebuggee=-XX:+DeoptimizeALot
// also: -Ddebuggee=-XX:+ScavengeALot,-XX:ScavengeALotInterval=50
import java.io.*;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;

/** A scripted session of the stock jdb, which attaches to a VM that listens. */
public class CommandLineDebugger {
    static Process jdb;

    public static void main(String[] args) throws Exception {
        List<String> flags = new ArrayList<>(DebugSession.debuggeeFlags());
        flags.add("-Xrunjdwp:transport=dt_socket,server=y,address=127.0.0.1:0");
        Process program = Child.start(Program.class, flags.toArray(String[]::new));
        try {
            BufferedReader output = program.inputReader();
            String port = output.readLine().replaceAll(".*: ", "");
            String tool = Path.of(System.getProperty("java.home"), "bin", "jdb").toString();
            jdb = new ProcessBuilder(tool, "-attach", "127.0.0.1:" + port).redirectErrorStream(true).start();
            CompletableFuture.runAsync(jdb.toHandle()::destroyForcibly, CompletableFuture.delayedExecutor(60, TimeUnit.SECONDS));
            await("main[1]");
            command("stop in CommandLineDebugger$Program.report", "Deferring");
            command("run", "Breakpoint hit", "main[1]");
            command("where", "Program.report", "Program.main", "main[1]");
            command("up", "main[2]");
            command("locals", "sum = 4999950000", "main[2]");
            command("down", "main[1]");
            command("print total + names.size()", "4999950002", "main[1]");
            command("dump names", "size: 2", "main[1]");
            command("set total = 7", "= 7", "main[1]");
            command("threads", "main", "running (at breakpoint)", "main[1]");
            command("next", "Step completed", "main[1]");
            command("print doubled", "doubled = 14", "main[1]");
            command("cont", "The application exited");
            Check.contains("Checks passed", String.join("\n", output.lines().toList()));
            Check.equal(0, program.waitFor());
        } finally {
            program.destroyForcibly();
            Optional.ofNullable(jdb).ifPresent(Process::destroyForcibly);
        }
        Check.done();
    }

    static void command(String line, String... answers) throws IOException {
        jdb.outputWriter().append(line).append('\n').flush();
        for (String answer : answers) {
            await(answer);
        }
    }

    static void await(String answer) throws IOException {
        for (StringBuilder seen = new StringBuilder(); seen.indexOf(answer) < 0; ) {
            int next = jdb.getInputStream().read();
            Check.that(next >= 0, answer + " comes after " + seen);
            seen.append((char) next);
        }
    }

    public static class Program {
        public static void main(String[] args) {
            long sum = 0;
            for (int i = 0; i < 100_000; i++) {
                sum += i;
            }
            report(sum, new ArrayList<>(List.of("a", "b")));
        }

        static void report(long total, List<String> names) {
            long doubled = 2 * total;
            Check.equal(14, doubled);
            Check.done();
        }
    }
}
