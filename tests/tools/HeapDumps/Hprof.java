import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPInputStream;

/** Reads a heap dump, and checks that its ids are distinct and that none leads nowhere. */
final class Hprof {
    /** A reference that is not null. */
    record Ref(long id) {}

    record Root(int tag, long id, int thread, int frame) {}

    private record Type(long parent, Map<String, Integer> fields) {}

    private static final int REFERENCE = 2;
    private static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};

    final List<Root> roots = new ArrayList<>();
    /** By thread, the names of its methods. */
    final Map<Integer, List<String>> traces = new HashMap<>();
    private final Map<Long, String> texts = new HashMap<>(), classNames = new HashMap<>(), frames = new HashMap<>();
    private final Map<Long, Type> types = new HashMap<>();
    private final Map<Long, Long> classes = new HashMap<>();
    /** A map of an instance's or a class's fields, a list of references, or the bytes of primitives. */
    private final Map<Long, Object> contents = new HashMap<>();
    private final List<Long> mentioned = new ArrayList<>();
    private final ByteBuffer in;

    Hprof(Path file) throws Exception {
        try (InputStream plain = Files.newInputStream(file)) {
            in = ByteBuffer.wrap((file.toString().endsWith(".gz") ? new GZIPInputStream(plain) : plain).readAllBytes());
        }
        Check.equal("JAVA PROFILE 1.0.2\0\0\0\0\b", new String(bytes(23)));
        in.getLong();
        for (int tag = 0; tag != 0x2c; ) {
            tag = in.get();
            int length = (int) in.getLong(), end = in.position() + length;
            do {
                record(tag, length);
            } while (tag == 0x1c && in.position() < end);
            Check.equal(end, in.position());
        }
        Check.that(!in.hasRemaining() && contents.keySet().containsAll(mentioned), "the dump is whole");
    }

    /** Follows names of fields and indexes of elements from a class. */
    Object at(Class<?> start, Object... path) {
        String name = start.getName().replace('.', '/');
        Object value = new Ref(classNames.entrySet().stream().filter(it -> it.getValue().equals(name)).findAny().orElseThrow().getKey());
        for (Object step : path) {
            value = step instanceof Integer index ? ((List<?>) contents(value)).get(index) : ((Map<?, ?>) contents(value)).get(step);
        }
        return value;
    }

    Object contents(Object reference) {
        return contents.get(((Ref) reference).id());
    }

    String className(long object) {
        return classNames.get(classes.get(object));
    }

    long count(Class<?> type) {
        return classes.values().stream().filter(id -> classNames.get(id).equals(type.getName())).count();
    }

    private void record(int tag, int length) {
        switch (tag) {
            case 1 -> texts.put(in.getLong(), new String(bytes(length - 8)));
            case 2 -> classNames.put(skip(4).getLong(), texts.get(skip(4).getLong()));
            case 4 -> {
                frames.put(in.getLong(), texts.get(in.getLong()));
                skip(24);
            }
            case 5 -> {
                List<String> trace = traces.computeIfAbsent(skip(4).getInt(), _ -> new ArrayList<>());
                for (int count = in.getInt(); count > 0; count--) {
                    trace.add(frames.get(in.getLong()));
                }
            }
            case 0x1c -> entry(in.get() & 0xff, in.getLong());
            default -> Check.equal(0x2c, tag);
        }
    }

    private void entry(int tag, long id) {
        switch (tag) {
            case 0xff, 5, 7 -> roots.add(new Root(tag, id, 0, 0));
            case 1, 2, 3, 8 -> roots.add(new Root(tag, id, in.getInt(), in.getInt()));
            default -> {
                skip(4);
                Check.that(contents.put(id, body(tag, id)) == null, "ids are distinct");
            }
        }
        mentioned.add(id);
    }

    private Object body(int tag, long id) {
        Map<String, Object> fields = new HashMap<>();
        switch (tag) {
            case 0x20 -> {
                Type type = new Type(value(REFERENCE) instanceof Ref parent ? parent.id() : 0, new LinkedHashMap<>());
                fields.put("<loader>", value(REFERENCE));
                for (int count = skip(38).getChar(); count > 0; count--) {
                    fields.put(texts.get(in.getLong()), value(in.get()));
                }
                for (int count = in.getChar(); count > 0; count--) {
                    type.fields().put(texts.get(in.getLong()), (int) in.get());
                }
                types.put(id, type);
            }
            case 0x21 -> {
                classes.put(id, in.getLong());
                int end = in.getInt() + in.position();
                for (Type type = types.get(classes.get(id)); type != null; type = types.get(type.parent())) {
                    type.fields().forEach((name, code) -> fields.putIfAbsent(name, value(code)));
                }
                Check.equal(end, in.position());
            }
            case 0x22 -> {
                Object[] elements = new Object[in.getInt()];
                classes.put(id, in.getLong());
                java.util.Arrays.setAll(elements, _ -> value(REFERENCE));
                return java.util.Arrays.asList(elements);
            }
            default -> {
                Check.equal(0x23, tag);
                return bytes(in.getInt() * SIZES[in.get()]);
            }
        }
        return fields;
    }

    private Object value(int type) {
        return switch (type) {
            case REFERENCE -> {
                long id = in.getLong();
                yield id != 0 && mentioned.add(id) ? new Ref(id) : null;
            }
            case 4 -> in.get() != 0;
            case 5 -> in.getChar();
            case 6 -> in.getFloat();
            case 7 -> in.getDouble();
            case 8 -> in.get();
            case 9 -> in.getShort();
            case 10 -> in.getInt();
            default -> in.getLong();
        };
    }

    private ByteBuffer skip(int count) {
        return in.position(in.position() + count);
    }

    private byte[] bytes(int count) {
        byte[] bytes = new byte[count];
        in.get(bytes);
        return bytes;
    }
}
