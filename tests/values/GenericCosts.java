// Collections hold values flat, and compiled code works on them without allocating, though one library serves many classes.
// hotspot: no
// flags: --enable-preview -Xbatch -Xmx256m
// also: -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.util.*;
import java.util.function.*;
import java.util.stream.IntStream;

public class GenericCosts {
    static final int COUNT = 20_000, ROUNDS = 12;
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();

    value record Point(double x, double y) {}
    value record Tagged(String tag, int number) {}
    value record Event(long time, int station) implements Comparable<Event> {
        public int compareTo(Event other) { return Long.compare(time, other.time); }
    }

    /** A container of the program's own, which the VM has to learn about from its earlier instances. */
    static final class Ring<T> {
        final Object[] slots = new Object[COUNT];
        int next;

        @SuppressWarnings("unchecked")
        T exchange(T element) {
            T old = (T) slots[next];
            slots[next] = element;
            next = (next + 1) % slots.length;
            return old;
        }
    }

    static int scrambled(int i) {
        return 1000 + (int) (i * 7919L % COUNT);
    }

    static final Map<String, Long> LEAST = new TreeMap<>();

    static long allocated() {
        return THREADS.getCurrentThreadAllocatedBytes();
    }

    /** Notes the bytes for each element since {@code before}, apart from those that the operation needs for arrays. */
    static void note(String what, long before, long forArrays) {
        long bytes = allocated() - before;
        LEAST.merge(what, (bytes - forArrays) / COUNT, Math::min);
    }

    /** Every call site here sees all classes. */
    static <T> void exercise(String name, IntFunction<T> make, ToIntFunction<T> number, Comparator<T> order) {
        List<T> list = new ArrayList<>();
        Queue<T> heap = new PriorityQueue<>(order);
        Deque<T> deque = new ArrayDeque<>();
        for (int i = 0; i < COUNT; i++) {
            list.add(make.apply(i));
            heap.add(make.apply(i));
            deque.add(make.apply(i));
        }
        list.clear();
        long sum = 0, before = allocated();
        for (int i = 0; i < COUNT; i++) {
            list.add(make.apply(scrambled(i)));
        }
        note(name + " add", before, 0);
        before = allocated();
        for (int i = 0; i < COUNT; i++) {
            list.set(i, list.set(COUNT - 1 - i, list.get(i)));
        }
        note(name + " get and set", before, 0);
        before = allocated();
        for (T element : list) {
            sum += number.applyAsInt(element);
        }
        note(name + " iterate", before, 0);
        before = allocated();
        list.sort(order);
        // The scratch arrays double up to half of the list's length.
        note(name + " sort", before, 17 * 28_000);
        before = allocated();
        for (int i = 0; i < COUNT; i++) {
            sum -= number.applyAsInt(heap.remove());
            heap.add(make.apply(COUNT + scrambled(i)));
            deque.addLast(deque.removeFirst());
        }
        note(name + " sift", before, 0);
        Check.equal(1000L * COUNT, sum);
        Check.equal(scrambled(0), number.applyAsInt(list.getFirst()));
    }

    /** The same with call sites of its own. */
    static void events() {
        List<Event> list = new ArrayList<>(COUNT);
        Queue<Event> heap = new PriorityQueue<>(COUNT);
        Ring<Event> ring = new Ring<>();
        long sum = 0, before = allocated();
        for (int i = 0; i < COUNT; i++) {
            list.add(new Event(scrambled(i), i));
            heap.add(list.get(i));
            ring.exchange(new Event(i, 1));
        }
        for (int i = 0; i < COUNT; i++) {
            sum += ring.exchange(heap.remove()).station;
        }
        note("presized", before, 0);
        before = allocated();
        Collections.sort(list);
        note("natural order", before, 17 * 28_000);
        Check.equal(COUNT, sum);
    }

    static long bytesEach(Supplier<Object> make) {
        make.get();
        System.gc();
        long before = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
        Object made = make.get();
        System.gc();
        long after = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
        Reference.reachabilityFence(made);
        return Math.round((after - before) / 1e6);
    }

    public static void main(String[] args) {
        Check.equal(17, bytesEach(() -> IntStream.range(0, 1_000_000).mapToObj(i -> new Point(i, i)).toList()));
        Check.equal(9, bytesEach(() -> List.copyOf(IntStream.range(0, 1_000_000).filter(i -> true).mapToObj(i -> 1000L * i).toList())));
        String[] texts = IntStream.range(0, 3 * COUNT).mapToObj(i -> "%6d".formatted(i)).toArray(String[]::new);
        for (int round = 0; round < ROUNDS; round++) {
            exercise("Point", i -> new Point(i, -i), it -> (int) it.x, (a, b) -> Double.compare(a.x, b.x));
            exercise("String", i -> texts[i], it -> Integer.parseInt(it.trim()), String::compareTo);
            exercise("Long", i -> (long) i, Long::intValue, Comparator.<Long>naturalOrder());
            exercise("Double", i -> (double) i, Double::intValue, Double::compare);
            exercise("Tagged", i -> new Tagged("tag", i), Tagged::number, Comparator.comparingInt(Tagged::number));
            exercise("Optional", i -> Optional.of(texts[i]), it -> Integer.parseInt(it.get(), it.get().lastIndexOf(' ') + 1, 6, 10),
                    Comparator.comparing(Optional::get));
            events();
        }
        LEAST.entrySet().removeIf(it -> it.getKey().startsWith("String") || it.getValue() <= 0);
        Check.equal(Map.of(), LEAST);
        Check.done();
    }
}
