// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,MemoryOrder::opaque*
// flags: -XX:CompileCommand=dontinline,MemoryOrder::<init>
// graph opaqueRead: 1 Fence.Acquire
// graph opaqueWrite: 1 Fence.Release
// graph opaqueWrite: 1 Fence.Full
// graph opaqueMakeMutable: 0 Fence
// graph opaqueSum: 0 Fence
// graph opaqueMakeFinal: 1 Fence.Freeze on aarch64
// graph opaqueMakeFlat: 1 Fence.Freeze on aarch64
// graph <init>: 1 Fence.Freeze on aarch64
// graph opaqueReadShared: 2 Fence.Loads
// graph opaqueWriteShared: 1 Fence.Release
// graph opaqueWriteShared: 1 Atomic.CompareExchange

/** The compiler asks for the fences that the memory model needs, and for none where an object stays in registers. */
public class MemoryOrder {
    value record Pair(long a, long b) {}

    static class Final {
        final int[] numbers = new int[1];

        Final(int number) {
            numbers[0] = opaqueSame(number);
        }
    }

    static class Holder {
        volatile int flag;
        Pair pair;
    }

    final int number;

    MemoryOrder(int number) {
        this.number = number;
    }

    static int opaqueSame(int number) {
        return number;
    }

    static int opaqueRead(Holder holder) {
        return holder.flag;
    }

    static void opaqueWrite(Holder holder, int number) {
        holder.flag = number;
    }

    static Holder opaqueMakeMutable() {
        return new Holder();
    }

    static long opaqueSum(int number) {
        var pair = new Pair(number, 1);
        return pair.a + pair.b;
    }

    static Final opaqueMakeFinal(int number) {
        return new Final(number);
    }

    static Holder opaqueMakeFlat(int number) {
        var holder = new Holder();
        holder.pair = new Pair(opaqueSame(number), 1);
        return holder;
    }

    static long opaqueReadShared(Holder holder) {
        return holder.pair.a;
    }

    static void opaqueWriteShared(Holder holder, int number) {
        holder.pair = new Pair(number, 1);
    }

    public static void main(String[] args) throws Exception {
        var shared = opaqueMakeFlat(0);
        var other = new Thread(() -> opaqueWriteShared(shared, 1));
        other.start();
        other.join();
        for (int number = 0; number < 50_000; number++) {
            var holder = opaqueMakeMutable();
            opaqueWrite(holder, number);
            opaqueWriteShared(shared, number);
            long sum = opaqueRead(holder) + opaqueSum(number) + opaqueReadShared(shared) + opaqueMakeFlat(number).pair.a;
            sum += opaqueMakeFinal(number).numbers[0] + new MemoryOrder(number).number;
            Check.that(sum == 6L * number + 1, "each part gives the number back");
        }
        Check.done();
    }
}
