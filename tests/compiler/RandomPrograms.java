// flags: --enable-preview -Xbatch -XX:CompileThreshold=20 -XX:CompileCommand=compileonly,Optimized*::*
// also: -XX:-TieredCompilation
// flags: -XX:CompileCommand=dontinline,Optimized*::opaque*
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.LongBinaryOperator;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import javax.tools.ToolProvider;

/**
 * Writes random programs, and runs each twice: interpreted, and compiled. Their inputs are tame until the code is hot, so
 * that speculation fails later. A batch of programs shares one source file and its helpers.
 *
 * <p>{@code RandomPrograms FIRST_SEED COUNT JAVA} tries other seeds, each batch in a new process of that launcher.
 */
public class RandomPrograms {
    static final int ROUNDS = 64, QUICK_COUNT = 20, BATCH = 200;
    /** Of equal length, so that one can replace the other in a class file. */
    static final String INTERPRETED = "Reference", COMPILED = "Optimized";
    static final String FLAGS = "--enable-preview -Xmx256m -Xbatch -XX:CompileThreshold=20"
            + " -XX:CompileCommand=compileonly,Optimized*::* -XX:CompileCommand=dontinline,Optimized*::opaque*"
            + " -XX:CompileCommand=exclude,Optimized*::callEach -XX:CompileCommand=exclude,Optimized*::run";
    /** The batches take turns. */
    static final String[] MORE_FLAGS = {
        "-XX:-TieredCompilation", "-XX:+TieredCompilation -XX:+VerifyGraphs", "-XX:-TieredCompilation -XX:-UseCompressedOops",
        "-XX:-TieredCompilation -XX:-UseCompactObjectHeaders -XX:+ScavengeALot -XX:ScavengeALotInterval=50 -XX:+DeoptimizeALot"
    };

    public static void main(String[] args) throws Exception {
        if (args.length == 3) {
            System.exit(tryBatches(Integer.parseInt(args[0]), Integer.parseInt(args[1]), args[2]));
        } else if (args.length == 4) {
            compare(Path.of(args[1]), Integer.parseInt(args[2]), Integer.parseInt(args[3]));
        } else {
            Path folder = write(0, QUICK_COUNT);
            compare(folder, 0, QUICK_COUNT);
            delete(folder);
        }
        Check.done();
    }

    /** Keeps the folder of a batch that fails, and prints the command that repeats it. */
    static int tryBatches(int firstSeed, int count, String java) throws Exception {
        int failures = 0;
        for (int first = firstSeed; first < firstSeed + count; first += BATCH) {
            int end = Math.min(first + BATCH, firstSeed + count);
            Path folder = write(first, end);
            List<String> command = new ArrayList<>(List.of(java));
            command.addAll(List.of((FLAGS + " " + MORE_FLAGS[first / BATCH % MORE_FLAGS.length]).split(" ")));
            command.addAll(List.of("-cp", System.getProperty("java.class.path"), "RandomPrograms", "--compare",
                    folder.toString(), Integer.toString(first), Integer.toString(end)));
            Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
            String output = new String(process.getInputStream().readAllBytes());
            if (process.waitFor() == 0) {
                System.out.println("seeds " + first + " to " + (end - 1) + " agree");
                delete(folder);
            } else {
                System.out.println(output + "failed: " + String.join(" ", command));
                failures++;
            }
        }
        return Math.min(failures, 1);
    }

    static void compare(Path folder, int first, int end) throws Exception {
        ClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
        var interpreted = (LongBinaryOperator) loader.loadClass(INTERPRETED).getConstructor().newInstance();
        var compiled = (LongBinaryOperator) loader.loadClass(COMPILED).getConstructor().newInstance();
        for (int seed = first; seed < end; seed++) {
            for (int round = 0; round < ROUNDS; round++) {
                boolean agree = interpreted.applyAsLong(seed, round) == compiled.applyAsLong(seed, round);
                Check.that(agree, "seed " + seed + " agrees in round " + round + "; the program is in " + folder);
            }
        }
    }

    /** Gives a folder with the source of these programs, and their classes under both names. */
    static Path write(int first, int end) throws Exception {
        StringBuilder source = new StringBuilder(PRELUDE.replace("PROGRAM", INTERPRETED)), cases = new StringBuilder();
        for (int seed = first; seed < end; seed++) {
            source.append("static class Program" + seed + " {\n" + new Generator(seed).program() + "}\n");
            cases.append("case " + seed + " -> Program" + seed + ".callEach();\n");
        }
        source.append("static void run(int seed) { switch (seed) {\n" + cases + "}}}\n");
        Path folder = Files.createTempDirectory("random-programs");
        Path file = Files.writeString(folder.resolve(INTERPRETED + ".java"), source);
        String release = Integer.toString(Runtime.version().feature());
        var messages = new java.io.ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler()
                .run(null, messages, messages, "--enable-preview", "-source", release, "-proc:none", file.toString());
        Check.that(status == 0, messages.toString());
        for (String name : folder.toFile().list((_, name) -> name.endsWith(".class"))) {
            String bytes = Files.readString(folder.resolve(name), ISO_8859_1).replace(INTERPRETED, COMPILED);
            Files.writeString(folder.resolve(name.replace(INTERPRETED, COMPILED)), bytes, ISO_8859_1);
        }
        return folder;
    }

    static void delete(Path folder) throws Exception {
        try (var files = Files.walk(folder)) {
            files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
        }
    }

    static final String PRELUDE = """
            public class PROGRAM implements java.util.function.LongBinaryOperator {
                interface Shape { int measure(Wide wide, int scale); }
                value record Vec(int x, double y) implements Shape {
                    Vec { y = y != y ? 0 : y; }
                    public int measure(Wide wide, int scale) { return x * scale + (wide == null ? 0 : (int) wide.g); }
                }
                value record Wide(long a, byte b, char c, int d, long e, long f, long g, Vec vec, Box box) implements Shape {
                    public int measure(Wide wide, int scale) { return (int) (a + b + c + e - f) + (wide == this ? d : scale); }
                }
                static class Box implements Shape {
                    int i; long l; byte b, c; short s; float f; double d; Box next; Vec vec;
                    Box() { i = -5; b = -1; c = 2; s = -3; f = 0.5f; }
                    Box(int i, Box next) { this.i = i; this.next = next; }
                    public synchronized int measure(Wide wide, int scale) { return i += scale; }
                }
                static final class Crate extends Box {
                    Crate(int i) { super(i, null); }
                    public int measure(Wide wide, int scale) { return i / scale; }
                }
                static int[] ints; static long[] longs; static double[] doubles; static float[] floats;
                static byte[] bytes; static short[] shorts; static char[] chars; static Vec[] vecs = new Vec[16];
                static Object[] objects; static Box shared = new Box(1, null); static long sum; static volatile int flag;
                static void see(long n) { sum = sum * 31 + n; }
                static void see(double n) { see(Double.doubleToLongBits(n)); }
                static void see(Object o) {
                    if (o instanceof Vec v) { see(v.x); see(v.y); } else opaqueSee(o);
                }
                static void opaqueSee(Object o) {
                    if (o instanceof Wide w) { see(w.measure(null, w.d) + w.g); see(w.vec); see(w.box); }
                    else if (o instanceof Box b) { see(b.i + b.l + b.b + 3 * b.c + b.s); see(b.d + b.f); see(b.vec); see(b.next == null ? 0 : b.next.i); }
                    else see(o == null ? 7 : 8);
                }
                static final long[] EDGES = {0, -1, 1, 64, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, 1L << 32};
                static long random; static boolean isWild;
                static int below(int bound) {
                    random = random * 6364136223846793005L + 1442695040888963407L;
                    return (int) ((random >>> 32) * bound >>> 32);
                }
                static long anylong() {
                    return isWild && below(2) == 0 ? EDGES[below(8)] + below(2) : 1 + below(15);
                }
                static int anyint() { return (int) anylong(); }
                static double anydouble() { return (double) anylong() / anylong(); }
                static float anyfloat() { return (float) anydouble(); }
                static boolean isNull() { return isWild && below(6) == 0; }
                static Vec anyVec() { return isNull() ? null : new Vec(anyint(), anydouble()); }
                static Box anyBox() { return isNull() ? null : isNull() ? new Crate(anyint()) : new Box(anyint(), shared); }
                static Wide anyWide() {
                    return isNull() ? null : new Wide(anylong(), (byte) 3, 'c', anyint(), 5, 6, anylong(), anyVec(), anyBox());
                }
                static Shape anyShape() { return isNull() ? anyWide() : isNull() ? anyBox() : anyVec(); }
                static int length() { return isNull() ? below(40) : 40; }
                static final int[] INTS = new java.util.Random(1).ints(40).toArray();
                static final long[] LONGS = new java.util.Random(2).longs(40).toArray();
                static final double[] DOUBLES = new java.util.Random(3).doubles(40).toArray();
                static final byte[] BYTES = new byte[40];
                static { new java.util.Random(4).nextBytes(BYTES); }
                public long applyAsLong(long seed, long round) {
                    random = seed << 16 | round;
                    isWild = round > 44;
                    ints = java.util.Arrays.copyOf(INTS, length()); longs = java.util.Arrays.copyOf(LONGS, length());
                    doubles = java.util.Arrays.copyOf(DOUBLES, length()); floats = new float[length()];
                    bytes = java.util.Arrays.copyOf(BYTES, length()); shorts = new short[length()]; chars = new char[length()];
                    objects = isNull() ? new Box[16] : new Object[16];
                    run((int) seed);
                    return summary();
                }
                static long summary() {
                    for (int at = 0; at < 40; at++) {
                        sum = sum * 31 + (at < ints.length ? ints[at] : 0) + (at < longs.length ? longs[at] : 0)
                                + (at < bytes.length ? bytes[at] : 0) + (at < shorts.length ? shorts[at] : 0)
                                + (at < chars.length ? chars[at] : 0);
                        if (at < doubles.length && doubles[at] != DOUBLES[at]) see(doubles[at]);
                        if (at < floats.length && floats[at] != 0) see(floats[at]);
                    }
                    for (int at = 0; at < 16; at++) { see(vecs[at]); see(objects[at]); }
                    see(shared);
                    return sum;
                }
            """;

    record Method(String name, String result, List<String> parameters, int cost) {}

    static final class Generator {
        static final String[] TYPES = {"int", "int", "long", "double", "float", "Vec", "Wide", "Box", "Shape"};
        static final String[] ARRAYS = {"ints", "ints", "longs", "doubles", "floats", "bytes", "shorts", "chars"};
        static final int VARIABLES = 3, TRIPS = 40, BUDGET = 1_000;

        final Random random;
        final List<Method> methods = new ArrayList<>();
        /** The counters of the loops around the current statement. */
        final List<String> counters = new ArrayList<>();
        /** The type and the number of the fields of this program's class {@code Cells}. */
        final String cellType;
        final int cellCount;
        String result;
        int names, cost;

        Generator(long seed) {
            random = new Random(seed * 0x9E3779B97F4A7C15L);
            cellType = pick("int", "long", "float", "double");
            cellCount = 2 + random.nextInt(chance(3) ? 7 : 3);
        }

        String program() {
            StringBuilder text = new StringBuilder(), calls = new StringBuilder();
            for (int index = 0, count = chance(3) ? 2 : 1; index < count; index++) {
                text.append(method((chance(3) ? "opaque" : "method") + index));
                Method method = methods.getLast();
                var arguments = method.parameters.stream().map(type -> "any" + type + "()").toList();
                calls.append("try { see(%s(%s)); } catch (RuntimeException e) { see(e.getClass().getName().length()); }\n"
                        .formatted(method.name, String.join(", ", arguments)));
            }
            String cells = text.indexOf("Cells") < 0 ? "" : cellsClass();
            return text + cells + "static void callEach() {\n" + calls + "}\n";
        }

        String eachCell(String separator, IntFunction<String> text) {
            return String.join(separator, IntStream.range(0, cellCount).mapToObj(text).toList());
        }

        String cellsClass() {
            return """
                    value record Cells(%s) {}
                    static Cells[] opaqueCells() {
                        Cells[] all = new Cells[length() + 8];
                        for (int at = 0; at < all.length; at++) all[at] = new Cells(%s);
                        if (isNull()) all[below(all.length)] = null;
                        return all;
                    }
                    static void opaqueSeeAll(Cells[] all) { for (Cells it : all) if (it == null) see(3); else { %s } }
                    """.formatted(eachCell(", ", cell -> cellType + " c" + cell),
                    eachCell(", ", _ -> "any" + cellType + "()"), eachCell(" ", cell -> "see(it.c" + cell + ");"));
        }

        /** A loop over flat arrays, or over primitives that lie in groups, of the kind that can run as vectors. */
        String loopOverCells() {
            cost += 4 * TRIPS;
            Supplier<String> index = () -> chance(8) ? pick("#i + 1", "#i - 1") : "#i";
            Supplier<String> operand = () -> chance(4) ? pick(variable(cellType), constant(cellType), cellType + "s[#i]")
                    : pick("#a", "#a", "#b") + "[" + index.get() + "].c" + random.nextInt(cellCount);
            Supplier<String> cell = () -> operand.get() + (chance(3) ? "" : pick(" + ", " - ", " * ") + operand.get());
            Supplier<String> grouped = () -> cellType + "s[2 * " + pick("#i", "#i", "#i", "#i + 1", "#i + 1", "#i - 2") + "]";
            String body = pick("%s[%s] = new Cells(%s);".formatted(pick("#a", "#b", "#c"), index.get(), eachCell(", ", _ -> cell.get())),
                    "#c[#i] = new Cells(%s);".formatted(eachCell(", ", _ -> operand.get())),
                    "%ss[#i] = %s;".formatted(cellType, cell.get()), variable(cellType) + " += " + cell.get() + ";",
                    "%s #x = %s, #y = %s; %s = #x - #y; %s = #x * #y;"
                            .formatted(cellType, grouped.get(), grouped.get(), grouped.get(), grouped.get()));
            String end = body.contains("#x") ? "19" : pick("39", "#a.length - 9", "38 - below(4)");
            return ("{ Cells[] #a = opaqueCells(), #b = isNull() ? #a : opaqueCells(), #c = isNull() ? #b : new Cells[44];"
                    + " try { for (int #i = 1, #n = " + end + "; #i < #n; #i++) { " + body + " } }"
                    + " finally { opaqueSeeAll(#a); opaqueSeeAll(#b); opaqueSeeAll(#c); } }").replace("#", "v" + names++);
        }

        String method(String name) {
            result = pick(TYPES);
            cost = 10;
            List<String> types = new ArrayList<>(), parameters = new ArrayList<>();
            StringBuilder locals = new StringBuilder();
            int oneIn = 2 + random.nextInt(8);
            for (String type : List.of(TYPES).subList(1, TYPES.length)) {
                for (int index = 0; index < VARIABLES; index++) {
                    String declaration = type + " " + type.toLowerCase() + index;
                    if (chance(oneIn)) {
                        types.add(type);
                        parameters.add(declaration);
                    } else {
                        locals.append(declaration + " = " + initial(type) + ";\n");
                    }
                }
            }
            String body = locals + block(1 + random.nextInt(3)) + "return " + expression(result, 3) + ";\n";
            methods.add(new Method(name, result, types, cost));
            return "static %s %s %s(%s) {\n%s}\n"
                    .formatted(chance(8) ? "synchronized" : "", result, name, String.join(", ", parameters), body);
        }

        String initial(String type) {
            return switch (type) {
                case "Vec", "Shape" -> "new Vec(flag, 2)";
                case "Box" -> pick("shared", "new Box(flag, null)", "new Box(flag, new Box())");
                case "Wide" -> "new Wide(1, (byte) -2, 'w', 4, 5, sum, 7, new Vec(8, 9), shared)";
                default -> chance(2) ? constant(type) : "(" + type + ") (sum & 15)";
            };
        }

        boolean chance(int oneIn) {
            return random.nextInt(oneIn) == 0;
        }

        String pick(String... choices) {
            return choices[random.nextInt(choices.length)];
        }

        /** Fills the holes of a pattern: {@code <int>} is an expression, {@code <$int>} a variable, {@code <>} a block. */
        String fill(String pattern, int depth) {
            return java.util.regex.Pattern.compile("<(\\$?)([A-Za-z]*)>").matcher(pattern).replaceAll(hole -> {
                String type = hole.group(2);
                return type.isEmpty() ? "{\n" + block(depth - 1) + "}"
                        : hole.group(1).isEmpty() ? expression(type, depth - 1) : variable(type);
            });
        }

        String variable(String type) {
            return type.toLowerCase() + random.nextInt(VARIABLES);
        }

        int repeats() {
            return (int) Math.pow(TRIPS, counters.size());
        }

        String block(int depth) {
            StringBuilder text = new StringBuilder();
            for (int count = 1 + random.nextInt(2 + 2 * depth); count > 0; count--) {
                text.append(statement(depth)).append('\n');
            }
            return text.toString();
        }

        String statement(int depth) {
            cost += repeats();
            String type = pick(TYPES), array = pick(ARRAYS), element = array.substring(0, array.length() - 1);
            String number = List.of(TYPES).contains(element) ? element : "int";
            if (depth > 0 && counters.size() < 2 && chance(4 + 4 * counters.size())) {
                String body = chance(2) ? null : pick("%s[<index>] = (%s) <%s>;".formatted(array, element, number),
                        "<$long> = <$long> * 3 + (long) %s[<index>];".formatted(array),
                        "<$int> %s= (int) %s[<index>];".formatted(pick("+", "^", "|"), array));
                return loop(array, () -> body == null ? fill("<>", depth) : fill(body, 3));
            }
            if (depth > 0 && counters.isEmpty() && chance(10)) {
                return loopOverCells();
            }
            if (depth > 0 && chance(6)) {
                return escapingSometimes(depth);
            }
            if (depth > 0 && chance(3)) {
                String name = "e" + names++;
                return fill(pick(
                        "if (<boolean>) <>", "if (<boolean>) <> else <>", "synchronized (<$Box>) <>",
                        "try <> catch (RuntimeException " + name + ") <>",
                        "try <> catch (ArithmeticException | NullPointerException " + name + ") <>",
                        "try <> finally { see(<$int>); }",
                        "switch (<int> & 7) { case 0: <> case 1: case 2: <> break; case 3: case 5: break; default: <> }"),
                        depth);
            }
            return fill(pick(
                    "<$T> = <T>;", "<$T> = <T>;", "<$T> = <T>;", "see(<T>);", "<$int> += <int>;", "<$long> ^= <long>;",
                    "%s[<index>] %s (%s) <%s>;".formatted(array, pick("=", "+=", "*="), element, number),
                    pick("<$Box>.i += <int>;", "<$Box>.l = <long>;", "<$Box>.b = (byte) <int>;", "<$Box>.d = <double>;"),
                    pick("<$Box>.next = <Box>;", "<$Box>.vec = <Vec>;", "flag = <int>;"),
                    pick("vecs[<int> & 15] = <Vec>;", "objects[<int> & 15] = <Shape>;"),
                    "if (<boolean> && <boolean>) " + (counters.isEmpty() || chance(4)
                            ? pick("return <" + result + ">;", "throw new IllegalStateException();")
                            : pick("break;", "continue;"))).replace("T>", type + ">"), 3);
        }

        /** An object that is changed, and perhaps locked, before and after it escapes on some paths. */
        String escapingSometimes(int depth) {
            String name = "o" + names++;
            if (chance(4)) {
                return fill(("{ int[] # = {<$int>, 7, -1}; #[1] += <$int>; if (<boolean>) objects[15] = #; <>"
                        + " #[2]++; see(#[1] + (objects[15] == # ? ((int[]) objects[15])[2] : 0)); }").replace("#", name), depth);
            }
            Supplier<String> change = () -> pick("#.i += <$int>;", "#.l = <$long>; #.l ^= <$long>;", "#.vec = <$Vec>;",
                    "#.next = new Box(<$int>, <$Box>);", "see(#.measure(null, 2));", "see(#.i + #.b);", "<>", "");
            Supplier<String> escape = () -> pick("objects[<$int> & 15] = #;", "<$Box> = #;", "shared.next = #.next;",
                    "<$Box>.next = #;", "#.next = #;", "<$Shape> = #;", "see(#);", "see(# == <$Box> ? 1 : 2);",
                    "<$Wide> = new Wide(1, (byte) 2, 'x', 4, 5, 6, 7, #.vec, #);");
            String sometimes = pick("if (<boolean>) { @ }", "if (below(3) == 0) { @ } else { " + change.get() + " }",
                    "synchronized (#) { if (below(3) == 0) { @ } }", "for (int #n = below(5); #n < 2; #n++) { @ }",
                    "switch (below(6)) { case 0: @ case 1: " + escape.get() + " break; default: " + change.get() + " }",
                    "try { see(9 / below(4)); } catch (ArithmeticException #e) { @ }",
                    "if (below(4) == 0) { @ return <" + result + ">; }").replace("@", escape.get() + change.get());
            String made = pick("new Box()", "new Box(<$int>, null)", "new Box(<$int>, new Box())");
            return fill(("{ Box # = " + made + "; " + change.get() + sometimes + (chance(2) ? "" : change.get()) + " }")
                    .replace("#", name), depth);
        }

        String loop(String array, Supplier<String> body) {
            String head = fill(pick(
                    "for (int # = 0; # < @.length; #++) ", "for (int # = 1; # < @.length - 1; #++) ",
                    "for (int # = @.length - 1; # >= 0; #--) ", "for (int # = <$int> & 7; # <= 30; # += 3) ",
                    "for (int # = 0, n# = <$int> % 41; # < n#; #++) ", "for (int # = 33; # > 2; # -= 2) ",
                    "for (int # = 0; # != 4; #++) ", "for (int # = 0; # < 3; #++) ", "for (int # = 9; # >= 2; # -= 3) ",
                    "for (long # = 0; # < @.length; #++) ", "for (long # = <$long> % 41; # > 0; #--) ",
                    "for (long # = <$long> % 9, n# = 38; # <= n#; # += 2) "), 1);
            String name = "i" + names++;
            counters.add(head.contains("long #") ? "((int) " + name + ")" : name);
            String text = head.replace("#", name).replace("@", array) + body.get();
            counters.removeLast();
            return text;
        }

        String constant(String type) {
            String number = pick("0", "1", "2", "3", "7", "9", "10", "16", "31", "255", "65535", "2147483647", "1000003");
            number = type.equals("long") && chance(4) ? pick("4294967295", "6364136223846793005") : number;
            String suffix = switch (type) { case "long" -> "L"; case "float" -> "f"; case "double" -> "d"; default -> ""; };
            return "(" + (chance(4) ? "-" : "") + number + suffix + ")";
        }

        String expression(String type, int depth) {
            if (type.equals("index")) {
                return counters.isEmpty() || chance(6) ? fill(chance(8) ? "<$int>" : "<int> & 31", depth)
                        : counters.get(random.nextInt(counters.size())) + (chance(6) ? pick(" + 1", " - 1") : "");
            }
            if (type.equals("boolean")) {
                String compared = pick("int", "int", "long", "double", "float"), object = pick("Vec", "Wide", "Box", "Shape");
                return "(" + fill(pick(
                        "<N> < <N>", "<N> >= <N>", "<N> == <N>", "!(<N> > <N>)", "(<int> & 3) != 0", "<$O> == null",
                        "<$int> % 4 == 0", "(<$long> ^ 7) < 0", "<int> + <int> < 256",
                        "<$O> == <$O>", "<$Shape> instanceof " + object).replace("N>", compared + ">")
                        .replace("O>", object + ">"), depth) + ")";
            }
            if (depth <= 0 || chance(6)) {
                boolean isNumber = Character.isLowerCase(type.charAt(0));
                if (type.equals("int") && !counters.isEmpty() && chance(3)) {
                    return counters.getLast();
                }
                return isNumber && chance(3) ? constant(type) : variable(type);
            }
            Method callee = methods.isEmpty() ? null : methods.get(random.nextInt(methods.size()));
            if (callee != null && callee.result.equals(type) && cost + callee.cost * repeats() < BUDGET) {
                cost += callee.cost * repeats();
                var arguments = callee.parameters.stream().map(it -> expression(it, Math.min(1, depth - 1))).toList();
                return callee.name + "(" + String.join(", ", arguments) + ")";
            }
            String pattern = chance(9) ? "<boolean> ? <T> : <T>" : switch (type) {
                case "int", "long" -> chance(3) ? (type.equals("int") ? intPattern() : longPattern()) : pick(
                        "<T> + <T>", "<T> + <T>", "<T> - <T>", "<T> * <T>", "<T> & <T>", "<T> | <T>", "<T> ^ <T>", "~<T>",
                        "- <T>", "<T> << <int>", "<T> >> <int>", "<T> >>> <int>", "<T> / (<T> | 1)", "<T> % <$T>",
                        "<T> / " + divisor(), "<T> % " + divisor(), "(<T> + <int> * 9) / " + divisor(),
                        "<T> & " + pick("255", "2147483647"), "<$T> >= 0 ? <$T> % " + divisor() + " : <$T> >> 3",
                        "Math.abs(<T>)",
                        "Math.min(<T>, <T>)", "Math.max(<T>, <T>)", "(" + type + ") <double>", type + "s[<index>]");
                case "double", "float" -> pick(
                        "<T> + <T>", "<T> - <T>", "<T> * <T>", "<T> / <T>", "- <T>", "Math.abs(<T>)", "Math.min(<T>, <T>)",
                        "Math.max(<T>, <T>)", type + "s[<index>]", type + "s[<index>]", "(" + type + ") " + pick(
                                "<int>", "<long>", "<float>", "<$Vec>.y", "<$Box>.d", "Math.sqrt(<double>)", "Math.floor(<double>)"));
                // The null has a cast because javac crashes on `(true ? null : vec).x`.
                case "Vec" -> pick("new Vec(<int>, <double>)", "new Vec(<$Vec>.x + 1, <$Vec>.y)", "<$Wide>.vec", pick(
                        "vecs[<int> & 15]", "<$Box>.vec", "(Vec) <$Shape>", "<boolean> ? (Vec) null : <Vec>"));
                case "Wide" -> "new Wide(<long>, (byte) <int>, (char) <$int>, <$int>, <$long>, 1, <$Wide>.g + 1, <Vec>, <$Box>)";
                case "Box" -> pick("new Box(<int>, <Box>)", "new Box(<int>, null)", pick("new Crate(<int>)", "<$Box>.next", "<$Wide>.box"));
                default -> "(Shape) " + pick("<Vec>", "<Wide>", "<Box>", "objects[<int> & 15]");
            };
            return "(" + fill(pattern.replace("T>", type + ">"), depth) + ")";
        }

        String divisor() {
            return chance(2) ? pick("2", "3", "8", "-7", "10", "16", "-3") : Integer.toString(2 + (random.nextInt() >>> 2 + random.nextInt(28)));
        }

        String intPattern() {
            return pick(
                    "(int) <long>", "(int) (byte) <int>", "(int) (char) <int>", "(int) (short) <int>", "(int) bytes[<index>]",
                    "bytes[<index>] & 255", "shorts[<index>] & 65535", "int0 << 5 | int0 >>> 27", "int1 >>> 1 ^ int1 << -1",
                    "(int) shorts[<index>]", "(int) chars[<index>]", "<Vec>.x", "<Box>.i", "<$Box>.b + <$Wide>.c", "flag",
                    "<Shape>.measure(<$Wide>, <int>)", "Integer.compare(<int>, <int>)", "Long.bitCount(<long>)",
                    "Integer.rotateLeft(<int>, <int>)", "Integer.numberOfLeadingZeros(<int>)", "<boolean> ? 1 : 0",
                    "(new int[] {<int>, <int>})[<$int> & 1]", "(int) Integer.valueOf(<int>)",
                    "java.util.Objects.checkIndex(<index>, <$int> + 40)");
        }

        String longPattern() {
            return pick("(long) <int>", "<int> & 0xffffffffL", "<$Box>.l", "<Wide>.a", "Math.multiplyHigh(<long>, <long>)",
                    "java.util.Objects.checkIndex((long) (<index>) * " + pick("4", "<$long>") + " + <$long>, 999L)",
                    "Math.floorMod(<long>, " + pick("7L", "-60L", "64L") + ")", "Math.floorDiv(<long>, 1000L)",
                    "Math.addExact(<long>, <long>)", "Math.multiplyExact(<$long>, <long>)");
        }
    }
}
