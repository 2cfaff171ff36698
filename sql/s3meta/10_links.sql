-- Connections from this session to the s3dbs.
--
-- Each routine hangs up before it starts and when it is done. In between, a link is never made
-- again: a broken one fails the operation.

CREATE FUNCTION s3meta._link_name(s3db integer) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT 'howdah_s3db_' || s3db::text
$$;

COMMENT ON FUNCTION s3meta._link_name IS 'dblink''s name for the connection to an s3db.';

CREATE FUNCTION s3meta._s3db(number integer) RETURNS s3meta.s3dbs
LANGUAGE plpgsql STABLE AS $$
DECLARE
    s3db s3meta.s3dbs;
BEGIN
    SELECT d.* INTO s3db FROM s3meta.s3dbs d WHERE d.number = _s3db.number;
    IF NOT FOUND THEN
        RAISE 's3db % is not registered', number
            USING ERRCODE = 'ZH001', HINT = 'See howdah s3db list, or the view s3meta.balance.';
    END IF;
    RETURN s3db;
END $$;

COMMENT ON FUNCTION s3meta._s3db IS 'An s3db''s entry in the registry. Raises ZH001 if there is none.';

CREATE FUNCTION s3meta._with_timeouts(conninfo text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN conninfo !~ '^postgres(ql)?://' THEN 'connect_timeout=5 tcp_user_timeout=15000 ' || conninfo
        ELSE concat(split_part(conninfo, '?', 1), '?connect_timeout=5&tcp_user_timeout=15000', '&' || substring(conninfo FROM '\?(.+)'))
    END
$$;

COMMENT ON FUNCTION s3meta._with_timeouts IS
'Adds timeouts to a connection string, so that a host which has vanished holds up nobody for minutes.
The string''s own settings come last, and win.';

CREATE FUNCTION s3meta._link(s3db integer) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    link constant text := s3meta._link_name(s3db);
    reason text;
BEGIN
    IF (link = ANY (public.dblink_get_connections())) IS NOT TRUE THEN
        BEGIN
            PERFORM public.dblink_connect_u(link, s3meta._with_timeouts((s3meta._s3db(s3db)).conninfo));
        EXCEPTION WHEN connection_exception THEN
            GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
            -- S3 clients see the message, so the server's address stays in the detail.
            RAISE 's3db % does not answer', s3db
                USING ERRCODE = 'ZH005', DETAIL = reason, HINT = 'Check its server and its connection string.';
        END;
        -- Times travel as text, and only ISO's form is exact.
        PERFORM public.dblink_exec(link, 'SET datestyle = ISO; SET default_transaction_isolation = "read committed"');
    END IF;
    RETURN link;
END $$;

COMMENT ON FUNCTION s3meta._link IS
'The name of this session''s connection to an s3db, opened on first use.
Raises ZH005 if it does not answer.';

CREATE FUNCTION s3meta._hang_up() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM public.dblink_disconnect(link) FROM unnest(public.dblink_get_connections()) link
    WHERE link LIKE 'howdah\_s3db\_%';
END $$;

COMMENT ON FUNCTION s3meta._hang_up IS 'Closes this session''s connections to s3dbs.';

CREATE FUNCTION s3meta._call(s3db integer, call text) RETURNS text
LANGUAGE sql AS $$
    SELECT remote.result
    FROM public.dblink(s3meta._link(s3db), format('SELECT (%s)::text', call)) remote (result text)
$$;

COMMENT ON FUNCTION s3meta._call IS
'Evaluates an expression on an s3db and returns its value as text. Quote the arguments with format''s %L.';

CREATE FUNCTION s3meta._blame(s3db integer, error text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN starts_with(error, format('s3db %s ', s3db)) THEN error ELSE format('s3db %s: %s', s3db, error) END
$$;

COMMENT ON FUNCTION s3meta._blame IS 'An error''s text, naming the s3db that it came from.';
