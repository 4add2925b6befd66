// Flat storage that is mostly null, or mostly equal, costs no OutOfMemoryError: each structure takes about two thirds of the
// heap with references, and up to many times the heap flat.
// flags: --enable-preview -Xmx48m
// also: -XX:-UseCompactObjectHeaders -XX:+VerifyAfterGC -Dpercents=0,60
import java.time.LocalDateTime;
import java.util.*;
import java.util.function.IntFunction;

public class ScarceMemory {
    static final int BYTES = 30 << 20, BOX = 64, REFERENCE = 4;

    value record Style(long number, long a, long b, long c, long d, String name) {
        static Style of(long number) { return new Style(number, ~number, 1, 2, 3, "style"); }
    }

    static class Base implements Cloneable {
        int id;
        Style first;
        LocalDateTime unused;

        Base copy() throws CloneNotSupportedException { return (Base) clone(); }
    }

    static final class Derived extends Base {
        long more;
        Object other;
        Style second;
    }

    record Pair(Style first, Style second, Style unused) {}

    /** Flat itself, so that each load from it makes a new heap copy. */
    static final Style[] PALETTE = {Style.of(-1), Style.of(-2), Style.of(-3)};
    static int percent;
    static boolean shares;

    /** So many percent of the slots have values of their own. The others are null, or have one of a few. */
    static Style at(int slot) {
        return slot * 37L % 100 < percent ? Style.of(slot) : shares ? PALETTE[slot % 3] : null;
    }

    /** How many objects fit that have so many bytes and slots. */
    static int count(int bytes, int slots) {
        return (int) (BYTES / (bytes + slots * BOX * percent / 100.0));
    }

    static void check(int count, IntFunction<Style> slot) {
        for (int i = 0; i < count; i++) {
            Check.that(slot.apply(i) == at(i), "each slot has what was stored");
        }
    }

    static void rows(int length) {
        Style[][] rows = new Style[Math.max(1, count(24 + length * REFERENCE, length))][];
        for (int row = 0; row < rows.length; row++) {
            rows[row] = new Style[length];
            for (int i = 0; i < length; i++) {
                rows[row][i] = at(row * length + i);
            }
        }
        check(rows.length * length, i -> rows[i / length][i % length]);
    }

    static void fields() throws Exception {
        Base[] rows = new Base[count(48, 2)];
        for (int i = 0; i < rows.length; i++) {
            Base row = rows[i] = i % 4 == 0 ? new Base() : new Derived();
            row.id = i;
            row.first = at(i);
            if (row instanceof Derived derived) {
                derived.more = -i;
                derived.second = at(i + 1);
            }
        }
        check(rows.length, i -> rows[i].first);
        var first = Base.class.getDeclaredField("first");
        for (int i = 1; i < rows.length; i += 4000) {
            Derived copy = (Derived) rows[i].copy();
            Check.that(copy.id == i && copy.more == -i && copy.second == at(i + 1) && first.get(copy) == at(i), "a clone has it all");
        }
    }

    static void records() {
        Pair[] pairs = new Pair[count(32, 2)];
        Arrays.setAll(pairs, i -> new Pair(at(2 * i), at(2 * i + 1), null));
        check(2 * pairs.length, i -> i % 2 == 0 ? pairs[i / 2].first : pairs[i / 2].second);
    }

    static final class Left { Style style; }
    static final class Right { Style style; }

    /** Each value is in several kinds of storage, none of which would be smaller with references if it were the only one. */
    static void kinds() {
        int count = count(2 * 16 + 4 * REFERENCE, 1);
        Left[] lefts = new Left[count];
        Right[] rights = new Right[count];
        Base[] bases = new Base[count / 8 + 1];
        for (int i = 0; i < count; i++) {
            (lefts[i] = new Left()).style = (rights[i] = new Right()).style = (bases[i / 8] = new Base()).first = at(i);
        }
        check(count, i -> lefts[i].style);
        check(count, i -> rights[i].style);
    }

    static void lists() {
        List<Style> list = new ArrayList<>();
        int count = count(5 * REFERENCE, 1);
        for (int i = 0; i < count; i++) {
            list.add(at(i));
        }
        List<Style> copy = new ArrayList<>(list);
        check(count, list::get);
        check(count, copy::get);
    }

    /** The values of a list that fills most of the heap are put on the heap in the room that it gives up. */
    static void mixedLate() {
        List<Object> list = new ArrayList<>();
        int count = count(3 * REFERENCE, 1);
        for (int i = 0; i < count; i++) {
            list.add(at(i));
        }
        list.add("text");
        check(count, i -> (Style) list.get(i));
    }

    /** Each case gets a VM of its own, since a class that has given up flat storage would make the next one easy. */
    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            percent = Integer.parseInt(args[1]);
            shares = Boolean.parseBoolean(args[2]);
            switch (args[0]) {
                case "fields" -> fields();
                case "records" -> records();
                case "kinds" -> kinds();
                case "lists" -> lists();
                case "mixed" -> mixedLate();
                default -> rows(Math.min(Integer.parseInt(args[0]), count(REFERENCE, 1)));
            }
            return;
        }
        var command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-cp", System.getProperty("java.class.path")));
        command.addAll(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments());
        int turn = 0;
        for (String structure : List.of("fields", "records", "kinds", "lists", "mixed", "3", "1000", "7000", "100000000")) {
            // HotSpot has the fields of records flat too, and no way back.
            if (structure.equals("records") && System.getProperty("test.vm") != null) {
                continue;
            }
            for (String filled : System.getProperty("percents", "0,10,50,100").split(",")) {
                var own = new ArrayList<>(command);
                own.addAll(List.of("ScarceMemory", structure, filled, String.valueOf(turn++ % 3 > 0)));
                Child.output(0, new ProcessBuilder(own).start());
            }
        }
        Check.done();
    }
}
