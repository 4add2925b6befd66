import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** The events of a flight recording, as the JDK's parser reads them. */
public record Recorded(List<RecordedEvent> events) {
    /** Records what the action does, and closes the recording. */
    public static Recorded of(Recording recording, Check.Action action) throws Throwable {
        try (recording) {
            recording.start();
            action.run();
            recording.stop();
            return dump(recording);
        }
    }

    public static Recorded dump(Recording recording) throws IOException {
        Path file = Files.createTempFile(Path.of("."), "dump", ".jfr");
        recording.dump(file);
        return read(file);
    }

    public static Recorded read(Path file) throws IOException {
        return new Recorded(RecordingFile.readAllEvents(file));
    }

    public List<RecordedEvent> all(String type) {
        return events.stream().filter(event -> event.getEventType().getName().equals(type)).toList();
    }

    public RecordedEvent first(String type) {
        Check.that(!all(type).isEmpty(), "there is a " + type);
        return all(type).getFirst();
    }

    /** The first event of the type whose stack trace has a method of this name. */
    public RecordedEvent in(String method, String type) {
        var found = all(type).stream().filter(event -> methods(event).contains(method)).findFirst();
        Check.that(found.isPresent(), "there is a " + type + " in " + method);
        return found.get();
    }

    /** The names in its stack trace, from the top. */
    public static List<String> methods(RecordedEvent event) {
        List<RecordedFrame> frames = event.getStackTrace() == null ? List.of() : event.getStackTrace().getFrames();
        return frames.stream().map(frame -> frame.getMethod().getName()).toList();
    }
}
