
-- How two values relate

CALL predrel._declare('predrel._restrict_selectivity(internal, oid, internal, integer)', 'float8',
    'intervalts_restrict_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._join_selectivity(internal, oid, internal, smallint, internal)', 'float8',
    'intervalts_join_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._relation_support(internal)', 'internal', 'relation_function_support',
    'for the planner');
CALL predrel._declare('predrel._certainly_support(internal)', 'internal', 'certainly_support', 'for the planner');
CALL predrel._declare('predrel._possibly_support(internal)', 'internal', 'possibly_support', 'for the planner');

DO $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT *, pg_catalog.concat('predrel.', name) AS function_name FROM (VALUES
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
        CALL predrel._declare(pg_catalog.concat(r.function_name, '(a intervalts, b intervalts)'), 'boolean',
            pg_catalog.concat('intervalts_', pg_catalog.ltrim(r.name, '_')),
                              pg_catalog.concat('a certainly ', r.meaning),
                                  'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._relation_support');
        CALL predrel._operator(r.symbol, 'intervalts', 'intervalts', r.function_name,
            pg_catalog.concat('a certainly ', r.meaning),
                               pg_catalog.format('COMMUTATOR = %s, RESTRICT = predrel._restrict_selectivity,
                                                  JOIN = predrel._join_selectivity', r.commutator));
    END LOOP;
END $$;

CALL predrel._declare('predrel.relate(a intervalts, b intervalts)', 'allen', 'intervalts_relate',
    'every relation that is possible');
CALL predrel._declare('predrel.certainly(a intervalts, relations allen, b intervalts)', 'boolean',
    'intervalts_certainly',
    'whether one of the relations holds for every choice of true times',
        'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._certainly_support');
CALL predrel._declare('predrel.possibly(a intervalts, relations allen, b intervalts)', 'boolean', 'intervalts_possibly',
    'whether one of the relations holds for some choice of true times',
        'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._possibly_support');
CALL predrel._declare('predrel.judge(a intervalts, relations allen, b intervalts)', 'predrel.verdict',
    'intervalts_judge',
    'whether one of the relations holds: no, maybe or yes');

CALL predrel._declare('predrel.drifted(reading timestamptz, synced_at timestamptz, drift float8)', 'intervalts',
    'intervalts_drifted',
    'the true time of a reading from a clock that was right at synced_at');
CALL predrel._declare('predrel.transfer(stamp intervalts, sent timestamptz, received timestamptz, rtt interval,
                                        sender_drift float8, receiver_drift float8)',
    'intervalts', 'intervalts_transfer', 'a stamp on the sender''s clock, converted to the receiver''s');
CALL predrel._declare('predrel.within(a intervalts, b intervalts, duration interval, drift float8 DEFAULT 0)',
    'predrel.verdict', 'intervalts_within',
    'whether a and b are at most this much real time apart');
