// Flat fields and arrays of every width behave as references do, by every route, interpreted and compiled.
// flags: --enable-preview -Xbatch
// also: -Xint -Drounds=20
// also: -XX:-UseArrayFlattening -XX:-UseFieldFlattening
// also: -XX:-UseCompactObjectHeaders
// also: -XX:-UseCompressedOops -XX:-UseCompressedClassPointers
// also: -XX:+ScavengeALot -XX:+VerifyAfterGC -XX:+DeoptimizeALot
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;

public class FlatStorage {
    static final int ROUNDS = Integer.getInteger("rounds", 3000);

    value record Empty() {}
    value record Tiny(byte a, boolean b) {}
    value record Packed(float a, char b, byte c) {}
    value record Shorts(short a, Tiny b) {}
    value record Mixed(double a, String b, short c, Object d) {}
    value record Nested(Packed a, Mixed b, Empty c) {}
    value record Widest(long a, long b, long c, long d, long e, long f, long g, long h) {}
    value record TooWide(Widest a, int b) {}
    value record Link(int a, Link next) {}
    abstract static value class Base { final byte tag; Base(int tag) { this.tag = (byte) tag; } }
    static value class Derived extends Base {
        final long number;
        Derived(int n) { number = n; super(n); }
        @Override public String toString() { return tag + "/" + number; }
    }

    static boolean isNull(int n) { return n % 5 == 0; }
    static Empty empty(int n) { return isNull(n) ? null : new Empty(); }
    static Tiny tiny(int n) { return isNull(n) ? null : new Tiny((byte) -n, n % 2 == 0); }
    static Packed packed(int n) { return isNull(n) ? null : new Packed(-n / 3f, (char) -n, (byte) (n * 37)); }
    static Shorts shorts(int n) { return isNull(n) ? null : new Shorts((short) -n, tiny(n + 1)); }
    static Long boxed(int n) { return isNull(n) ? null : (Long) (long) -n; }
    static Mixed mixed(int n) { return isNull(n) ? null : new Mixed(n / 7.0, n % 2 == 0 ? "even" : null, (short) -n, tiny(n + 2)); }
    static Nested nested(int n) { return isNull(n) ? null : new Nested(packed(n + 1), mixed(n + 2), empty(n + 3)); }
    static Widest widest(int n) { return isNull(n) ? null : new Widest(n, -n, 2, 3, 4, 5, 6, ~n); }
    static TooWide tooWide(int n) { return isNull(n) ? null : new TooWide(widest(n + 1), n); }
    static Link link(int n) { return isNull(n) ? null : new Link(n, link(n + 1)); }
    static Derived derived(int n) { return isNull(n) ? null : new Derived(n); }

    static class Holder implements Cloneable {
        Empty empty; Tiny tiny; Packed packed; Shorts shorts; Long boxed; Mixed mixed;
        @Override public Holder clone() throws CloneNotSupportedException { return (Holder) super.clone(); }
    }
    static final class Heir extends Holder { Nested nested; Widest widest; TooWide tooWide; Link link; Derived derived; }
    record Frozen(Tiny tiny, Nested nested, TooWide tooWide) {}

    record Kind(String field, Class<?> type, IntFunction<Object> make) {}
    static final List<Kind> KINDS = List.of(
            new Kind("empty", Empty.class, FlatStorage::empty), new Kind("tiny", Tiny.class, FlatStorage::tiny),
            new Kind("packed", Packed.class, FlatStorage::packed), new Kind("shorts", Shorts.class, FlatStorage::shorts),
            new Kind("boxed", Long.class, FlatStorage::boxed), new Kind("mixed", Mixed.class, FlatStorage::mixed),
            new Kind("nested", Nested.class, FlatStorage::nested), new Kind("widest", Widest.class, FlatStorage::widest),
            new Kind("tooWide", TooWide.class, FlatStorage::tooWide), new Kind("link", Link.class, FlatStorage::link),
            new Kind("derived", Derived.class, FlatStorage::derived));

    static void same(Object expected, Object actual) {
        Check.that(expected == actual, "the value is the one that was stored");
        Check.equal(System.identityHashCode(expected), System.identityHashCode(actual));
    }

    static void fill(Heir it, int n) {
        it.empty = empty(n); it.tiny = tiny(n); it.packed = packed(n); it.shorts = shorts(n); it.boxed = boxed(n);
        it.mixed = mixed(n); it.nested = nested(n); it.widest = widest(n); it.tooWide = tooWide(n); it.link = link(n);
        it.derived = derived(n);
    }

    static boolean holds(Heir it, int n) {
        return it.empty == empty(n) && it.tiny == tiny(n) && it.packed == packed(n) && it.shorts == shorts(n)
                && it.boxed == boxed(n) && it.mixed == mixed(n) && it.nested == nested(n) && it.widest == widest(n)
                && it.tooWide == tooWide(n) && it.link == link(n) && it.derived == derived(n);
    }

    static void fields(Heir old) throws Exception {
        for (int n = 0; n < ROUNDS; n++) {
            Heir young = new Heir();
            Check.that(holds(young, 0), "a new object holds nulls");
            fill(young, n);
            fill(old, n + 1);
            Check.that(holds(young, n) && holds(old, n + 1) && holds((Heir) old.clone(), n + 1), "fields keep values");
            Frozen frozen = new Frozen(young.tiny, young.nested, old.tooWide);
            same(new Object[] {frozen.tiny, frozen.nested, frozen.tooWide}[n % 3], new Object[] {tiny(n), nested(n), tooWide(n + 1)}[n % 3]);
        }
    }

    static final class Typed {
        final Packed[] packed = new Packed[9];
        final Shorts[] shorts = new Shorts[9];
        final Long[] boxed = new Long[9];
        final Nested[] nested = new Nested[9];
        final Widest[][] widest = new Widest[2][9];

        void exercise(int n) {
            int at = n % 9, next = (n + 1) % 9;
            packed[at] = packed(n); shorts[at] = shorts(n); boxed[at] = boxed(n); nested[at] = nested(n); widest[1][at] = widest(n);
            packed[next] = packed[at]; shorts[next] = shorts[at]; boxed[next] = boxed[at]; nested[next] = nested[at];
            widest[0][next] = widest[1][at];
            Check.that(packed[next] == packed(n) && shorts[next] == shorts(n) && boxed[next] == boxed(n)
                    && nested[next] == nested(n) && widest[0][next] == widest(n), "elements keep values");
            Mixed[] local = {mixed(n), null, mixed(n + 1)};
            Check.that(local[0] == mixed(n) && local[1] == null && local[2] == mixed(n + 1), "so do those of a new array");
        }
    }

    static void asObjects(Kind kind, Object[] array, int n) {
        Arrays.setAll(array, i -> kind.make.apply(n + i));
        Object[] references = new Object[array.length];
        System.arraycopy(array, 0, references, 0, array.length);
        int from = n % 4, to = n % 3;
        System.arraycopy(array, from, array, to, 8);
        System.arraycopy(references, from, references, to, 8);
        Object[] back = (Object[]) Array.newInstance(kind.type, array.length);
        System.arraycopy(references, 0, back, 0, back.length);
        for (Object[] copy : new Object[][] {array.clone(), Arrays.copyOf(array, 20), back, new ArrayList<>(Arrays.asList(array)).toArray(Arrays.copyOf(array, 0))}) {
            Check.that(copy.getClass() == array.getClass() && copy.getClass() == kind.type.arrayType(), "layouts share a class");
            Check.that(array.getClass().isInstance(copy), "and are instances of it");
            for (int i = 0; i < copy.length; i++) {
                same(i < references.length ? references[i] : null, copy[i]);
            }
        }
    }

    static void refusals(Kind kind, Object[] array) {
        Object value = kind.make.apply(1);
        Arrays.fill(array, null);
        Check.thrown(ArrayStoreException.class, () -> array[0] = "text");
        Check.thrown(ArrayStoreException.class, () -> System.arraycopy(new Object[] {value, "text", value}, 0, array, 0, 3));
        Check.that(array[0] == value && array[1] == null && array[2] == null, "a refused copy keeps its prefix");
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> array[array.length] = value);
    }

    static void reflectively(Kind kind, Heir holder, Object[] array) throws Throwable {
        Object one = kind.make.apply(1), two = kind.make.apply(2);
        Class<?> declarer = Arrays.stream(Holder.class.getDeclaredFields()).anyMatch(it -> it.getName().equals(kind.field)) ? Holder.class : Heir.class;
        Field field = declarer.getDeclaredField(kind.field);
        field.set(holder, one);
        same(one, field.get(holder));
        Array.set(array, 3, one);
        same(one, Array.get(array, 3));

        VarHandle element = MethodHandles.arrayElementVarHandle(array.getClass());
        same(one, element.getAndSet(array, 3, (Object) null));
        Check.that(!element.compareAndSet(array, 3, one, two) && element.compareAndSet(array, 3, null, two), "null compares");
        same(two, element.compareAndExchange(array, 3, kind.make.apply(2), one));
        same(one, element.getAndSetAcquire(array, 3, two));
        element.setRelease(array, 4, element.getVolatile(array, 3));
        same(two, array[4]);

        VarHandle handle = MethodHandles.lookup().unreflectVarHandle(field);
        if (handle.isAccessModeSupported(VarHandle.AccessMode.COMPARE_AND_SET)) {
            Check.that(handle.compareAndSet(holder, kind.make.apply(1), two), "an equal value matches");
            same(two, handle.getAndSet(holder, (Object) null));
        }
        handle.set(holder, one);
        same(one, MethodHandles.lookup().unreflectGetter(field).invoke(holder));
    }

    static void referencesSurvive() {
        Mixed[] large = new Mixed[40_000];
        System.gc();
        for (int i = 0; i < large.length; i += 7) {
            large[i] = new Mixed(i, Integer.toString(i), (short) 0, new int[] {i});
        }
        Mixed[] sorted = Arrays.stream(large).filter(it -> it != null).toArray(Mixed[]::new);
        Arrays.sort(sorted, Comparator.comparingDouble(it -> -it.a));
        System.gc();
        for (int i = 0; i < large.length; i += 7) {
            Check.equal(Integer.toString(i), large[i].b);
            Check.equal(i, ((int[]) sorted[sorted.length - 1 - i / 7].d)[0]);
        }
    }

    static void everything(Heir holder, Typed typed, Object[][] arrays) throws Throwable {
        fields(holder);
        for (int n = 0; n < ROUNDS; n++) {
            typed.exercise(n);
            Kind kind = KINDS.get(n * KINDS.size() / ROUNDS);
            asObjects(kind, arrays[KINDS.indexOf(kind)], n);
        }
        for (int i = 0; i < arrays.length; i++) {
            refusals(KINDS.get(i), arrays[i]);
            reflectively(KINDS.get(i), holder, arrays[i]);
        }
    }

    public static void main(String[] args) throws Throwable {
        Heir holder = new Heir();
        Typed typed = new Typed();
        Object[][] arrays = KINDS.stream().map(kind -> Array.newInstance(kind.type, 12)).toArray(Object[][]::new);
        everything(holder, typed, arrays);
        // The same objects again, now that they are shared.
        new Task(() -> everything(holder, typed, arrays)).finish();
        referencesSurvive();
        Check.done();
    }
}
