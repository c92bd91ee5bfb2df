import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.from_json;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.StructType;

/**
 * Structured Streaming from JSON to Delta Lake, with a task for each core. Each load is one commit to a
 * new table under {@code directory}. After a load that warms it up, the result is what a load of
 * {@code WARM_UP + MEASURED} records takes beyond one of {@code WARM_UP}.
 */
final class SparkDriver {
    private static final StructType ORDER = StructType.fromDDL("order_id long, customer_id string, sku string, "
            + "quantity long, price double, currency string, status string, country string, express boolean, "
            + "created_at long, note string");

    private record Cost(long records, long wallNanos, long cpuNanos) {}

    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        long warmUp = Long.parseLong(args[4]);
        long measured = Long.parseLong(args[5]);
        var spark = SparkSession.builder()
                .master("local[*]")
                .config("spark.log.level", "ERROR")
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .config("spark.ui.enabled", false)
                .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
                .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
                .config("spark.sql.shuffle.partitions", Runtime.getRuntime().availableProcessors())
                .config("spark.databricks.delta.snapshotPartitions", 1)
                .getOrCreate();
        load(spark, run, warmUp);
        Cost small = load(spark, run, warmUp);
        Cost large = load(spark, run, warmUp + measured);
        Meter.reportAndExit(
                large.records - small.records, large.wallNanos - small.wallNanos, large.cpuNanos - small.cpuNanos);
    }

    private static Cost load(SparkSession spark, Run run, long records) throws Exception {
        Path directory = Files.createTempDirectory(Path.of(run.settings().get("directory")), "load");
        long wall = System.nanoTime();
        long cpu = cpuNanos();
        var query = spark.readStream()
                .format("kafka")
                .option("kafka.bootstrap.servers", run.brokers())
                .option("kafka.max.poll.records", 5000)
                .option("kafka.receive.buffer.bytes", -1)
                .option("subscribe", run.topic())
                .option("startingOffsets", "earliest")
                .option("maxOffsetsPerTrigger", records)
                .load()
                .select(from_json(col("value").cast("string"), ORDER).as("order"))
                .select("order.*")
                .writeStream()
                .format("delta")
                .option("checkpointLocation", directory.resolve("checkpoint").toString())
                // The first batch starts at once, and no second one does.
                .trigger(Trigger.ProcessingTime("1000 days"))
                .start(directory.resolve("table").toString());
        while (query.lastProgress() == null) {
            query.awaitTermination(5);
        }
        var cost = new Cost(query.lastProgress().numInputRows(), System.nanoTime() - wall, cpuNanos() - cpu);
        query.stop();
        return cost;
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }
}
