import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Statements that tame inputs make look simpler than they are: the compiler must not believe what it has not checked. */
record Betrayals(Generator of) {
    String statement(int depth) {
        // The parts of a statement are named before any hole in it is filled, so a nested one takes no name over.
        String name = "b" + of.names++;
        return switch (of.random.nextInt(of.counters.isEmpty() ? 5 : 4)) {
            case 0, 1 -> of.fill(aliases().replace("#", name), depth);
            case 2, 3 -> invariants(name, depth);
            default -> openEndedLoop(name, depth);
        };
    }

    String several(int least, int most, String separator, Supplier<String> part) {
        return Stream.generate(part).limit(of.random.nextInt(least, most + 1)).collect(Collectors.joining(separator));
    }

    /** A new object, which is written and read under its own name and under one that may be another's. */
    String aliases() {
        String test = of.pick("(<$int> & 1) == 0", "<$long> > 7", "<$int> < <$int>", "#c", "<boolean>");
        if (of.chance(4)) {
            Supplier<String> element = () -> of.pick("#a", "#b", "#b", "ints") + of.pick("[0]", "[1]", "[1]", "[<$int> & 1]");
            return "{ boolean #c = below(2) == 0; int[] #a = new int[2], #b = " + test + " ? #a : others; "
                    + several(2, 5, " ", () -> of.pick("@ = 0;", "@ = 7;", "@ += <$int>;", "<$int> ^= @;").replace("@", element.get()))
                    + " see(#a[0] - 3 * #a[1]); }";
        }
        String other = of.pick("#b = " + test + " ? #a : #o;", "#b = " + test + " ? #o : #a;", "#b = #o; if (" + test + ") #b = #a;",
                "#b = #a.next = #a;", "#b = (Box) (objects[14] = #a);", "#b = new Box(1, " + test + " ? #a : #o).next;");
        String[] field = of.pick("l 0 5 <$long>", "l 0 -1 <$int>", "d 0 2.5 <$double>", "i 0 9 <$int>", "next null #o #a", "vec null <$Vec> <$Vec>")
                .split(" ");
        Supplier<String> access = () -> of.pick("#a", "#b", "#b") + "." + field[0] + " = " + field[of.random.nextInt(1, 4)] + ";";
        return "{ boolean #c = below(2) == 0; Box #o = <$Box>, #a = new Box(), " + other + " "
                + several(2, 4, " ", () -> of.chance(6) ? "see(#b.l + #b.i);" : of.chance(3) ? "#a." + field[0] + " = " + field[1] + ";" : access.get())
                + " objects[13] = #a; see(#b); }";
    }

    /** A loop that reads through invariants which only some test before it, or some check inside it, makes valid. */
    String invariants(String name, int depth) {
        Supplier<String> index = () -> of.chance(4) ? of.pick("#k + 1", "#k - 1", "#k >> 1") : "#k";
        Supplier<String> test = () -> of.chance(2) ? index.get() + of.pick(" < #a.length", " < #a.length", " < 19") : of.pick("#k >= 0", "#k != 0",
                "#k > -5", "#p != null", "#p != null && #q != null", "#s instanceof Box", "#s instanceof Vec", "#k < " + of.pick("100", "flag + 99"));
        Supplier<String> term = () -> of.pick("#r[@]", "#r[@] + #a[@]", "#r[@] + #t / (#k + 1)", "#a[@]", "rows[@ & 3].length", "#t / (@)", "#t % (#k + 1)",
                "#p.i", "(#t > 7 ? #p : #q).i", "(#s instanceof Box ? ((Box) #s).i : 1)", "((Vec) #s).x", "vecs[@].x", "#p.vec.x")
                .replace("@", index.get());
        String start = of.fill(("{ int #k = <$int>, #t = <$int>; int[] #a = " + of.pick("ints", "others", "new int[20]", "new int[#t & 63]")
                + "; Box #p = <$Box>, #q = <$Box>; Shape #s = <$Shape>; long #u = 0;"
                + (of.chance(3) ? "" : " #k = opaqueIndex();") + " if (" + several(1, 2, " && ", test) + ") ").replace("#", name), depth);
        Supplier<String> step = () -> (of.chance(4) ? "if (" + test.get() + ") " : "") + "#u += " + several(1, 3, " + ", term) + ";";
        String loop = of.loop("ints", () -> of.fill(("{ int[] #r = rows[" + of.counters.getLast() + " & 3]; " + several(1, 2, " ", step)
                + (of.chance(5) ? " <>" : "") + " }").replace("#", name), depth));
        of.cost += 2 * Generator.TRIPS * of.repeats();
        return start + loop + " see(" + name + "u); }";
    }

    /** A loop whose trips are as many as an array's elements, until they are not. */
    String openEndedLoop(String name, int depth) {
        String type = of.pick("long", "long", "int"), array = of.pick("ints", "longs", "bytes");
        String head = of.pick("@ #i = 0; #i < #n; #i++", "@ #i = 0; #i < #n; #i++", "@ #i = 1; #i <= #n; #i++", "@ #i = 0; #i < #n; #i += 3",
                "@ #i = #n; #i > 0; #i--", "@ #i = 0; #i != #n && #n > 0; #i++").replace("@", type);
        String read = of.pick("if (#i < @.length) #u += @[(int) #i]; else #u = #u * 31 + (#u >>> 7);", "if (#i >= @.length) #u ^= #i; else #u -= @[(int) #i];",
                "#u += @[(int) #i & 31];", "#u += #i < 40 ? @[(int) #i] : #i;", "#u = #u * 3 + #i;").replace("@", array);
        of.cost += 2 * Generator.TRIPS;
        return of.fill(("{ %s #n = (%s) Math.min(opaqueTrips(), %s.MAX_VALUE); long #u = <$long>; for (%s) { if (isRelieved) break; %s } see(#u); }"
                .formatted(type, type, type.equals("int") ? "Integer" : "Long", head, read)).replace("#", name), depth);
    }
}
