// Null-restricted fields and arrays refuse null by every route, and copies of such arrays do too.
// flags: --enable-preview -Xbatch --add-exports java.base/jdk.internal.value=ALL-UNNAMED --add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED
// also: -XX:-UseArrayFlattening -XX:-UseFieldFlattening
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.util.Arrays;
import jdk.internal.value.ValueClass;
import jdk.internal.vm.annotation.NullRestricted;

public class NullRestriction {
    value record Span(long from, long to) {}

    static final Span ZERO = new Span(0, 0);
    @NullRestricted static Span latest = ZERO;

    static final class Holder {
        @NullRestricted Span span;
        Holder() { span = ZERO; super(); }
    }

    static int refusedStores(Holder holder, Object[] array, Span span) {
        int refused = 0;
        try { holder.span = span; } catch (NullPointerException e) { refused++; }
        try { latest = span; } catch (NullPointerException e) { refused++; }
        try { array[1] = span; } catch (NullPointerException e) { refused++; }
        return refused;
    }

    public static void main(String[] args) throws Throwable {
        Holder holder = new Holder();
        Object[] array = ValueClass.newNullRestrictedAtomicArray(Span.class, 3, ZERO);
        for (int i = 1; i <= 9000; i++) {
            boolean isNull = i % 1000 == 0;
            Check.equal(isNull ? 3 : 0, refusedStores(holder, array, isNull ? null : new Span(i, i)));
        }
        Span last = new Span(8999, 8999);
        Check.that(holder.span == last && latest == last && array[1] == last && array[2] == ZERO, "refusals change nothing");

        Class<NullPointerException> refusal = NullPointerException.class;
        Check.thrown(refusal, () -> Holder.class.getDeclaredField("span").set(holder, null));
        Check.thrown(refusal, () -> MethodHandles.lookup().findVarHandle(Holder.class, "span", Span.class).setVolatile(holder, (Span) null));
        Check.thrown(refusal, () -> Array.set(array, 0, null));
        Check.thrown(refusal, () -> array.clone()[0] = null);
        Check.thrown(refusal, () -> Arrays.copyOfRange(array, 1, 2)[0] = null);
        Check.thrown(IllegalArgumentException.class, () -> Arrays.copyOf(array, 4));
        Check.thrown(refusal, () -> System.arraycopy(new Span[] {last, null, last}, 0, array, 0, 3));
        Check.equal(new Span[] {last, last, ZERO}, array);
        Check.that(array.getClass() == Span[].class && !ValueClass.isNullRestrictedArray(new Span[1]), "only the instance is restricted");
        Check.done();
    }
}
