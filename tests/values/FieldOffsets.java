// The offsets that `Unsafe` tells are true places, from which a layout tool such as JOL arrives at an object's size.
// Each belongs to one field, in all subclasses.
// hotspot: no
// flags: --enable-preview --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// flags: -Xbatch -XX:CompileThreshold=40 -XX:CompileCommand=dontinline,FieldOffsets::*
// also: -XX:-UseCompactObjectHeaders
// also: -XX:-UseCompressedOops
// also: -XX:+StressFlatStorage -Dshort=true
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import jdk.internal.misc.Unsafe;

public class FieldOffsets {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    value record Point(double x, double y) {}

    static class Packed {
        Integer number;
        int plain;
        LocalDate day;
        String text;
    }

    static class Line {
        Point from, to;
    }

    /** Its marker fills a gap, which leaves the owner word last. */
    static class Gapped {
        int plain;
        byte small;
        Long id;
    }

    static class Mixed {
        Optional<String> name;
        Long id;
        String text;
    }

    record Pair(Point first, Point second) {}

    /** The flag follows the marker. */
    value record Flagged(Long count, boolean flag) {}

    value record Holder(Optional<String> name, Integer number) {}

    value record Names(Optional<String> first, Optional<String> last) {}

    static class Base implements Serializable {
        Long id;
    }

    static class Numbers extends Base {
        String a, b, c, d;
        int e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, e2, f2, g2, h2, i2, j2, k2, l2, m2, n2;
        Integer number;
    }

    static class Small extends Base {
        long a;
        byte b, c, d, e, f, g, h, i;
        Long count;
    }

    static class Middle extends Base {
        volatile String a, b, c, d, e, f;
        Point point;
    }

    static class Leaf extends Middle {
        String g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z;
        String g2, h2, i2, j2, k2, l2, m2, n2, o2, p2, q2, r2, s2, t2, u2, v2;
        Integer number;
        Long count;
    }

    static final VarHandle B = handle("b"), C = handle("c"), D = handle("d"), E = handle("e");

    static VarHandle handle(String name) {
        try {
            return MethodHandles.lookup().findVarHandle(Middle.class, name, String.class);
        } catch (ReflectiveOperationException missing) {
            throw new AssertionError(missing);
        }
    }

    static List<Field> fields(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (; type != null; type = type.getSuperclass()) {
            fields.addAll(List.of(type.getDeclaredFields()));
        }
        return fields;
    }

    /** A tool knows only the declared type, so it takes a flat field for as large as a reference. */
    static long end(Class<?> type) {
        List<Field> fields = fields(type);
        fields.sort(Comparator.comparingLong(UNSAFE::objectFieldOffset));
        long end = 8;
        for (Field field : fields) {
            long offset = UNSAFE.objectFieldOffset(field), size = UNSAFE.arrayIndexScale(field.getType().arrayType());
            Check.that(offset >= end && offset % size == 0, field + " is aligned, and overlaps no other");
            end = offset + size;
        }
        return end;
    }

    static void layout(Object object) {
        Check.equal(UNSAFE.getObjectSize(object), end(object.getClass()) + 7 & -8);
    }

    /** The library tells fields apart by their offsets. */
    static void distinct(Class<?> type) throws Exception {
        end(type);
        for (Field field : fields(type)) {
            VarHandle handle = MethodHandles.lookup().findVarHandle(type, field.getName(), field.getType());
            Check.equal(field.getName(), handle.describeConstable().orElseThrow().constantName());
        }
    }

    static void serialization() throws Exception {
        Numbers numbers = new Numbers();
        for (Field field : fields(Numbers.class)) {
            field.set(numbers, sample(field.getType() == int.class ? Integer.class : field.getType(), 1));
        }
        var bytes = new ByteArrayOutputStream();
        try (var output = new ObjectOutputStream(bytes)) {
            output.writeObject(numbers);
        }
        Object copy = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        for (Field field : fields(Numbers.class)) {
            Check.equal(field.get(numbers), field.get(copy));
        }
    }

    static Object sample(Class<?> type, int seed) {
        if (seed % 7 == 0) return null;
        if (type == Long.class) return Long.valueOf(seed);
        if (type == Integer.class) return Integer.valueOf(seed);
        return type == Point.class ? new Point(seed, -seed) : Integer.toString(seed).intern();
    }

    static void put(Object object, long offset, Object value) { UNSAFE.putReference(object, offset, value); }

    static Object get(Object object, long offset) { return UNSAFE.getReferenceVolatile(object, offset); }

    static boolean swap(Object object, long offset, Object old, Object value) {
        return UNSAFE.compareAndSetReference(object, offset, old, value);
    }

    static void accesses(Object object, int round) throws Exception {
        List<Field> fields = fields(object.getClass());
        int seed = round;
        for (Field field : fields) {
            long offset = UNSAFE.objectFieldOffset(field);
            Object first = sample(field.getType(), seed + 1000);
            put(object, offset, first);
            Check.that(swap(object, offset, first, sample(field.getType(), seed++)), field + " held what was put");
        }
        seed = round;
        for (Field field : fields) {
            Object expected = sample(field.getType(), seed++);
            Check.equal(expected, get(object, UNSAFE.objectFieldOffset(field)));
            Check.equal(expected, field.get(object));
        }
    }

    static void constantOffsets(Middle object, Long id) {
        object.id = id;
        B.set(object, "b");
        C.setVolatile(object, "c");
        D.getAndSet(object, "d");
        E.setRelease(object, "e");
        Check.equal("bcde", object.b + object.c + object.d + object.e);
        Check.equal("bcde", (String) B.getVolatile(object) + (String) C.get(object) + (String) D.get(object) + (String) E.get(object));
        Check.equal((Object) id, object.id);
    }

    public static void main(String[] args) throws Exception {
        if (!Boolean.getBoolean("short")) {
            List.of(new Packed(), new Line(), new Gapped(), new Mixed(), new Pair(null, null), new Flagged(1L, true)).forEach(FieldOffsets::layout);
            List.of(new Numbers(), new Small(), new Middle(), new Leaf()).forEach(FieldOffsets::layout);
            Leaf leaf = new Leaf();
            leaf.id = 1L << 40;
            Check.equal(1L << 40, UNSAFE.getLong(leaf, UNSAFE.objectFieldOffset(Base.class, "id")));
        }
        for (Class<?> type : List.of(Names.class, Middle.class, Leaf.class, Numbers.class, Small.class)) {
            distinct(type);
        }
        serialization();
        Packed packed = new Packed();
        packed.number = 1234;
        Check.equal(1234, UNSAFE.getInt(packed, UNSAFE.objectFieldOffset(Packed.class, "number")));
        for (int round = 0; round < 100; round++) {
            for (Object object : List.of(new Base(), new Middle(), new Leaf())) {
                accesses(object, round);
            }
            constantOffsets(round % 2 == 0 ? new Middle() : new Leaf(), 1000L + round);
            Holder holder = new Holder(Optional.of("name"), round);
            Check.equal(Optional.of("name"), get(holder, UNSAFE.objectFieldOffset(Holder.class, "name")));
            Check.equal((Object) round, get(holder, UNSAFE.objectFieldOffset(Holder.class, "number")));
        }
        Check.done();
    }
}
