
-- How two values relate

CREATE FUNCTION predrel._restrict_selectivity(internal, oid, internal, integer) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_restrict_selectivity';
COMMENT ON FUNCTION predrel._restrict_selectivity IS 'for the planner';
CREATE FUNCTION predrel._join_selectivity(internal, oid, internal, smallint, internal) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_join_selectivity';
COMMENT ON FUNCTION predrel._join_selectivity IS 'for the planner';
CREATE FUNCTION predrel._relation_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_function_support';
COMMENT ON FUNCTION predrel._relation_support IS 'for the planner';
CREATE FUNCTION predrel._certainly_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'certainly_support';
COMMENT ON FUNCTION predrel._certainly_support IS 'for the planner';
CREATE FUNCTION predrel._possibly_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'possibly_support';
COMMENT ON FUNCTION predrel._possibly_support IS 'for the planner';

DO $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT *, pg_catalog.concat('predrel.', name) AS function_name,
                    pg_catalog.concat('a certainly ', meaning) AS comment FROM (VALUES
        ('precedes', '<<<', '>>>', 'ends before b starts'),
        ('preceded_by', '>>>', '<<<', 'starts after b ends'),
        ('meets', '<|<', '>|>', 'ends just as b starts'),
        ('met_by', '>|>', '<|<', 'starts just as b ends'),
        ('overlaps', '<&<', '>&>', 'starts before b and ends inside it'),
        ('overlapped_by', '>&>', '<&<', 'starts inside b and ends after it'),
        ('starts', '|<@', '|@>', 'starts with b and ends before it'),
        ('started_by', '|@>', '|<@', 'starts with b and ends after it'),
        ('during', '<<@', '@>>', 'starts after b and ends before it'),
        ('contains', '@>>', '<<@', 'starts before b and ends after it'),
        ('finishes', '<@|', '@>|', 'starts after b and ends with it'),
        ('finished_by', '@>|', '<@|', 'starts before b and ends with it'),
        ('equals', '|=|', '|=|', 'starts and ends with b'),
        ('intersects', '&&', '&&', 'shares some time with b'),
        ('covers', '@>', '<@', 'lasts for all of b'),
        ('covered_by', '<@', '@>', 'lies within b'),
        ('_left', '<<', '>>', 'precedes or meets b'),
        ('_right', '>>', '<<', 'is preceded or met by b')) v(name, symbol, commutator, meaning)
    LOOP
        EXECUTE pg_catalog.format($function$
            CREATE FUNCTION %1$s(a intervalts, b intervalts) RETURNS boolean SUPPORT predrel._relation_support
            LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_%2$s';
            COMMENT ON FUNCTION %1$s IS %3$L
        $function$, r.function_name, pg_catalog.ltrim(r.name, '_'), r.comment);
        CALL predrel._operator(r.symbol, 'intervalts', 'intervalts', r.function_name, r.comment, pg_catalog.format(
            'COMMUTATOR = %s, RESTRICT = predrel._restrict_selectivity, JOIN = predrel._join_selectivity',
            r.commutator));
    END LOOP;
END $$;

CREATE FUNCTION predrel.relate(a intervalts, b intervalts) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_relate';
COMMENT ON FUNCTION predrel.relate IS 'every relation that is possible';
CREATE FUNCTION predrel.certainly(a intervalts, relations allen, b intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._certainly_support
AS 'MODULE_PATHNAME', 'intervalts_certainly';
COMMENT ON FUNCTION predrel.certainly IS 'whether one of the relations holds for every choice of true times';
CREATE FUNCTION predrel.possibly(a intervalts, relations allen, b intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._possibly_support AS 'MODULE_PATHNAME', 'intervalts_possibly';
COMMENT ON FUNCTION predrel.possibly IS 'whether one of the relations holds for some choice of true times';
CREATE FUNCTION predrel.judge(a intervalts, relations allen, b intervalts) RETURNS predrel.verdict
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_judge';
COMMENT ON FUNCTION predrel.judge IS 'whether one of the relations holds: no, maybe or yes';

CREATE FUNCTION predrel.drifted(reading timestamptz, synced_at timestamptz, drift float8) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_drifted';
COMMENT ON FUNCTION predrel.drifted IS 'the true time of a reading from a clock that was right at synced_at';
CREATE FUNCTION predrel.transfer(stamp intervalts, sent timestamptz, received timestamptz, rtt interval,
                                 sender_drift float8, receiver_drift float8) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_transfer';
COMMENT ON FUNCTION predrel.transfer IS 'a stamp on the sender''s clock, converted to the receiver''s';
CREATE FUNCTION predrel.within(a intervalts, b intervalts, duration interval, drift float8 DEFAULT 0)
RETURNS predrel.verdict LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_within';
COMMENT ON FUNCTION predrel.within IS 'whether a and b are at most this much real time apart';
