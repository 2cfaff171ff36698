CREATE SCHEMA IF NOT EXISTS control;

-- The members of the cell: its controllers, nodes and keepers. Enum labels that appear in the HTTP
-- API are spelled as they are there.

CREATE TABLE control.leadership (
    singleton  boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    term       bigint NOT NULL DEFAULT 0, -- Grows with each change, so a deposed leader's is stale.
    address    text,                      -- Null while nobody leads.
    started_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO control.leadership DEFAULT VALUES;

-- The leader's flags, stored so that a call from psql decides as a call over HTTP does.
CREATE TABLE control.settings (
    singleton               boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    max_offline_interval    interval NOT NULL DEFAULT '30 s',
    max_warming_up_interval interval NOT NULL DEFAULT '300 s',
    max_starts_per_minute   integer NOT NULL DEFAULT 20,
    reconciler_concurrency  integer NOT NULL DEFAULT 128,
    priority_concurrency    integer NOT NULL DEFAULT 256,
    max_secondary_lag_bytes bigint NOT NULL DEFAULT 268435456,
    keeper_count            integer NOT NULL DEFAULT 3,
    split_threshold         bigint NOT NULL DEFAULT 0, -- Bytes; 0 is off.
    initial_split_threshold bigint NOT NULL DEFAULT 0,
    max_split_shards        integer NOT NULL DEFAULT 16,
    initial_split_shards    integer NOT NULL DEFAULT 2,
    kick_secondaries        boolean NOT NULL DEFAULT false,
    notify_attach           boolean NOT NULL DEFAULT false,
    use_https               boolean NOT NULL DEFAULT false
);
INSERT INTO control.settings DEFAULT VALUES;

CREATE TYPE control.availability AS ENUM ('Active', 'WarmingUp', 'Offline');
CREATE TYPE control.node_scheduling AS ENUM ('Active', 'Filling', 'Pause', 'PauseForRestart', 'Draining', 'Deleting');

CREATE TABLE control.nodes (
    id           bigint PRIMARY KEY CHECK (id >= 0),
    zone         text COLLATE "C" NOT NULL,
    http_host    text NOT NULL,
    http_port    integer NOT NULL CHECK (http_port BETWEEN 0 AND 65535),
    https_port   integer CHECK (https_port BETWEEN 0 AND 65535),
    pg_host      text NOT NULL,
    pg_port      integer NOT NULL,
    grpc_host    text,
    grpc_port    integer,
    availability control.availability NOT NULL DEFAULT 'Offline',
    scheduling   control.node_scheduling NOT NULL DEFAULT 'Active',
    deleted      boolean NOT NULL DEFAULT false, -- A tombstone, which bars the id.

    heard_at      timestamptz NOT NULL DEFAULT now(), -- Its last good heartbeat or re-attach.
    starts        bigint NOT NULL DEFAULT 0,          -- How often it has re-attached.
    recent_starts timestamptz[] NOT NULL DEFAULT '{}',

    -- As of the last heartbeat.
    disk_utilization bigint NOT NULL DEFAULT 0, -- 1,000,000 is full.
    shard_count      integer NOT NULL DEFAULT 0,
    max_shard_count  integer NOT NULL DEFAULT 0,

    -- Counts of intended locations, so that scheduling never counts rows.
    location_count integer NOT NULL DEFAULT 0 CHECK (location_count >= 0),
    attached_count integer NOT NULL DEFAULT 0 CHECK (attached_count >= 0),
    home_count     integer NOT NULL DEFAULT 0 CHECK (home_count >= 0) -- Of shards that prefer this zone.
);

-- The drain, fill or deletion that is running. Its kind is the node's scheduling policy.
CREATE TABLE control.node_operation (
    singleton         boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    node_id           bigint NOT NULL REFERENCES control.nodes,
    force             boolean NOT NULL,
    scheduling_before control.node_scheduling NOT NULL,
    last_shard_id     text COLLATE "C" NOT NULL DEFAULT '' -- How far it has come.
);

CREATE TYPE control.keeper_scheduling AS ENUM ('Active', 'Activating', 'Pause', 'Decomissioned');

CREATE TABLE control.keepers (
    id             bigint PRIMARY KEY CHECK (id > 0),
    zone           text COLLATE "C" NOT NULL,
    host           text NOT NULL,
    port           integer NOT NULL CHECK (port BETWEEN 0 AND 65535),
    database       text NOT NULL,
    identity       uuid UNIQUE, -- Rule 10. The first heartbeat sets it, and it never changes.
    region         text NOT NULL,
    version        bigint NOT NULL,
    http_port      integer NOT NULL,
    https_port     integer,
    scheduling     control.keeper_scheduling NOT NULL DEFAULT 'Activating',
    fault          text,        -- Why its last heartbeat failed.
    timeline_count integer NOT NULL DEFAULT 0 CHECK (timeline_count >= 0)
);

-- Rule 14: what holds deletion back during a backup, and everything after a restore.

CREATE TYPE control.pause_reason AS ENUM (
    'backup',   -- howdah backup is running
    'operator', -- a backup with other tools is
    'recovery'  -- a recovery has run, and nobody has approved its result yet
);

CREATE TABLE control.pauses (
    reason     control.pause_reason PRIMARY KEY,
    paused_at  timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz -- Null is never.
);

CREATE TABLE control.recovery (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    begun     boolean NOT NULL DEFAULT false,
    -- Replicas and pg_upgrade keep a table's oid. Loading a dump does not, and so gives itself away.
    table_oid oid NOT NULL
);
INSERT INTO control.recovery (table_oid) VALUES ('control.recovery'::regclass);
