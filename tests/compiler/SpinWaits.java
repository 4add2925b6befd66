// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28
// graph await: some Fence.SpinWait in loops
// graph await: some Load in loops

/** A busy wait tells the CPU so, and reads its condition anew in each turn, even from a field that is not volatile. */
public class SpinWaits {
    static int released;

    static void await(int round) {
        while (released < round) {
            Thread.onSpinWait();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int round = 1; round <= 20; round++) {
            int own = round;
            Thread waiter = Thread.ofPlatform().daemon().start(() -> await(own));
            Thread.sleep(20);
            released = round;
            Check.that(waiter.join(java.time.Duration.ofMinutes(2)), "the wait ends");
        }
        Check.done();
    }
}
