// Provokes collections of known kinds, for `cargo xtask bench pauses` to read from the VM's log.
//
// Each pause that counts lies between a line "begin TITLE" and a line "end". What survives it is the same on every VM,
// however that sizes its generations.
import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

public class Pauses {
    static final int YOUNG_ROUNDS = 9, FULL_ROUNDS = 3;
    /** A tree of this depth takes about 4 KiB, with its share of the names. */
    static final int DEPTH = 5, TREES_PER_MIB = 256, NAMES_PER_TREE = 16;

    static final class Node {
        Node left, right;
        Object name, extra;
        long key;
    }

    static final class Plugin {
        static Object state = new Object();
    }

    static final SplittableRandom random = new SplittableRandom(1);
    static String[] names;
    static Node[] trees;
    static Object survivors, garbage;

    /** Parents lie beside their children, and the leaves refer to names all over the heap. */
    static Node tree(int depth) {
        Node node = new Node();
        if (depth > 0) {
            node.left = tree(depth - 1);
            node.right = tree(depth - 1);
        } else {
            node.name = names[random.nextInt(names.length)];
            node.extra = new long[3];
        }
        return node;
    }

    static void allocateUntilCollected() {
        for (var sentinel = new WeakReference<>(new Object()); !sentinel.refersTo(null); ) {
            for (int i = 0; i < 100; i++) {
                garbage = new byte[1000];
            }
        }
    }

    static void measure(String title, int rounds, Runnable prepare, Runnable collect) {
        for (int round = 0; round < rounds; round++) {
            prepare.run();
            System.out.println("begin " + title);
            collect.run();
            System.out.println("end");
        }
    }

    static void measureYoung(String title, Runnable prepare) {
        System.gc();
        measure("Young: " + title, YOUNG_ROUNDS, prepare, Pauses::allocateUntilCollected);
    }

    static List<Object> manyClassesAndRoots() throws IOException, ClassNotFoundException {
        byte[] bytes = Pauses.class.getResourceAsStream("Pauses$Plugin.class").readAllBytes();
        List<Object> kept = new ArrayList<>();
        for (int i = 0; i < 20_000; i++) {
            var loader = new ClassLoader() {
                final Class<?> plugin = defineClass(null, bytes, 0, bytes.length);
            };
            kept.add(Class.forName(loader.plugin.getName(), true, loader));
        }
        for (int i = 0; i < 200_000; i++) {
            kept.add(("interned " + i).intern());
        }
        return kept;
    }

    public static void main(String[] args) throws Exception {
        trees = new Node[Integer.parseInt(args[0]) * TREES_PER_MIB];
        names = new String[trees.length * NAMES_PER_TREE];
        for (int i = 0; i < names.length; i++) {
            names[i] = "name " + i;
        }
        for (int i = 0; i < trees.length; i++) {
            trees[i] = tree(DEPTH);
        }

        measureYoung("nothing survives", () -> {});
        measureYoung("a tree of 26 MiB survives", () -> survivors = tree(18));
        survivors = null;
        measureYoung("20,000 old objects refer to new ones", () -> {
            for (int i = 0; i < 20_000; i++) {
                trees[(int) ((long) i * trees.length / 20_000)].extra = new Node();
            }
        });
        Object kept = manyClassesAndRoots();
        measureYoung("nothing survives, with 20,000 more classes", () -> {});
        Reference.reachabilityFence(kept);
        kept = null;

        System.gc();
        measure("Full: nothing has died", FULL_ROUNDS, () -> {}, System::gc);
        measure("Full: a fifth has been replaced", FULL_ROUNDS, () -> {
            for (int i = 0; i < trees.length; i++) {
                if (random.nextInt(5) == 0) {
                    trees[i] = tree(DEPTH);
                }
            }
        }, System::gc);
    }
}
