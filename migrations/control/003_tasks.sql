-- The leader's work. Whatever changes state also says here what must follow, so nothing is ever
-- found by a scan, and a new leader carries on where the last one stopped.

CREATE TYPE control.task_kind AS ENUM (
    'reconcile',       -- shard: make observed state equal intent
    'promote',         -- shard: attach at a secondary, if that is warm
    'notify',          -- tenant: tell the hook where its shards are
    'announce',        -- queue a notification for every attached tenant
    'create_timeline', -- timeline
    'delete_timeline', -- timeline
    'change_keepers',  -- timeline
    'sync_keeper',     -- keeper: do its chores
    'split_tenant',    -- tenant
    'delete_tenant',   -- tenant
    'operate_node'     -- advance the drain, fill or deletion
);

-- Each lane has its own limit on running tasks.
CREATE TYPE control.lane AS ENUM ('normal', 'priority', 'hook', 'other');

CREATE TABLE control.tasks (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind        control.task_kind NOT NULL,
    shard_id    text COLLATE "C",
    tenant_id   uuid,
    timeline_id uuid,
    keeper_id   bigint,

    lane          control.lane NOT NULL,
    for_operation boolean NOT NULL DEFAULT false, -- It counts against the node operation's limit.
    node_id       bigint,                         -- The node that it calls.
    after_tenant  uuid,                           -- How far an announcement has come.

    -- What a request for a live migration allows its target for warming up: in all, and for each call.
    warmup_timeout   interval,
    download_timeout interval,

    requested_at timestamptz NOT NULL DEFAULT now(),
    due_at       timestamptz NOT NULL DEFAULT now(),
    running      boolean NOT NULL DEFAULT false,
    again        boolean NOT NULL DEFAULT false, -- It was requested again while it ran.
    interrupted  boolean NOT NULL DEFAULT false, -- Its run is to be cancelled, and its result ignored.

    failures     integer NOT NULL DEFAULT 0,
    last_error   text NOT NULL DEFAULT '',
    error_status integer, -- The HTTP status of the last failure since it was requested.

    CONSTRAINT tasks_subject UNIQUE NULLS NOT DISTINCT (kind, tenant_id, shard_id, timeline_id, keeper_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX ON control.tasks (shard_id);
CREATE INDEX ON control.tasks (tenant_id);
CREATE INDEX tasks_due ON control.tasks (lane, due_at) WHERE NOT running;
CREATE INDEX tasks_running ON control.tasks (lane) WHERE running;
CREATE INDEX tasks_for_operation ON control.tasks (id) WHERE for_operation;

-- Tenants whose placement may not be the best. The optimiser looks at those whose epoch is behind.
CREATE TABLE control.reviews (
    tenant_id uuid PRIMARY KEY REFERENCES control.tenants ON DELETE CASCADE,
    epoch     bigint NOT NULL DEFAULT 0, -- 0 after a change; else when nothing better was on offer.
    seen_at   timestamptz NOT NULL DEFAULT now(),

    away_from_zone boolean NOT NULL DEFAULT false -- A shard was attached outside its preferred zone.
);
CREATE INDEX ON control.reviews (epoch, seen_at);
CREATE INDEX reviews_away ON control.reviews (tenant_id) WHERE away_from_zone;

-- Grows whenever a node becomes schedulable, which puts every review behind at once.
CREATE TABLE control.review_epoch (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    epoch     bigint NOT NULL DEFAULT 1
);
INSERT INTO control.review_epoch DEFAULT VALUES;
