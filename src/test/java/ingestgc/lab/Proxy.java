package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiPredicate;
import java.util.function.BooleanSupplier;

/** A TCP proxy in front of PostgreSQL. It can delay, hold a statement, lose a COMMIT, go silent, and count trips. */
public final class Proxy implements AutoCloseable {
    /** Only the message that deletes jobs has these words. */
    public static final String DELETE = "delete from public.ingest_job j";

    public enum Loss {
        /** The server never sees the COMMIT. */
        BEFORE,
        /** The server commits, and the client never hears of it. */
        AFTER,
        /** The client is cut off at once, and the COMMIT reaches the server half a second later. */
        LATE,
        /** The server commits, and the client is told FATAL XX000, as by a pooler whose handler died. */
        FATAL
    }

    /** One finished transaction, from its BEGIN to the answer to its COMMIT. */
    public record Trace(boolean deleted, int roundTrips, Duration took) {}

    /** A statement that is kept from the server until released. */
    public static final class Hold {
        private final CountDownLatch reached = new CountDownLatch(1);
        private final CountDownLatch released = new CountDownLatch(1);

        public void await() {
            if (!unchecked(() -> reached.await(60, TimeUnit.SECONDS))) {
                throw new IllegalStateException("the statement never came");
            }
        }

        /** Looks at something while the statement is held, and releases it. */
        public <T> T await(Callable<T> look) {
            await();
            T seen = unchecked(look);
            release();
            return seen;
        }

        public boolean wasReached() {
            return reached.getCount() == 0;
        }

        public void release() {
            released.countDown();
        }
    }

    private record Stall(String from, Hold hold) {}

    private record LateAnswer(Hold hold) {}

    /** It matches on the message, and on the text of the transaction so far. */
    private record Rule(BiPredicate<String, String> matches, AtomicInteger times, Object action) {}

    private final ServerSocket listener = unchecked(() -> new ServerSocket(0, 50, InetAddress.getLoopbackAddress()));
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final List<Rule> rules = new CopyOnWriteArrayList<>();
    private final List<Trace> traces = Collections.synchronizedList(new ArrayList<>());

    private final AtomicInteger roundTrips = new AtomicInteger();
    private final AtomicInteger lost = new AtomicInteger();
    private volatile Duration delay = Duration.ZERO;
    private volatile boolean silent;

    private volatile Postgres target;

    public Proxy(Postgres server) {
        target = server;
        background(() -> {
            while (true) {
                Socket client = listener.accept();
                try {
                    new Link(client, new Socket(target.host, target.port)).start();
                } catch (IOException serverIsDown) {
                    client.close();
                }
            }
        });
    }

    /** New connections go to this server, as after a failover. */
    public void lead(Postgres server) {
        target = server;
    }

    public int port() {
        return listener.getLocalPort();
    }

    public Proxy delay(Duration roundTrip) {
        delay = roundTrip;
        return this;
    }

    /** Holds the first statement that contains this text. */
    public Hold hold(String text) {
        return hold(text, () -> true);
    }

    /** Holds the first such statement that comes while the condition is true. */
    public Hold hold(String text, BooleanSupplier when) {
        Hold hold = new Hold();
        rules.add(new Rule(
                (message, transaction) -> message.contains(text) && when.getAsBoolean(), new AtomicInteger(1), hold));
        return hold;
    }

    /** Lets the first message that contains this text through as far as the text, and holds the rest of it. */
    public Hold holdFrom(String text) {
        Hold hold = new Hold();
        rules.add(new Rule(
                (message, transaction) -> message.contains(text), new AtomicInteger(1), new Stall(text, hold)));
        return hold;
    }

    /** Holds the answer to the COMMIT of the first transaction that contains this text. */
    public Hold holdAnswerToCommit(String text) {
        Hold hold = new Hold();
        rules.add(new Rule(
                (message, transaction) -> isCommit(message) && transaction.contains(text),
                new AtomicInteger(1),
                new LateAnswer(hold)));
        return hold;
    }

    /** Loses the next COMMITs of transactions that contain this text. */
    public void loseCommit(String text, Loss loss, int times) {
        rules.add(new Rule(
                (message, transaction) -> isCommit(message) && transaction.contains(text),
                new AtomicInteger(times),
                loss));
    }

    /** On all connections so far, their logins included. */
    public int roundTrips() {
        return roundTrips.get();
    }

    public int lostCommits() {
        return lost.get();
    }

    /** While silent it swallows everything, and closes nothing. */
    public void silent(boolean now) {
        silent = now;
    }

    public void forgetRules() {
        rules.clear();
    }

    public void cut() {
        sockets.forEach(Proxy::shut);
    }

    public List<Trace> traces() {
        return List.copyOf(traces);
    }

    @Override
    public void close() {
        shut(listener);
        cut();
    }

    private static boolean isCommit(String message) {
        return message.contains("COMMIT\0") || message.contains("commit\0");
    }

    private final class Link {
        private final Socket client;
        private final Socket server;
        private final StringBuilder transaction = new StringBuilder();
        private volatile boolean asked;
        private volatile boolean deaf;
        private volatile boolean fatal;
        private volatile boolean committing;
        private volatile boolean deleted;
        private final AtomicInteger trips = new AtomicInteger();
        private volatile long began;
        private volatile Hold nextAnswer;

        Link(Socket client, Socket server) {
            this.client = client;
            this.server = server;
        }

        void start() throws IOException {
            for (Socket socket : List.of(client, server)) {
                socket.setTcpNoDelay(true);
                sockets.add(socket);
            }
            pump(client, server, this::request);
            pump(server, client, (bytes, length) -> reply());
        }

        private void pump(Socket from, Socket to, Filter filter) {
            background(() -> {
                byte[] bytes = new byte[1 << 17];
                try (from;
                        to) {
                    for (int length; (length = from.getInputStream().read(bytes)) >= 0; ) {
                        if (!silent && filter.passes(bytes, length)) {
                            to.getOutputStream().write(bytes, 0, length);
                        }
                    }
                } finally {
                    sockets.remove(from);
                }
            });
        }

        private boolean request(byte[] bytes, int length) throws IOException, InterruptedException {
            String message = new String(bytes, 0, length, ISO_8859_1);
            if (message.contains("BEGIN\0")) {
                transaction.setLength(0);
                trips.set(0);
                deleted = false;
                began = System.nanoTime();
            }

            transaction.append(message);
            committing = isCommit(message);
            asked = true;

            deleted = deleted || message.contains(DELETE);
            for (Rule rule : rules) {
                if (rule.matches().test(message, transaction.toString())
                        && rule.times().getAndUpdate(left -> Math.max(0, left - 1)) > 0) {
                    if (rule.action() instanceof Stall stall) {
                        int sent = message.indexOf(stall.from());
                        server.getOutputStream().write(bytes, 0, sent);
                        apply(stall.hold());
                        server.getOutputStream().write(bytes, sent, length - sent);
                        return false;
                    }
                    apply(rule.action());
                    break;
                }
            }
            return true;
        }

        private void apply(Object action) throws IOException, InterruptedException {
            if (action instanceof Hold hold) {
                hold.reached.countDown();
                hold.released.await();
                return;
            } else if (action instanceof LateAnswer late) {
                nextAnswer = late.hold();
                return;
            }
            lost.incrementAndGet();
            deaf = true;
            fatal = action == Loss.FATAL;
            if (action == Loss.BEFORE) {
                throw new IOException("lost on purpose");
            } else if (action == Loss.LATE) {
                client.close();
                Thread.sleep(500);
            }
        }

        private boolean reply() throws IOException, InterruptedException {
            if (nextAnswer != null) {
                apply(nextAnswer);
                nextAnswer = null;
            }
            if (fatal) {
                byte[] fields = "SFATAL\0VFATAL\0CXX000\0MDbHandler exited\0\0".getBytes(ISO_8859_1);
                client.getOutputStream()
                        .write(ByteBuffer.allocate(5 + fields.length)
                                .put((byte) 'E')
                                .putInt(4 + fields.length)
                                .put(fields)
                                .array());
            }
            if (deaf) {
                throw new IOException("lost on purpose");
            }
            if (asked) {
                asked = false;
                trips.incrementAndGet();
                roundTrips.incrementAndGet();
                if (committing) {
                    traces.add(new Trace(deleted, trips.get(), Duration.ofNanos(System.nanoTime() - began)));
                }
                LockSupport.parkNanos(delay.toNanos());
            }
            return true;
        }
    }

    private interface Filter {
        boolean passes(byte[] bytes, int length) throws IOException, InterruptedException;
    }

    private interface Task {
        void run() throws IOException, InterruptedException;
    }

    private static void background(Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (IOException | InterruptedException e) {
                // A closed socket is how every task here ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private static void shut(AutoCloseable socket) {
        unchecked(() -> {
            socket.close();
            return null;
        });
    }
}
