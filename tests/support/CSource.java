import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Compiles C in the test's folder, with the compiler that {@code CC} names or else {@code cc}. It may include jni.h. */
public final class CSource {
    private CSource() {}

    /** Answers the path of a shared library. */
    public static String library(String name, String text) throws Exception {
        return compile("lib" + name + ".so", text, "-shared", "-fPIC");
    }

    /** Answers the path of a program, unless the flags ask for something else. */
    public static String compile(String output, String text, String... flags) throws Exception {
        Path source = Files.writeString(Path.of(output + ".c"), text);
        String include = System.getProperty("java.home") + "/include", result = Path.of(output).toAbsolutePath().toString();
        List<String> command = new ArrayList<>(List.of(System.getenv().getOrDefault("CC", "cc")));
        command.addAll(List.of(flags));
        command.addAll(List.of("-I" + include, "-I" + include + "/linux", "-o", result, source.toString(), "-pthread", "-ldl", "-lm"));
        Child.output(0, new ProcessBuilder(command).redirectErrorStream(true).start());
        return result;
    }
}
