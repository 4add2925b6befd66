// flags: --enable-preview -Xbatch -XX:CompileThreshold=40 -XX:CompileCommand=compileonly,Compiled*::*
// also: -XX:-TieredCompilation
// flags: -XX:CompileCommand=dontinline,Compiled*::opaque*
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import javax.tools.ToolProvider;

/**
 * Writes random programs, and runs each twice: interpreted, and compiled. Their inputs are tame until the code is hot, so
 * that speculation fails later. {@code RandomPrograms FIRST_SEED COUNT} tries other seeds.
 */
public class RandomPrograms {
    static final int ROUNDS = 400;

    public static void main(String[] args) throws Exception {
        int first = args.length > 0 ? Integer.parseInt(args[0]) : 0;
        int end = first + (args.length > 1 ? Integer.parseInt(args[1]) : 2);
        for (int seed = first; seed < end; seed++) {
            Path folder = Files.createTempDirectory("random-program");
            String source = new Generator(seed).program();
            LongUnaryOperator interpreted = load(folder, "Interpreted", source);
            LongUnaryOperator compiled = load(folder, "Compiled", source);
            for (int round = 0; round < ROUNDS; round++) {
                boolean agree = interpreted.applyAsLong(round) == compiled.applyAsLong(round);
                Check.that(agree, "seed " + seed + " agrees in round " + round + "; the program is in " + folder);
            }
            try (var files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
            }
        }
        Check.done();
    }

    static LongUnaryOperator load(Path folder, String name, String source) throws Exception {
        Path file = Files.writeString(folder.resolve(name + ".java"), source.replace("PROGRAM", name));
        String release = Integer.toString(Runtime.version().feature());
        var messages = new java.io.ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler()
                .run(null, messages, messages, "--enable-preview", "-source", release, "-proc:none", file.toString());
        Check.that(status == 0, messages.toString());
        ClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
        return (LongUnaryOperator) loader.loadClass(name).getConstructor().newInstance();
    }

    static final String PRELUDE = """
            public class PROGRAM implements java.util.function.LongUnaryOperator {
                interface Shape { int measure(Wide wide, int scale); }
                value record Vec(int x, double y) implements Shape {
                    Vec { y = y != y ? 0 : y; }
                    public int measure(Wide wide, int scale) { return x * scale + (wide == null ? 0 : (int) wide.g); }
                }
                value record Wide(long a, byte b, char c, int d, long e, long f, long g, Vec vec, Box box) implements Shape {
                    public int measure(Wide wide, int scale) { return (int) (a + b + c + e - f) + (wide == this ? d : scale); }
                }
                static class Box implements Shape {
                    int i; long l; byte b; double d; Box next; Vec vec;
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
                    if (o instanceof Vec v) { see(v.x); see(v.y); }
                    else if (o instanceof Wide w) { see(w.measure(null, w.d) + w.g); see(w.vec); see(w.box); }
                    else if (o instanceof Box b) { see(b.i + b.l + b.b); see(b.d); see(b.vec); see(b.next == null ? 0 : b.next.i); }
                    else see(o == null ? 7 : 8);
                }
                static final long[] EDGES = {0, -1, 1, 64, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, 1L << 32};
                static java.util.Random random; static boolean isWild;
                static long anylong() {
                    return isWild && random.nextBoolean() ? EDGES[random.nextInt(8)] + random.nextInt(2) : 1 + random.nextInt(15);
                }
                static int anyint() { return (int) anylong(); }
                static double anydouble() { return (double) anylong() / anylong(); }
                static float anyfloat() { return (float) anydouble(); }
                static boolean isNull() { return isWild && random.nextInt(6) == 0; }
                static Vec anyVec() { return isNull() ? null : new Vec(anyint(), anydouble()); }
                static Box anyBox() { return isNull() ? null : isNull() ? new Crate(anyint()) : new Box(anyint(), shared); }
                static Wide anyWide() {
                    return isNull() ? null : new Wide(anylong(), (byte) 3, 'c', anyint(), 5, 6, anylong(), anyVec(), anyBox());
                }
                static Shape anyShape() { return isNull() ? anyWide() : isNull() ? anyBox() : anyVec(); }
                static int length() { return isNull() ? random.nextInt(40) : 40; }
                public long applyAsLong(long round) {
                    random = new java.util.Random(round);
                    isWild = round > 150;
                    ints = random.ints(length()).toArray(); longs = random.longs(length()).toArray();
                    doubles = random.doubles(length()).toArray(); floats = new float[length()];
                    random.nextBytes(bytes = new byte[length()]); shorts = new short[length()]; chars = new char[length()];
                    objects = isNull() ? new Box[16] : new Object[16];
                    callEach();
                    see(java.util.Arrays.deepHashCode(new Object[] {ints, longs, doubles, floats, bytes, shorts, chars}));
                    for (int at = 0; at < 16; at++) { see(vecs[at]); see(objects[at]); }
                    see(shared);
                    return sum;
                }
            """;

    record Method(String name, String result, List<String> parameters, int cost) {}

    static final class Generator {
        static final String[] TYPES = {"int", "int", "long", "double", "float", "Vec", "Wide", "Box", "Shape"};
        static final String[] ARRAYS = {"ints", "ints", "longs", "doubles", "floats", "bytes", "shorts", "chars"};
        static final int VARIABLES = 3, TRIPS = 40, BUDGET = 4_000;

        final Random random;
        final List<Method> methods = new ArrayList<>();
        /** The counters of the loops around the current statement. */
        final List<String> counters = new ArrayList<>();
        String result;
        int names, cost;

        Generator(long seed) {
            random = new Random(seed * 0x9E3779B97F4A7C15L);
        }

        String program() {
            StringBuilder text = new StringBuilder(PRELUDE), calls = new StringBuilder();
            for (int index = 0; index < 10; index++) {
                text.append(method((chance(3) ? "opaque" : "method") + index));
                Method method = methods.getLast();
                var arguments = method.parameters.stream().map(type -> "any" + type + "()").toList();
                calls.append("try { see(%s(%s)); } catch (RuntimeException e) { see(e.getClass().getName().length()); }\n"
                        .formatted(method.name, String.join(", ", arguments)));
            }
            return text + "static void callEach() {\n" + calls + "}}\n";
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
                case "Box" -> pick("shared", "new Box(flag, null)");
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
            if (depth > 0 && counters.size() < 2 && chance(4)) {
                String body = chance(3) ? "%s[<index>] = (%s) <%s>;".formatted(array, element, number) : null;
                return loop(array, () -> body == null ? fill("<>", depth) : fill(body, 3));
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

        String loop(String array, Supplier<String> body) {
            String head = fill(pick(
                    "for (int # = 0; # < @.length; #++) ", "for (int # = 1; # < @.length - 1; #++) ",
                    "for (int # = @.length - 1; # >= 0; #--) ", "for (int # = <$int> & 7; # <= 30; # += 3) ",
                    "for (int # = 0, n# = <$int> % 41; # < n#; #++) ", "for (int # = 33; # > 2; # -= 2) ",
                    "for (int # = 0; # != 4; #++) "), 1);
            counters.add("i" + names++);
            String text = head.replace("#", counters.getLast()).replace("@", array) + body.get();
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
                        "<T> / " + pick("3", "8", "-7", "10"), "<T> % " + pick("5", "16", "-3"), "Math.abs(<T>)",
                        "Math.min(<T>, <T>)", "Math.max(<T>, <T>)", "(" + type + ") <double>", type + "s[<index>]");
                case "double", "float" -> pick(
                        "<T> + <T>", "<T> - <T>", "<T> * <T>", "<T> / <T>", "- <T>", "Math.abs(<T>)", "Math.min(<T>, <T>)",
                        "Math.max(<T>, <T>)", type + "s[<index>]", type + "s[<index>]", "(" + type + ") " + pick(
                                "<int>", "<long>", "<float>", "<$Vec>.y", "<$Box>.d", "Math.sqrt(<double>)", "Math.floor(<double>)"));
                case "Vec" -> pick("new Vec(<int>, <double>)", "new Vec(<$Vec>.x + 1, <$Vec>.y)", "<$Wide>.vec", pick(
                        "vecs[<int> & 15]", "<$Box>.vec", "(Vec) <$Shape>", "<boolean> ? null : <Vec>"));
                case "Wide" -> "new Wide(<long>, (byte) <int>, (char) <$int>, <$int>, <$long>, 1, <$Wide>.g + 1, <Vec>, <$Box>)";
                case "Box" -> pick("new Box(<int>, <Box>)", "new Box(<int>, null)", pick("new Crate(<int>)", "<$Box>.next", "<$Wide>.box"));
                default -> "(Shape) " + pick("<Vec>", "<Wide>", "<Box>", "objects[<int> & 15]");
            };
            return "(" + fill(pattern.replace("T>", type + ">"), depth) + ")";
        }

        String intPattern() {
            return pick(
                    "(int) <long>", "(int) (byte) <int>", "(int) (char) <int>", "(int) (short) <int>", "(int) bytes[<index>]",
                    "bytes[<index>] & 255", "shorts[<index>] & 65535", "int0 << 5 | int0 >>> 27", "int1 >>> 1 ^ int1 << -1",
                    "(int) shorts[<index>]", "(int) chars[<index>]", "<Vec>.x", "<Box>.i", "<$Box>.b + <$Wide>.c", "flag",
                    "<Shape>.measure(<$Wide>, <int>)", "Integer.compare(<int>, <int>)", "Long.bitCount(<long>)",
                    "Integer.rotateLeft(<int>, <int>)", "Integer.numberOfLeadingZeros(<int>)", "<boolean> ? 1 : 0",
                    "(new int[] {<int>, <int>})[<$int> & 1]", "(int) Integer.valueOf(<int>)");
        }

        String longPattern() {
            return pick("(long) <int>", "<int> & 0xffffffffL", "<$Box>.l", "<Wide>.a", "Math.multiplyHigh(<long>, <long>)");
        }
    }
}
