import java.util.ArrayList;
import java.util.List;

/** Reads lists of values as objects: each element goes to several kinds of listener, which keep it in a field. */
public final class ReadAsObjects extends Harness {
    value record Order(long id, double price, int size) {}

    interface Listener {
        int hear(Object event);
    }

    static final class Latest implements Listener {
        Object event;

        public int hear(Object event) {
            this.event = event;
            return 1;
        }
    }

    static final class Changes implements Listener {
        Object last;

        public int hear(Object event) {
            boolean hasChanged = last == null || last.getClass() != event.getClass();
            last = event;
            return hasChanged ? 0 : 2;
        }
    }

    static final class Window implements Listener {
        final Object[] recent = {"", "", "", ""};
        int next;

        public int hear(Object event) {
            recent[next++ & 3] = event;
            return 3;
        }
    }

    private final List<Object> lasting = orders(100_000);

    private static List<Object> orders(int count) {
        List<Object> orders = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            orders.add(new Order(i, i * 0.25, i & 7));
        }
        return orders;
    }

    private static long replay(List<Object> events, int times) {
        Listener[] listeners = {new Latest(), new Changes(), new Window()};
        long sum = 0;
        for (int time = 0; time < times; time++) {
            for (Object event : events) {
                sum += listeners[time % listeners.length].hear(event);
            }
        }
        return sum;
    }

    @Override
    protected long iterate() {
        long sum = replay(lasting, 9);
        for (int i = 0; i < 20; i++) {
            sum = mix(sum, replay(orders(5_000), 9));
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new ReadAsObjects().run(args);
    }
}
