// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,Coarsening::*
// jdk: 25 28
// graph putBig: 1 Store
// graph putLittle: 3 Store
// graph getBig: 1 Unary.ByteSwap
// graph getLittle: 2 Load
// graph addThrice: 1 Lock

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Random;

/** Adjacent bytes are accessed at once and adjacent locks are taken once, yet a failure leaves what Java would. */
public class Coarsening {
    static final class Counter {
        int count;

        synchronized void add(int amount) {
            count += 100 / amount;
        }
    }

    static void putBig(byte[] bytes, int at, int value) {
        bytes[at] = (byte) (value >>> 24);
        bytes[at + 1] = (byte) (value >>> 16);
        bytes[at + 2] = (byte) (value >>> 8);
        bytes[at + 3] = (byte) value;
    }

    /** Six bytes of the value, and then two constants. */
    static void putLittle(byte[] bytes, int at, long value) {
        for (int i = 0; i < 6; i++) {
            bytes[at + i] = (byte) (value >> 8 * (i + 1));
        }
        bytes[at + 6] = -2;
        bytes[at + 7] = 5;
    }

    static int getBig(byte[] bytes, int at) {
        return bytes[at] << 24 | (bytes[at + 1] & 255) << 16 | (bytes[at + 2] & 255) << 8 | bytes[at + 3] & 255;
    }

    static long getLittle(byte[] bytes, int at) {
        long value = 0;
        for (int i = 0; i < 8; i++) {
            value += (bytes[at + i] & 255L) << 8 * i;
        }
        return value;
    }

    /** The sign of the upper byte stays, and a store comes between the loads. */
    static int getApart(byte[] bytes, int at) {
        int low = bytes[at] & 255;
        bytes[at]++;
        return low | (bytes[at + 1] & 255) << 8 ^ (bytes[at + 2] << 8 | bytes[at + 3] & 255);
    }

    static void addThrice(Counter counter, int a, int b, int c) {
        counter.add(a);
        counter.add(b);
        counter.add(c);
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        byte[] bytes = new byte[20];
        ByteBuffer big = ByteBuffer.wrap(bytes), little = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        Counter counter = new Counter();
        for (int call = 0; call < 3000; call++) {
            int at = call % 13;
            long value = random.nextLong();
            putBig(bytes, at, (int) value);
            Check.that(big.getInt(at) == (int) value && getBig(bytes, at) == (int) value, "big-endian");
            Check.equal(little.getChar(at) ^ big.getShort(at + 2) & ~255 | bytes[at] & 255 | bytes[at + 3] & 255,
                    getApart(bytes, at) & ~255 | (bytes[at] - 1 | bytes[at + 3]) & 255);
            putLittle(bytes, at, value);
            Check.equal(0x05fe_0000_0000_0000L | value << 8 >>> 16, little.getLong(at));
            Check.equal(little.getLong(at), getLittle(bytes, at));
            addThrice(counter, 1, 2, 4);
        }
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> putBig(bytes, 18, 0x01020304));
        Check.equal(0x0102, big.getShort(18));
        Check.contains("Index 20", Check.thrown(ArrayIndexOutOfBoundsException.class, () -> getLittle(bytes, 15)).getMessage());
        Check.thrown(ArithmeticException.class, () -> addThrice(counter, 1, 0, 1));
        Check.that(counter.count == 3000 * 175 + 100 && !Thread.holdsLock(counter), "the first addition stays, and the lock is free");
        Check.done();
    }
}
