// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,RareWork::*
// graph total: 1 Load|LoadClass|Vector.Load|Vector.LoadRow in loops

/** Work that only a rare branch needs is done there, unless memory may have changed by then. */
public class RareWork {
    value record Cell(double mass, double heat) {}

    static final int SIZE = 1000;

    /** Reads only the marker of a null element. */
    static double total(Cell[] cells) {
        double total = 0;
        for (Cell cell : cells) {
            if (cell != null) {
                total += cell.mass + cell.heat;
            }
        }
        return total;
    }

    static int takeMarked(int[] values, int[] cleared, boolean[] marks) {
        int taken = 0;
        for (int i = 0; i < marks.length; i++) {
            int value = values[i];
            cleared[i] = 0;
            if (marks[i]) {
                taken += value * 3;
            }
        }
        return taken;
    }

    public static void main(String[] args) {
        Cell[] cells = new Cell[SIZE];
        boolean[] marks = new boolean[SIZE];
        int[] values = new int[SIZE];
        cells[7] = new Cell(2, 3);
        marks[7] = true;
        for (int round = 0; round < 2000; round++) {
            values[7] = round;
            Check.equal(5, (long) total(cells));
            Check.equal(3 * round, takeMarked(values, values, marks));
        }
        Check.done();
    }
}
