import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** Replaces the word "hook" in {@code Probe} by its option, which has four letters too. */
public class Agent implements ClassFileTransformer {
    private static String word;

    public static void premain(String option, Instrumentation instrumentation) {
        word = option;
        instrumentation.addTransformer(new Agent());
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
        if (!"Probe".equals(name)) {
            return null;
        }
        return new String(file, StandardCharsets.ISO_8859_1).replace("hook", word).getBytes(StandardCharsets.ISO_8859_1);
    }
}
