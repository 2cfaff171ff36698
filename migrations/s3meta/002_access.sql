-- Who may do what. Accounts and their keys have rows only on the first s3meta.

CREATE TYPE s3meta.account_state AS ENUM (
    'creating', -- control does not have its tenant and first timeline yet
    'active',
    'deleting'  -- its keys are gone, and its tenant is being deleted (rule 12)
);

CREATE TABLE s3meta.accounts (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(), -- also its tenant's id
    name        text COLLATE "C" NOT NULL UNIQUE,
    timeline_id uuid NOT NULL DEFAULT gen_random_uuid(),
    state       s3meta.account_state NOT NULL DEFAULT 'creating',
    created_at  timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX accounts_unsettled ON s3meta.accounts (created_at) WHERE state <> 'active';

CREATE TABLE s3meta.account_quotas (
    account_id  uuid PRIMARY KEY REFERENCES s3meta.accounts ON DELETE CASCADE,
    max_bytes   bigint,
    max_objects bigint,
    -- The totals of all s3metas, which a robot copies here so that a write need ask only one.
    bytes       bigint NOT NULL DEFAULT 0,
    objects     bigint NOT NULL DEFAULT 0
);

CREATE TABLE s3meta.access_keys (
    id            text COLLATE "C" PRIMARY KEY,
    account_id    uuid NOT NULL REFERENCES s3meta.accounts ON DELETE CASCADE,
    -- SQL has no master key, so a key made in psql is plain until a server has sealed it.
    plain_secret  text,
    sealed_secret bytea,
    description   text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    expires_at    timestamptz,
    CHECK (num_nonnulls(plain_secret, sealed_secret) = 1)
);

CREATE INDEX access_keys_account ON s3meta.access_keys (account_id);

CREATE DOMAIN s3meta.acl_grant AS text CHECK (
    VALUE ~ '^(READ|WRITE|READ_ACP|WRITE_ACP|FULL_CONTROL):([0-9a-f]{32}|AllUsers|AuthenticatedUsers|LogDelivery)$');

CREATE TYPE s3meta.object_ownership AS ENUM ('ObjectWriter', 'BucketOwnerPreferred', 'BucketOwnerEnforced');

-- NULL is a setting that was never made. A bucket without a row has made none.
CREATE TABLE s3meta.bucket_access (
    bucket_id               bigint PRIMARY KEY REFERENCES s3meta.buckets ON DELETE CASCADE,
    grants                  s3meta.acl_grant[], -- NULL: full control for the owner alone
    ownership               s3meta.object_ownership,
    block_public_acls       boolean,
    ignore_public_acls      boolean,
    block_public_policy     boolean,
    restrict_public_buckets boolean,
    max_bytes               bigint,
    max_objects             bigint,
    CHECK (num_nulls(block_public_acls, ignore_public_acls, block_public_policy, restrict_public_buckets) IN (0, 4))
);

CREATE TABLE s3meta.bucket_tags (
    bucket_id bigint NOT NULL REFERENCES s3meta.buckets ON DELETE CASCADE,
    key       text COLLATE "C" NOT NULL,
    value     text NOT NULL,
    PRIMARY KEY (bucket_id, key)
);

-- Policies of buckets and of access keys: the text as it was put, and what it means.

CREATE TABLE s3meta.policies (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bucket_id     bigint UNIQUE REFERENCES s3meta.buckets ON DELETE CASCADE,
    access_key_id text COLLATE "C" UNIQUE REFERENCES s3meta.access_keys ON DELETE CASCADE,
    document      text NOT NULL,
    CHECK (num_nonnulls(bucket_id, access_key_id) = 1)
);

CREATE TYPE s3meta.policy_effect AS ENUM ('Allow', 'Deny');

CREATE TABLE s3meta.policy_statements (
    policy_id      bigint NOT NULL REFERENCES s3meta.policies ON DELETE CASCADE,
    number         integer NOT NULL,
    effect         s3meta.policy_effect NOT NULL,
    principals     text[] NOT NULL, -- '*' or ARNs; '*' in a key's policy
    not_principals boolean NOT NULL,
    actions        text[] NOT NULL, -- patterns in lower case
    not_actions    boolean NOT NULL,
    resources      text[] NOT NULL, -- patterns, which may hold variables
    not_resources  boolean NOT NULL,
    PRIMARY KEY (policy_id, number)
);

-- A condition's operator is taken apart: ForAnyValue:StringNotLikeIfExists is the quantifier
-- ForAnyValue and the comparison StringLike, negated and if_exists.
CREATE TYPE s3meta.policy_quantifier AS ENUM ('Single', 'ForAnyValue', 'ForAllValues');

CREATE TYPE s3meta.policy_comparison AS ENUM (
    'StringEquals', 'StringEqualsIgnoreCase', 'StringLike',
    'NumericEquals', 'NumericLessThan', 'NumericLessThanEquals', 'NumericGreaterThan', 'NumericGreaterThanEquals',
    'DateEquals', 'DateLessThan', 'DateLessThanEquals', 'DateGreaterThan', 'DateGreaterThanEquals',
    'Bool', 'IpAddress', 'Null'
);

CREATE TABLE s3meta.policy_conditions (
    policy_id  bigint NOT NULL,
    statement  integer NOT NULL,
    quantifier s3meta.policy_quantifier NOT NULL,
    comparison s3meta.policy_comparison NOT NULL,
    negated    boolean NOT NULL,
    if_exists  boolean NOT NULL,
    key        text NOT NULL,   -- in lower case, but for a tag's name after the slash
    operands   text[] NOT NULL, -- dates in seconds since 1970, networks in CIDR form
    FOREIGN KEY (policy_id, statement) REFERENCES s3meta.policy_statements ON DELETE CASCADE
);

CREATE INDEX policy_conditions_statement ON s3meta.policy_conditions (policy_id, statement);
