// What the VM itself does for arrays, strings and `Object`.
// also: -Xint
import java.lang.reflect.Array;
import java.util.List;

public class ArraysAndStrings {
    static void copiesOverlapAndStopAtTheFirstMisfit() {
        for (Class<?> kind : List.of(byte.class, short.class, int.class, long.class, float.class, double.class)) {
            Object array = Array.newInstance(kind, 40);
            for (int i = 0; i < 40; i++) {
                Array.setByte(array, i, (byte) i);
            }
            System.arraycopy(array, 0, array, 3, 30);
            System.arraycopy(array, 4, array, 1, 30);
            Check.equal(29.0, Array.getDouble(array, 29));
            Check.equal(17.0, Array.getDouble(array, 17));
        }
        String[] target = new String[3];
        Check.thrown(ArrayStoreException.class, () -> System.arraycopy(new Object[] {"a", 1, "c"}, 0, target, 0, 3));
        Check.equal(new String[] {"a", null, null}, target);
        Check.thrown(ArrayStoreException.class, () -> System.arraycopy(new int[1], 0, new long[1], 0, 0));
        Check.thrown(ArrayStoreException.class, () -> System.arraycopy("", 0, target, 0, 0));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> System.arraycopy(target, 1, target, 0, Integer.MAX_VALUE));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> System.arraycopy(target, 4, target, 0, 0));
    }

    static void arraysAreCovariantObjects() {
        Object cube = new String[2][3][];
        Check.equal(3, ((String[][][]) cube)[1].length);
        Check.equal(null, ((String[][][]) cube)[1][2]);
        Check.that(cube instanceof CharSequence[][][] && cube instanceof Cloneable[][], "arrays are covariant");
        Check.that(!(cube instanceof String[][]) && !((Object) new int[0] instanceof Object[]), "dimensions count");
        Check.equal("[[[Ljava.lang.String;", cube.getClass().getName());
        Check.thrown(IllegalArgumentException.class, () -> Array.setLong(new int[1], 0, 1));
        Check.thrown(IllegalArgumentException.class, () -> Array.newInstance(void.class, 1));
    }

    static class Sheep implements Cloneable {
        long weight = Long.MIN_VALUE;
        int[] fleece = {1};

        Sheep twin() throws CloneNotSupportedException { return (Sheep) clone(); }
    }

    static void clonesAreShallowAndUnlocked() throws Exception {
        Sheep sheep = new Sheep();
        synchronized (sheep) {
            Sheep twin = sheep.twin();
            Check.that(twin != sheep && twin.fleece == sheep.fleece && !Thread.holdsLock(twin), "a twin");
            Check.equal(Long.MIN_VALUE, twin.weight);
        }
        Check.equal(sheep.fleece, sheep.fleece.clone());
        Check.thrown(CloneNotSupportedException.class, () -> new ArraysAndStrings().clone());
    }

    static void stringsAreInterned() {
        String awkward = "\0é€\uD83D\uDE00\uD800";
        Check.equal(new char[] {0, 0xE9, 0x20AC, 0xD83D, 0xDE00, 0xD800}, awkward.toCharArray());
        String fresh = new StringBuilder("made at ").append("run time").toString().intern();
        System.gc();
        Check.that(new String(awkward.toCharArray()).intern() == awkward, "a literal is interned");
        Check.that(new String(fresh).intern() == fresh, "the table follows a string that moves");
    }

    public static void main(String[] args) throws Exception {
        copiesOverlapAndStopAtTheFirstMisfit();
        arraysAreCovariantObjects();
        clonesAreShallowAndUnlocked();
        stringsAreInterned();
        Check.done();
    }
}
