
-- The types allen and verdict

CREATE TYPE allen;
CREATE FUNCTION predrel._allen_in(cstring) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_in';
COMMENT ON FUNCTION predrel._allen_in IS 'text input';
CREATE FUNCTION predrel._allen_out(allen) RETURNS cstring
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_out';
COMMENT ON FUNCTION predrel._allen_out IS 'text output';
CREATE FUNCTION predrel._allen_recv(internal) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_recv';
COMMENT ON FUNCTION predrel._allen_recv IS 'binary input';
CREATE FUNCTION predrel._allen_send(allen) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_send';
COMMENT ON FUNCTION predrel._allen_send IS 'binary output';
CREATE TYPE allen (
    INPUT = predrel._allen_in, OUTPUT = predrel._allen_out,
    RECEIVE = predrel._allen_recv, SEND = predrel._allen_send, LIKE = int2
);
COMMENT ON TYPE allen IS 'a set of Allen''s 13 relations between intervals';

CREATE FUNCTION predrel.converse(allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_converse_of';
COMMENT ON FUNCTION predrel.converse IS 'the same relations, seen from the other side';
CREATE FUNCTION predrel.compose(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_composition';
COMMENT ON FUNCTION predrel.compose IS 'how a can relate to c, given a to b and b to c';
CREATE FUNCTION predrel._union(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_union';
COMMENT ON FUNCTION predrel._union IS 'implements |';
CREATE FUNCTION predrel._intersection(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_intersection';
COMMENT ON FUNCTION predrel._intersection IS 'implements &';
CREATE FUNCTION predrel._complement(allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_complement';
COMMENT ON FUNCTION predrel._complement IS 'implements ~';
CREATE FUNCTION predrel._includes(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_includes';
COMMENT ON FUNCTION predrel._includes IS 'implements @>';
CREATE FUNCTION predrel._included(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_included';
COMMENT ON FUNCTION predrel._included IS 'implements <@';
CREATE FUNCTION predrel._shares(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_shares';
COMMENT ON FUNCTION predrel._shares IS 'implements &&';

CALL predrel._operator('|', 'allen', 'allen', 'predrel._union', 'union', 'COMMUTATOR = |');
CALL predrel._operator('&', 'allen', 'allen', 'predrel._intersection', 'intersection', 'COMMUTATOR = &');
CALL predrel._operator('~', NULL, 'allen', 'predrel._complement', 'complement');
CALL predrel._operator('@>', 'allen', 'allen', 'predrel._includes', 'is a superset of',
    'COMMUTATOR = <@, RESTRICT = matchingsel, JOIN = matchingjoinsel');
CALL predrel._operator('<@', 'allen', 'allen', 'predrel._included', 'is a subset of',
    'COMMUTATOR = @>, RESTRICT = matchingsel, JOIN = matchingjoinsel');
CALL predrel._operator('&&', 'allen', 'allen', 'predrel._shares', 'have a relation in common',
    'COMMUTATOR = &&, RESTRICT = matchingsel, JOIN = matchingjoinsel');

CREATE TYPE predrel.verdict AS ENUM ('no', 'maybe', 'yes');
COMMENT ON TYPE predrel.verdict IS 'whether something holds for no, some or every choice of true times';
