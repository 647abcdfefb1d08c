
-- The type intervalts

CREATE TYPE intervalts;
CREATE FUNCTION predrel._intervalts_in(cstring) RETURNS intervalts
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_in';
COMMENT ON FUNCTION predrel._intervalts_in IS 'text input';
CREATE FUNCTION predrel._intervalts_out(intervalts) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_out';
COMMENT ON FUNCTION predrel._intervalts_out IS 'text output';
CREATE FUNCTION predrel._intervalts_recv(internal) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_recv';
COMMENT ON FUNCTION predrel._intervalts_recv IS 'binary input';
CREATE FUNCTION predrel._intervalts_send(intervalts) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_send';
COMMENT ON FUNCTION predrel._intervalts_send IS 'binary output';
CREATE TYPE intervalts (
    INPUT = predrel._intervalts_in, OUTPUT = predrel._intervalts_out,
    RECEIVE = predrel._intervalts_recv, SEND = predrel._intervalts_send,
    INTERNALLENGTH = 32, ALIGNMENT = double, CATEGORY = 'D'
);
COMMENT ON TYPE intervalts IS 'an instant or a period, whose bounds may be uncertain';

CREATE FUNCTION intervalts(start timestamptz, finish timestamptz) RETURNS intervalts
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_timestamps';
COMMENT ON FUNCTION intervalts(timestamptz, timestamptz)
    IS 'a period; an instant if the bounds are equal; ongoing if finish is NULL';
CREATE FUNCTION intervalts(start intervalts, finish intervalts) RETURNS intervalts
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_instants';
COMMENT ON FUNCTION intervalts(intervalts, intervalts) IS 'the period between two instants; ongoing if finish is NULL';
CREATE FUNCTION predrel.instant(earliest timestamptz, latest timestamptz) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_instant';
COMMENT ON FUNCTION predrel.instant IS 'an uncertain instant';

CREATE FUNCTION predrel.start_earliest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_start_earliest';
COMMENT ON FUNCTION predrel.start_earliest IS 'the earliest that it can start';
CREATE FUNCTION predrel.start_latest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_start_latest';
COMMENT ON FUNCTION predrel.start_latest IS 'the latest that it can start';
CREATE FUNCTION predrel.end_earliest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_end_earliest';
COMMENT ON FUNCTION predrel.end_earliest IS 'the earliest that it can end';
CREATE FUNCTION predrel.end_latest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_end_latest';
COMMENT ON FUNCTION predrel.end_latest IS 'the latest that it can end';
CREATE FUNCTION predrel.is_instant(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_instant';
COMMENT ON FUNCTION predrel.is_instant IS 'whether it is an instant';
CREATE FUNCTION predrel.is_exact(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_exact';
COMMENT ON FUNCTION predrel.is_exact IS 'whether both bounds are known';
CREATE FUNCTION predrel.is_ongoing(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_ongoing';
COMMENT ON FUNCTION predrel.is_ongoing IS 'whether it has not ended yet';
CREATE FUNCTION predrel.duration(intervalts) RETURNS interval
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_duration';
COMMENT ON FUNCTION predrel.duration IS 'the least that its duration can be; NULL if that is infinite';
CREATE FUNCTION predrel.intersection(intervalts, intervalts) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_intersection';
COMMENT ON FUNCTION predrel.intersection(intervalts, intervalts) IS 'the part that both certainly share, or NULL';
CREATE FUNCTION predrel.intersection(intervalts[]) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_array_intersection';
COMMENT ON FUNCTION predrel.intersection(intervalts[]) IS 'the part that all certainly share, or NULL';

-- Only the first cast can be implicit: others would make the operators of ranges ambiguous.
DO $$
DECLARE
    c record;
BEGIN
    FOR c IN VALUES ('timestamptz', 'timestamptz', 'IMMUTABLE', 'IMPLICIT', 'an exact instant'),
                    ('timestamp', 'timestamp', 'STABLE', 'ASSIGNMENT', 'an exact instant, in the current time zone'),
                    ('date', 'date', 'STABLE', 'ASSIGNMENT', 'the whole day, in the current time zone'),
                    ('tstzrange', 'range', 'IMMUTABLE', 'ASSIGNMENT', 'the period between the bounds; NULL if empty'),
                    ('tsrange', 'range', 'STABLE', 'ASSIGNMENT',
                        'the period between the bounds, in the current time zone'),
                    ('daterange', 'range', 'STABLE', 'ASSIGNMENT', 'the whole days, in the current time zone')
    LOOP
        EXECUTE pg_catalog.format($cast$
            CREATE FUNCTION intervalts(%1$s) RETURNS intervalts
            LANGUAGE c %3$s STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_%2$s';
            COMMENT ON FUNCTION intervalts(%1$s) IS %5$L;
            CREATE CAST (%1$s AS intervalts) WITH FUNCTION intervalts(%1$s) AS %4$s;
            COMMENT ON CAST (%1$s AS intervalts) IS %5$L
        $cast$, c.column1, c.column2, c.column3, c.column4, c.column5);
    END LOOP;
END $$;
CREATE FUNCTION predrel._to_tstzrange(intervalts) RETURNS tstzrange
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_to_tstzrange';
COMMENT ON FUNCTION predrel._to_tstzrange IS 'the widest extent';
CREATE CAST (intervalts AS tstzrange) WITH FUNCTION predrel._to_tstzrange(intervalts) AS ASSIGNMENT;
COMMENT ON CAST (intervalts AS tstzrange) IS 'the widest extent';
