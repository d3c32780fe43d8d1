package ingestgc.db;

import ingestgc.generated.ActionTable;
import ingestgc.generated.AttemptTable;
import ingestgc.generated.BatchTable;
import ingestgc.generated.CollectedJobTable;
import ingestgc.generated.CursorTable;
import ingestgc.generated.DeliveryTable;
import ingestgc.generated.EndpointTable;
import ingestgc.generated.EventTable;
import ingestgc.generated.HoldTable;
import ingestgc.generated.LeaseTable;
import ingestgc.generated.ListedTable;
import ingestgc.generated.NotedTable;
import ingestgc.generated.OwnerTable;
import ingestgc.generated.RejectedTable;
import ingestgc.generated.RunTable;
import ingestgc.generated.ScheduleSettingTable;
import ingestgc.generated.VanishedTable;
import ingestgc.generated.WatchTable;

/**
 * The jOOQ definitions of the tables in the {@code ingest_gc} schema. Some tables have an alias, which hand-written SQL
 * fragments also use to refer to them.
 */
public final class Tables {
    public static final CollectedJobTable COLLECTED = CollectedJobTable.COLLECTED_JOB.as("c");
    public static final EventTable EVENT = EventTable.EVENT.as("e");
    public static final OwnerTable KNOWN_OWNER = OwnerTable.OWNER.as("owner");
    public static final HoldTable HOLD = HoldTable.HOLD.as("h");
    public static final DeliveryTable DELIVERY = DeliveryTable.DELIVERY;

    public static final NotedTable NOTED = NotedTable.NOTED;
    public static final ActionTable ACTION = ActionTable.ACTION;
    public static final AttemptTable ATTEMPT = AttemptTable.ATTEMPT;
    public static final BatchTable BATCH = BatchTable.BATCH;
    public static final CursorTable CURSOR = CursorTable.CURSOR;
    public static final EndpointTable ENDPOINT = EndpointTable.ENDPOINT;

    public static final LeaseTable LEASE = LeaseTable.LEASE;
    public static final ListedTable LISTED = ListedTable.LISTED;
    public static final RejectedTable REJECTED = RejectedTable.REJECTED;

    public static final RunTable RUN = RunTable.RUN;
    public static final ScheduleSettingTable SCHEDULE_SETTING = ScheduleSettingTable.SCHEDULE_SETTING;
    public static final VanishedTable VANISHED = VanishedTable.VANISHED;
    public static final WatchTable WATCH = WatchTable.WATCH;

    private Tables() {}
}
