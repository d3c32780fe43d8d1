package ingestgc.lab;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The benchmark's samples, and the tables that are made of them. */
final class Figures {
    private final Map<String, List<Double>> samples = new LinkedHashMap<>();
    private final List<String> verdicts = new ArrayList<>();

    void add(String name, double value) {
        samples.computeIfAbsent(name, key -> new ArrayList<>()).add(value);
        System.err.printf("%s: %s%n", name, number(value));
    }

    double median(String name) {
        return percentile(samples.get(name), 50);
    }

    double ratio(String name, String other) {
        return median(name) / median(other);
    }

    double worst(String name) {
        return Collections.max(samples.get(name));
    }

    static double percentile(List<Double> values, int percent) {
        return values.stream().sorted().toList().get(values.size() * percent / 100);
    }

    void atMost(String what, double value, double limit) {
        verdict(what, value, "at most " + number(limit), value <= limit);
    }

    void atLeast(String what, double value, double limit) {
        verdict(what, value, "at least " + number(limit), value >= limit);
    }

    private void verdict(String what, double value, String target, boolean met) {
        verdicts.add("| %s | %s | %s | %s |".formatted(what, number(value), target, met ? "yes" : "**no**"));
    }

    String tables() {
        List<String> lines =
                new ArrayList<>(List.of("| Measure | Reached | Target | Met |", "| --- | ---: | --- | --- |"));
        lines.addAll(verdicts);
        lines.addAll(
                List.of("", "| Measurement | Median | Least | Most | Runs |", "| --- | ---: | ---: | ---: | ---: |"));
        samples.forEach((name, values) -> lines.add("| %s | %s | %s | %s | %d |"
                .formatted(
                        name,
                        number(median(name)),
                        number(Collections.min(values)),
                        number(worst(name)),
                        values.size())));
        return String.join("\n", lines);
    }

    private static String number(double value) {
        return value >= 100 || value == Math.rint(value) ? "%,.0f".formatted(value) : "%.2f".formatted(value);
    }
}
