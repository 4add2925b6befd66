// Objects keep their contents and their identity while threads allocate many times the heap, in every header mode.
// flags: -Xmx32m
// also: -Xint
// also: -XX:-UseCompactObjectHeaders -XX:+VerifyBeforeGC -XX:+VerifyAfterGC
// also: -XX:-UseCompressedClassPointers
// also: -XX:-UseCompressedOops
import java.util.SplittableRandom;

public class Survival {
    static final class Node {
        final int hash = System.identityHashCode(this);
        final long[] payload;
        Node next;

        Node(int size, Node next) {
            payload = new long[size + 1];
            payload[size] = hash;
            this.next = next;
        }

        boolean isWhole() {
            return hash == hashCode() && payload[payload.length - 1] == hash;
        }
    }

    /** The table grows old, and goes on getting young nodes, a few of them large. */
    static void churn() {
        SplittableRandom random = new SplittableRandom(1);
        Node[] table = new Node[2000];
        for (int i = 0; i < 300_000; i++) {
            int slot = random.nextInt(table.length);
            Node old = table[slot];
            if (old != null) {
                Check.that(old.isWhole() && (old.next == null || old.next.isWhole()), "a survivor is whole");
                old.next = null;
            }
            table[slot] = new Node(i % 20_000 == 0 ? 150_000 : random.nextInt(40), old);
        }
    }

    static void aLongChainIsNoProblem() {
        Node chain = null;
        for (int i = 0; i < 200_000; i++) {
            chain = new Node(0, chain);
        }
        System.gc();
        int length = 0;
        for (; chain != null && chain.isWhole(); chain = chain.next) {
            length++;
        }
        Check.equal(200_000, length);
    }

    public static void main(String[] args) throws Throwable {
        Task.together(3, Survival::churn);
        aLongChainIsNoProblem();
        Check.done();
    }
}
