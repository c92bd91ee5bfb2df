import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import kafka.server.BrokerServer;
import kafka.server.ControllerServer;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import scala.Option;

/**
 * {@code Broker DIR}: runs the node in DIR/server.properties, formatting it first if it is new, and prints
 * {@code ready}. When stdin ends it stops at once and removes DIR.
 */
final class Broker {
    public static void main(String[] args) {
        Path dir = Path.of(args[0]);
        Cli.onEndOfInput(() -> vanish(dir));
        try {
            var server = start(dir);
            System.out.println("ready");
            server.awaitShutdown();
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        // Kafka's threads would keep a failed node alive.
        Runtime.getRuntime().halt(1);
    }

    private static KafkaRaftServer start(Path dir) throws Exception {
        Path config = dir.resolve("server.properties");
        Path data = dir.resolve("data");
        boolean isNew = !Files.exists(data);
        if (isNew) {
            Files.writeString(config, "log.dirs=" + data + "\n", StandardOpenOption.APPEND);
            String id = Utils.loadProps(config.toString()).getProperty("cluster.id", Uuid.randomUuid().toString());
            String[] format = {"format", "--config=" + config, "--cluster-id=" + id};
            if (StorageTool.execute(format, System.err) != 0) {
                throw new IOException("cannot format " + data);
            }
        }
        var properties = Utils.loadProps(config.toString());
        var server = new KafkaRaftServer(KafkaConfig.fromProps(properties), Time.SYSTEM);
        if (!isNew
                && part(server, "controller") instanceof ControllerServer controller
                && part(server, "broker") instanceof BrokerServer broker) {
            // A broker that starts before its last session is fenced ends transactions just as its partitions
            // lose their leader, and Kafka 4.4.0 then drops their markers (KAFKA-20734).
            controller.startup();
            while (!controller.metadataCache().isBrokerFenced(broker.config().nodeId())) {
                Thread.sleep(20);
            }
            broker.startup();
        } else {
            server.startup();
        }
        return server;
    }

    /** The node's broker or controller, or null if it lacks that role. */
    private static Object part(KafkaRaftServer server, String role) throws ReflectiveOperationException {
        var field = KafkaRaftServer.class.getDeclaredField(role);
        field.setAccessible(true);
        var part = (Option<?>) field.get(server);
        return part.isDefined() ? part.get() : null;
    }

    private static void vanish(Path dir) {
        try {
            // From outside and a moment later, because a running node keeps creating files.
            new ProcessBuilder("sh", "-c", "sleep 0.3; rm -rf \"$0\"", dir.toString()).start();
        } catch (IOException failure) {
            failure.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }
}
