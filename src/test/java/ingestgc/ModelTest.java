package ingestgc;

import static ingestgc.fixture.Programs.unchecked;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.ManualTrigger;
import ingestgc.fixture.Model;
import ingestgc.fixture.Model.Job;
import ingestgc.fixture.Policy;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.quartz.Scheduler;

/**
 * Random commands, host writes, column changes and clock jumps, each checked against the {@link Model}. Sweeps come
 * from a schedule, from a running {@code serve} and from shells that have random flags, variables and files. No run may
 * delete, erase or send what the stored settings keep, except under a flag of its own with {@code --override}, and only
 * {@code settings} may change them.
 */
class ModelTest extends Scenario {
    private static final int STEPS = 70;

    /** All are multiples of 11 hours, so that no time ever falls on the very end of a grace, a window or a hold. */
    private static final List<Integer> JUMPS = List.of(11, 33, 33, 176, 176, 748, -33, -748);

    private final Model model = new Model();
    private final List<String> story = new ArrayList<>();
    private Random random;
    private int names;
    private boolean documentsLost;

    @TempDir
    private Path folder;

    /** The variables that the schedule and {@code serve} were last deployed with. */
    private Map<String, String> scheduleVariables = Map.of();

    private Map<String, String> serveVariables = Map.of();
    private Running serve;
    private ManualTrigger serveTrigger;

    static LongStream seeds() {
        return LongStream.range(0, Long.getLong("seeds", 4)).map(seed -> seed + Long.getLong("firstSeed", 1));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    @Tag("slow")
    void everyStepLeavesWhatTheModelSays(long seed) {
        random = new Random(seed);
        prepare();
        List<Runnable> steps = List.of(
                this::addJobs,
                this::addJobs,
                this::changeJob,
                this::changeJob,
                this::changeColumns,
                this::changeColumns,
                this::jump,
                this::jump,
                this::scheduledSweep,
                this::shellSweep,
                this::shellSweep,
                this::shellSweep,
                this::shellDeliver,
                this::serveSweep,
                this::serveSweep,
                this::redeploy,
                this::changeSettings,
                this::changeSettings,
                this::changeSettings,
                this::changeSettingsDuringSweep,
                this::sweepUnderAnUnknownSetting,
                this::hold,
                this::hold,
                this::release,
                this::release,
                this::restore,
                this::restore,
                this::restore,
                this::retry,
                this::erase,
                this::loseOrRecoverDocuments,
                this::deleteNamespace);
        for (int step = 0; step < STEPS; step++) {
            pick(steps).run();
            awaitServe();
            check();
        }
    }

    /** The jobs of the namespace "full" have documents, or have lost them, and so must never go. */
    private void prepare() {
        model.organizations.putAll(Map.of("n1", "o1", "n2", "o1", "n3", "o2", "doomed", "o2"));
        db.namespace("n2", "o1").namespace("n3", "o2").namespace("doomed", "o2").namespace("full", "o3");
        db.jobs("full", 120, "full");
        fill("full");
        db.sql("create table backup as table document; update ingest_job set \"updatedAt\" = '2000-01-01'");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql(random.nextBoolean() ? read("sql/watch.sql") : "select");
        run("migrate", 0);
        changeColumns();
        addJobs();
    }

    private <T> T pick(Collection<T> choices) {
        return List.copyOf(choices).get(random.nextInt(choices.size()));
    }

    private Result run(String command, int exit) {
        story.add(command);
        Result result = cli(command);
        assertThat(result.exit()).as("%s%n%s", story, result).isEqualTo(exit);
        return result;
    }

    private void write(String sql) {
        story.add(sql.strip());
        db.sql(sql);
    }

    private void addJobs() {
        for (String namespace : model.organizations.keySet()) {
            if (!model.gone.containsKey(namespace) && random.nextBoolean()) {
                String id = "j" + names++;
                int age = pick(List.of(0, 33, 33));
                Job job = new Job(namespace, model.now - age);
                story.add("add " + id + " to " + namespace + ", aged " + age);
                db.job(id, namespace, job.status, age + " hours");
                model.jobs.put(id, job);
                model.columns.forEach((column, name) -> {
                    job.values.put(column, id + "-" + column);
                    db.sql("update ingest_job set " + name + " = ? where id = ?", job.values.get(column), id);
                });
            }
        }
    }

    private void changeJob() {
        if (model.jobs.isEmpty()) {
            return;
        }
        String id = pick(model.jobs.keySet());
        Job job = model.jobs.get(id);
        switch (random.nextInt(5)) {
            case 0 -> {
                write(HostDb.deleteJob(id));
                model.jobs.remove(id);
            }
            case 1, 2 -> {
                job.status = pick(List.of("PROCESSING", "FAILED", "COMPLETED"));
                write("update ingest_job set status = '%s' where id = '%s'".formatted(job.status, id));
            }
            default -> {
                write(
                        job.documents
                                ? "delete from document where \"ingestJobId\" = '" + id + "'"
                                : HostDb.insertDocument(id));
                job.documents = !job.documents;
            }
        }
    }

    /** There are few names, so a new or renamed column often takes one that another column had. */
    private void changeColumns() {
        List<String> free = Stream.of("a", "b", "c")
                .filter(name -> !model.columns.containsValue(name))
                .toList();
        if (model.columns.isEmpty() || (!free.isEmpty() && random.nextBoolean())) {
            String name = pick(free);
            write("alter table ingest_job add " + name + " text");
            model.columns.put(names++, name);
            return;
        }
        int column = pick(model.columns.keySet());
        if (free.isEmpty() || random.nextInt(3) == 0) {
            write("alter table ingest_job drop " + model.columns.remove(column));
            model.jobs.values().forEach(job -> job.values.remove(column));
        } else {
            String name = pick(free);
            write("alter table ingest_job rename " + model.columns.put(column, name) + " to " + name);
        }
    }

    private void jump() {
        int hours = pick(JUMPS);
        story.add("jump " + hours + " hours");
        moveClock(hours + " hours");
        // A wait that is no longer than our own longest would simply be waited out.
        db.sql("update ingest_gc.delivery set due_at = now() where state = 'pending' and due_at > now()"
                + " and (ready or due_at < now() + interval '25 hours')");
        model.now += hours;
    }

    private void loseOrRecoverDocuments() {
        write(
                documentsLost
                        ? "insert into document table backup"
                        : "delete from document where \"namespaceId\" = 'full'");
        documentsLost = !documentsLost;
    }

    private void deleteNamespace() {
        write("""
                with gone as (delete from namespace where id = 'doomed' returning *)
                update organization o set "totalIngestJobs" = o."totalIngestJobs" - gone."totalIngestJobs" from gone
                where o.id = 'o2'""");
        model.jobs.values().removeIf(job -> job.namespace.equals("doomed"));
        model.gone.putIfAbsent("doomed", OptionalLong.empty());
    }

    /** Random values of a few settings. With the given odds, each is the schedule's own if that has one. */
    private Map<String, String> someSettings(double agreeing) {
        Map<String, String> values = new TreeMap<>();
        for (int count = random.nextInt(3); count > 0; count--) {
            String name = pick(Policy.NAMES);
            values.put(name, random.nextDouble() < agreeing ? model.stored.get(name) : pick(Policy.choices(name)));
        }
        values.values().removeIf(String::isEmpty);
        return values;
    }

    private String spelled(Map<String, String> values, String format) {
        return values.entrySet().stream()
                .map(one -> format.formatted(one.getKey(), pick(Policy.spellings(one.getKey(), one.getValue()))))
                .collect(joining());
    }

    /** Starts a command that has these settings as variables or in a file. */
    private Running startWith(Map<String, String> variables, String command) {
        Map<String, String> bare = Map.copyOf(environment);
        story.add("with " + variables + ": " + command);
        if (random.nextBoolean()) {
            String yaml = "# settings\n" + spelled(variables, "%s: \"%s\"\n");
            environment.put(
                    "INGEST_GC_CONFIG",
                    unchecked(() -> Files.writeString(folder.resolve("file" + story.size()), yaml))
                            .toString());
        } else {
            variables.forEach((name, value) -> environment.put(
                    "INGEST_GC_" + name.toUpperCase(Locale.ROOT).replace('-', '_'),
                    pick(Policy.spellings(name, value))));
        }
        Running running = start(command);
        environment.keySet().retainAll(bare.keySet());
        return running;
    }

    private void changeSettings() {
        Map<String, String> given = someSettings(0.2);
        Map<String, String> next = new TreeMap<>(model.stored.values());
        boolean yes = random.nextInt(4) > 0;
        String command = "settings --json" + (yes ? " --yes" : "");
        Result result;
        if (given.isEmpty()) {
            String name = pick(next.isEmpty() ? Policy.NAMES : next.keySet());
            List<String> ids = new ArrayList<>(model.stored.items(name));
            String argument = name;
            next.remove(name);
            if (name.startsWith("exclude-") && !ids.isEmpty() && random.nextBoolean()) {
                argument += "=" + ids.remove(random.nextInt(ids.size()));
                next.putAll(ids.isEmpty() ? Map.of() : Map.of(name, String.join(",", ids)));
            }
            result = startWith(someSettings(0), command + " unset " + argument).result();
        } else if (random.nextInt(3) > 0) {
            given.forEach((name, value) -> next.merge(
                    name,
                    value,
                    (old, same) -> name.startsWith("exclude-")
                            ? String.join(",", new Policy(Map.of(name, old + "," + value)).items(name))
                            : value));
            result = startWith(someSettings(0), command + " set" + spelled(given, " %s=%s"))
                    .result();
        } else {
            next.clear();
            next.put("webhook-allow", "127.0.0.1/32");
            next.putAll(given);
            result = startWith(next, command + " apply").result();
        }
        assertThat(result.exit())
                .as("%s%n%s", story, result)
                .isEqualTo(yes || next.equals(model.stored.values()) ? 0 : 2);
        if (yes) {
            model.stored = new Policy(next);
        } else {
            assertThat(result.number("newlyCollectable"))
                    .as("%s", story)
                    .isEqualTo(model.newlyCollectable(new Policy(next)));
        }
    }

    private void scheduledSweep() {
        sweepWith(scheduleVariables, Map.of());
    }

    private void shellSweep() {
        sweepWith(someSettings(0.7), someFlags());
    }

    /** Beside a sending {@code serve}, either could claim a delivery, so both must then reach the same receivers. */
    private Map<String, String> someFlags() {
        Map<String, String> flags = someSettings(0);
        flags.keySet()
                .removeIf(name -> name.equals("webhook-allow")
                        && servePolicy().filter(Policy::sends).isPresent());
        return flags;
    }

    private void sweepWith(Map<String, String> variables, Map<String, String> flags) {
        boolean override = random.nextInt(3) == 0;
        String command = "sweep --json --batch-size " + pick(List.of(1, 1000)) + spelled(flags, " --%s %s")
                + (override ? " --override" : "");
        collect(
                model.stored.given(variables, flags).filter(policy -> override || !model.stored.isWeakenedBy(flags)),
                () -> startWith(variables, command).result().at("runId"));
    }

    /** Changes the settings after a sweep has read them. The sweep must then delete, erase and send nothing. */
    private void changeSettingsDuringSweep() {
        if (model.isPaused()) {
            return;
        }
        Policy before = model.stored;
        String direct = environment.get("DATABASE_URL");
        Proxy.Hold held = proxy().hold(Statement.TAKE_LEASE);
        story.add("a sweep starts");
        Running sweep = start("sweep --json");
        environment.put("DATABASE_URL", direct);
        held.await();
        changeSettings();
        held.release();
        Result result = sweep.result();
        if (model.stored.equals(before)) {
            model.sweep(before);
        } else {
            assertThat(result.at("deleted", "webhooks/delivered"))
                    .as("%s", story)
                    .isEqualTo("0 0");
        }
        assertThat(result.at("stop").equals("settings-changed"))
                .as("%s%n%s", story, result)
                .isEqualTo(!model.stored.equals(before) && result.exit() == 0);
    }

    /** Stores a setting as a later release might, which must stop a sweep until it is removed. */
    private void sweepUnderAnUnknownSetting() {
        write("insert into ingest_gc.schedule_setting values ('from-a-later-release', '1', now())");
        collect(Optional.empty(), () -> sweep("--override").at("runId"));
        run("settings unset from-a-later-release --yes", 0);
    }

    private void shellDeliver() {
        Map<String, String> variables = someSettings(0.7);
        Map<String, String> flags = someFlags();
        // The model does not know which customers a list narrows `deliver` to.
        Stream.of(variables, flags)
                .forEach(given -> given.keySet().removeIf(name -> name.matches(".*(namespace|organization)")));
        boolean override = random.nextInt(3) == 0;
        Map<String, String> webhookFlags = new TreeMap<>(flags);
        webhookFlags.keySet().removeIf(name -> !name.startsWith("webhook"));
        Optional<Policy> policy = model.stored
                .given(variables, flags)
                .filter(own -> override || !model.stored.isWeakenedBy(webhookFlags));
        Result result = startWith(variables, "deliver" + spelled(flags, " --%s %s") + (override ? " --override" : ""))
                .result();
        assertThat(result.exit()).as("%s%n%s", story, result).isEqualTo(policy.isPresent() ? 0 : 2);
        policy.ifPresent(model::deliver);
    }

    private Optional<Policy> servePolicy() {
        return serve == null ? Optional.empty() : model.stored.given(serveVariables, Map.of());
    }

    /**
     * Gives the schedule and {@code serve} variables that agree with today's settings. A later change may contradict
     * them.
     */
    private void redeploy() {
        scheduleVariables = someSettings(1);
        if (serve != null) {
            serve.stop().ok();
        }
        serveVariables = someSettings(1);
        Set<Scheduler> others = ManualTrigger.schedulers();
        environment.put("INGEST_GC_SCHEDULE", "* * * * * ?");
        serve = random.nextBoolean()
                ? startWith(serveVariables, "serve --json --listen 127.0.0.1:0")
                : startWith(Map.of(), "serve --json --listen 127.0.0.1:0" + spelled(serveVariables, " --%s %s"));
        serveTrigger = new ManualTrigger(others);
        serveSweep();
    }

    private void serveSweep() {
        if (serve == null) {
            redeploy();
            return;
        }
        story.add("a run of serve");
        collect(servePolicy(), () -> {
            serve.out().reset();
            serveTrigger.fire();
            until(() -> serve.out().toString(UTF_8).endsWith("\n"));
            serveTrigger.finished();
            return new Result(0, serve.out().toString(UTF_8), "").at("runId");
        });
    }

    private void awaitServe() {
        servePolicy().ifPresent(model::deliver);
        until(() -> {
            boolean sent = db.count("ingest_gc.delivery where state = 'pending'") <= model.due.size();
            Optional.ofNullable(serve)
                    .filter(running -> !sent)
                    .ifPresent(running -> running.signal().step(Duration.ofSeconds(1)));
            return sent;
        });
    }

    /** The run returns its id. The model has no history, so this checks that none is erased which the policy keeps. */
    private void collect(Optional<Policy> policy, Supplier<String> run) {
        String expired = policy.map(own -> "collected_at < now() - interval '" + own.get("history") + "'"
                        + (own.values().containsKey("history") ? "" : " and kept_until < now()"))
                .orElse("false");
        String history = "select job_id, batch_id from ingest_gc.collected_job";
        List<String> kept = db.sql(history + " where not (" + expired + ")");

        String id = run.get();

        boolean skips = documentsLost
                && !model.isPaused()
                && policy.filter(own -> own.covers("full", "o3")).isPresent();
        assertThat(db.number("select exit_code from ingest_gc.run where id = ?::uuid", id))
                .as("%s", story)
                .isEqualTo(policy.isEmpty() ? 2 : skips ? 3 : 0);
        assertThat(db.sql(history)).as("history after %s", story).containsAll(kept);
        assertThat(cli("status --json").at("lastRun/runId")).as("%s", story).isEqualTo(id);
        policy.ifPresent(model::sweep);
    }

    /** Jobs of the doomed namespace are never held, since the model has no history that such a hold could cover. */
    private List<String> targets() {
        List<String> targets = new ArrayList<>(List.of(Model.PAUSE, "o1", "o2", "n1", "n3"));
        model.jobs.forEach((id, job) -> targets.addAll(job.namespace.equals("n2") ? List.of(id) : List.of()));
        model.copies.stream()
                .filter(copy -> !copy.job().namespace.equals("doomed"))
                .limit(3)
                .forEach(copy -> targets.add(copy.id()));
        return targets;
    }

    private void hold() {
        String target = pick(targets());
        String reason = pick(List.of("legal", "audit"));
        int hours = pick(List.of(0, 10, 100));
        int minAge = target.isEmpty() ? 0 : pick(List.of(0, 0, 50, 200));
        run(
                (target.isEmpty() ? "pause" : "hold " + target) + " --reason " + reason
                        + (minAge == 0 ? "" : " --min-age " + minAge + "h")
                        + (hours == 0 ? "" : " --for " + hours + "h"),
                0);
        model.hold(target, reason, minAge, hours == 0 ? Model.FOREVER : model.now + hours);
    }

    private void release() {
        String target = pick(Stream.concat(
                        Stream.of(Model.PAUSE),
                        model.holds.keySet().stream().map(Model.Hold::target).sorted())
                .toList());
        String choice = pick(List.of("", "--all", "legal", "audit"));
        run(
                ((target.isEmpty() ? "resume " : "release " + target + " ")
                                + (choice.matches("\\w+") ? "--reason " : "")
                                + choice)
                        .strip(),
                model.release(target, choice));
    }

    private void restore() {
        String id = model.copies.isEmpty() || random.nextInt(6) == 0
                ? "j" + random.nextInt(names)
                : pick(model.copies).id();
        boolean hold = random.nextInt(4) == 0
                && model.copies.stream()
                        .anyMatch(copy ->
                                copy.id().equals(id) && !copy.job().namespace.equals("doomed"));
        int exit = model.restore(id);
        run("restore " + id + (hold ? " --hold" : ""), exit);
        if (hold && exit == 0) {
            model.hold(id, "restored", 0, Model.FOREVER);
        }
    }

    /** The model has no history, so it cannot say whether a hold preserved any, or what the exit code is. */
    private void erase() {
        String namespace = pick(List.of("n1", "n2", "n3"));
        story.add("erase " + namespace);
        Result result = cli("erase --json " + namespace);
        assertThat(result.exit()).as("%s%n%s", story, result).isEqualTo(Math.min(1, result.number("preserved")));
        model.erase(namespace);
    }

    private void retry() {
        run("retry --all", 0);
        model.due.addAll(model.parked);
        model.parked.clear();
    }

    private void check() {
        String values = model.columns.values().stream().map(name -> ", " + name).collect(joining());
        assertThat(db.sql("select id, status" + values + " from ingest_job where \"namespaceId\" <> 'full'"))
                .as("jobs after %s", story)
                .containsExactlyInAnyOrderElementsOf(model.jobs.entrySet().stream()
                        .map(job -> job.getKey() + " " + job.getValue().status
                                + model.columns.keySet().stream()
                                        .map(column ->
                                                " " + job.getValue().values.get(column))
                                        .collect(joining()))
                        .toList());
        assertThat(db.count("ingest_job where \"namespaceId\" = 'full'"))
                .as("%s", story)
                .isEqualTo(120);
        assertThat(db.sql("select name, value from ingest_gc.schedule_setting"))
                .as("settings after %s", story)
                .hasSize(model.stored.values().size())
                .allMatch(row -> {
                    String name = row.substring(0, row.indexOf(' '));
                    String value = row.substring(name.length() + 1);
                    return name.startsWith("exclude-")
                            ? new Policy(Map.of(name, value.replaceAll("ns_|org_", "")))
                                    .items(name)
                                    .equals(model.stored.items(name))
                            : Policy.spellings(name, model.stored.values().get(name))
                                    .contains(value);
                });
        assertThat(db.drift()).as("counters after %s", story).isEmpty();
        assertThat(db.sql("select job_id from " + HostDb.COPIES))
                .as("copies after %s", story)
                .containsExactlyInAnyOrderElementsOf(
                        model.copies.stream().map(Model.Copy::id).toList());
        assertThat(receiver.requests().stream().map(Receiver.Request::job))
                .as("events after %s", story)
                .containsExactlyInAnyOrderElementsOf(model.received);
        assertThat(db.sql("select job_id from ingest_gc.delivery"
                        + " join ingest_gc.event e on e.id = event_id where state = 'parked'"))
                .as("parked events after %s", story)
                .containsExactlyInAnyOrderElementsOf(model.parked);
    }
}
