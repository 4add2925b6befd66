import java.util.Arrays;
import java.util.stream.IntStream;

/** Fills, updates and reduces one array through parallel streams. All threads share it. */
public final class ParallelStreams extends Harness {
    value record Complex(double re, double im) {
        Complex squared() { return new Complex(re * re - im * im, 2 * re * im); }
        double norm() { return re * re + im * im; }
    }

    private final Complex[] points = new Complex[300_000];

    @Override
    protected long iterate() {
        Arrays.parallelSetAll(points, i -> new Complex(i % 1000 * 0.001, i / 1000 * 0.004));
        IntStream.range(0, points.length).parallel().forEach(i -> points[i] = points[i].squared());
        long inside = Arrays.stream(points).parallel().filter(point -> point.norm() < 1).count();
        return mix(inside, Arrays.stream(points).parallel().mapToLong(point -> (long) (point.re * 1e6)).sum());
    }

    public static void main(String[] args) throws Exception {
        new ParallelStreams().run(args);
    }
}
