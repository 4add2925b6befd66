import java.util.function.Supplier;

/** Statements in the shapes that the passes for loops, boxes, merged objects, locks, bytes, vectors and samples of receivers look for, and in near misses of those. */
record Idioms(Generator of) {
    String statement(int depth) {
        of.cost += 2 * Generator.TRIPS;
        String name = "k" + of.names++;
        String pattern = switch (of.random.nextInt(11)) {
            case 0, 1, 2 -> loop(this::elementWise, false);
            case 3 -> loop(this::shapedBody, true);
            case 4 -> boxes();
            case 5 -> merges();
            case 6 -> bytes();
            case 8 -> dispatches();
            case 9 -> of.chance(3) ? lanes() : segments();
            case 7 -> "{ Box # = <$Box>; #.measure(null, <$int>); " + of.pick("", "#.l++;", "see(9 / <$int>);", "flag++;")
                    + " synchronized (" + of.pick("#", "#", "shared") + ") { #.i ^= <int>; } see(#.measure(null, 1)); }";
            default -> "try { " + of.pick("@", "@", "try { @ } finally { flag++; }", "synchronized (shared) { @ }").replace("@", "see("
                    + of.pick("ints[opaqueIndex()]", "99 / (<$int> & 3)", "((Box) anyShape()).i", "<$Box>.next.next.i") + ");")
                    + " } catch (" + of.pick("RuntimeException", "ClassCastException | NullPointerException") + " #) { see(5); }";
        };
        return of.fill(pattern.replace("#", name), Math.min(depth, 2));
    }

    /** `#i` counts, and the other variables stay alive after the loop. */
    String loop(Supplier<String> body, boolean mayBeLong) {
        String end = of.pick("38", "length() - 2", "opaqueIndex() + 20", "30 + below(9)");
        String head = of.pick("for (; #i < #n; #i++) { @ }", "for (; #i <= #n; #i++) { @ }", "for (#i = #n; #i > 0; #i--) { @ }",
                "for (#n = Math.max(#n, 0); #i != #n; #i++) { @ #s += bytes[#i]; }",
                "do { @ } while (++#i < #n);", "for (long #l = 1; #l < #n; #l++) { #i = (int) #l; @ }",
                mayBeLong ? "for (; #i < #n; #i += 3) { @ }" : "for (#i = #n; #i >= 1; #i--) { @ }");
        return "{ int #i = 1, #n = " + end + ", #d = below(2), #s = <$int>; long #t = <$long>; float #f = 1; boolean #b = below(2) == 0; Box #o = <$Box>; "
                + head.replace("@", body.get() + (of.chance(2) ? "" : body.get())) + " see(#i + #s + #t); see(#f); }";
    }

    String element(String array) {
        return array + "[" + of.pick("#i", "#i", "#i", "#i", "#i + 1", "#i - 1", "#i + #d") + "]";
    }

    String integer(int depth) {
        if (depth == 0) {
            return of.chance(5) ? of.pick("#i", "#n", "7", "-129") : element(of.pick("ints", "others", "bytes", "bytes", "shorts", "chars"));
        }
        String a = integer(depth - 1), b = integer(of.random.nextInt(depth));
        return "(" + of.pick(a + " + " + b, a + " - " + b, a + " * " + b, a + " & " + b, a + " ^ " + b, a + " & 255", a + " >> " + of.random.nextInt(20),
                a + " >>> " + of.random.nextInt(33), a + " << #n", "Math.max(" + a + ", " + b + ")", "Math.abs(" + a + ")", "(byte) " + a,
                a + " > " + b + " ? " + a + " : 3", "(int) " + real(depth - 1), "Math.round((float) " + real(depth - 1) + ")",
                "Integer.bitCount(" + a + ")", "(int) " + element("longs")) + ")";
    }

    String real(int depth) {
        if (depth == 0) {
            return element(of.pick("floats", "floats", "doubles"));
        }
        String a = real(depth - 1), b = real(of.random.nextInt(depth));
        return "(" + of.pick(a + " + " + b, a + " * " + b, a + " / " + b, "Math.min(" + a + ", " + b + ")", "Math.fma(" + a + ", " + b + ", 1)",
                "(float) " + integer(depth - 1), a + " < " + b + " ? " + a + " : -" + b, "Math.ceil(" + a + ")", "(double) " + element("longs")) + ")";
    }

    String elementWise() {
        int depth = of.random.nextInt(3);
        String type = of.pick("int", "int", "byte", "short", "char", "long", "float", "double");
        String value = type.equals("float") || type.equals("double") ? real(depth) : integer(depth);
        String store = element(type + "s") + " = (" + type + ") " + value + ";";
        return of.pick(store, store, store, "if (" + integer(0) + " > 5) " + store, "#s += " + integer(depth) + ";", "#t += " + integer(depth) + ";",
                "#s = Math.min(#s, " + integer(depth) + ");", "#f = Math.max(#f, (float) " + real(depth) + ");", "#o.i += " + integer(depth) + ";",
                "if (" + real(0) + " > 1) #s++;");
    }

    String shapedBody() {
        return of.pick("if (#b) { " + elementWise() + " } else #t = #t * 3 + #i;", "if (#d == 0) #s ^= #i; else if (#s == <$int>) break;",
                "if (#b) #t -= 9; #b = false;", "#o.l = #o.l * 3 + #i;", "#o.i += #i; shared.i ^= 1;", "ints[#d] += ints[#i];",
                "#t += #n;", "#s -= 7;", "", "if (#o != null) #o.b++; else #s++;", "see(<int>);");
    }

    /** The first call overflows the interpreter's profile of `weigh`. The loop brings the samples of one caller. */
    String dispatches() {
        String receiver = of.pick("anyShape()", "<$Box>", "anyWide()", "#i % 3 == 0 ? anyVec() : new Crate(#i)", "#i < 2 ? <$Box> : anyShape()");
        return "{ opaqueWeighAll(); Vec #v = anyVec(); for (int #i = 0; #i < 24; #i++) " + of.pick("see(weigh(" + receiver + ", #i + 1));",
                "see(((Shape) opaqueAny(" + receiver + ")).measure(null, #i + 1));", "#v = (Vec) step(#i % " + of.pick("2", "5", "6") + ").apply(#v);") + " see(#v); }";
    }

    /** Its ranges are within the array unless the inputs are wild. */
    String segments() {
        String layout = "java.lang.foreign.ValueLayout.JAVA_INT", get = "#m.getAtIndex(" + layout + ", #l)";
        String body = of.pick("#s += " + get + ";", "#m.setAtIndex(" + layout + ", #l, " + get + " * #s + others[(int) #l]);",
                "#m.setAtIndex(" + layout + ", #l + 1, " + get + " ^ 5);", "#s = Math.max(#s, #m.get(" + layout + ", 4 * #l + (isWild(9) ? 2 : 4)));");
        return "{ var #m = java.lang.foreign.MemorySegment.ofArray(ints); int #s = <$int>; for (long #l = below(2), #n = opaqueIndex() + 20; #l < #n; #l++) { "
                + body + " } see(#s); }";
    }

    String lanes() {
        String operator = "jdk.incubator.vector.VectorOperators.", load = "jdk.incubator.vector.IntVector.fromArray(LANES, ";
        String step = of.pick("#v.add(#w)", "#v.mul(#w).sub(#i)", "#v.max(#w.abs())", "#v.lanewise(" + operator + "ASHR, #w).or(#w)",
                "#v.blend(#w, #w.lt(#v))", "<boolean> ? #w : #v.neg()");
        return "{ var #v = " + load + "others, 1); for (int #i = 0; #i < 24; #i += 4) { var #w = " + load + "ints, #i + (isWild(4) ? opaqueIndex() : 0)); #v = "
                + step + "; " + of.pick("", "#v.intoArray(ints, #i + 1);", "see(#v.lane(2));") + " } see(#v.reduceLanes(" + operator + "XOR)); }";
    }

    String boxes() {
        String use = of.pick("", "see(#a == #c ? 1 : 0);", "objects[1] = #a; see(objects[1] == #a ? 1 : 0); objects[1] = null;", "#c = #a;", "see(#c);");
        return "{ Integer #a = <$int>, #c = 500; Long #w = <$long>; for (int #i = below(3); #i < 20; #i++) { #a = <boolean> ? #a + #i : "
                + of.pick("#a", "#c", "Integer.valueOf(#i)") + "; #w += #a; if (isWild(3)) { " + use.replace("(#c)", "((int) #c)") + " } } see(#a + #c + #w); }";
    }

    String merges() {
        Supplier<String> made = () -> of.pick("new Box(<$int>, null)", "new Box(#a.i + 1, <$Box>)", "new Box()", "#a", of.chance(3) ? "#c" : "new Box()");
        String step = "#a = <boolean> ? " + made.get() + " : " + made.get() + "; #a.l += <$int>; " + of.pick("", "#c.i++;", "if (isWild(2)) see(#a);", "<>");
        return "{ Box #a = new Box(), #c = new Box(3, null); " + (of.chance(2) ? step : "for (int #i = below(4); #i < 6; #i++) { " + step + " }")
                + " see(#a.i + #a.l + #a.b + #c.i + #c.l); }";
    }

    String bytes() {
        StringBuilder stores = new StringBuilder(), loads = new StringBuilder("0");
        int count = 2 + of.random.nextInt(7), first = of.random.nextInt(2);
        boolean isBig = of.chance(2);
        String source = of.pick("#w", "#w", "(int) #w"), mask = of.pick("255L", "255L", "255");
        for (int index = 0; index < count; index++) {
            int shift = 8 * (first + (isBig ? count - 1 - index : index)), at = of.chance(25) ? index + 1 : index;
            stores.append("bytes[#p + %d] = (byte) (%s); %s".formatted(at, of.chance(12) ? "-3" : source + of.pick(" >> ", " >>> ") + shift,
                    of.chance(15) ? of.pick("see(bytes[#p]);", "bytes[<$int> & 31] = 1;") : ""));
            loads.append(" %s ((bytes[#p + %d] & %s) << %d)".formatted(of.pick("|", "|", "+"), at, of.chance(15) ? "-1" : mask, shift - 8 * first));
        }
        return "{ int #p = isWild(1) ? 30 + below(10) : below(30); long #w = <$long> * 0x123456789abcdefL; see(" + loads + "); " + stores + " }";
    }
}
