CREATE SCHEMA keeper;

CREATE TABLE keeper.installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    identity uuid NOT NULL DEFAULT gen_random_uuid()
);
COMMENT ON TABLE keeper.installation IS
'What tells this keeper from a wiped or restored one at the same address (rule 10).';
INSERT INTO keeper.installation DEFAULT VALUES;

CREATE TABLE keeper.timelines (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_shard_id text COLLATE "C" NOT NULL CHECK (tenant_shard_id ~ '^[0-9a-f]{32}(-[0-9a-f]{4})?$'),
    timeline_id uuid NOT NULL,
    identity uuid NOT NULL,
    fence bigint NOT NULL CHECK (fence >= 0),
    trimmed_lsn bigint NOT NULL DEFAULT 0,
    UNIQUE (tenant_shard_id, timeline_id)
) WITH (fillfactor = 70);
COMMENT ON TABLE keeper.timelines IS 'One log for each timeline on each tenant shard.';
COMMENT ON COLUMN keeper.timelines.identity IS 'The identity under which the controller created the row.';
COMMENT ON COLUMN keeper.timelines.fence IS 'Appends from lower generations are refused.';

-- No foreign key: it would lock the log's row again for every record of an append.
CREATE TABLE keeper.records (
    log_id bigint NOT NULL,
    lsn bigint NOT NULL,
    generation bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (log_id, lsn, generation)
) WITH (
    -- Records live for minutes and are rarely read, so the cheapest write wins: inline while a
    -- page can hold one, and never compressed.
    toast_tuple_target = 8160,
    -- Every byte written here dies, so vacuum must keep the pace of writes. It also gives the
    -- space back when they stop, however few the last trim removed.
    autovacuum_vacuum_cost_delay = 0, autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0,
    toast.autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_threshold = 0, toast.autovacuum_vacuum_scale_factor = 0
);
ALTER TABLE keeper.records ALTER body SET STORAGE EXTERNAL;
COMMENT ON TABLE keeper.records IS 'Log records that no validated index covers yet.';
