// `==` and the identity hash of value objects go by class and fields (JEP 401).
// flags: --enable-preview
// also: -Xint
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot
import java.time.LocalDate;
import java.util.IdentityHashMap;
import java.util.Optional;
import java.util.function.Supplier;

public class Equality {
    value record Empty() {}
    value record Point(int x, int y) {}
    value record Size(int x, int y) {}
    value record Real(float f, double d) {}
    value record Line(Point from, Point to) {}
    value record Box(Object content) {
        @Override
        public boolean equals(Object other) { throw new AssertionError("== never calls equals"); }
    }

    abstract static value class Tagged {
        byte tag;

        Tagged(int tag) { this.tag = (byte) tag; }
    }

    static value class Amount extends Tagged {
        long cents;

        Amount(int tag, long cents) {
            this.cents = cents;
            super(tag);
        }
    }

    static final Object IDENTITY = new Object();

    /** Each gives a value that differs from those of all others. */
    static final Supplier<?>[] MAKERS = {
        () -> null, () -> IDENTITY, Empty::new,
        () -> new Point(1, 2), () -> new Point(2, 1), () -> new Size(1, 2),
        () -> new Real(0f, 0d), () -> new Real(-0f, 0d), () -> new Real(0f, -0d), () -> new Real(Float.NaN, Double.NaN),
        () -> new Real(Float.intBitsToFloat(0x7FC00001), Double.NaN),
        () -> new Line(null, new Point(0, 0)), () -> new Line(new Point(0, 0), null), () -> new Line(null, null),
        () -> new Box(null), () -> new Box(IDENTITY), () -> new Box(new Box(new Point(1, 2))), () -> new Box(new Box(1000)),
        () -> new Amount(1, 5), () -> new Amount(2, 5), () -> new Amount(1, 5 + (1L << 32)),
        () -> 1000, () -> 1000L, () -> Optional.of(1000), () -> LocalDate.of(2000, 2, 29),
    };

    static void compareAll() {
        for (Supplier<?> first : MAKERS) {
            for (Supplier<?> second : MAKERS) {
                Check.that((first.get() == second.get()) == (first == second), "values are the same if their fields are");
            }
            Check.equal(System.identityHashCode(first.get()), System.identityHashCode(first.get()));
        }
    }

    public static void main(String[] args) {
        var positions = new IdentityHashMap<Object, Integer>();
        for (int i = 0; i < MAKERS.length; i++) {
            positions.put(MAKERS[i].get(), i);
        }
        for (int round = 0; round < 300; round++) {
            compareAll();
        }
        System.gc();
        for (int i = 0; i < MAKERS.length; i++) {
            Check.equal(i, positions.get(MAKERS[i].get()).intValue());
        }
        Check.that(new Box(new String("a")) != new Box(new String("a")), "identity objects inside count by identity");
        Check.that(new Amount(1, 5).equals(new Amount(1, 5)), "Object.equals is ==");
        Check.equal(System.identityHashCode(new Amount(1, 5)), new Amount(1, 5).hashCode());
        Check.done();
    }
}
