// flags: -Xbatch
// jdk: 25 28

/** On-stack replacement carries locals of every type, and held locks, into the middle of nested loops. */
public class LoopEntries {
    static final int ROWS = 30;
    static final int COLUMNS = 20_000;

    static final class Cell {
        long content;
    }

    synchronized String nested(long seed, double scale, float step) {
        Cell cell = new Cell();
        Object changing = new int[1];
        double total = 0;
        for (int row = 0; row < ROWS; row++) {
            synchronized (cell) {
                for (int column = 0; column < COLUMNS; column++) {
                    cell.content += seed + row;
                    total += scale * step;
                }
            }
            changing = row % 2 == 0 ? "even" : null;
        }
        return cell.content + " " + total + " " + changing + " " + Thread.holdsLock(this)
                + " " + Thread.holdsLock(cell);
    }

    static long leftByAnException() {
        long sum = 0;
        try {
            for (int i = 500_000; ; i--) {
                sum += 1 + 0 / i;
            }
        } catch (ArithmeticException e) {
            return sum;
        }
    }

    public static void main(String[] args) {
        LoopEntries entries = new LoopEntries();
        long content = (long) COLUMNS * (ROWS * (1L << 33) + ROWS * (ROWS - 1) / 2);
        Check.equal(content + " 75000.0 null true false", entries.nested(1L << 33, 0.5, 0.25f));
        Check.that(!Thread.holdsLock(entries), "the method has released its lock");
        Check.equal(500_000, leftByAnException());
        Check.done();
    }
}
