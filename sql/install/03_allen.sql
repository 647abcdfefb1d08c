
-- The types allen and verdict

CREATE TYPE allen;
CALL predrel._declare('predrel._allen_in(cstring)', 'allen', 'allen_in', 'text input');
CALL predrel._declare('predrel._allen_out(allen)', 'cstring', 'allen_out', 'text output');
CALL predrel._declare('predrel._allen_recv(internal)', 'allen', 'allen_recv', 'binary input');
CALL predrel._declare('predrel._allen_send(allen)', 'bytea', 'allen_send', 'binary output');
CREATE TYPE allen (
    INPUT = predrel._allen_in, OUTPUT = predrel._allen_out,
    RECEIVE = predrel._allen_recv, SEND = predrel._allen_send, LIKE = int2
);
COMMENT ON TYPE allen IS 'a set of Allen''s 13 relations between intervals';

CALL predrel._declare('predrel.converse(allen)', 'allen', 'allen_converse_of',
    'the same relations, seen from the other side');
CALL predrel._declare('predrel.compose(allen, allen)', 'allen', 'allen_composition',
    'how a can relate to c, given a to b and b to c');
CALL predrel._declare('predrel._union(allen, allen)', 'allen', 'allen_union', 'implements |');
CALL predrel._declare('predrel._intersection(allen, allen)', 'allen', 'allen_intersection', 'implements &');
CALL predrel._declare('predrel._complement(allen)', 'allen', 'allen_complement', 'implements ~');
CALL predrel._declare('predrel._includes(allen, allen)', 'boolean', 'allen_includes', 'implements @>');
CALL predrel._declare('predrel._included(allen, allen)', 'boolean', 'allen_included', 'implements <@');
CALL predrel._declare('predrel._shares(allen, allen)', 'boolean', 'allen_shares', 'implements &&');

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
