// -XX:+PrintValueEntries shows each method's conventions, and so which entries it has.
// hotspot: no
// flags: --enable-preview
import java.util.Arrays;
import java.util.List;

public class PrintedEntries {
    interface Solid {
        int volume(int scale);

        boolean holds(Box other);
    }

    value record Box(int x, int y, int z, int width, int height, int depth) implements Solid {
        public int volume(int scale) { return width * height * depth * scale; }

        public boolean holds(Box other) { return other.width <= width; }

        /** No supertype declares this, so no dispatch reaches it. */
        Box moved(Box to) { return new Box(to.x, to.y, to.z, width, height, depth); }

        static int weigh(Parcel parcel) { return parcel.grams; }

        public static void main(String[] args) {
            Box box = new Box(1, 2, 3, 4, 5, 6);
            weigh(new Parcel(box, 7));
            System.exit(box.moved(box).holds(box) ? box.volume(0) : 1);
        }
    }

    value record Parcel(Box box, int grams) {}

    static String tables(String output, String method) {
        return Arrays.stream(output.split("\n\n")).filter(part -> part.contains("Box." + method + "(")).findFirst().orElseThrow();
    }

    static List<String> entries(String tables) {
        return tables.lines().filter(line -> line.contains(" entry at "))
                .map(line -> line.split(" ")[0] + (line.contains("class check") ? " checked" : "")).toList();
    }

    public static void main(String[] args) throws Exception {
        String output = Child.output(0, Box.class, "--enable-preview", "-Xcomp", "-XX:+PrintValueEntries",
                "-XX:CompileCommand=compileonly,PrintedEntries$Box::*");
        Check.equal(List.of("ReceiverOnly checked", "AllReferences", "Normal"), entries(tables(output, "holds")));
        Check.equal(List.of("AllReferences checked", "Normal"), entries(tables(output, "volume")));
        Check.equal(List.of("AllReferences", "Normal"), entries(tables(output, "moved")));
        if (System.getProperty("os.arch").equals("aarch64")) onAarch64(output); else onX86(output);
        Check.done();
    }

    /** The return address is in a register, so an extended stack reserves no slot for it. */
    static void onAarch64(String output) {
        Check.contains("""
                        x0: p1.box.depth
                   fp+0x20: the caller's frame
                   fp+0x10: p1.grams
                   fp+0x08: return address
                   fp+0x00: saved frame pointer
                   fp-0x10: sp_inc = 0x10 through AllReferences, 0x0 through Normal\
                """, tables(output, "weigh"));
        Check.contains("Result\n        x0: result (word)\n        x1: result.x\n", tables(output, "moved"));
        Check.contains("x3: p1.box.x\n", tables(output, "weigh"));
    }

    static void onX86(String output) {
        Check.contains("""
                       rdi: this.height
                   fp+0x30: the caller's frame
                   fp+0x28: reserved for the return address of AllReferences
                   fp+0x18: p1
                   fp+0x10: this.depth
                   fp+0x08: return address
                   fp+0x00: saved frame pointer
                   fp-0x10: sp_inc = 0x20 through AllReferences, 0x0 through Normal\
                """, tables(output, "volume"));
        Check.contains("Result\n       rax: result (word)\n       rsi: result.x\n", tables(output, "moved"));
        Check.contains("rcx: p1.box.x\n", tables(output, "weigh"));
    }
}
