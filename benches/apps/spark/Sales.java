import static org.apache.spark.sql.functions.*;

import org.apache.spark.sql.*;

/** Joins, aggregates and sorts generated sales, so that rows are shuffled between two executors. */
public class Sales {
    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        Column row = col("id");
        var sales = spark.range(3_000_000).select(row.mod(5000).as("item"), row.multiply(7).mod(13).as("count"));
        var items = spark.range(5000).select(row.as("item"), concat(lit("shelf-"), row.mod(37)).as("shelf"));
        var totals = sales.join(items, "item").groupBy("shelf").agg(sum("count"), countDistinct("item"));
        for (Row total : totals.orderBy("shelf").collectAsList()) {
            System.out.println(total.mkString(" "));
        }
        spark.stop();
    }
}
