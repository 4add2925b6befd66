/** Makes large tables in which one element in a hundred is set, probes them and scans them. */
public final class MostlyNull extends Harness {
    value record Cell(double mass, double heat, double charge) {}

    private static final int TABLES = 4;
    private static final int SIZE = 1 << 20;

    @Override
    protected long iterate() {
        Rng rng = new Rng(6);
        long sum = 0;
        for (int table = 0; table < TABLES; table++) {
            Cell[] cells = new Cell[SIZE];
            for (int i = 0; i < SIZE / 100; i++) {
                cells[rng.nextInt(SIZE)] = new Cell(i, table, -i);
            }
            sum = mix(mix(sum, probe(cells, rng)), scan(cells));
        }
        return sum;
    }

    private static long probe(Cell[] cells, Rng rng) {
        long hits = 0;
        for (int i = 0; i < SIZE / 10; i++) {
            hits += cells[rng.nextInt(SIZE)] == null ? 0 : 1;
        }
        return hits;
    }

    private static double scan(Cell[] cells) {
        double total = 0;
        for (Cell cell : cells) {
            if (cell != null) {
                total += cell.mass + cell.heat;
            }
        }
        return total;
    }

    public static void main(String[] args) throws Exception {
        new MostlyNull().run(args);
    }
}
