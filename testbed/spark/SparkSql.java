import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.sql.SparkSession;

/** Runs each line of stdin as SQL. It answers with lines of {@code row …}, then {@code ok} or {@code error …}. */
final class SparkSql {
    public static void main(String[] args) throws IOException {
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        Configurator.setRootLevel(Level.OFF);
        var spark = SparkSession.builder()
                .master("local[1]")
                .config("spark.log.level", "OFF")
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .config("spark.ui.enabled", false)
                .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
                .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
                .config("spark.sql.session.timeZone", "UTC")
                .config("spark.databricks.delta.retentionDurationCheck.enabled", false)
                // The tables are small, so planning and compiling would be most of the work.
                .config("spark.sql.shuffle.partitions", 1)
                .config("spark.sql.sources.parallelPartitionDiscovery.parallelism", 1)
                .config("spark.databricks.delta.snapshotPartitions", 1)
                .config("spark.sql.adaptive.enabled", false)
                .config("spark.sql.codegen.wholeStage", false)
                .getOrCreate();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String sql = in.readLine(); sql != null; sql = in.readLine()) {
            try {
                spark.sql(sql).collectAsList().forEach(row -> out.println("row " + row.mkString("|")));
                out.println("ok");
            } catch (Exception error) {
                out.println("error " + error.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }
}
