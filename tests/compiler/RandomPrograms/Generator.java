import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Writes the source of one program from its seed. */
final class Generator {
    record Method(String name, String result, List<String> parameters, int cost) {}

    static final String[] TYPES = {"int", "int", "long", "double", "float", "Vec", "Wide", "Box", "Shape"};
    static final String[] ARRAYS = {"ints", "ints", "others", "longs", "doubles", "floats", "bytes", "shorts", "chars"};
    static final int VARIABLES = 3, TRIPS = 40, BUDGET = 1_000;

    final long seed;
    final Random random;
    final Betrayals betrayals = new Betrayals(this);
    final List<Method> methods = new ArrayList<>();
    /** The counters of the loops around the current statement. */
    final List<String> counters = new ArrayList<>();
    /** The type and the number of the fields of this program's class {@code Cells}. */
    final String cellType;
    final int cellCount;
    final Containers containers;
    String result;
    int names, cost;

    Generator(long seed) {
        this.seed = seed;
        random = new Random(seed * 0x9E3779B97F4A7C15L);
        cellType = pick("int", "long", "float", "double");
        cellCount = 2 + random.nextInt(chance(3) ? 7 : 3);
        containers = new Containers(this);
    }

    /** Arguments wait in fields, so that a call can be made while the heap is full. */
    String program() {
        StringBuilder text = new StringBuilder(), preparation = new StringBuilder(), calls = new StringBuilder();
        String locks = "holds(shared) + (Thread.holdsLock(Program%d.class) ? 1 : 0)".formatted(seed);
        for (int index = 0, count = chance(3) ? 2 : 1; index < count; index++) {
            text.append(method((chance(3) ? "opaque" : "method") + index));
            Method method = methods.getLast();
            List<String> arguments = new ArrayList<>();
            for (String type : method.parameters) {
                arguments.add("argument" + names++);
                text.append("static %s %s;\n".formatted(type, arguments.getLast()));
                preparation.append("%s = any%s();\n".formatted(arguments.getLast(), type));
                locks += type.equals("Box") ? " + holds(" + arguments.getLast() + ")" : "";
            }
            calls.append("try { see(%s(%s)); } catch (RuntimeException e) { see(e.getClass().getName().length()); }\n"
                    .formatted(method.name, String.join(", ", arguments)));
        }
        return text + (text.indexOf("Cells") < 0 ? "" : cellsClass()) + (text.indexOf("Item") < 0 ? "" : containers.itemClass()) + """
                static int run(int half) {
                    if (half == PREPARE) { %s return 0; }
                    try { %s } catch (OutOfMemoryError e) { see(-1); }
                    return %s;
                }
                """.formatted(preparation, calls, locks);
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
        String type = pick(TYPES), array = pick(ARRAYS), element = array.equals("others") ? "int" : array.substring(0, array.length() - 1);
        String number = List.of(TYPES).contains(element) ? element : "int";
        if (depth > 0 && counters.size() < 2 && chance(5)) {
            return betrayals.statement(depth);
        }
        if (depth > 0 && counters.size() < 2 && chance(4 + 4 * counters.size())) {
            String body = chance(2) ? null : pick("%s[<index>] = (%s) <%s>;".formatted(array, element, number),
                    "<$long> = <$long> * 3 + (long) %s[<index>];".formatted(array),
                    "<$int> %s= (int) %s[<index>];".formatted(pick("+", "^", "|"), array));
            return loop(array, () -> body == null ? fill("<>", depth) : fill(body, 3));
        }
        if (depth > 0 && counters.isEmpty() && chance(3)) {
            return new Idioms(this).statement(depth);
        }
        if (depth > 0 && counters.isEmpty() && chance(10)) {
            return loopOverCells();
        }
        if (depth > 0 && counters.isEmpty() && chance(8)) {
            return containers.statement(depth);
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
                "for (long # = <$long> % 9, n# = 38; # <= n#; # += 2) ",
                "for (int # = 0; # < 40 && @[#] != <$int>; #++) ", "for (int # = 0; # < 39; # += 1 + (others[#] & 1)) ",
                "for (int # = 0; # < rows[<$int> & 3].length; #++) ",
                "for (int # = 0; # < " + (counters.isEmpty() ? "(ints[0] & 63)" : counters.getLast()) + "; #++) "), 1);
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
