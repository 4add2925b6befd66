// hotspot: no
// jdk: 25 28

import java.lang.classfile.ClassFile;
import java.lang.classfile.attribute.CodeAttribute;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Damages class files of the JDK's own tools at seeded places, and has both VMs define and link them. Flatwhite must refuse
 * just those that HotSpot refuses.
 */
public class SeededDamage {
    static final int COUNT = Integer.getInteger("count", 4000), SEED = Integer.getInteger("seed", 1);

    /** Prints a verdict on each file of a folder. */
    public static class Judge extends ClassLoader {
        public static void main(String[] args) throws Exception {
            StringBuilder verdicts = new StringBuilder();
            for (int number = 0; Files.exists(Path.of(number + ".class")); number++) {
                byte[] bytes = Files.readAllBytes(Path.of(number + ".class"));
                String verdict = "accepted";
                try {
                    // Asking for its members links a class without initializing it.
                    new Judge().defineClass(null, bytes, 0, bytes.length).getConstructors();
                } catch (LinkageError | SecurityException e) {
                    verdict = "refused " + e.toString().lines().findFirst().orElseThrow();
                }
                verdicts.append(verdict.replaceAll("[^ -~]", "?")).append('\n');
            }
            System.out.print(verdicts);
        }
    }

    /** Where the bytecode of each method lies, with its handlers and stack maps behind it. */
    static List<int[]> codeRanges(byte[] bytes) {
        String text = new String(bytes, StandardCharsets.ISO_8859_1);
        List<int[]> ranges = new ArrayList<>();
        for (var method : ClassFile.of().parse(bytes).methods()) {
            if (method.code().orElse(null) instanceof CodeAttribute code) {
                int start = text.lastIndexOf(new String(code.codeArray(), StandardCharsets.ISO_8859_1));
                ranges.add(new int[] {start, start + code.codeLength()});
                ranges.add(new int[] {start - 8, Math.min(bytes.length, start + 2 * code.codeLength() + 16)});
            }
        }
        return ranges;
    }

    static void writeDamagedFiles() throws Exception {
        List<Path> originals;
        try (var files = Files.walk(FileSystems.getFileSystem(java.net.URI.create("jrt:/")).getPath("/modules/jdk.compiler/com/sun"))) {
            originals = files.filter(file -> file.toString().endsWith(".class")).sorted().toList();
        }
        Random random = new Random(SEED);
        for (int number = 0; number < COUNT; ) {
            byte[] bytes = Files.readAllBytes(originals.get(random.nextInt(originals.size())));
            if (bytes.length > 6000 || !ClassFile.of().parse(bytes).superclass().orElseThrow().asInternalName().startsWith("java/")) {
                continue;
            }
            List<int[]> ranges = codeRanges(bytes);
            int[] range = ranges.isEmpty() || random.nextInt(4) == 0 ? new int[] {0, bytes.length} : ranges.get(random.nextInt(ranges.size()));
            for (int changes = random.nextInt(1, 3); changes > 0; changes--) {
                int at = random.nextInt(range[0], range[1]);
                bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[at] + random.nextInt(-3, 4));
            }
            Files.write(Path.of(number++ + ".class"), bytes);
        }
    }

    static List<String> verdicts(String java) throws Exception {
        ProcessBuilder judge = Child.builder(Judge.class);
        judge.command().set(0, java);
        return Child.output(0, judge.start()).lines().toList();
    }

    public static void main(String[] args) throws Exception {
        writeDamagedFiles();
        List<String> ours = verdicts(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        List<String> stock = verdicts(System.getProperty("test.stock")), differences = new ArrayList<>();
        for (int number = 0; number < COUNT; number++) {
            if (ours.get(number).equals("accepted") != stock.get(number).equals("accepted")) {
                differences.add("%n%d.class: %s, but on HotSpot %s".formatted(number, ours.get(number), stock.get(number)));
            }
        }
        Check.equal(List.of(), differences);
        Check.that(stock.stream().filter("accepted"::equals).count() > COUNT / 20, "some damage is harmless");
        Check.that(stock.stream().filter(it -> it.contains("VerifyError")).count() > COUNT / 5, "much reaches the verifier");
        Check.done();
    }
}
