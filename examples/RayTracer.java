import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import java.util.zip.DeflaterOutputStream;

/**
 * A path tracer: {@code flatwhite --enable-preview RayTracer.java [FILE.png [WIDTH [SAMPLES]]]}.
 *
 * <p>Every vector, colour, ray and hit is a value record, and every operation on one makes a new one. None has an
 * identity, so the VM is free to keep them all in registers. The picture is the same on every run and every VM.
 */
public class RayTracer {
    value record Vec(double x, double y, double z) {
        static final Vec ZERO = new Vec(0, 0, 0);
        static final Vec ONE = new Vec(1, 1, 1);
        static final Vec UP = new Vec(0, 1, 0);

        Vec plus(Vec v) { return new Vec(x + v.x, y + v.y, z + v.z); }
        Vec minus(Vec v) { return new Vec(x - v.x, y - v.y, z - v.z); }
        Vec times(Vec v) { return new Vec(x * v.x, y * v.y, z * v.z); }
        Vec times(double k) { return new Vec(x * k, y * k, z * k); }
        Vec towards(Vec v, double share) { return plus(v.minus(this).times(share)); }
        Vec cross(Vec v) { return new Vec(y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x); }
        Vec mirrored(Vec normal) { return minus(normal.times(2 * dot(normal))); }
        Vec unit() { return times(1 / length()); }
        double dot(Vec v) { return x * v.x + y * v.y + z * v.z; }
        double length() { return Math.sqrt(dot(this)); }
    }

    /** The direction has length one. */
    value record Ray(Vec origin, Vec direction) {
        Vec at(double distance) { return origin.plus(direction.times(distance)); }
    }

    value record Hit(double distance, Vec normal, Material material) {}

    /** Where light comes from that leaves a surface, and what it loses there. */
    value record Bounce(Vec direction, Vec tint, boolean isDiffuse) {}

    // Materials

    sealed interface Material {
        Bounce scatter(Vec incoming, Vec normal, Dice dice);
    }

    value record Metal(Vec colour, double roughness) implements Material {
        public Bounce scatter(Vec incoming, Vec normal, Dice dice) {
            return new Bounce(incoming.mirrored(normal).plus(dice.inBall().times(roughness)).unit(), colour, false);
        }
    }

    /** Matt paint under a clear coat. */
    value record Lacquer(Vec colour) implements Material {
        public Bounce scatter(Vec incoming, Vec normal, Dice dice) {
            return dice.next() < reflectance(-incoming.dot(normal))
                    ? new Bounce(incoming.mirrored(normal), Vec.ONE, false)
                    : new Bounce(normal.plus(dice.inBall().unit()).unit(), colour, true);
        }
    }

    value record Glass(Vec colour, double index) implements Material {
        public Bounce scatter(Vec incoming, Vec normal, Dice dice) {
            boolean enters = incoming.dot(normal) < 0;
            Vec facing = enters ? normal : normal.times(-1);
            double ratio = enters ? 1 / index : index;
            double cosIn = -incoming.dot(facing);
            double cosOutSquared = 1 - ratio * ratio * (1 - cosIn * cosIn);
            if (cosOutSquared < 0 || dice.next() < reflectance(cosIn)) {
                return new Bounce(incoming.mirrored(facing), Vec.ONE, false);
            }
            Vec bent = incoming.times(ratio).plus(facing.times(ratio * cosIn - Math.sqrt(cosOutSquared)));
            return new Bounce(bent, colour, false);
        }
    }

    /** Schlick's approximation of the share of light that glass reflects. */
    static double reflectance(double cosine) {
        double grazing = 1 - cosine;
        return 0.04 + 0.96 * grazing * grazing * grazing * grazing * grazing;
    }

    // Shapes

    /** Keeps a ray from hitting the surface that it starts on. */
    static final double NEAREST = 1e-6;
    static final double FARTHEST = 1e3;

    sealed interface Shape {
        /** The first hit that is nearer than the limit, or null. */
        Hit intersect(Ray ray, double limit);
    }

    value record Ball(Vec centre, double radius, Material material) implements Shape {
        public Hit intersect(Ray ray, double limit) {
            Vec toCentre = centre.minus(ray.origin);
            double along = toCentre.dot(ray.direction);
            double halfChordSquared = radius * radius - toCentre.dot(toCentre) + along * along;
            if (halfChordSquared < 0) {
                return null;
            }
            double halfChord = Math.sqrt(halfChordSquared);
            double distance = along - halfChord > NEAREST ? along - halfChord : along + halfChord;
            if (distance <= NEAREST || distance >= limit) {
                return null;
            }
            return new Hit(distance, ray.at(distance).minus(centre).unit(), material);
        }
    }

    value record Floor(Material light, Material dark) implements Shape {
        public Hit intersect(Ray ray, double limit) {
            double distance = -ray.origin.y / ray.direction.y;
            if (!(distance > NEAREST && distance < limit)) {
                return null;
            }
            Vec point = ray.at(distance);
            long tile = (long) Math.floor(point.x + point.z) + (long) Math.floor(point.x - point.z);
            return new Hit(distance, Vec.UP, tile % 2 == 0 ? light : dark);
        }
    }

    /** Shapes inside a sphere, which most rays miss. */
    value record Group(Vec centre, double radius, Shape[] members) implements Shape {
        public Hit intersect(Ray ray, double limit) {
            Vec toCentre = centre.minus(ray.origin);
            double along = Math.clamp(toCentre.dot(ray.direction), 0, limit);
            Vec gap = toCentre.minus(ray.direction.times(along));
            if (gap.dot(gap) > radius * radius) {
                return null;
            }
            Hit nearest = null;
            for (Shape member : members) {
                Hit hit = member.intersect(ray, limit);
                if (hit != null) {
                    nearest = hit;
                    limit = hit.distance;
                }
            }
            return nearest;
        }
    }

    // The scene

    static final Vec SUN = new Vec(-0.75, 0.52, 0.4).unit();
    static final Vec SUNLIGHT = new Vec(2.3, 1.75, 1.2);
    static final Vec HORIZON = new Vec(0.95, 0.45, 0.22);
    static final Vec ZENITH = new Vec(0.03, 0.1, 0.34);
    static final Material[] FLAKE_MATERIALS = {
        new Lacquer(new Vec(0.8, 0.42, 0.06)),
        new Lacquer(new Vec(0.03, 0.16, 0.3)),
        new Metal(new Vec(1, 0.78, 0.36), 0.02),
        new Metal(new Vec(0.85, 0.86, 0.9), 0),
    };
    static final Shape SCENE = new Group(Vec.ZERO, FARTHEST, new Shape[] {
        new Floor(new Lacquer(new Vec(0.62, 0.55, 0.45)), new Lacquer(new Vec(0.05, 0.025, 0.018))),
        flake(new Vec(0, 1, 0), 1, Vec.UP, FLAKE_MATERIALS.length - 1),
        marble(-2.5, 1.3, 0.62, new Glass(new Vec(0.93, 0.99, 0.97), 1.5)),
        marble(2.35, 1.0, 0.55, new Lacquer(new Vec(0.65, 0.03, 0.02))),
        marble(1.25, 2.35, 0.3, new Glass(new Vec(0.55, 0.8, 1), 1.5)),
        marble(-1.0, 2.4, 0.22, new Lacquer(new Vec(0.85, 0.45, 0.02))),
        marble(4.4, -3.2, 0.9, new Metal(new Vec(0.95, 0.6, 0.42), 0.08)),
        marble(-4.4, -3.6, 0.8, new Lacquer(new Vec(0.02, 0.28, 0.32))),
    });

    static Ball marble(double x, double z, double radius, Material material) {
        return new Ball(new Vec(x, radius, z), radius, material);
    }

    /** A ball that bears nine flakes of a third of its size: six around its waist and three towards its axis. */
    static Shape flake(Vec centre, double radius, Vec axis, int depth) {
        Ball ball = new Ball(centre, radius, FLAKE_MATERIALS[depth]);
        if (depth == 0) {
            return ball;
        }
        Vec across = axis.cross(new Vec(0.3, 0.1, 1)).unit();
        List<Shape> members = new ArrayList<>(List.of(ball));
        for (int i = 0; i < 9; i++) {
            double turn = Math.toRadians(i < 6 ? 60 * i : 30 + 120 * i);
            Vec sideways = across.times(StrictMath.cos(turn)).plus(axis.cross(across).times(StrictMath.sin(turn)));
            Vec outwards = sideways.plus(axis.times(i < 6 ? 0 : Math.sqrt(2))).unit();
            members.add(flake(centre.plus(outwards.times(radius * 4 / 3)), radius / 3, outwards, depth - 1));
        }
        return new Group(centre, 2 * radius, members.toArray(new Shape[0]));
    }

    static Vec sky(Vec direction) {
        return HORIZON.towards(ZENITH, Math.sqrt(Math.clamp(3 * direction.y, 0, 1)));
    }

    // Light

    static final int MAX_BOUNCES = 8;
    static final double SUN_RADIUS = 0.07;
    static final double HAZE_DISTANCE = 38;

    /** The light that arrives along a ray, estimated from one random path. */
    static Vec trace(Ray ray, Dice dice) {
        Vec light = Vec.ZERO;
        Vec filter = Vec.ONE;
        boolean sunIsCounted = false;
        for (int bounces = 0; bounces < MAX_BOUNCES && filter.dot(Vec.ONE) > 0.03; bounces++) {
            Hit hit = SCENE.intersect(ray, FARTHEST);
            if (hit == null) {
                boolean seesSun = !sunIsCounted && ray.direction.minus(SUN).length() < 2 * SUN_RADIUS;
                return light.plus(filter.times(seesSun ? SUNLIGHT.times(6) : sky(ray.direction)));
            }
            double depth = hit.distance / HAZE_DISTANCE;
            double clearness = 1 / (1 + depth * depth * depth);
            light = light.plus(filter.times(HORIZON).times(1 - clearness));

            Vec point = ray.at(hit.distance);
            Bounce bounce = hit.material.scatter(ray.direction, hit.normal, dice);
            filter = filter.times(bounce.tint).times(clearness);
            if (bounce.isDiffuse) {
                light = light.plus(filter.times(sunlight(point, hit.normal, dice)));
                sunIsCounted = true;
            }
            ray = new Ray(point, bounce.direction);
        }
        return light;
    }

    static Vec sunlight(Vec point, Vec normal, Dice dice) {
        Vec toSun = SUN.plus(dice.inBall().times(SUN_RADIUS)).unit();
        double cosine = toSun.dot(normal);
        boolean isLit = cosine > 0 && SCENE.intersect(new Ray(point, toSun), FARTHEST) == null;
        return isLit ? SUNLIGHT.times(cosine) : Vec.ZERO;
    }

    /** A thin lens, focused on the point that it looks at. */
    value record Camera(Vec eye, Vec target, Vec right, Vec up) {
        static final double APERTURE = 0.05;

        static Camera looking(Vec eye, Vec target, double widthAtTarget) {
            Vec forward = target.minus(eye).unit();
            Vec right = forward.cross(Vec.UP).unit();
            return new Camera(eye, target, right.times(widthAtTarget), right.cross(forward).times(widthAtTarget));
        }

        /** The offsets are from the middle of the picture, in widths. */
        Ray through(double rightwards, double upwards, Dice dice) {
            Vec origin = eye.plus(dice.inBall().times(APERTURE));
            return new Ray(origin, target.plus(right.times(rightwards)).plus(up.times(upwards)).minus(origin).unit());
        }
    }

    /** Random numbers. This is the one object with state, and so the one that needs an identity. */
    static final class Dice {
        private long state;

        Dice(long seed) {
            state = seed * 0x9E3779B97F4A7C15L;
        }

        /** A number from 0 up to 1. */
        double next() {
            state = state * 6364136223846793005L + 1442695040888963407L;
            return (state >>> 11) * 0x1p-53;
        }

        Vec inBall() {
            while (true) {
                Vec point = new Vec(2 * next() - 1, 2 * next() - 1, 2 * next() - 1);
                if (point.dot(point) < 1) {
                    return point;
                }
            }
        }
    }

    // The picture

    static final Camera CAMERA = Camera.looking(new Vec(0.4, 2.5, 8.2), new Vec(0, 1.05, 0.7), 7.2);

    /** A row as PNG wants it: a zero for no filter, then red, green and blue bytes. */
    static byte[] renderRow(int y, int width, int height, int samples) {
        ByteBuffer row = ByteBuffer.allocate(1 + 3 * width).put((byte) 0);
        Dice dice = new Dice(y);
        for (int x = 0; x < width; x++) {
            Vec sum = Vec.ZERO;
            for (int sample = 0; sample < samples; sample++) {
                double rightwards = (x + dice.next() - width / 2.0) / width;
                double upwards = (height / 2.0 - y - dice.next()) / width;
                sum = sum.plus(trace(CAMERA.through(rightwards, upwards, dice), dice));
            }
            Vec mean = sum.times(1.0 / samples);
            row.put(exposed(mean.x)).put(exposed(mean.y)).put(exposed(mean.z));
        }
        return row.array();
    }

    /** Rolls the highlights off, then applies a gamma of two. */
    static byte exposed(double light) {
        return (byte) (255.9 * Math.sqrt(light / Math.sqrt(0.8 + light * light)));
    }

    static byte[] png(int width, List<byte[]> rows) throws IOException {
        var pixels = new ByteArrayOutputStream();
        try (var deflater = new DeflaterOutputStream(pixels)) {
            for (byte[] row : rows) {
                deflater.write(row);
            }
        }
        final byte bitsPerChannel = 8, rgb = 2;
        var header = ByteBuffer.allocate(13).putInt(width).putInt(rows.size()).put(bitsPerChannel).put(rgb);
        var file = new ByteArrayOutputStream();
        var out = new DataOutputStream(file);
        out.writeBytes("\u0089PNG\r\n\u001a\n");
        writeChunk(out, "IHDR", header.array());
        writeChunk(out, "IDAT", pixels.toByteArray());
        writeChunk(out, "IEND", new byte[0]);
        return file.toByteArray();
    }

    static void writeChunk(DataOutputStream out, String type, byte[] data) throws IOException {
        var checksum = new CRC32();
        checksum.update(type.getBytes(StandardCharsets.US_ASCII));
        checksum.update(data);
        out.writeInt(data.length);
        out.writeBytes(type);
        out.write(data);
        out.writeInt((int) checksum.getValue());
    }

    public static void main(String[] args) throws IOException {
        if (args.length > 3 || !List.of(args).stream().skip(1).allMatch(number -> number.matches("[1-9][0-9]{0,3}"))) {
            System.err.println("usage: RayTracer [FILE.png [WIDTH [SAMPLES]]], with numbers from 1 to 9999");
            System.exit(2);
        }
        Path file = Path.of(args.length > 0 ? args[0] : "spheres.png");
        int width = args.length > 1 ? Integer.parseInt(args[1]) : 800;
        int samples = args.length > 2 ? Integer.parseInt(args[2]) : 20;
        int height = Math.ceilDiv(width * 9, 16);

        long start = System.nanoTime();
        List<byte[]> rows =
                IntStream.range(0, height).parallel().mapToObj(y -> renderRow(y, width, height, samples)).toList();
        double seconds = (System.nanoTime() - start) / 1e9;
        Files.write(file, png(width, rows));
        System.out.printf("Wrote %s: %d x %d pixels, %d paths each, traced in %.1f s on %s%n",
                file, width, height, samples, seconds, System.getProperty("java.vm.name"));
    }
}
