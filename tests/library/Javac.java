// javac compiles a program, which then runs, and reports the mistake in another.
// also: -Xint
// jdk: 25 28
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.spi.ToolProvider;

public class Javac {
    static final String PROGRAM = """
        import java.util.stream.*;

        public class Sums {
            sealed interface Term {}
            record Literal(int value) implements Term {}
            record Sum(Term left, Term right) implements Term {}

            static int evaluate(Term term) {
                return switch (term) {
                    case Literal(int value) -> value;
                    case Sum(Term left, Term right) -> evaluate(left) + evaluate(right);
                };
            }

            public static String upTo(int last) {
                return "sum " + evaluate(IntStream.rangeClosed(1, last).<Term>mapToObj(Literal::new).reduce(Sum::new).get());
            }
        }
        """;

    static String compile(String source, int expectedStatus) throws Exception {
        Files.writeString(Path.of("Sums.java"), source);
        StringWriter messages = new StringWriter();
        PrintWriter writer = new PrintWriter(messages);
        Check.equal(expectedStatus, ToolProvider.findFirst("javac").orElseThrow().run(writer, writer, "-d", "out", "Sums.java"));
        return messages.toString();
    }

    public static void main(String[] args) throws Throwable {
        Check.equal("", compile(PROGRAM, 0));
        try (var loader = new URLClassLoader(new URL[] {Path.of("out").toUri().toURL()})) {
            Check.equal("sum 5050", Definer.call(loader.loadClass("Sums"), "upTo", 100));
        }
        Check.contains("Sums.java:10: error: incompatible types", compile(PROGRAM.replace("-> value;", "-> term;"), 1));
        Check.done();
    }
}
