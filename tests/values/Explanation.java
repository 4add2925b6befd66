// -XX:+ExplainValues says where values are flat, why not elsewhere, and which lines put them on the heap.
// hotspot: no
// flags: --enable-preview
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;

public class Explanation {
    value record Point(double x, double y) {}
    value record Huge(Point a, Point b, Point c, Point d) {}

    static final class Program {
        Point flat;
        volatile Point latest;
        Object anything;
        final Huge[] huge = new Huge[1];
        final List<Point> list = new ArrayList<>();

        static void consume(Object value) {}

        void step(int i) {
            flat = new Point(i, 1);
            latest = new Point(i, 2);
            anything = new Point(i, 3);
            huge[0] = new Huge(flat, flat, flat, flat);
            list.clear();
            list.add(new Point(i, 4));
            consume(new Point(i, 5));
        }

        public static void main(String[] args) {
            Program program = new Program();
            for (int i = 0; i < 100_000; i++) {
                program.step(i);
            }
            if (Boolean.getBoolean("exits")) {
                System.exit(7);
            }
        }
    }

    /** Its copies are made in the library's compiled code, some frames beneath an interpreted `main`. */
    static final class Generic {
        static Point add(Point a, Point b) { return new Point(a.x + b.x, 0); }

        public static void main(String[] args) {
            for (int round = 0; round < 20; round++) {
                Point[] points = new Point[3000];
                Arrays.setAll(points, i -> new Point(i * 7919 % 3001, 0));
                Arrays.stream(points).reduce(Generic::add);
                Arrays.stream(points, 0, 1000).reduce(Generic::add);
                Arrays.sort(points, 0, 200, new ByX());
            }
            List<Object> mixed = new ArrayList<>();
            for (int i = 0; i < 200; i++) {
                mixed.add(new Cell(i, i));
            }
            mixed.add("no cell");
        }
    }

    static final class ByX implements Comparator<Object> {
        public int compare(Object a, Object b) { return Double.compare(((Point) a).x, ((Point) b).x); }
    }

    value record Cell(int row, int column) {}

    static String run(int exitCode, String... flags) throws Exception {
        return run(Program.class, exitCode, flags);
    }

    static String run(Class<?> main, int exitCode, String... flags) throws Exception {
        List<String> all = new ArrayList<>(List.of("--enable-preview", "-Xbatch", "-XX:CompileCommand=dontinline,*::consume"));
        all.addAll(List.of(flags));
        return Child.output(exitCode, main, all.toArray(String[]::new));
    }

    /** What the ranking says beneath this line. */
    static String beneath(String text, int line) {
        int start = text.indexOf("(Explanation.java:" + line + ")\n");
        Check.that(start >= 0, "line " + line + " is ranked in " + text);
        return text.substring(start, text.indexOf("\n\n", start));
    }

    /** The sum of the numbers that the pattern's group matches. */
    static long sum(String text, String pattern) {
        return Pattern.compile(pattern).matcher(text).results().mapToLong(it -> Long.parseLong(it.group(1))).sum();
    }

    static void libraryCopiesAreChargedToTheirCallers() throws Exception {
        String[] flags = {"-XX:+ExplainValues", "-XX:-TieredCompilation", "-XX:CompileThreshold=200", "-XX:CompileCommand=dontinline,*::compare"};
        String text = run(Generic.class, 0, flags);
        String reduced = "(\\d+) x Explanation.Point: stored in ReduceOps";
        double ratio = (double) sum(beneath(text, 54), reduced) / sum(beneath(text, 55), reduced);
        Check.that(ratio > 2.5 && ratio < 3.5, "two lines share a site of the library three to one in " + text);
        Check.contains("at java.util.stream.ReferencePipeline.reduce(", beneath(text, 54));
        Check.contains("Fix: A stream passes Objects", beneath(text, 54));
        Check.contains("at java.util.Arrays.sort(", beneath(text, 56));
        Check.contains("Fix: A sort passes Objects", beneath(text, 56));
        Check.that(!text.contains("$$Lambda") && !text.contains("java.lang.Double"), "no lambda's class and no unused one in " + text);
        Check.contains("flat      Object[]: the long ones", text.substring(text.indexOf("Explanation$Cell: 8 bytes")));
        Check.contains("way back  1 array got references, as an Object[] was given an object of another class. The first was after", text);
        Check.contains(" s, at Explanation$Generic.main(Explanation.java:62)", text);

        flags[0] = "-XX:ExplainValuesFile=generic.json";
        run(Generic.class, 0, flags);
        String json = Files.readString(Path.of("generic.json"));
        String sites = json.substring(json.indexOf("\"heap_copies\""));
        Check.contains("\"line\": \"java.util.stream.ReduceOps", sites);
        Check.contains("\"name\": \"java.lang.Double\"", json);
        // The indentation tells the total, the lines and their findings apart.
        for (int indent : new int[] {4, 6, 10}) {
            String ranking = json.substring(0, json.indexOf("\"classes\""));
            Check.equal(sum(sites, "\"count\": (\\d+)"), sum(ranking, "\n {" + indent + "}\"count\": (\\d+)"));
        }
    }

    /** The ranking has this cause for this line of `step`. */
    static void blames(String text, int line, String cause) {
        String pattern = "(?s).* \\d+ x Explanation\\$\\w+: \\Q" + cause + "\\E\n.*";
        Check.contains("Program.step(Explanation.java:" + line + ")", text);
        Check.that(beneath(text, line).matches(pattern), "line " + line + " is blamed in " + text);
    }

    public static void main(String[] args) throws Exception {
        String text = run(0, "-XX:+ExplainValues");
        Check.contains("Explanation$Point: 16 bytes of fields, 24 bytes on the heap", text);
        Check.contains("flat      Explanation$Point[]: 17 bytes each", text);
        Check.contains("flat      Explanation$Program.flat: plain accesses", text);
        Check.contains("not flat  Explanation$Program.latest: it is volatile", text);
        Check.contains("not flat  Explanation$Huge[]: the value has more than 64 bytes of fields", text);
        blames(text, 27, "stored in Explanation$Program.latest, which is not flat: it is volatile");
        blames(text, 28, "stored in Explanation$Program.anything, an Object");
        blames(text, 29, "stored in Explanation$Program.huge, an Explanation$Huge[], which is not flat: the value has more than 64 bytes of fields");
        blames(text, 31, "stored in ArrayList.elementData, an Object[]");
        blames(text, 32, "passed to Explanation$Program.consume, which was not inlined, as an Object or an interface");
        Check.that(!text.contains("Explanation.java:26"), "a flat store is not blamed");
        Check.that(text.indexOf("Explanation.java:29") < text.indexOf("Explanation.java:27"), "the most bytes come first");
        Check.that(text.matches("(?s)Compiled code put [\\d,]+ values on the heap, \\d+ MB in all.\n\n \\d\\d.\\d%  .*"), "the ranking opens " + text);
        Check.contains("Fix: Make it a plain field of type Point", beneath(text, 27));
        Check.contains("Fix: Declare the field as Point", beneath(text, 28));
        Check.contains("Fix: Split Huge", beneath(text, 29));
        Check.contains("at java.util.ArrayList.add(", beneath(text, 31));
        libraryCopiesAreChargedToTheirCallers();

        Check.equal("", run(7, "-Dexits=true", "-XX:ExplainValuesFile=my values.json"));
        Check.contains("\"cause\": \"stored in ArrayList.elementData, an Object[]\"", Files.readString(Path.of("my values.json")));
        Check.equal("", run(0, "-XX:ExplainValuesFile=values.html", "-XX:-UseFieldFlattening"));
        Check.contains("Explanation$Program.flat</code>: an option turns flattening off", Files.readString(Path.of("values.html")));

        String unwritable = run(0, "-XX:ExplainValuesFile=missing/values.html");
        Check.contains("Could not write the explanation of values to missing/values.html: No such file", unwritable);
        Check.contains("Explanation$Point: 16 bytes of fields", unwritable);
        Check.contains("ExplainValuesFile=values.pdf", run(1, "-XX:ExplainValuesFile=values.pdf"));
        Check.done();
    }
}
