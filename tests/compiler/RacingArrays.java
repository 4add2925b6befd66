// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;

/** Intrinsic stubs stay inside their ranges while another thread writes the elements. */
public class RacingArrays {
    static final int FROM = 40;
    static final int TO = 140;
    static final int LENGTH = 180;
    static final int[] INTS = new int[LENGTH];
    static final byte[] BYTES = new byte[LENGTH];
    static final char[] CHARS = new char[LENGTH];
    static volatile boolean isDone;

    /** Writes only inside the range, and never the values that lie outside it. */
    static void scribble() {
        Random random = new Random(1);
        while (!isDone) {
            int index = random.nextInt(FROM, TO);
            boolean isRare = random.nextInt(100) == 0;
            INTS[index] = random.nextInt(1000);
            BYTES[index] = (byte) (isRare ? 0xe9 : 0);
            CHARS[index] = isRare ? '\u0161' : 'a';
        }
    }

    static void useRanges() {
        // Short enough for insertion sort. The library's own partitioning may leave its range in a race.
        Arrays.sort(INTS, FROM, FROM + 40);
        for (int i = 0; i < LENGTH; i++) {
            Check.that((i < FROM || i >= TO) == (INTS[i] == -1), "no element crosses an end of the range");
        }
        int index = Arrays.mismatch(BYTES, FROM, TO, new byte[TO - FROM], 0, TO - FROM);
        Check.that(index >= -1 && index < TO - FROM, "a mismatch is inside the range");
        for (String text : new String[] {
            new String(BYTES, FROM, TO - FROM, StandardCharsets.US_ASCII), new String(CHARS, FROM, TO - FROM)
        }) {
            Check.equal(TO - FROM, text.length());
            Check.equal(-1, text.indexOf('#'));
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Arrays.fill(INTS, -1);
        Arrays.fill(BYTES, (byte) '#');
        Arrays.fill(CHARS, '#');
        Arrays.fill(INTS, FROM, TO, 0);
        Arrays.fill(BYTES, FROM, TO, (byte) 0);
        Arrays.fill(CHARS, FROM, TO, 'a');
        Thread writer = Thread.ofPlatform().daemon().start(RacingArrays::scribble);
        for (int call = 0; call < 20_000; call++) {
            useRanges();
        }
        isDone = true;
        writer.join();
        Check.done();
    }
}
