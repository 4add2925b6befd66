/** The classes, the state and the inputs that the programs of a batch share. */
final class Prelude {
    /** The rounds before this one are tame, and train the compiler. */
    static final int FIRST_WILD_ROUND = 45, ROUNDS = 72;
    /** A round in which open-ended loops run until another thread has stopped this one. Its result means nothing. */
    static final int SIEGE = 100;
    /** The halves of a round: one makes wild arguments, and the other calls with them and answers the locks it still holds. */
    static final int PREPARE = 101, CALL = 102;

    static final String SOURCE = """
            public class PROGRAM implements java.util.function.LongBinaryOperator, Runnable {
                interface Shape { int measure(Wide wide, int scale); }
                value record Vec(int x, double y) implements Shape {
                    Vec { y = y != y ? 0 : y; }
                    public int measure(Wide wide, int scale) { return x * scale + (wide == null ? 0 : (int) wide.g); }
                }
                value record Wide(long a, byte b, char c, int d, long e, long f, long g, Vec vec, Box box) implements Shape {
                    public int measure(Wide wide, int scale) { return (int) (a + b + c + e - f) + (wide == this ? d : scale); }
                }
                static class Box implements Shape {
                    int i; long l; byte b, c; short s; float f; double d; Box next; Vec vec;
                    Box() { i = -5; b = -1; c = 2; s = -3; f = 0.5f; }
                    Box(int i, Box next) { this.i = i; this.next = next; }
                    public synchronized int measure(Wide wide, int scale) { return i += scale; }
                }
                static final class Crate extends Box {
                    Crate(int i) { super(i, null); }
                    public int measure(Wide wide, int scale) { return i / scale; }
                }
                static int[] ints; static long[] longs; static double[] doubles; static float[] floats;
                static byte[] bytes; static short[] shorts; static char[] chars; static Vec[] vecs = new Vec[16];
                static int[] others; static int[][] rows; static Thread siege; static Object seenByOther;
                static Object[] objects; static Box shared = new Box(1, null); static long sum; static volatile int flag;
                static void see(long n) { sum = sum * 31 + n; }
                static void see(double n) { see(Double.doubleToLongBits(n)); }
                static void see(Object o) {
                    if (o instanceof Vec v) { see(v.x); see(v.y); } else opaqueSee(o);
                }
                static void opaqueSee(Object o) {
                    if (o instanceof Wide w) { see(w.measure(null, w.d) + w.g); see(w.vec); see(w.box); }
                    else if (o instanceof Box b) { see(b.i + b.l + b.b + 3 * b.c + b.s); see(b.d + b.f); see(b.vec); see(b.next == null ? 0 : b.next.i); }
                    else see(o == null ? 7 : 8);
                }
                static final long[] EDGES = {0, -1, 1, 64, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, 1L << 32};
                static long random; static int wildness; static boolean hasNulls, isSiege;
                static int below(int bound) {
                    random = random * 6364136223846793005L + 1442695040888963407L;
                    return (int) ((random >>> 32) * bound >>> 32);
                }
                static boolean isWild(int oneIn) { return wildness > 0 && below(oneIn * wildness) == 0; }
                static long anylong() {
                    return isWild(2) ? EDGES[below(8)] + below(2) : 1 + below(15);
                }
                static int anyint() { return (int) anylong(); }
                static double anydouble() { return (double) anylong() / anylong(); }
                static float anyfloat() { return (float) anydouble(); }
                static boolean isNull() { return hasNulls ? below(6) == 0 : isWild(6); }
                static Vec anyVec() { return isNull() ? null : new Vec(anyint(), anydouble()); }
                static Box anyBox() { return isNull() ? null : isNull() ? shared : isNull() ? new Crate(anyint()) : new Box(anyint(), shared); }
                static Wide anyWide() {
                    return isNull() ? null : new Wide(anylong(), (byte) 3, 'c', anyint(), 5, 6, anylong(), anyVec(), anyBox());
                }
                static Shape anyShape() { return isNull() ? anyWide() : isNull() ? anyBox() : anyVec(); }
                static int weigh(Shape shape, int scale) { return shape.measure(null, scale); }
                static void opaqueWeighAll() { see(weigh(new Vec(1, 2), 3) + weigh(new Box(), 4) + weigh(new Crate(50), 5)); }
                static final jdk.incubator.vector.VectorSpecies<Integer> LANES = jdk.incubator.vector.IntVector.SPECIES_128;
                static int length() { return isWild(6) ? below(40) : 40; }
                static int opaqueIndex() { return isWild(1) ? -1 - below(2) * below(1 << 30) : anyint(); }
                static Object opaqueStranger(Object usual) { return isWild(1) ? anyShape() : usual; }
                static Object opaqueAny(Object usual) { return isWild(4) ? "no shape" : usual; }
                static java.util.function.UnaryOperator<Object> step(int index) {
                    return switch (index) {
                        case 0 -> it -> new Vec(((Vec) it).x + 1, 2);
                        case 1 -> it -> new Vec(3, ((Vec) it).y * 2);
                        case 2 -> it -> it;
                        case 3 -> it -> anyVec();
                        case 4 -> it -> opaqueStranger(it);
                        default -> it -> new Vec(flag, 1);
                    };
                }
                static void opaqueIntrude(Object[] array) { if (isWild(1)) array[array.length - 1] = shared; }
                static java.util.List<Object> listOf(Object[] array) { return new java.util.ArrayList<>(java.util.Arrays.asList(array)); }
                static <T> T at(T[] array, int index) { return array[index]; }
                static <T> T opaqueAt(T[] array, int index) { return at(array, index); }
                static <T> void put(T[] array, int index, T element) { array[index] = element; }
                static <T> void swap(T[] array, int i, int j) { T held = at(array, i); put(array, i, array[j]); array[j] = held; }
                static <T> T fold(java.util.List<T> list, T result, java.util.function.BinaryOperator<T> step) {
                    for (T element : list) result = step.apply(result, element);
                    return result;
                }
                static volatile boolean isRelieved;
                static long opaqueTrips() {
                    if (!isSiege) return isWild(2) ? below(9000) - 9 : 43;
                    if (siege == null) (siege = new Thread(PROGRAM::besiege)).start();
                    return Long.MAX_VALUE;
                }
                static void besiege() {
                    java.util.concurrent.locks.LockSupport.parkNanos(500_000);
                    Thread.getAllStackTraces();
                    isRelieved = true;
                }
                /** What another thread does meanwhile: it takes the lock and the flat slots, and changes nothing. */
                public void run() {
                    Box box = shared;
                    synchronized (box) { Vec vec = box.vec; seenByOther = vec == null ? vecs[3] : vec; }
                }
                static final int[] INTS = new java.util.Random(1).ints(40).toArray();
                static final long[] LONGS = new java.util.Random(2).longs(40).toArray();
                static final double[] DOUBLES = new java.util.Random(3).doubles(40).toArray();
                static final byte[] BYTES = new byte[40];
                static { new java.util.Random(4).nextBytes(BYTES); }
                public long applyAsLong(long seed, long round) {
                    if (round == CALL) return run((int) seed, CALL);
                    random = seed << 16 | round;
                    // One odd input among tame ones gets further into the code than many do.
                    wildness = round < FIRST_WILD_ROUND || round == SIEGE ? 0 : 1 << (seed + round / 9) % 3;
                    hasNulls = seed % 5 == 0 && round != SIEGE;
                    isSiege = round == SIEGE; isRelieved = false; siege = null;
                    if (round == 0 || round == FIRST_WILD_ROUND) { sum = flag = 0; shared = new Box(1, null); vecs = new Vec[16]; }
                    ints = java.util.Arrays.copyOf(INTS, length()); longs = java.util.Arrays.copyOf(LONGS, length());
                    doubles = java.util.Arrays.copyOf(DOUBLES, length()); floats = new float[length()];
                    bytes = java.util.Arrays.copyOf(BYTES, length()); shorts = new short[length()]; chars = new char[length()];
                    objects = isWild(6) ? new Box[16] : new Object[16];
                    others = isWild(2) ? ints : java.util.Arrays.copyOf(INTS, length());
                    rows = new int[][] {ints, others, isWild(9) ? null : others, isWild(6) ? new int[below(9)] : ints};
                    run((int) seed, PREPARE);
                    if (round != PREPARE && run((int) seed, CALL) != 0) throw new AssertionError("a lock is still held");
                    try { if (siege != null) siege.join(); } catch (InterruptedException e) { throw new AssertionError(e); }
                    return summary();
                }
                static long summary() {
                    for (int at = 0; at < 40; at++) {
                        sum = sum * 31 + (at < ints.length ? ints[at] : 0) - (at < others.length ? 3L * others[at] : 0)
                                + (at < longs.length ? longs[at] : 0)
                                + (at < bytes.length ? bytes[at] : 0) + (at < shorts.length ? shorts[at] : 0)
                                + (at < chars.length ? chars[at] : 0);
                        if (at < doubles.length && doubles[at] != DOUBLES[at]) see(doubles[at]);
                        if (at < floats.length && floats[at] != 0) see(floats[at]);
                    }
                    for (int at = 0; at < 16; at++) { see(vecs[at]); see(objects[at]); }
                    see(shared);
                    return sum;
                }
                static int holds(Object object) { return object instanceof Box && Thread.holdsLock(object) ? 1 : 0; }
            """ + "static final int FIRST_WILD_ROUND = %d, SIEGE = %d, PREPARE = %d, CALL = %d;\n"
            .formatted(FIRST_WILD_ROUND, SIEGE, PREPARE, CALL);
}
