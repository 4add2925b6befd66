import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** One thread fills batches of samples, and another scales and sums them. Every array changes hands. */
public final class HandedArrays extends Harness {
    value record Sample(double time, double level, long channel) {}

    private static final int BATCHES = 200;
    private static final int BATCH_SIZE = 2000;

    private final BlockingQueue<Sample[]> batches = new ArrayBlockingQueue<>(16);
    private final BlockingQueue<Long> sums = new ArrayBlockingQueue<>(1);

    private void consume() {
        try {
            while (true) {
                long sum = 0;
                for (int i = 0; i < BATCHES; i++) {
                    sum = mix(sum, amplify(batches.take()));
                }
                sums.put(sum);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static double amplify(Sample[] batch) {
        for (int i = 0; i < batch.length; i++) {
            batch[i] = new Sample(batch[i].time, batch[i].level * 1.5, batch[i].channel);
        }
        double total = 0;
        for (Sample sample : batch) {
            total += sample.level + sample.channel;
        }
        return total;
    }

    @Override
    protected long iterate() throws InterruptedException {
        for (int i = 0; i < BATCHES; i++) {
            Sample[] batch = new Sample[BATCH_SIZE];
            for (int j = 0; j < batch.length; j++) {
                batch[j] = new Sample(i + j * 0.001, j * 0.25, j & 7);
            }
            batches.put(batch);
        }
        return sums.take();
    }

    public static void main(String[] args) throws Exception {
        HandedArrays benchmark = new HandedArrays();
        Thread.ofPlatform().daemon().start(benchmark::consume);
        benchmark.run(args);
    }
}
