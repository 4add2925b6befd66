import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;

/** A Java agent that lends a program its {@code Instrumentation}. */
public final class Redefiner {
    public static Instrumentation tool;

    private Redefiner() {}

    public static void premain(String options, Instrumentation given) {
        tool = given;
    }

    public static void redefine(Class<?> loaded, byte[] file) throws Exception {
        tool.redefineClasses(new ClassDefinition(loaded, file));
    }

    /** The output of a program that passes its checks in another VM, with this agent. */
    public static String run(Class<?> main, String... flags) throws Exception {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", "Redefiner");
        manifest.getMainAttributes().putValue("Can-Retransform-Classes", "true");
        manifest.getMainAttributes().putValue("Can-Redefine-Classes", "true");
        new JarOutputStream(Files.newOutputStream(Path.of("redefiner.jar")), manifest).close();
        String[] all = Stream.concat(Stream.of("-javaagent:redefiner.jar"), Stream.of(flags)).toArray(String[]::new);
        String output = Child.output(0, main, all);
        Check.contains("Checks passed", output);
        return output;
    }
}
