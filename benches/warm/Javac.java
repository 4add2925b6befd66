// packages: openjdk-25-source
import java.io.*;
import java.net.URI;
import java.nio.file.*;
import java.util.*;
import java.util.zip.*;
import javax.tools.*;

/** javac, as a build daemon runs it: JDK 25's HTTP server module, compiled again and again into memory. */
public final class Javac extends Harness {
    private static final String MODULE = "jdk.httpserver";

    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    private final StandardJavaFileManager files = compiler.getStandardFileManager(null, null, null);
    private final Path root = Files.createTempDirectory("sources");
    private final List<Path> sources = new ArrayList<>();

    Javac() throws IOException {
        root.toFile().deleteOnExit();
        try (ZipFile zip = new ZipFile(System.getenv("ROOT") + "/usr/lib/jvm/openjdk-25/lib/src.zip")) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (!entry.getName().matches(MODULE + "/.*/[A-Z]\\w*\\.java")) continue;
                Path file = root.resolve(entry.getName().substring(MODULE.length() + 1));
                for (int depth = root.getNameCount() + 1; depth <= file.getNameCount(); depth++) {
                    file.getRoot().resolve(file.subpath(0, depth)).toFile().deleteOnExit();
                }
                Files.createDirectories(file.getParent());
                Files.copy(zip.getInputStream(entry), file);
                sources.add(file);
            }
        }
        files.handleOption("--patch-module", List.of(MODULE + "=" + root).iterator());
    }

    @Override
    protected long iterate() {
        CRC32 crc = new CRC32();
        JavaFileManager memory = new ForwardingJavaFileManager<>(files) {
            @Override
            public JavaFileObject getJavaFileForOutput(Location at, String name, JavaFileObject.Kind kind, FileObject from) {
                return new SimpleJavaFileObject(URI.create("memory:///" + name), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return new CheckedOutputStream(OutputStream.nullOutputStream(), crc);
                    }
                };
            }
        };
        StringWriter messages = new StringWriter();
        List<String> options = List.of("-g", "-nowarn", "-proc:none");
        if (!compiler.getTask(messages, memory, null, options, null, files.getJavaFileObjectsFromPaths(sources)).call()) {
            throw new IllegalStateException(messages.toString());
        }
        return crc.getValue();
    }

    public static void main(String[] args) throws Exception {
        new Javac().run(args);
    }
}
