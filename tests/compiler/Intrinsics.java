// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28

import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.Function;
import java.util.stream.IntStream;

/** What the compiler puts in place of library methods agrees with the library's own code, which answers first. */
public class Intrinsics {
    static final int CASES = 48;
    static final long[] EDGES = {0, 1, -1, 63, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE};
    static final double[] FLOATS = {0.0, -0.0, 0.5, -2.5, 1e300, Double.NaN, Double.NEGATIVE_INFINITY};

    static String text(Random random) {
        char[] letters = new char[random.nextInt(50)];
        int alphabet = new int[] {2, 30, 159, 200}[random.nextInt(4)];
        for (int i = 0; i < letters.length; i++) {
            letters[i] = (char) ('a' + (random.nextInt(8) == 0 ? random.nextInt(alphabet) : 0));
        }
        return new String(letters);
    }

    static Object strings(Random random) {
        String left = text(random);
        String right = text(random);
        return List.of(left.compareTo(right), left.equals(new String(left.toCharArray())), left.equals(right),
                left.hashCode(), left.indexOf('b', 3), left.indexOf("ab", right.length() / 4), left.indexOf(right),
                left.concat(right).concat("\u20ac"),
                Arrays.toString(left.getBytes(StandardCharsets.UTF_8)));
    }

    static Object wideStrings(Random random) {
        String left = text(random) + "\u20ac" + text(random);
        String right = text(random).concat(random.nextBoolean() ? "\u20ac" : "\u0100");
        char[] letters = new char[60];
        right.getChars(0, right.length(), letters, 3);
        ByteBuffer ascii = StandardCharsets.US_ASCII.encode(CharBuffer.wrap(left.toCharArray()));
        ByteBuffer latin = StandardCharsets.ISO_8859_1.encode(CharBuffer.wrap(left.toCharArray()));
        return List.of(left.compareTo(right), right.compareTo(right + left), left.indexOf('b', random.nextInt(60) - 2),
                left.indexOf(random.nextInt(3) - 1 << 16 | 'a'), text(random).indexOf(0x100 + 'a'),
                left.indexOf("a\u20ac", random.nextInt(9)), left.indexOf(right), new String(letters), ascii, latin,
                left.substring(0, left.indexOf('\u20ac')), Arrays.toString(left.getBytes(StandardCharsets.ISO_8859_1)));
    }

    static Object bigNumbers(Random random) {
        BigInteger left = new BigInteger(1 + random.nextInt(900), random);
        BigInteger right = BigInteger.ONE.shiftLeft(random.nextInt(900)).subtract(BigInteger.ONE);
        BigInteger modulus = (random.nextBoolean() ? right : new BigInteger(300, random)).setBit(0).setBit(70);
        return List.of(left.multiply(right), right.multiply(right), left.modPow(BigInteger.valueOf(11), modulus));
    }

    /** Each length has its own way through the stubs. The Java loops here are the reference. */
    static void shortTexts() {
        for (int length = 0; length <= 40; length++) {
            for (int odd = -1; odd < length; odd++) {
                char[] characters = new char[length + 2], back = new char[length + 2];
                for (int index = 0; index < length; index++) {
                    characters[index + 1] = (char) (index == odd ? 0x100 + index : 0xff - index);
                }
                String text = new String(characters, 1, length);
                text.getChars(0, length, back, 1);
                Check.that(Arrays.equals(characters, back), text);

                ByteBuffer bytes = ByteBuffer.allocate(length + 1);
                StandardCharsets.ISO_8859_1.newEncoder().encode(CharBuffer.wrap(characters, 1, length), bytes, true);
                int narrow = odd < 0 ? length : odd;
                Check.equal(narrow, bytes.position());
                for (int index = 0; index <= length; index++) {
                    Check.equal(index < narrow ? (byte) characters[index + 1] : 0, bytes.get(index));
                }
            }
        }
    }

    static Object sorts(Random random) {
        int length = random.nextInt(100);
        int[] ints = random.ints(length).toArray();
        long[] longs = random.longs(length).toArray();
        double[] doubles = random.doubles(length, -9, 9).map(x -> x > 5 ? FLOATS[(int) (x * 99) % FLOATS.length] : x).toArray();
        float[] floats = new float[length];
        for (int i = 0; i < length; i++) {
            floats[i] = (float) doubles[i];
        }
        Arrays.sort(ints, length / 9, length);
        Arrays.sort(longs);
        Arrays.sort(doubles);
        Arrays.sort(floats);
        return Arrays.deepToString(new Object[] {ints, longs, doubles, floats});
    }

    static Object numbers(Random random) {
        long a = EDGES[random.nextInt(EDGES.length)];
        long b = EDGES[random.nextInt(EDGES.length)];
        double x = FLOATS[random.nextInt(FLOATS.length)];
        double y = FLOATS[random.nextInt(FLOATS.length)];
        return List.of(Math.abs(a), Math.min((int) a, (int) b), Math.multiplyHigh(a, b),
                Math.unsignedMultiplyHigh(a, b),
                Long.numberOfLeadingZeros(a), Integer.numberOfTrailingZeros((int) a), Long.rotateRight(a, (int) b),
                Long.reverseBytes(a), Long.divideUnsigned(a, b | 2), Integer.remainderUnsigned((int) a, (int) b | 2),
                a / 7, (int) a % -10, a / -8, Math.min(x, y), Math.max((float) x, (float) y), Math.rint(x),
                Math.floor(x), Math.fma(x, y, x), (int) x, (long) x);
    }

    static Object arrays(Random random) {
        long[] longs = random.longs(20).toArray();
        Object[] things = {"a", null, random.nextBoolean() ? "b" : 1};
        AtomicLongArray atomics = new AtomicLongArray(longs);
        atomics.compareAndSet(1, longs[random.nextInt(3)], atomics.getAndAdd(2, 5));
        try {
            System.arraycopy(longs, random.nextInt(8), longs, random.nextInt(8) - 1, random.nextInt(16));
            return List.of(Arrays.toString(longs.clone()), atomics.toString(),
                    Arrays.asList(Arrays.copyOf(things, random.nextInt(5), String[].class)));
        } catch (ArrayIndexOutOfBoundsException | ArrayStoreException e) {
            return e.getClass();
        }
    }

    static Object ranges(Random random) {
        int[] ints = random.ints(random.nextInt(80)).toArray();
        int[] changed = Arrays.copyOf(ints, 80);
        changed[random.nextInt(80)]++;
        byte[] bytes = new byte[ints.length];
        random.nextBytes(bytes);
        byte[] copied = new byte[80];
        ByteBuffer.allocateDirect(90).put(3, bytes).get(1, copied);
        return List.of(Arrays.hashCode(ints), Arrays.hashCode(bytes), Arrays.hashCode(text(random).toCharArray()),
                text(random).concat("\u20ac").hashCode(), Arrays.mismatch(ints, changed), Arrays.toString(copied));
    }

    static class Sheep implements Cloneable {
        boolean isShorn;
        double weight;
        Object name;

        Sheep copy() throws CloneNotSupportedException {
            return (Sheep) clone();
        }
    }

    static Object objects(Random random) {
        Sheep sheep = new Sheep();
        sheep.isShorn = random.nextBoolean();
        sheep.weight = random.nextDouble();
        sheep.name = text(random);
        Class<?>[] classes = {int.class, Runnable.class, Object.class, int[].class, Integer.class};
        long[][] matrix = new long[3][random.nextInt(3)];
        try {
            Sheep copy = sheep.copy();
            return Arrays.asList(copy != sheep, copy.isShorn, copy.weight, copy.name, Arrays.deepToString(matrix),
                    matrix[0] != matrix[2], classes[random.nextInt(classes.length)].getSuperclass(),
                    MethodHandles.lookup().lookupClass(), Array.getLength(random.nextInt(9) > 0 ? matrix[1] : sheep));
        } catch (CloneNotSupportedException | IllegalArgumentException e) {
            return e.getClass();
        }
    }

    static void compareTiers(Function<Random, Object> work) {
        List<Object> first = new ArrayList<>();
        for (int call = 0; call < 100 * CASES; call++) {
            Object answer = work.apply(new Random(call % CASES * 0x9E3779B97F4A7C15L));
            if (call < CASES) {
                first.add(answer);
            }
            Check.equal(first.get(call % CASES), answer);
        }
    }

    /** Long and repetitive, so that searches change their algorithm. The bytes of two characters can look like a third. */
    static Object longTexts(Random random) {
        String unit = random.nextBoolean() ? "a" : "\u6161", run = unit.repeat(random.nextInt(3000)), wanted = unit + "\u0062" + unit + unit;
        String text = run + "\u6200\u6100".repeat(random.nextInt(2)) + run + (random.nextInt(4) == 0 ? "" : wanted) + unit;
        char[] letters = text.toCharArray(), changed = text.toCharArray();
        changed[random.nextInt(changed.length)]++;
        return List.of(text.indexOf(wanted, random.nextInt(20)), text.indexOf("ba"), text.compareTo(new String(changed)),
                text.compareTo(run + "\u20ac"), (run + "\u20ac").compareTo(text), text.equals(new String(changed)), text.hashCode(),
                Arrays.mismatch(letters, changed), Arrays.hashCode(letters), Arrays.hashCode(text.getBytes(StandardCharsets.UTF_8)),
                new String(letters).intern() == text.intern());
    }

    static Object remaindersAndBits(Random random) {
        double divisor = random.nextInt(4) == 0 ? FLOATS[random.nextInt(FLOATS.length)] : Math.scalb(random.nextDouble(), random.nextInt(-1080, 60));
        double multiple = divisor * random.nextLong(1L << random.nextInt(1, 60)), dividend = random.nextBoolean() ? -multiple : Math.nextDown(multiple);
        if (Double.isFinite(dividend) && Double.isFinite(divisor) && divisor != 0) {
            var exact = new java.math.BigDecimal(dividend).remainder(new java.math.BigDecimal(divisor));
            Check.equal(Math.copySign(exact.doubleValue(), dividend), dividend % divisor);
        }
        long bits = random.nextLong(), mask = random.nextLong();
        return List.of(dividend % divisor, (float) dividend % (float) divisor, Long.compress(bits, mask), Integer.expand((int) bits, (int) mask),
                Math.round(dividend), Math.round((float) multiple));
    }

    static class Original implements Cloneable {
        int number;
        Object other = "other";

        Object copy() {
            try {
                return clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static final class Larger extends Original {
        long more = -2;
    }

    static Object instances(Random random) {
        Original original = random.nextBoolean() ? new Original() : new Larger();
        original.number = random.nextInt();
        Original copy = (Original) original.copy();
        var weak = new java.lang.ref.WeakReference<>(original);
        weak.clear();
        Runnable lambda = () -> { };
        return List.of(copy != original, copy.getClass(), copy.number, copy.other, copy instanceof Larger larger ? larger.more : 0, weak.refersTo(null),
                (random.nextBoolean() ? lambda : copy).getClass().isHidden(), java.lang.reflect.Array.getLength(new int[random.nextInt(9)]));
    }

    public static void main(String[] args) {
        compareTiers(Intrinsics::strings);
        compareTiers(Intrinsics::wideStrings);
        shortTexts();
        shortTexts();
        compareTiers(Intrinsics::longTexts);
        compareTiers(Intrinsics::remaindersAndBits);
        compareTiers(Intrinsics::instances);
        compareTiers(Intrinsics::bigNumbers);
        compareTiers(Intrinsics::sorts);
        long[] many = new Random(1).longs(20_000).toArray();
        long sum = Arrays.stream(many).sum();
        Arrays.sort(many);
        Check.that(Arrays.stream(many).sum() == sum && IntStream.range(1, many.length).allMatch(i -> many[i - 1] < many[i]),
                "a range that is too long for a stub is split first");
        compareTiers(Intrinsics::numbers);
        compareTiers(Intrinsics::arrays);
        compareTiers(Intrinsics::ranges);
        compareTiers(Intrinsics::objects);
        Check.done();
    }
}
