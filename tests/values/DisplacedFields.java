// A subclass's fields lie earlier in a short instance, and every kind of access finds them in both forms.
// hotspot: no
// flags: --enable-preview --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED -Xmx16m
// flags: -Xbatch -XX:CompileThreshold=40 -XX:CompileCommand=dontinline,DisplacedFields::*
// also: -XX:+VerifyAfterGC -XX:-UseCompactObjectHeaders -XX:-TieredCompilation
// also: -XX:-UseCompressedOops
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import jdk.internal.misc.Unsafe;

public class DisplacedFields {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    value record Span(long from, long to, long step) {}

    static class Base implements Cloneable {
        byte small;
        Span span;

        Base copy() throws CloneNotSupportedException { return (Base) clone(); }
    }

    static class Middle extends Base {
        byte b;
        char c;
        volatile int i;
        double d;
        String text;
        Integer packed;
        Span more;
    }

    static final class Leaf extends Middle {
        volatile byte flag;
        short s;
        long l;
        volatile String name;
    }

    static final VarHandle I = handle("i"), L = handle("l"), FLAG = handle("flag"), NAME = handle("name"), PACKED = handle("packed");
    /** The compiler knows nothing of these. */
    static VarHandle anyI = I, anyFlag = FLAG, anyName = NAME;
    static long offsetOfL = UNSAFE.objectFieldOffset(Leaf.class, "l"), offsetOfText = UNSAFE.objectFieldOffset(Middle.class, "text");

    static VarHandle handle(String name) {
        try {
            return MethodHandles.lookup().unreflectVarHandle(field(name));
        } catch (IllegalAccessException denied) {
            throw new AssertionError(denied);
        }
    }

    static Field field(String name) {
        for (Class<?> type = Leaf.class; ; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) return field;
            }
        }
    }

    static Leaf fill(Leaf it, int n) {
        it.small = (byte) n;
        it.span = new Span(n, 1, 2);
        it.b = (byte) (n + 1);
        it.c = (char) (n + 2);
        it.i = n + 3;
        it.d = n + 4;
        it.text = "t" + n;
        it.packed = n + 5;
        it.more = n % 2 == 0 ? null : new Span(3, n, 4);
        it.flag = (byte) (n + 6);
        it.s = (short) (n + 7);
        it.l = n + 8L << 20;
        it.name = "n" + n;
        return it;
    }

    static List<Object> expected(int n) {
        return List.of((byte) n, new Span(n, 1, 2), (byte) (n + 1), (char) (n + 2), n + 3, n + 4.0, "t" + n, n + 5,
                String.valueOf(n % 2 == 0 ? null : new Span(3, n, 4)), (byte) (n + 6), (short) (n + 7), n + 8L << 20, "n" + n);
    }

    static void check(Leaf it, int n) {
        Check.equal(expected(n), List.of(it.small, it.span, it.b, it.c, it.i, it.d, it.text, it.packed, String.valueOf(it.more), it.flag, it.s, it.l, it.name));
    }

    static void constantHandles(Leaf it, int n) {
        Check.equal(n + 3, (int) I.getAndAdd(it, 10));
        Check.that(I.compareAndSet(it, n + 13, n + 3), "an int is swapped");
        Check.equal(n + 8L << 20, (long) L.get(it));
        L.setRelease(it, n + 8L << 20);
        Check.that(FLAG.compareAndSet(it, (byte) (n + 6), (byte) 1), "a byte is swapped");
        FLAG.getAndAdd(it, (byte) (n + 5));
        NAME.setVolatile(it, (String) NAME.getAndSet(it, "other"));
        Check.that(PACKED.compareAndSet(it, (Integer) (n + 5), (Integer) (n + 5)), "a packed value is swapped");
    }

    static void unknownPlaces(Object it, int n) {
        Check.equal(n + 3, (int) anyI.getAndSet(it, n + 3));
        Check.equal((byte) (n + 6), (byte) anyFlag.compareAndExchange(it, (byte) (n + 6), (byte) (n + 6)));
        Check.equal("n" + n, (String) anyName.getAcquire(it));
        UNSAFE.putLong(it, offsetOfL, UNSAFE.getLong(it, offsetOfL));
        Check.equal(n + 8L << 20, UNSAFE.getLongVolatile(it, offsetOfL));
        Check.equal("t" + n, UNSAFE.getReference(it, offsetOfText));
        UNSAFE.putReference(it, offsetOfText, "t" + n);
    }

    static Leaf escaped;

    /** The object exists only once the rare branch has deoptimized. */
    static int virtual(int n, boolean escapes) {
        Leaf it = new Leaf();
        it.c = (char) n;
        it.l = n;
        it.text = "kept";
        it.packed = n;
        if (escapes) escaped = it;
        return it.c + (int) it.l + it.packed;
    }

    static void exercise(List<Leaf> all) throws Exception {
        for (int n = 0; n < all.size(); n++) {
            Leaf it = all.get(n);
            check(it, n);
            fill(it, n + 1);
            Check.equal(n + 5.0, field("d").getDouble(it));
            constantHandles(it, n + 1);
            unknownPlaces(it, n + 1);
            check((Leaf) it.copy(), n + 1);
            fill(it, n);
            for (int i = 0; i < 100; i++) Check.equal(3 * n, virtual(n, false));
        }
    }

    public static void main(String[] args) throws Exception {
        List<Leaf> all = new ArrayList<>();
        for (int n = 0; n < 300; n++) all.add(fill(new Leaf(), n));
        exercise(all);
        Leaf held = all.getFirst();
        long size = UNSAFE.getObjectSize(held);
        Layouts.shorten(Leaf::new);
        Check.that(UNSAFE.getObjectSize(all.getLast()) < size && UNSAFE.getObjectSize(held) == size, "there are both forms");
        for (int round = 0; round < 20; round++) {
            exercise(all);
            if (round % 10 == 0) System.gc();
            all.add(fill(new Leaf(), all.size()));
        }
        check(held, 0);
        virtual(7, true);
        Check.equal(List.of((char) 7, 7L, "kept", 7), List.of(escaped.c, escaped.l, escaped.text, escaped.packed));
        Check.done();
    }
}
