// packages: librhino-java
// jars: usr/share/java/js.jar
import org.mozilla.javascript.*;

/** One JavaScript program under Rhino's interpreter, a huge method, and under its compiler. */
public final class Scripts extends Harness {
    private static final String SOURCE = """
            function Node(key) { this.key = key; this.left = this.right = null; }
            function insert(node, key) {
                if (!node) return new Node(key);
                if (key < node.key) node.left = insert(node.left, key); else node.right = insert(node.right, key);
                return node;
            }
            function depth(node) { return node ? 1 + Math.max(depth(node.left), depth(node.right)) : 0; }
            var keys = [], root = null, counts = {};
            for (var i = 0, x = 7; i < 4000; i++) keys.push(x = x * 75 % 65537);
            keys.forEach(function (key) {
                root = insert(root, key);
                var name = key.toString(36).slice(0, 2);
                counts[name] = (counts[name] || 0) + 1;
            });
            var text = JSON.stringify(keys.map(function (key) { return { id: key, tag: "t" + key % 11 }; }));
            depth(root) + ":" + Object.keys(counts).length + ":" + text.replace(/t(\\d+)/g, "$1").length
                + ":" + keys.sort(function (a, b) { return a - b; })[100];
            """;

    private final Context context = Context.enter();
    private final Scriptable library = context.initStandardObjects();
    private final Script[] scripts = {compile(-1), compile(9)};

    private Script compile(int level) {
        context.setOptimizationLevel(level);
        return context.compileString(SOURCE, "work", 1, null);
    }

    @Override
    protected long iterate() {
        long sum = 0;
        for (Script script : scripts) sum = mix(sum, Context.toString(script.exec(context, library)));
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Scripts().run(args);
    }
}
