
-- The GiST index. The planner turns certainly and possibly into the last of its operators.

CREATE FUNCTION predrel._relation_test(allen, intervalts, boolean) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_make';
COMMENT ON FUNCTION predrel._relation_test IS 'the right side of certainly or possibly, as one value';
CREATE FUNCTION predrel._passes(intervalts, bytea) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_apply';
COMMENT ON FUNCTION predrel._passes IS 'certainly or possibly, as an index sees them';
CREATE FUNCTION predrel._passes_selectivity(internal, oid, internal, integer) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_selectivity';
COMMENT ON FUNCTION predrel._passes_selectivity IS 'for the planner';
CALL predrel._operator('predrel.?', 'intervalts', 'bytea', 'predrel._passes',
    'internal: certainly or possibly, as an index sees them',
                       'RESTRICT = predrel._passes_selectivity, JOIN = areajoinsel');

CREATE FUNCTION predrel._gist_consistent(internal, intervalts, smallint, oid, internal) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_consistent';
COMMENT ON FUNCTION predrel._gist_consistent IS 'for GiST';
CREATE FUNCTION predrel._gist_union(internal, internal) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_union';
COMMENT ON FUNCTION predrel._gist_union IS 'for GiST';
CREATE FUNCTION predrel._gist_penalty(internal, internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_penalty';
COMMENT ON FUNCTION predrel._gist_penalty IS 'for GiST';
CREATE FUNCTION predrel._gist_picksplit(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_picksplit';
COMMENT ON FUNCTION predrel._gist_picksplit IS 'for GiST';
CREATE FUNCTION predrel._gist_same(intervalts, intervalts, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_same';
COMMENT ON FUNCTION predrel._gist_same IS 'for GiST';
CREATE FUNCTION predrel._gist_sortsupport(internal) RETURNS void
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_sortsupport';
COMMENT ON FUNCTION predrel._gist_sortsupport IS 'for GiST';

CREATE OPERATOR CLASS intervalts_ops DEFAULT FOR TYPE intervalts USING gist AS
    OPERATOR 1 <<<, OPERATOR 2 >>>, OPERATOR 3 <|<, OPERATOR 4 >|>, OPERATOR 5 <&<, OPERATOR 6 >&>,
    OPERATOR 7 |<@, OPERATOR 8 |@>, OPERATOR 9 <<@, OPERATOR 10 @>>, OPERATOR 11 <@|, OPERATOR 12 @>|,
    OPERATOR 13 |=|, OPERATOR 14 &&, OPERATOR 15 @>, OPERATOR 16 <@, OPERATOR 17 <<, OPERATOR 18 >>,
    OPERATOR 19 =, OPERATOR 20 predrel.? (intervalts, bytea),
    FUNCTION 1 predrel._gist_consistent, FUNCTION 2 predrel._gist_union, FUNCTION 5 predrel._gist_penalty,
    FUNCTION 6 predrel._gist_picksplit, FUNCTION 7 predrel._gist_same, FUNCTION 11 predrel._gist_sortsupport;
COMMENT ON OPERATOR CLASS intervalts_ops USING gist IS 'for all relations between intervalts values';
COMMENT ON OPERATOR FAMILY intervalts_ops USING gist IS 'for all relations between intervalts values';
