// The table of interned strings grows several times, and keeps its strings through collections of both kinds.
// flags: -Xmx256m -Xmn8m
// jdk: 25 28
public class InternedStrings {
    public static void main(String[] args) {
        String[] keys = new String[900_000];
        for (int i = 0; i < keys.length; i++) {
            keys[i] = Integer.toString(i, 36).intern();
        }
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < keys.length; i += 101) {
                Check.that(keys[i] == Integer.toString(i, 36).intern(), "the same string");
            }
            System.gc();
        }
        Check.done();
    }
}
