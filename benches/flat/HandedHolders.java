import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** One thread makes short-lived objects with mutable value fields, and another updates and drops them. */
public final class HandedHolders extends Harness {
    value record Vec3(double x, double y, double z) {
        Vec3 plus(Vec3 o) { return new Vec3(x + o.x, y + o.y, z + o.z); }
    }

    static final class Particle {
        Vec3 position;
        Vec3 velocity;

        Particle(Vec3 position, Vec3 velocity) {
            this.position = position;
            this.velocity = velocity;
        }
    }

    private static final int BATCHES = 400;
    private static final int BATCH_SIZE = 1000;

    private final BlockingQueue<Particle[]> batches = new ArrayBlockingQueue<>(16);
    private final BlockingQueue<Long> sums = new ArrayBlockingQueue<>(1);

    private void consume() {
        try {
            while (true) {
                long sum = 0;
                for (int i = 0; i < BATCHES; i++) {
                    sum = mix(sum, move(batches.take()));
                }
                sums.put(sum);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static double move(Particle[] batch) {
        double total = 0;
        for (Particle particle : batch) {
            particle.position = particle.position.plus(particle.velocity);
            total += particle.position.x + particle.position.z;
        }
        return total;
    }

    @Override
    protected long iterate() throws InterruptedException {
        for (int i = 0; i < BATCHES; i++) {
            Particle[] batch = new Particle[BATCH_SIZE];
            for (int j = 0; j < batch.length; j++) {
                batch[j] = new Particle(new Vec3(i, j, 1), new Vec3(j, 2, i));
            }
            batches.put(batch);
        }
        return sums.take();
    }

    public static void main(String[] args) throws Exception {
        HandedHolders benchmark = new HandedHolders();
        Thread.ofPlatform().daemon().start(benchmark::consume);
        benchmark.run(args);
    }
}
