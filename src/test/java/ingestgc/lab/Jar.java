package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** The built jar as a process of its own. */
public final class Jar implements AutoCloseable {
    public static final String JAVA =
            Path.of(System.getProperty("java.home"), "bin", "java").toString();

    private final Folder folder = new Folder();
    private final Process process;

    public Jar(String url, List<String> jvmOptions, String... arguments) {
        this(
                java(
                        Path.of("target/ingest-gc.jar"),
                        Stream.concat(Bench.FLAGS.stream(), jvmOptions.stream()).toList()),
                Map.of("DATABASE_URL", url),
                arguments);
    }

    /** The command that runs a jar. */
    static List<String> java(Path jar, List<String> options) {
        return Stream.of(
                        List.of(JAVA),
                        options,
                        List.of("-jar", jar.toAbsolutePath().toString()))
                .flatMap(List::stream)
                .toList();
    }

    public Jar(List<String> program, Map<String, String> variables, String... arguments) {
        // A build in a shell's background ignores SIGINT, and its children would inherit that.
        boolean linux = System.getProperty("os.name").equals("Linux");
        List<String> command = new ArrayList<>(linux ? List.of("env", "--default-signal=INT") : List.of());
        command.addAll(program);
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command)
                .redirectOutput(folder.resolve("out").toFile())
                .redirectError(folder.resolve("err").toFile());
        builder.environment().keySet().removeIf(name -> name.matches("(INGEST_GC_|TRIGGER_|PG).*"));
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().putAll(variables);
        process = unchecked(builder::start);
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    }

    public static Result run(String url, String... arguments) {
        return new Jar(url, List.of(), arguments).await(600);
    }

    public void signal(String name) {
        Programs.run(List.of("sh", "-c", "kill -s " + name + " " + process.pid()));
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    /** Watches it to its end, and returns the most megabytes that it had resident. Linux only. */
    public double peakMemory() {
        double peak = 0;
        while (isAlive()) {
            try {
                for (String line : Files.readAllLines(Path.of("/proc/" + process.pid() + "/status"))) {
                    peak = line.startsWith("VmHWM") ? Double.parseDouble(line.replaceAll("\\D", "")) / 1024 : peak;
                }
            } catch (IOException ended) {
                break;
            }
            Programs.pause(20);
        }
        return peak;
    }

    public String err() {
        return read("err");
    }

    public Result await(int seconds) {
        try {
            if (!unchecked(() -> process.waitFor(seconds, TimeUnit.SECONDS))) {
                throw new AssertionError("still running after " + seconds + " s:\n" + err());
            }
            return new Result(process.exitValue(), read("out"), err());
        } finally {
            close();
        }
    }

    private String read(String name) {
        return unchecked(() -> Files.readString(folder.resolve(name)));
    }

    /** Kills it with SIGKILL. */
    @Override
    public synchronized void close() {
        process.destroyForcibly().onExit().join();
        folder.close();
    }
}
