// -XX:+ExplainValues says where values are flat, why not elsewhere, and which lines put them on the heap.
// hotspot: no
// flags: --enable-preview
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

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

    static String run(int exitCode, String... flags) throws Exception {
        List<String> all = new ArrayList<>(List.of("--enable-preview", "-Xbatch", "-XX:CompileCommand=dontinline,*::consume"));
        all.addAll(List.of(flags));
        return Child.output(exitCode, Program.class, all.toArray(String[]::new));
    }

    /** The ranking has this cause for this line of `step`. */
    static void blames(String text, int line, String cause) {
        String pattern = "(?s).*Program.step\\(Explanation.java:" + line + "\\)\n +\\d+ x Explanation\\$\\w+: \\Q" + cause + "\\E\n.*";
        Check.that(text.matches(pattern), "line " + line + " is blamed in " + text);
    }

    public static void main(String[] args) throws Exception {
        String text = run(0, "-XX:+ExplainValues");
        Check.contains("Explanation$Point: 16 bytes of fields, 24 bytes on the heap", text);
        Check.contains("flat      Explanation$Point[]: 17 bytes each", text);
        Check.contains("flat      Explanation$Program.flat: plain accesses", text);
        Check.contains("not flat  Explanation$Program.latest: it is volatile", text);
        Check.contains("not flat  Explanation$Huge[]: the value has more than 64 bytes of fields", text);
        blames(text, 24, "stored in Explanation$Program.latest, which is not flat: it is volatile");
        blames(text, 25, "stored in Explanation$Program.anything, an Object");
        blames(text, 26, "stored in Explanation$Program.huge, an Explanation$Huge[], which is not flat: the value has more than 64 bytes of fields");
        blames(text, 28, "stored in ArrayList.elementData, an Object[]");
        blames(text, 29, "passed to Explanation$Program.consume, which was not inlined, as an Object or an interface");
        Check.that(!text.contains("Explanation.java:23"), "a flat store is not blamed");
        Check.that(text.indexOf("Explanation.java:26") < text.indexOf("Explanation.java:24"), "the most bytes come first");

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
