import java.util.Arrays;
import java.util.Comparator;

/**
 * Sorts values through the library's code for {@code Object[]}. That code has also sorted other arrays with other
 * comparators, as it has in any real program, so it cannot be specialized.
 */
public final class ComparatorSort extends Harness {
    value record Trade(long time, double price, int quantity) {}

    private static final Comparator<Trade> BY_PRICE = Comparator.comparingDouble(Trade::price);
    private static final Comparator<Trade> BY_TIME = (a, b) -> Long.compare(a.time, b.time);

    private final Trade[] trades = new Trade[20_000];

    ComparatorSort() {
        Rng rng = new Rng(5);
        Arrays.setAll(trades, i -> new Trade(rng.nextInt(1 << 30), rng.nextDouble(1, 100), rng.nextInt(1000)));
        String[] words = new String[5000];
        Arrays.setAll(words, i -> rng.nextWord(3, 9));
        Arrays.sort(words, String.CASE_INSENSITIVE_ORDER);
        Arrays.sort(words, Comparator.comparingInt(String::hashCode));
    }

    @Override
    protected long iterate() {
        Trade[] sorted = trades.clone();
        Arrays.sort(sorted, BY_PRICE);
        long sum = sorted[sorted.length / 2].time;
        Arrays.sort(sorted, BY_TIME);
        return mix(sum, sorted[sorted.length / 3].price);
    }

    public static void main(String[] args) throws Exception {
        new ComparatorSort().run(args);
    }
}
