import java.lang.ref.Reference;
import java.util.*;
import java.util.function.*;
import java.util.stream.IntStream;

/** Live bytes an element in the library's collections, for {@code cargo xtask bench sizes}. */
public class CollectionSizes {
    value record Point(double x, double y) implements Comparable<Point> {
        @Override
        public int compareTo(Point o) {
            return Double.compare(x, o.x);
        }
    }

    static final int COUNT = 3_000_000;

    static long live() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    static void measure(String name, Supplier<Object> make) {
        make.get(); // a VM may learn from the first one
        long before = live();
        Object made = make.get();
        double bytes = (live() - before) / (double) COUNT;
        Reference.reachabilityFence(made);
        System.out.println("`" + name + "`: " + bytes);
    }

    static <T, C extends Collection<T>> C fill(C all, IntFunction<T> element) {
        for (int i = 0; i < COUNT; i++) all.add(element.apply(i));
        return all;
    }

    public static void main(String[] args) {
        measure("ArrayList<Long>", () -> fill(new ArrayList<Long>(), i -> i * 1_000L));
        measure("ArrayList<Point>", () -> fill(new ArrayList<Point>(), i -> new Point(i, -i)));
        measure("ArrayDeque<Point>", () -> fill(new ArrayDeque<Point>(), i -> new Point(i, -i)));
        measure("PriorityQueue<Point>", () -> fill(new PriorityQueue<Point>(), i -> new Point(i, -i)));
        measure("Stream<Point>.toList", () -> IntStream.range(0, COUNT).mapToObj(i -> new Point(i, -i)).toList());
        measure("HashMap<Long, Long>", () -> {
            Map<Long, Long> map = new HashMap<>();
            for (long i = 0; i < COUNT; i++) map.put(i * 1_000, -i);
            return map;
        });
    }
}
