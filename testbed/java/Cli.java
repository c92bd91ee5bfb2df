import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;

/** What the command-line classes share. */
final class Cli {
    private Cli() {}

    /** The {@code key=value} arguments from index {@code first} on. */
    static Map<String, String> settings(String[] args, int first) {
        var settings = new HashMap<String, String>();
        for (int i = first; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        return settings;
    }

    /** Runs the action when stdin ends, which it does however the parent process dies. */
    static void onEndOfInput(Runnable action) {
        var watcher = new Thread(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException broken) {
                broken.printStackTrace();
            }
            action.run();
        });
        watcher.setDaemon(true);
        watcher.start();
    }
}
