// Has 64 threads use one of the VM's shared tables at once: `java -XX:ActiveProcessorCount=64 Crowd TABLE`.
//
// It does a fixed amount of work, so that the contended acquisitions of the VM's locks can be counted from outside.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

public class Crowd {
    static final int THREADS = 64;
    static Object garbage;

    static void work(String table, int thread) throws InterruptedException {
        switch (table) {
            case "allocation" -> {
                for (int i = 0; i < 500_000; i++) {
                    garbage = new byte[1000];
                }
            }
            case "pins" -> {
                // The JDK's zlib binding pins both arrays.
                Deflater deflater = new Deflater(Deflater.NO_COMPRESSION);
                byte[] input = new byte[1], output = new byte[1 << 16];
                for (int i = 0; i < 100_000; i++) {
                    deflater.setInput(input);
                    deflater.deflate(output);
                }
            }
            case "strings" -> {
                for (int i = 0; i < 100_000; i++) {
                    garbage = ("name " + (i * THREADS + thread) % 200_000).intern();
                }
            }
            case "roots" -> {
                // A virtual thread that waits on a monitor takes two global roots, and a place in a monitor queue.
                Object monitor = new Object();
                Thread waiter = Thread.startVirtualThread(() -> {
                    for (int i = 0; i < 3000; i++) {
                        synchronized (monitor) {
                            try {
                                monitor.wait();
                            } catch (InterruptedException _) {
                                return;
                            }
                        }
                    }
                });
                while (waiter.isAlive()) {
                    synchronized (monitor) {
                        monitor.notify();
                    }
                    Thread.yield();
                }
            }
            case "sites" -> {
                var targets = List.of(MethodHandles.constant(int.class, 0), MethodHandles.constant(int.class, 1));
                MutableCallSite site = new MutableCallSite(targets.getFirst());
                for (int i = 0; i < 200_000; i++) {
                    site.setTarget(targets.get(i % 2));
                }
            }
            default -> throw new IllegalArgumentException("the tables are allocation, pins, strings, roots and sites");
        }
    }

    public static void main(String[] args) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            int number = i;
            threads.add(Thread.ofPlatform().start(() -> {
                try {
                    work(args[0], number);
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
