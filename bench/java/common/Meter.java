import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** Measures this process between two record counts, exactly as src/meter.rs does for duly. */
final class Meter {
    /** Offsets have no gaps, so one record in this many counts for all. */
    private static final long STRIDE = 64;

    private record Mark(long wallNanos, long cpuNanos) {
        static Mark now() {
            long cpuNanos = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
            return new Mark(System.nanoTime(), cpuNanos);
        }
    }

    private final long firstStride;
    private final long lastStride;
    private final AtomicLong strides = new AtomicLong();
    private final CompletableFuture<Mark> started = new CompletableFuture<>();
    private final CompletableFuture<Mark> finished = new CompletableFuture<>();

    Meter(long warmUp, long measured) {
        firstStride = warmUp / STRIDE;
        lastStride = (warmUp + measured) / STRIDE;
    }

    /** Notes that the record at this offset has been handled. */
    void count(long offset) {
        if (offset % STRIDE == 0) {
            countStride();
        }
    }

    /**
     * Kept out of line by a JVM flag. Inlined, its first mark would take a branch that the JIT has
     * never seen, and so discard the peer's compiled loop just as measuring starts.
     */
    private void countStride() {
        long stride = strides.getAndIncrement();
        if (stride == firstStride) {
            started.complete(Mark.now());
        }
        if (stride == lastStride) {
            finished.complete(Mark.now());
        }
    }

    /** Waits for the last record, prints the result line and ends the process. */
    void reportAndExit() throws IOException {
        Mark from = started.join();
        Mark to = finished.join();
        long records = (lastStride - firstStride) * STRIDE;
        reportAndExit(records, to.wallNanos() - from.wallNanos(), to.cpuNanos() - from.cpuNanos());
    }

    static void reportAndExit(long records, long wallNanos, long cpuNanos) throws IOException {
        String peak = Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmHWM:"))
                .findFirst()
                .orElseThrow();
        System.out.println("result records=" + records + " wall_ns=" + wallNanos + " cpu_ns=" + cpuNanos
                + " peak_kib=" + peak.replaceAll("\\D", ""));
        Runtime.getRuntime().halt(0);
    }
}
