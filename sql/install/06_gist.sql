
-- The GiST index. The planner turns certainly and possibly into the last of its operators.

CALL predrel._declare('predrel._relation_test(allen, intervalts, boolean)', 'bytea', 'relation_test_make',
    'the right side of certainly or possibly, as one value');
CALL predrel._declare('predrel._passes(intervalts, bytea)', 'boolean', 'relation_test_apply',
    'certainly or possibly, as an index sees them');
CALL predrel._declare('predrel._passes_selectivity(internal, oid, internal, integer)', 'float8',
    'relation_test_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._operator('predrel.?', 'intervalts', 'bytea', 'predrel._passes',
    'internal: certainly or possibly, as an index sees them',
                       'RESTRICT = predrel._passes_selectivity, JOIN = areajoinsel');

CALL predrel._declare('predrel._gist_consistent(internal, intervalts, smallint, oid, internal)', 'boolean',
    'intervalts_gist_consistent', 'for GiST');
CALL predrel._declare('predrel._gist_union(internal, internal)', 'intervalts', 'intervalts_gist_union', 'for GiST');
CALL predrel._declare('predrel._gist_penalty(internal, internal, internal)', 'internal', 'intervalts_gist_penalty',
    'for GiST');
CALL predrel._declare('predrel._gist_picksplit(internal, internal)', 'internal', 'intervalts_gist_picksplit',
    'for GiST');
CALL predrel._declare('predrel._gist_same(intervalts, intervalts, internal)', 'internal', 'intervalts_gist_same',
    'for GiST');
CALL predrel._declare('predrel._gist_sortsupport(internal)', 'void', 'intervalts_gist_sortsupport', 'for GiST');

CREATE OPERATOR CLASS intervalts_ops DEFAULT FOR TYPE intervalts USING gist AS
    OPERATOR 1 <<<, OPERATOR 2 >>>, OPERATOR 3 <|<, OPERATOR 4 >|>, OPERATOR 5 <&<, OPERATOR 6 >&>,
    OPERATOR 7 |<@, OPERATOR 8 |@>, OPERATOR 9 <<@, OPERATOR 10 @>>, OPERATOR 11 <@|, OPERATOR 12 @>|,
    OPERATOR 13 |=|, OPERATOR 14 &&, OPERATOR 15 @>, OPERATOR 16 <@, OPERATOR 17 <<, OPERATOR 18 >>,
    OPERATOR 19 =, OPERATOR 20 predrel.? (intervalts, bytea),
    FUNCTION 1 predrel._gist_consistent, FUNCTION 2 predrel._gist_union, FUNCTION 5 predrel._gist_penalty,
    FUNCTION 6 predrel._gist_picksplit, FUNCTION 7 predrel._gist_same, FUNCTION 11 predrel._gist_sortsupport;
COMMENT ON OPERATOR CLASS intervalts_ops USING gist IS 'for all relations between intervalts values';
COMMENT ON OPERATOR FAMILY intervalts_ops USING gist IS 'for all relations between intervalts values';
