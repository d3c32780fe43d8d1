package ingestgc.lab;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Values of the schedule's settings, as the {@link Model} knows them. One that is absent has its default. */
public record Policy(Map<String, String> values) {
    /** The values that the model tries, each with another spelling. No time falls on a multiple of 11 hours. */
    private static final Map<String, Map<String, String>> SPELLINGS = Map.of(
            "grace", Map.of("24h", "1d", "5h", "300m", "100h", "4d4h"),
            "undo-window", Map.of("168h", "7d", "0h", "0", "50h", "PT50H"),
            "history", Map.of("720h", "30d", "100h", "4d4h", "2000h", "83d8h"),
            "max-rate", Map.of("10000", "10000.0", "20000", "20000.00"),
            "webhooks", Map.of("on", "true", "off", "OFF"),
            "webhook-allow", Map.of("127.0.0.1/32", "127.0.0.1", "::1/128", "::1"),
            "namespace", Map.of("n1,n3", "ns_n3,n1"),
            "organization", Map.of("o1,o3", "o3,org_o1", "o2", "org_o2"),
            "exclude-namespace", Map.of("n1", "ns_n1", "n2,full", "full,n2"),
            "exclude-organization", Map.of("o1", "org_o1", "o2", "o2,o2"));

    private static final Map<String, String> DEFAULTS =
            Map.of("grace", "24h", "undo-window", "168h", "history", "720h", "webhooks", "on");

    public static final List<String> NAMES =
            SPELLINGS.keySet().stream().sorted().toList();

    public static List<String> choices(String name) {
        return SPELLINGS.get(name).keySet().stream().sorted().toList();
    }

    public static List<String> spellings(String name, String value) {
        return List.of(value, SPELLINGS.get(name).get(value));
    }

    /** Empty if it has neither a value nor a default. */
    public String get(String name) {
        return values.getOrDefault(name, DEFAULTS.getOrDefault(name, ""));
    }

    public long hours(String name) {
        return Long.parseLong(get(name).replace("h", ""));
    }

    public boolean sends() {
        return get("webhooks").equals("on");
    }

    public boolean reachesReceiver() {
        return get("webhook-allow").startsWith("127.");
    }

    public boolean covers(String namespace, String organization) {
        return allows("namespace", namespace) && allows("organization", organization);
    }

    private boolean allows(String list, String id) {
        return (get(list).isEmpty() || List.of(get(list).split(",", -1)).contains(id))
                && !List.of(get("exclude-" + list).split(",", -1)).contains(id);
    }

    /** What a command that has these variables and flags runs under, or empty if it is refused. */
    public Optional<Policy> given(Map<String, String> variables, Map<String, String> flags) {
        boolean differs = variables.entrySet().stream()
                .filter(variable -> variable.getKey().startsWith("exclude-") || !flags.containsKey(variable.getKey()))
                .anyMatch(variable -> !variable.getValue().equals(get(variable.getKey())));
        Map<String, String> forOneRun = new TreeMap<>(values);
        flags.forEach((name, flag) -> forOneRun.merge(
                name, flag, (stored, same) -> name.startsWith("exclude-") ? stored + "," + flag : flag));
        return differs ? Optional.empty() : Optional.of(new Policy(forOneRun));
    }
}
