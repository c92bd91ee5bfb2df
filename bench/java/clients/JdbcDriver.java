import java.net.URI;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** A poll loop into PostgreSQL, at least once: Jackson, and batches of 10,000 rewritten inserts. */
final class JdbcDriver {
    private static final String INSERT = "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    private static final String UPSERT = INSERT + " ON CONFLICT (order_id) DO UPDATE SET "
            + "customer_id, sku, quantity, price, currency, status, country, express, created_at, note"
                    .replaceAll("\\w+", "$0 = excluded.$0");

    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        var loop = new Thread(() -> load(run));
        loop.setUncaughtExceptionHandler((_, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        loop.start();
        run.meter().reportAndExit();
    }

    private static void load(Run run) {
        var url = URI.create(run.settings().get("url"));
        String[] login = url.getUserInfo().split(":", 2);
        String jdbc = "jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath()
                + "?reWriteBatchedInserts=true";
        var config = run.consumerConfig();
        config.put("max.poll.records", 10_000);
        var bytes = new ByteBufferDeserializer();
        try (var consumer = new KafkaConsumer<>(config, bytes, bytes);
                var connection = DriverManager.getConnection(jdbc, login[0], login[1]);
                var insert = connection.prepareStatement(run.workload().equals("upsert") ? UPSERT : INSERT)) {
            connection.setAutoCommit(false);
            consumer.subscribe(List.of(run.topic()));
            while (true) {
                var records = consumer.poll(Duration.ofSeconds(1));
                for (var record : records) {
                    add(insert, Purchase.decode(record.value()));
                }
                insert.executeBatch();
                connection.commit();
                consumer.commitAsync();
                records.forEach(record -> run.meter().count(record.offset()));
            }
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    private static void add(PreparedStatement insert, Purchase order) throws SQLException {
        insert.setLong(1, order.orderId);
        insert.setString(2, order.customerId);
        insert.setString(3, order.sku);
        insert.setInt(4, order.quantity);
        insert.setDouble(5, order.price);
        insert.setString(6, order.currency);
        insert.setString(7, order.status);
        insert.setString(8, order.country);
        insert.setBoolean(9, order.express);
        insert.setLong(10, order.createdAt);
        insert.setString(11, order.note);
        insert.addBatch();
    }
}
