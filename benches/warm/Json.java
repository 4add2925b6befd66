// packages: libjackson2-annotations-java libjackson2-core-java libjackson2-databind-java
// jars: usr/share/java/jackson-annotations.jar usr/share/java/jackson-core.jar usr/share/java/jackson-databind.jar
import com.fasterxml.jackson.databind.*;
import java.math.BigDecimal;
import java.util.*;

/** Jackson binds 3,000 orders to JSON and back, one document each, as a web service does. */
public final class Json extends Harness {
    enum Status { OPEN, PAID, SHIPPED }

    record Line(String sku, int count, BigDecimal price, double weight) {}

    record Order(long id, Status status, String buyer, UUID key, List<Line> lines, Map<String, Integer> scores) {}

    private final ObjectMapper mapper = new ObjectMapper();
    private final List<Order> orders = new ArrayList<>();

    Json() {
        Rng rng = new Rng(3);
        for (int id = 0; id < 3_000; id++) {
            List<Line> lines = new ArrayList<>();
            Map<String, Integer> scores = new TreeMap<>();
            for (int i = rng.nextInt(8); i >= 0; i--) {
                lines.add(new Line(rng.nextWord(6, 12), 1 + i, BigDecimal.valueOf(rng.nextInt(99_999), 2), rng.nextDouble(0, 9)));
                scores.put("k" + rng.nextInt(50), rng.nextInt(1 << 30));
            }
            String buyer = "Zo\u00eb \"" + rng.nextWord(4, 20) + "\"";
            orders.add(new Order(id, Status.values()[id % 3], buyer, new UUID(id, rng.nextInt(1 << 30)), lines, scores));
        }
    }

    @Override
    protected long iterate() throws Exception {
        long sum = 0;
        for (Order order : orders) {
            byte[] text = mapper.writeValueAsBytes(order);
            sum = mix(sum, mapper.readValue(text, Order.class).equals(order) ? text.length : -1);
            for (JsonNode count : mapper.readTree(text).findValues("count")) sum = mix(sum, count.asInt());
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Json().run(args);
    }
}
