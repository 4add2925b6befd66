import java.util.ArrayList;
import java.util.List;

/** Fills lists of many lengths with values, adds a note of another class to each near its end, and reads them back. */
public final class MixedLate extends Harness {
    value record Reading(double level, long time) {}

    private static final int[] LENGTHS = {100, 300, 1_000, 10_000, 200_000};

    @Override
    protected long iterate() {
        long sum = 0;
        for (int length : LENGTHS) {
            for (int done = 0; done < 200_000; done += length) {
                sum = mix(sum, total(record(length)));
            }
        }
        return sum;
    }

    private static List<Object> record(int length) {
        List<Object> log = new ArrayList<>();
        for (int i = 0; i < length; i++) {
            log.add(i == length - 3 ? "sensor reset" : new Reading(i * 0.5, i));
        }
        return log;
    }

    private static double total(List<Object> log) {
        double total = 0;
        for (Object entry : log) {
            total += entry instanceof Reading reading ? reading.level + reading.time : entry.toString().length();
        }
        return total;
    }

    public static void main(String[] args) throws Exception {
        new MixedLate().run(args);
    }
}
