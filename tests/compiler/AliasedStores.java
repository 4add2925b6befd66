// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,AliasedStores::*
// jdk: 25 28

/** A store of zero to a new object stays if another name for that object has written the field. */
public class AliasedStores {
    static class Cell {
        int number;
        Cell link;
        volatile Cell published;
    }

    static Cell throughChoice(Cell other, int choice) {
        Cell fresh = new Cell(), chosen = choice < 0 ? fresh : other;
        chosen.number = 5;
        fresh.number = 0;
        return fresh;
    }

    static Cell linkThroughChoice(Cell other, int choice) {
        Cell fresh = new Cell(), chosen = choice < 0 ? other : fresh;
        chosen.link = other;
        fresh.link = null;
        return fresh;
    }

    static Cell throughOwnField() {
        Cell fresh = new Cell();
        fresh.published = fresh;
        fresh.published.number = 5;
        fresh.number = 0;
        return fresh;
    }

    static int readThroughChoice(Cell other, int choice) {
        Cell fresh = new Cell(), chosen = choice < 0 ? fresh : other;
        fresh.number = 7;
        int seen = chosen.number;
        fresh.number = 9;
        other.link = fresh;
        return seen;
    }

    public static void main(String[] args) {
        Cell other = new Cell(), zero = new Cell();
        for (int i = 0, choice = 1; i < 50_000; i++) {
            choice = choice * 1103515245 + 12345;
            Check.equal(0, throughChoice(other, choice).number);
            Check.equal(null, linkThroughChoice(other, choice).link);
            Check.equal(0, throughOwnField().number);
            Check.equal(choice < 0 ? 7 : 0, readThroughChoice(zero, choice));
        }
        Check.done();
    }
}
