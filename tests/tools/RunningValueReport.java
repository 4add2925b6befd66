// flags: --enable-preview
// hotspot: no
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.management.ObjectName;

/** {@code VM.explain_values} on a VM that was started without {@code -XX:+ExplainValues}. */
public class RunningValueReport {
    value record Point(int x, int y) {}

    static volatile Object sink;
    static volatile boolean works = true;

    static void publish(int x) {
        sink = new Point(x, 1);
    }

    static String explain(String... arguments) throws Exception {
        ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        String[] signature = {String[].class.getName()};
        return (String) ManagementFactory.getPlatformMBeanServer().invoke(bean, "vmExplainValues", new Object[] {arguments}, signature);
    }

    public static void main(String[] args) throws Exception {
        publish(0);
        Thread worker = Thread.ofPlatform().daemon().start(() -> {
            for (int x = 0; works; x++) {
                publish(x);
            }
        });
        String text = explain();
        Check.contains("RunningValueReport$Point: 8 bytes of fields", text);
        Check.contains("were not counted", text);
        // A longer watch gives a slow machine the time to compile.
        for (int millis = 200; !text.contains("RunningValueReport.publish(") && millis < 60_000; millis *= 2) {
            text = explain("-duration=" + millis + "ms");
        }
        Check.contains("x RunningValueReport$Point: stored in RunningValueReport.sink, an Object", text);
        works = false;
        worker.join();

        Check.contains("\"counts_heap_copies\": false", explain("-format=json"));
        Check.contains("Created", explain("report.html"));
        Check.contains("<h1>Values in this run</h1>", Files.readString(Path.of("report.html")));
        Check.done();
    }
}
