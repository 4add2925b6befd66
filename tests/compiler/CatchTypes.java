// jdk: 25 28

import java.io.FileOutputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** Compiling a handler whose class is not loaded runs no agent on the compiler's thread. */
public class CatchTypes implements ClassFileTransformer {
    static final IllegalStateException FAILURE = new IllegalStateException();
    static volatile Thread main, stranger;

    public static void premain(String options, Instrumentation tool) {
        main = Thread.currentThread();
        tool.addTransformer(new CatchTypes());
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        stranger = Thread.currentThread() == main ? stranger : Thread.currentThread();
        return null;
    }

    static int attempt(int number) {
        try {
            if (number % 3 == 0) {
                throw FAILURE;
            }
            return 1;
        } catch (java.util.FormatterClosedException e) {
            return 2;
        } catch (IllegalStateException e) {
            return 3;
        }
    }

    public static void main(String[] args) throws Exception {
        if (main == null) {
            Manifest manifest = new Manifest();
            manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
            manifest.getMainAttributes().putValue("Premain-Class", "CatchTypes");
            new JarOutputStream(new FileOutputStream("agent.jar"), manifest).close();
            // The verifier would load the handler's class.
            Child.output(0, CatchTypes.class, "-javaagent:agent.jar", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-Xbatch");
        } else {
            for (int i = 0; i < 30_000; i++) {
                Check.equal(i % 3 == 0 ? 3 : 1, attempt(i));
            }
            Check.equal(null, stranger);
        }
        Check.done();
    }
}
