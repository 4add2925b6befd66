// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28
// graph create: 1 Store
// graph create: 1 InitRef
// graph overwrite: 1 Store
// graph overwriteAfterCheck: 2 Store

/** Constants go into a new object together and references without a barrier, and a store that nobody can see goes. */
public class Stores {
    byte first, second, third, fourth;
    Object name;

    static Stores create(Object name) {
        Stores made = new Stores();
        made.first = -1;
        made.third = -3;
        made.name = name;
        made.second = 2;
        made.fourth = 4;
        return made;
    }

    void overwrite(byte value) {
        first = value;
        first++;
    }

    void overwriteAfterCheck(int divisor) {
        second = 9;
        second = (byte) (8 / divisor);
    }

    public static void main(String[] args) {
        for (int call = 0; call < 2_000; call++) {
            Stores made = create(args);
            Check.equal(-1 + 20 - 300 + 4000, made.first + 10 * made.second + 100 * made.third + 1000 * made.fourth);
            made.overwrite((byte) 6);
            made.overwriteAfterCheck(2);
            Check.that(made.first == 7 && made.second == 4 && made.name == args, "the last stores count");
        }
        Stores made = create(null);
        Check.thrown(ArithmeticException.class, () -> made.overwriteAfterCheck(0));
        Check.equal(9, made.second);
        Check.done();
    }
}
