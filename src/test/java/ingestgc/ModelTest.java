package ingestgc;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.lab.HostDb;
import ingestgc.lab.Model;
import ingestgc.lab.Model.Job;
import ingestgc.lab.Receiver;
import ingestgc.lab.Result;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random commands, host writes, column changes and clock jumps, each checked against the {@link Model}. */
class ModelTest extends Scenario {
    private static final int STEPS = 60;

    /** All are multiples of 11 hours, so that no time ever falls on the very end of a grace, a window or a hold. */
    private static final List<Integer> JUMPS = List.of(11, 33, 33, 176, 176, 748, -33, -748);

    private final Model model = new Model();
    private final List<String> story = new ArrayList<>();
    private Random random;
    private int names;
    private boolean documentsLost;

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
                this::collect,
                this::collect,
                this::collect,
                this::collect,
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
                update organization o set "totalIngestJobs" = o."totalIngestJobs" - gone."totalIngestJobs" from gone where o.id = 'o2'""");
        model.jobs.values().removeIf(job -> job.namespace.equals("doomed"));
        model.gone.putIfAbsent("doomed", OptionalLong.empty());
    }

    /** A sweep that may not reach the receiver parks its deliveries without connecting. */
    private void collect() {
        boolean narrowed = random.nextInt(4) == 0;
        boolean reachable = random.nextInt(3) > 0;
        Result result = run(
                "sweep --json --batch-size " + pick(List.of(1, 1000)) + (narrowed ? " --namespace n1,n3" : "")
                        + (reachable ? "" : " --webhook-allow ::1"),
                documentsLost && !narrowed && !model.isPaused() ? 3 : 0);
        model.sweep(namespace -> !narrowed || namespace.matches("n1|n3"), reachable);
        assertThat(cli("status --json").at("lastRun/runId")).as("%s", story).isEqualTo(result.at("runId"));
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
        assertThat(db.drift()).as("counters after %s", story).isEmpty();
        assertThat(db.sql("select job_id from " + HostDb.COPIES))
                .as("copies after %s", story)
                .containsExactlyInAnyOrderElementsOf(
                        model.copies.stream().map(Model.Copy::id).toList());
        assertThat(receiver.requests().stream().map(Receiver.Request::job))
                .as("events after %s", story)
                .containsExactlyInAnyOrderElementsOf(model.received);
        assertThat(
                        db.sql(
                                "select job_id from ingest_gc.delivery join ingest_gc.event e on e.id = event_id where state = 'parked'"))
                .as("parked events after %s", story)
                .containsExactlyInAnyOrderElementsOf(model.parked);
    }
}
