// The library reads lib/modules through the VM's mapping, which stays intact while the process grows and releases its pages.
// flags: -Xmx256m --add-opens java.base/jdk.internal.jimage=ALL-UNNAMED
// jdk: 25 28
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Timestamp;
import java.util.ArrayList;
import java.util.Arrays;

public class ImageMapping {
    public static void main(String[] args) throws Exception {
        Path image = Path.of(System.getProperty("java.home"), "lib", "modules");
        var nativeMap = Class.forName("jdk.internal.jimage.NativeImageBuffer").getDeclaredMethod("getNativeMap", String.class);
        nativeMap.setAccessible(true);
        Check.equal(Files.size(image), ((ByteBuffer) nativeMap.invoke(null, image.toString())).capacity());
        Check.equal(null, nativeMap.invoke(null, "elsewhere/lib/modules"));

        Path resource = Path.of(URI.create("jrt:/java.sql/java/sql/Timestamp.class"));
        byte[] before = Files.readAllBytes(resource);
        var kept = new ArrayList<byte[]>();
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < 1000; i++) kept.add(new byte[10_000]);
            // This class is the platform loader's.
            Check.equal(round, Timestamp.valueOf("2001-02-03 04:05:06.00000000" + round).getNanos());
            Check.that(Arrays.equals(before, Files.readAllBytes(resource)), "the same resource");
            Thread.sleep(25);
        }
        Check.equal(10_000, kept.size());
        Check.done();
    }
}
