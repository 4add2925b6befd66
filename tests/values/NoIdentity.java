// What needs an identity refuses a value object, and reflection tells the two kinds apart (JEP 401).
// flags: --enable-preview
// also: -Xint
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.lang.reflect.AccessFlag;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.List;
import java.util.Objects;

public class NoIdentity {
    value record Point(int x, Long y) implements Serializable, Cloneable {
        Object copy() throws CloneNotSupportedException { return clone(); }
    }

    static class Counter extends java.util.concurrent.atomic.AtomicInteger {}

    static boolean canLock(Object object) {
        try {
            synchronized (object) {
                return Thread.holdsLock(object);
            }
        } catch (IdentityException refused) {
            return false;
        }
    }

    static void valuesHaveNoMonitor() {
        Number withIdentity = new Counter();
        for (int i = 0; i < 30_000; i++) {
            Check.that(canLock(withIdentity), "a subclass of an abstract value class may have identity");
            Check.that(i % 100 != 99 || !canLock(new Point(i, null)) && !canLock(i), "a value cannot be locked");
        }
        Object point = new Point(1, 2L);
        Check.that(!Thread.holdsLock(point), "nobody holds a value's lock");
        Check.thrown(IllegalMonitorStateException.class, point::notifyAll);
        Check.thrown(IllegalMonitorStateException.class, point::wait);
        Check.thrown(IdentityException.class, () -> new WeakReference<>(point));
    }

    static void reflectionKnows() throws Exception {
        for (Class<?> value : List.of(Point.class, Integer.class, Number.class, Duration.class)) {
            Check.that(value.isValue() && !value.accessFlags().contains(AccessFlag.IDENTITY), value.getName());
        }
        for (Object object : List.of(new Object(), "", new Counter(), new Point[0])) {
            Check.that(Objects.hasIdentity(object) && !object.getClass().isValue(), object.getClass().getName());
        }
        Point point = Point.class.getDeclaredConstructor(int.class, Long.class).newInstance(1, 2L);
        Field y = Point.class.getDeclaredField("y");
        y.setAccessible(true);
        Check.that(y.isStrictInit() && y.get(point) == (Object) 2L, "a strict field is readable");
        Check.thrown(IllegalAccessException.class, () -> y.set(point, 3L));
    }

    static void copiesAreTheSameValue() throws Exception {
        Point point = new Point(1, 1000L);
        Check.that(point.copy() == point, "a clone");
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) {
            out.writeObject(point);
        }
        Check.that(new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject() == point, "a stream");
    }

    public static void main(String[] args) throws Exception {
        valuesHaveNoMonitor();
        reflectionKnows();
        copiesAreTheSameValue();
        Check.done();
    }
}
