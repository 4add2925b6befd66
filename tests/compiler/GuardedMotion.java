// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,GuardedMotion::*
// jdk: 25 28
// graph invariantElement: 0 Load|LoadClass|Vector.Load|Vector.LoadRow in loops
// graph invariantElement: 0 Binary.Div|Binary.UDiv in loops

/** A load or a division leaves a loop only with the tests that make it safe, also where its own check was removed. */
public class GuardedMotion {
    static class Node {
        int weight = 1;
    }

    static final class Heavy extends Node {
        final Node inner = new Node();
    }

    static Heavy parked;

    /** Only the check of {@code row[column]} rules out a negative column. */
    static int element(int[][] rows, String[] names, int column) {
        int sum = 0;
        if (column < names.length) {
            for (int[] row : rows) {
                sum += row[column] + names[column].length();
            }
        }
        return sum;
    }

    static long quotient(int[][] rows, int total, int column) {
        long sum = 0;
        if (column < 100) {
            for (int[] row : rows) {
                sum += row[column] + total / (column + 1);
            }
        }
        return sum;
    }

    /** The index is a constant, and the test that makes it valid names neither it nor the array. */
    static int constantIndex(int[][] rows, int length) {
        int[] fresh = new int[length];
        int sum = 0;
        for (int[] row : rows) {
            if (row[0] < length && length > 200_000) {
                sum += fresh[200_000];
            }
            sum++;
        }
        return sum;
    }

    /** The tests are of both choices, and the load is of the chosen one. */
    static int chosen(int[][] rows, Node left, Node right, int choice) {
        int sum = 0;
        for (int[] row : rows) {
            if (left != null && right != null) {
                sum += (choice < 0 ? left : right).weight;
            }
            sum += row[0];
        }
        return sum;
    }

    /** The class of what is loaded from the field was tested before it was stored there. */
    static int throughField(int[][] rows, Object object) {
        int sum = 0;
        for (int[] row : rows) {
            if (object instanceof Heavy heavy) {
                parked = heavy;
                sum += parked.inner.weight;
            }
            sum += row[0];
        }
        return sum;
    }

    /** With nothing in the way, both do leave. */
    static int invariantElement(int[] numbers, int index, int trips) {
        int sum = 0;
        for (int i = 0; i < trips; i++) {
            sum = 31 * sum + 1000 / numbers[index];
        }
        return sum;
    }

    public static void main(String[] args) {
        int[][] rows = new int[20][4];
        String[] names = {"a", "b", "c", "d"};
        Node node = new Node(), heavy = new Heavy();
        Object longs = new long[] {-1, -1, -1};
        for (int i = 0, choice = 1; i < 20_000; i++) {
            choice = choice * 1103515245 + 12345;
            Check.equal(20, element(rows, names, i & 3));
            Check.equal(20 * (i / ((i & 3) + 1)), quotient(rows, i, i & 3));
            Check.equal(20, constantIndex(rows, i < 2000 && i % 4 == 0 ? 200_001 : 3));
            Check.equal(i % 7 < 2 ? 0 : 20, chosen(rows, i % 7 == 0 ? null : node, i % 7 == 1 ? null : node, choice));
            Check.equal(i % 5 < 2 ? 0 : 20, throughField(rows, i % 5 == 0 ? longs : i % 5 == 1 ? null : heavy));
            Check.equal(250 * (1 + 31 + 31 * 31 + 31 * 31 * 31 + 31 * 31 * 31 * 31), invariantElement(new int[] {4}, 0, 5));
        }
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> element(rows, names, -1));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> quotient(rows, 7, -1));
        Check.equal(0, invariantElement(new int[] {0}, 0, 0));
        Check.thrown(ArithmeticException.class, () -> invariantElement(new int[] {0}, 0, 5));
        Check.done();
    }
}
