// JDK 28 asks for the layout of an array at each access through a handle. That costs no call.
// hotspot: no
// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,AtomicArrays::swap
// graph swap: 0 Call|CallLeaf
import java.util.concurrent.atomic.AtomicReferenceArray;

public class AtomicArrays {
    static Object swap(AtomicReferenceArray<Object> array, Object wanted) {
        Object old = array.get(1);
        array.set(0, old);
        return array.compareAndSet(1, old, wanted) ? array.getAcquire(0) : null;
    }

    public static void main(String[] args) {
        var array = new AtomicReferenceArray<>(new Object[] {null, "0"});
        for (int call = 0; call < 5_000; call++) {
            Check.equal("" + call, swap(array, "" + (call + 1)));
        }
        Check.done();
    }
}
