// Collections that are shared among more workers than there are processors keep a tangled graph whole.
// hotspot: no
// flags: --enable-preview -Xmx64m -XX:ParallelGCThreads=9 -XX:+ScavengeALot -XX:+VerifyAfterGC
// also: -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders
// also: -Xmx10m
import java.lang.ref.WeakReference;
import java.util.SplittableRandom;

public class Workers {
    static final int COUNT = 8000;

    static final class Node {
        final int index;
        final String name;
        Node other;

        Node(int index) {
            this.index = index;
            name = "node " + index;
        }
    }

    /** Its arrays are flat, with references inside. */
    value record Entry(Node node, int index) {}

    static void tangle() {
        SplittableRandom random = new SplittableRandom(1);
        Node[] nodes = new Node[COUNT];
        Entry[] entries = new Entry[COUNT];
        WeakReference<?>[] references = new WeakReference<?>[COUNT];
        for (int step = 0; step < 12 * COUNT; step++) {
            int index = step < COUNT ? step : random.nextInt(COUNT);
            if (nodes[index] != null) {
                nodes[index].other = null;
            }
            Node node = nodes[index] = new Node(index);
            node.other = nodes[index / 2];
            entries[index] = new Entry(node, index);
            references[index] = new WeakReference<>(node);
            if (step % COUNT == COUNT - 1) {
                for (int i = 0; i < COUNT; i++) {
                    Node it = nodes[i];
                    Check.that(it.name.equals("node " + i) && it.other.index == i / 2, "a node is whole");
                    Check.that(entries[i] == new Entry(it, i) && references[i].get() == it, "a node has one address");
                }
            }
        }
    }

    public static class Logged {
        public static void main(String[] args) {
            tangle();
            System.gc();
        }
    }

    static void theOptionLimitsTheWorkers() throws Exception {
        String three = Child.output(0, Logged.class, "--enable-preview", "-verbose:gc", "-XX:+ScavengeALot", "-XX:ParallelGCThreads=3");
        Check.that(three.matches("(?s).*Using [23] workers.*") && !three.matches("(?s).*Using [^23].*"), three);
        String one = Child.output(0, Logged.class, "--enable-preview", "-verbose:gc", "-XX:+ScavengeALot", "-XX:ParallelGCThreads=1");
        Check.that(one.contains("Pause Full") && !one.contains("workers"), one);
    }

    public static void main(String[] args) throws Throwable {
        Task.together(2, Workers::tangle);
        theOptionLimitsTheWorkers();
        Check.done();
    }
}
