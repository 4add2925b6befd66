// hotspot: no
// flags: -Xbatch
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=1 -XX:+DeoptimizeALot
// jdk: 25 28

/** An object that escapes on some paths is allocated only on those, once, and with what it holds by then. */
public class PartialEscapes {
    static final class Key {
        int number;
        int[] extra;

        Key(int number) {
            this.number = number;
            extra = new int[] {number, 5};
        }

        synchronized boolean matches(Key other) {
            return other.number == number;
        }
    }

    static Key cached = new Key(-1), alias;

    static long lookUp(int number) {
        Key key = new Key(number);
        key.extra[1]++;
        if (key.matches(cached)) {
            return key.extra[1];
        }
        cached = key;
        key.extra[0] = 0;
        return cached.extra[1] + cached.extra[0];
    }

    static long escapesTwice(int bits) {
        Key key = new Key(1);
        if (bits >= 4) {
            return key.number;
        }
        if ((bits & 1) != 0) {
            cached = key;
        }
        key.number++;
        if ((bits & 2) != 0) {
            alias = key;
        }
        return ++key.number;
    }

    public static void main(String[] args) {
        for (int call = 0; call < 20_000; call++) {
            Check.equal(6, lookUp(call / 4));
            Check.equal(call % 8 < 4 ? 3 : 1, escapesTwice(call % 8));
            Check.that(call % 8 != 3 || cached == alias && alias.number == 3, "both escapes are of one object");
        }
        lookUp(7);
        Check.equal(0, Allocations.whenHot(6, () -> lookUp(7)));
        Check.that(Allocations.once(6, () -> lookUp(8)) > 0 && cached.number == 8, "a miss keeps its key");
        Check.equal(0, Allocations.whenHot(1, () -> escapesTwice(cached.number)));
        Check.done();
    }
}
