
-- The type intervalts

CREATE TYPE intervalts;
CALL predrel._declare('predrel._intervalts_in(cstring)', 'intervalts', 'intervalts_in', 'text input',
    'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._intervalts_out(intervalts)', 'cstring', 'intervalts_out', 'text output',
    'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._intervalts_recv(internal)', 'intervalts', 'intervalts_recv', 'binary input');
CALL predrel._declare('predrel._intervalts_send(intervalts)', 'bytea', 'intervalts_send', 'binary output');
CREATE TYPE intervalts (
    INPUT = predrel._intervalts_in, OUTPUT = predrel._intervalts_out,
    RECEIVE = predrel._intervalts_recv, SEND = predrel._intervalts_send,
    INTERNALLENGTH = 32, ALIGNMENT = double, CATEGORY = 'D'
);
COMMENT ON TYPE intervalts IS 'an instant or a period, whose bounds may be uncertain';

CALL predrel._declare('intervalts(start timestamptz, finish timestamptz)', 'intervalts', 'intervalts_from_timestamps',
    'a period; an instant if the bounds are equal; ongoing if finish is NULL', 'IMMUTABLE PARALLEL SAFE');
CALL predrel._declare('intervalts(start intervalts, finish intervalts)', 'intervalts', 'intervalts_from_instants',
    'the period between two instants; ongoing if finish is NULL', 'IMMUTABLE PARALLEL SAFE');
CALL predrel._declare('predrel.instant(earliest timestamptz, latest timestamptz)', 'intervalts', 'intervalts_instant',
    'an uncertain instant');

CALL predrel._declare('predrel.start_earliest(intervalts)', 'timestamptz', 'intervalts_start_earliest',
    'the earliest that it can start');
CALL predrel._declare('predrel.start_latest(intervalts)', 'timestamptz', 'intervalts_start_latest',
    'the latest that it can start');
CALL predrel._declare('predrel.end_earliest(intervalts)', 'timestamptz', 'intervalts_end_earliest',
    'the earliest that it can end');
CALL predrel._declare('predrel.end_latest(intervalts)', 'timestamptz', 'intervalts_end_latest',
    'the latest that it can end');
CALL predrel._declare('predrel.is_instant(intervalts)', 'boolean', 'intervalts_is_instant', 'whether it is an instant');
CALL predrel._declare('predrel.is_exact(intervalts)', 'boolean', 'intervalts_is_exact',
    'whether both bounds are known');
CALL predrel._declare('predrel.is_ongoing(intervalts)', 'boolean', 'intervalts_is_ongoing',
    'whether it has not ended yet');
CALL predrel._declare('predrel.duration(intervalts)', 'interval', 'intervalts_duration',
    'the least that its duration can be; NULL if that is infinite');
CALL predrel._declare('predrel.intersection(intervalts, intervalts)', 'intervalts', 'intervalts_intersection',
    'the part that both certainly share, or NULL');
CALL predrel._declare('predrel.intersection(intervalts[])', 'intervalts', 'intervalts_array_intersection',
    'the part that all certainly share, or NULL');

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
        CALL predrel._declare(pg_catalog.format('intervalts(%s)', c.column1), 'intervalts',
            pg_catalog.concat('intervalts_from_', c.column2), c.column5,
                              pg_catalog.concat(c.column3, ' STRICT PARALLEL SAFE'));
        EXECUTE pg_catalog.format('CREATE CAST (%1$s AS intervalts) WITH FUNCTION intervalts(%1$s) AS %2$s', c.column1,
            c.column4);
        EXECUTE pg_catalog.format('COMMENT ON CAST (%s AS intervalts) IS %L', c.column1, c.column5);
    END LOOP;
END $$;
CALL predrel._declare('predrel._to_tstzrange(intervalts)', 'tstzrange', 'intervalts_to_tstzrange', 'the widest extent');
CREATE CAST (intervalts AS tstzrange) WITH FUNCTION predrel._to_tstzrange(intervalts) AS ASSIGNMENT;
COMMENT ON CAST (intervalts AS tstzrange) IS 'the widest extent';
