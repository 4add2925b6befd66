import java.util.ArrayList;
import java.util.List;

/**
 * Moves planets round a star. Run it with {@code --enable-preview -XX:+ExplainValues}, or with
 * {@code -XX:ExplainValuesFile=values.html}, to see which of its values are flat and why the others are not.
 */
public class Orbits {
    value record Vec(double x, double y) {
        Vec plus(Vec other) { return new Vec(x + other.x, y + other.y); }
        Vec times(double factor) { return new Vec(x * factor, y * factor); }
        double length() { return Math.sqrt(x * x + y * y); }
    }

    static final double STEP = 0.001;

    static final class Planet {
        Vec position;
        Vec velocity;
        final List<Vec> trail = new ArrayList<>();
        volatile Vec published;

        Planet(double radius) {
            position = new Vec(radius, 0);
            velocity = new Vec(0, 1 / Math.sqrt(radius));
        }

        void move(int tick) {
            double distance = position.length();
            velocity = velocity.plus(position.times(-STEP / (distance * distance * distance)));
            position = position.plus(velocity.times(STEP));
            if (tick % 20 == 0) {
                trail.add(position);
            }
            if (tick % 100 == 0) {
                published = position;
            }
        }
    }

    public static void main(String[] args) {
        Planet[] planets = {new Planet(1), new Planet(2), new Planet(5)};
        for (int tick = 0; tick < 5_000_000; tick++) {
            for (Planet planet : planets) {
                planet.move(tick);
            }
        }
        for (Planet planet : planets) {
            System.out.printf("radius %.3f after %d points%n", planet.published.length(), planet.trail.size());
        }
    }
}
