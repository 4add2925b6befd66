import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs a class of the test in another VM of the same kind. */
public final class Child {
    private Child() {}

    /** Standard output and error are merged. */
    public static ProcessBuilder builder(Class<?> main, String... flags) {
        List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(List.of(flags));
        command.add("-Dtest.vm=" + System.getProperty("test.vm", "Flatwhite"));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        return new ProcessBuilder(command).redirectErrorStream(true);
    }

    public static Process start(Class<?> main, String... flags) throws IOException {
        return builder(main, flags).start();
    }

    /** The output of a run that has to end with this exit code. */
    public static String output(int exitCode, Class<?> main, String... flags) throws Exception {
        return output(exitCode, start(main, flags));
    }

    public static String output(int exitCode, Process process) throws Exception {
        String output = new String(process.getInputStream().readAllBytes());
        Check.that(process.waitFor() == exitCode, "exit code " + process.exitValue() + " after " + output);
        return output;
    }
}
