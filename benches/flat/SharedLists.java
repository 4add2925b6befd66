import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Two threads read one list, and under locks update another and pass values through a queue. */
public final class SharedLists extends Harness {
    value record Quote(double bid, double ask, long volume) {}

    private static final int SIZE = 50_000;

    private final ExecutorService other = Executors.newSingleThreadExecutor(Thread.ofPlatform().daemon().factory());

    private static long work(int half, List<Quote> history, List<Quote> book, Deque<Quote> queue) {
        long sum = 0;
        for (int pass = 0; pass < 10; pass++) {
            for (Quote quote : history) {
                sum += quote.volume + (long) (quote.ask - quote.bid);
            }
        }
        for (int i = half; i < SIZE; i += 2) {
            Quote old = book.get(i);
            book.set(i, new Quote(old.ask, old.ask + 1, old.volume + 1));
        }
        for (int batch = 0; batch < SIZE; batch += 500) {
            synchronized (queue) {
                for (int i = batch; i < batch + 500; i++) {
                    queue.addLast(history.get(i));
                    sum += queue.removeFirst().volume;
                }
            }
        }
        return sum;
    }

    @Override
    protected long iterate() throws Exception {
        List<Quote> history = new ArrayList<>();
        for (int i = 0; i < SIZE; i++) {
            history.add(new Quote(i, i + 2, i & 15));
        }
        List<Quote> book = Collections.synchronizedList(new ArrayList<>(history));
        Deque<Quote> queue = new ArrayDeque<>(history.subList(0, 1000));
        Future<Long> second = other.submit(() -> work(1, history, book, queue));
        long sum = work(0, history, book, queue) + second.get();
        // Whichever way the threads took turns, each value has either left the queue or is still in it.
        for (Quote quote : queue) {
            sum += quote.volume;
        }
        return mix(sum, book.getLast().ask);
    }

    public static void main(String[] args) throws Exception {
        new SharedLists().run(args);
    }
}
