// packages: libh2-java
// jars: usr/share/java/h2.jar
import java.sql.*;

/** H2 in memory: point reads, updates that roll back, and reports over 50,000 sales. */
public final class Database extends Harness {
    private static final int CUSTOMERS = 5_000, SALES = 50_000;
    private final Connection db = DriverManager.getConnection("jdbc:h2:mem:shop;OPTIMIZE_REUSE_RESULTS=0");

    Database() throws SQLException {
        Rng rng = new Rng(1);
        try (Statement sql = db.createStatement()) {
            sql.execute("CREATE TABLE customer(id INT PRIMARY KEY, name VARCHAR(40), region INT, balance BIGINT)");
            sql.execute("CREATE TABLE sale(id INT PRIMARY KEY, buyer INT REFERENCES customer, price DECIMAL(9, 2), note VARCHAR(40))");
        }
        try (PreparedStatement customer = db.prepareStatement("INSERT INTO customer VALUES(?, ?, ?, 0)");
                PreparedStatement sale = db.prepareStatement("INSERT INTO sale VALUES(?, ?, ? * 0.01, ?)")) {
            for (int id = 0; id < CUSTOMERS; id++) bind(customer, id, rng.nextWord(5, 20), rng.nextInt(40)).execute();
            for (int id = 0; id < SALES; id++) {
                bind(sale, id, rng.nextInt(CUSTOMERS), rng.nextInt(99_999), rng.nextWord(5, 30)).execute();
            }
        }
        db.prepareStatement("ANALYZE").execute();
        db.setAutoCommit(false);
    }

    private static PreparedStatement bind(PreparedStatement statement, Object... values) throws SQLException {
        for (int i = 0; i < values.length; i++) statement.setObject(i + 1, values[i]);
        return statement;
    }

    private long query(long sum, String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = db.prepareStatement(sql); ResultSet rows = bind(statement, values).executeQuery()) {
            while (rows.next()) sum = mix(mix(sum, rows.getString(1)), rows.getString(2));
        }
        return sum;
    }

    @Override
    protected long iterate() throws SQLException {
        Rng rng = new Rng(2);
        long sum = 0;
        for (int i = 0; i < 2_000; i++) {
            int buyer = rng.nextInt(CUSTOMERS);
            try (PreparedStatement pay = db.prepareStatement("UPDATE customer SET balance = balance + ? WHERE id = ?")) {
                bind(pay, rng.nextInt(500), buyer).execute();
            }
            sum = query(sum, "SELECT note, price FROM sale WHERE buyer = ? ORDER BY price, id", buyer);
        }
        sum = query(sum, "SELECT region, SUM(price + balance) FROM sale LEFT JOIN customer c ON c.id = buyer GROUP BY region ORDER BY region");
        sum = query(sum, "SELECT LEFT(note, 2) k, COUNT(DISTINCT buyer) FROM sale WHERE note LIKE '%e%' GROUP BY k ORDER BY k");
        db.rollback();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Database().run(args);
    }
}
