-- Tenants, their shards and timelines, and where they are.

CREATE TYPE control.placement AS ENUM ('Attached', 'Secondary', 'Detached');
CREATE TYPE control.shard_scheduling AS ENUM ('Active', 'Essential', 'Pause', 'Stop');

CREATE TABLE control.tenants (
    id          uuid PRIMARY KEY,
    shard_count integer NOT NULL CHECK (shard_count BETWEEN 0 AND 255), -- 0 is one unsharded shard.
    stripe_size bigint NOT NULL,
    placement   control.placement NOT NULL,
    secondaries integer NOT NULL CHECK (secondaries >= 0), -- Beside each attachment.
    scheduling  control.shard_scheduling NOT NULL DEFAULT 'Active',
    config      jsonb NOT NULL CHECK (jsonb_typeof(config) = 'object'), -- Passed through to nodes.
    deleting    boolean NOT NULL DEFAULT false,

    account_timeline_id uuid,  -- Rule 12's mark: the tenant is an account's, and this is its first timeline.
    notified            jsonb, -- The last notification that the hook acknowledged.
    split_error         text   -- Why the last split was aborted.
);

CREATE TABLE control.splits (
    tenant_id   uuid PRIMARY KEY REFERENCES control.tenants ON DELETE CASCADE,
    shard_count integer NOT NULL,
    stripe_size bigint NOT NULL,
    stored_at   timestamptz NOT NULL DEFAULT now(),
    generations bigint[] -- The parents', by shard number, once their nodes have been asked to split.
);

-- A child waits for its split to commit. A retired shard, the loser of a split, waits to be detached.
CREATE TYPE control.shard_role AS ENUM ('live', 'child', 'retired');

-- The last stage of a live migration that is done but leaves no trace in a location.
CREATE TYPE control.migration_stage AS ENUM ('begun', 'warmed', 'caught_up');

-- Pages keep room so that a new generation needs no new index entries.
CREATE TABLE control.tenant_shards (
    id        text COLLATE "C" PRIMARY KEY, -- The tenant shard id, as on the wire.
    tenant_id uuid NOT NULL REFERENCES control.tenants ON DELETE CASCADE,
    number    integer NOT NULL,
    role      control.shard_role NOT NULL DEFAULT 'live',

    generation         bigint CHECK (generation BETWEEN 0 AND 4294967295), -- Null while being onboarded.
    generation_node_id bigint,                         -- Where the latest generation went.
    wants_generation   boolean NOT NULL DEFAULT false, -- It must attach afresh, even where it is.

    preferred_zone    text COLLATE "C",
    requested_node_id bigint,                         -- The target of a prewarmed migration.
    unplaced          boolean NOT NULL DEFAULT false, -- Its intent falls short of its placement policy.
    migration_stage   control.migration_stage NOT NULL DEFAULT 'begun',

    healthy     boolean NOT NULL DEFAULT true,
    scrubbed_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 85);
CREATE INDEX ON control.tenant_shards (tenant_id);
CREATE INDEX ON control.tenant_shards (generation_node_id);
CREATE INDEX ON control.tenant_shards (scrubbed_at);
CREATE INDEX tenant_shards_unplaced ON control.tenant_shards (id) WHERE unplaced;
CREATE INDEX tenant_shards_unhealthy ON control.tenant_shards (id) WHERE NOT healthy;

CREATE TYPE control.intent AS ENUM ('attached', 'secondary');
CREATE TYPE control.location_mode AS ENUM ('AttachedSingle', 'AttachedMulti', 'AttachedStale', 'Secondary', 'Detached');

-- What a node should hold of a shard, beside what it does hold. A row in which both are nothing is deleted.
CREATE TABLE control.locations (
    shard_id text COLLATE "C" NOT NULL REFERENCES control.tenant_shards,
    node_id  bigint NOT NULL, -- No foreign key: every writer would lock the node's row.
    intent   control.intent,

    -- Observed state. Until it is confirmed, it is only what the node was last told or last said.
    mode       control.location_mode NOT NULL DEFAULT 'Detached',
    generation bigint,
    config     jsonb,
    confirmed  boolean NOT NULL DEFAULT true,

    PRIMARY KEY (shard_id, node_id)
) WITH (fillfactor = 85);
CREATE INDEX ON control.locations (node_id, shard_id);
CREATE UNIQUE INDEX locations_one_attachment ON control.locations (shard_id) WHERE intent = 'attached';

CREATE TYPE control.timeline_state AS ENUM ('creating', 'active', 'deleting', 'deleted');

-- A deleted timeline keeps its row, since ids are never reused (rule 12).
CREATE TABLE control.timelines (
    tenant_id uuid NOT NULL REFERENCES control.tenants ON DELETE CASCADE,
    id        uuid NOT NULL,
    state     control.timeline_state NOT NULL,

    keeper_ids        bigint[] NOT NULL DEFAULT '{}',
    keeper_generation integer NOT NULL DEFAULT 0, -- Counts its keeper sets; 0 until it has one.

    -- Rule 11: the set that takes over, and by shard number the last generation issued without it.
    pending_keeper_ids bigint[],
    pending_after      bigint[] CHECK ((pending_after IS NULL) = (pending_keeper_ids IS NULL)),

    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX ON control.timelines USING gin (keeper_ids);

-- Logs that a keeper has yet to create or drop (rule 10). They outlive their tenant.
CREATE TABLE control.keeper_chores (
    keeper_id   bigint NOT NULL REFERENCES control.keepers,
    shard_id    text COLLATE "C" NOT NULL,
    timeline_id uuid NOT NULL,
    fence       bigint, -- Null to drop the log.
    PRIMARY KEY (keeper_id, shard_id, timeline_id)
);
CREATE INDEX ON control.keeper_chores (timeline_id);
