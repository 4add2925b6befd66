// VarHandles on fields, arrays and byte views are atomic at every width.
// also: -Xint
// jdk: 25 28
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

public class VarHandles {
    static final int THREADS = 4;
    static final int ROUNDS = 5000;
    static final int TOTAL = THREADS * ROUNDS;

    byte small;
    short medium;
    double real;
    String text = "";
    final int fixed = Integer.parseInt("1");
    static long large;

    static VarHandle field(String name) throws ReflectiveOperationException {
        return MethodHandles.lookup().unreflectVarHandle(VarHandles.class.getDeclaredField(name));
    }

    static void updatesAreAtomic() throws Throwable {
        VarHandle small = field("small"), medium = field("medium"), real = field("real"), large = field("large");
        VarHandle ints = MethodHandles.arrayElementVarHandle(int[].class);
        VarHandle objects = MethodHandles.arrayElementVarHandle(Integer[].class);
        VarHandles shared = new VarHandles();
        int[] counts = new int[3];
        Integer[] boxes = {0};
        Task.together(THREADS, () -> {
            for (int i = 0; i < ROUNDS; i++) {
                small.getAndAdd(shared, (byte) 1);
                medium.getAndAdd(shared, (short) 1);
                real.getAndAdd(shared, 0.5);
                large.getAndAdd(1L << 32);
                ints.getAndAdd(counts, 1, 1);
                Integer seen;
                do {
                    seen = (Integer) objects.getVolatile(boxes, 0);
                } while (!objects.weakCompareAndSet(boxes, 0, seen, (Integer) (seen + 1)));
            }
        });
        Check.equal((byte) TOTAL, shared.small);
        Check.equal((short) TOTAL, shared.medium);
        Check.equal(TOTAL / 2.0, shared.real);
        Check.equal((long) TOTAL << 32, VarHandles.large);
        Check.equal(new int[] {0, TOTAL, 0}, counts);
        Check.equal(TOTAL, boxes[0].intValue());
    }

    static void accessesAreChecked() throws Exception {
        VarHandles object = new VarHandles();
        Check.equal("", field("text").compareAndExchange(object, new String(), "lost"));
        Check.equal("", field("text").getAndSet(object, "won"));
        Check.equal("won", object.text);
        Check.thrown(UnsupportedOperationException.class, () -> field("fixed").set(object, 2));
        Check.thrown(NullPointerException.class, () -> field("small").get((VarHandles) null));
        VarHandle elements = MethodHandles.arrayElementVarHandle(Object[].class);
        Check.thrown(ArrayStoreException.class, () -> elements.setRelease(new String[1], 0, object));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> elements.getAcquire(new String[1], 1));
    }

    static void bytesAreViewedInEitherOrder() {
        byte[] bytes = new byte[7];
        MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN).set(bytes, 1, 0x01020304);
        Check.equal(new byte[] {0, 1, 2, 3, 4, 0, 0}, bytes);
        ByteBuffer direct = ByteBuffer.allocateDirect(8).put(bytes);
        VarHandle longs = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
        Check.equal(0x0403020100L, (long) longs.getAndBitwiseOr(direct, 0, 9L));
        Check.equal(9, direct.get(0));
    }

    public static void main(String[] args) throws Throwable {
        updatesAreAtomic();
        accessesAreChecked();
        bytesAreViewedInEitherOrder();
        Check.done();
    }
}
