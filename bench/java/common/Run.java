import java.util.HashMap;
import java.util.Map;

/** A driver's arguments: {@code BROKERS TOPIC GROUP WORKLOAD WARM_UP MEASURED [NAME=VALUE]...}. */
record Run(
        String brokers,
        String topic,
        String group,
        String workload,
        Meter meter,
        Map<String, String> settings) {
    static Run parse(String[] args) {
        var settings = new HashMap<String, String>();
        for (int i = 6; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        var meter = new Meter(Long.parseLong(args[4]), Long.parseLong(args[5]));
        return new Run(args[0], args[1], args[2], args[3], meter, settings);
    }

    /** Consumer properties tuned for throughput. A setting with a dot in its name overrides. */
    Map<String, Object> consumerConfig() {
        var config = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", brokers,
                "group.id", group,
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest",
                "check.crcs", true,
                "max.poll.records", 5000,
                "receive.buffer.bytes", -1,
                // So that a second thread has its partitions long before the warm-up ends.
                "heartbeat.interval.ms", 250));
        settings.forEach((name, value) -> {
            if (name.contains(".")) {
                config.put(name, value);
            }
        });
        return config;
    }
}
