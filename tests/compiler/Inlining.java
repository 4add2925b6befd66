// hotspot: no
// flags: -Xbatch -XX:-TieredCompilation -XX:+PerfMap
// jdk: 25 28
// graph sumOfCorners: 0 Call|CallLeaf|CallRuntime
// graph withoutColdPath: 0 Call|CallLeaf|CallRuntime
// graph classify: 1 IsSubtype
// graph classify: 0 Call|CallLeaf|CallRuntime
// graph repeatLoads: 1 Load|LoadClass|Vector.Load|Vector.LoadRow
// graph repeatLoads: 1 Binary.Mul
// graph throughLambda: 0 Allocate|AllocateArray
// graph throughLambda: 0 Call|CallLeaf|CallRuntime

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntUnaryOperator;

/** What the profile and the types decide leaves no call behind, nothing is computed twice, and perf can name the code. */
public class Inlining {
    interface Shape {
        int corners();
    }

    record Triangle() implements Shape {
        public int corners() {
            return 3;
        }
    }

    record Polygon(int corners) implements Shape {}

    int width = 4;

    static int sumOfCorners(Shape[] shapes) {
        int sum = 0;
        for (Shape shape : shapes) {
            sum += shape.corners();
        }
        return sum;
    }

    static int withoutColdPath(int number) {
        return number >= 0 ? number + 1 : Integer.toString(number).length();
    }

    /** A class is looked up in a display, and an interface in a table. */
    static int classify(Object object) {
        return object instanceof Number ? 1 : object instanceof Shape ? 2 : 0;
    }

    int repeatLoads(int factor) {
        return width * factor + (factor > 1 ? width * factor : width);
    }

    static int throughLambda(int step) {
        IntUnaryOperator add = number -> number + step;
        return add.applyAsInt(add.applyAsInt(1));
    }

    public static void main(String[] args) throws Exception {
        Shape[] shapes = {new Triangle(), new Polygon(5)};
        Object[] objects = {1, shapes[0], "text", 2L, shapes[1], shapes};
        for (int call = 0; call < 2_000; call++) {
            Check.equal(8, sumOfCorners(shapes));
            Check.equal(call + 1, withoutColdPath(call));
            Check.equal((call + 1) % 3, classify(objects[call % objects.length]));
            Check.equal(call % 2 == 0 ? 8 : 16, new Inlining().repeatLoads(1 + call % 2));
            Check.equal(2 * call + 1, throughLambda(call));
        }
        Check.equal(3, withoutColdPath(-10));

        Path map = Path.of("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
        boolean isNamed = Files.readAllLines(map).stream().anyMatch(it -> it.matches("\\p{XDigit}+ \\p{XDigit}+ Inlining::classify"));
        Files.delete(map);
        Check.that(isNamed, "the map has a line for a compiled method");
        Check.done();
    }
}
