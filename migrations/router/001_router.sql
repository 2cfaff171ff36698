CREATE EXTENSION IF NOT EXISTS plproxy;
CREATE EXTENSION IF NOT EXISTS hstore SCHEMA public;

CREATE SCHEMA s3;      -- What a DBA calls.
CREATE SCHEMA s3db;    -- Twins of the s3dbs' functions.
CREATE SCHEMA plproxy; -- Where PL/Proxy looks for its configuration.

-- The router's only state. A foreign server's options would do, but every role can read those,
-- and a connection string may hold a password.
CREATE TABLE s3.s3metas (
    number           integer PRIMARY KEY,
    conninfo         text NOT NULL,
    replica_conninfo text
);
