-- For release 1.1.0: monitors in mid-interval, of specs that mean something else from 2.0.0 on.
CREATE TYPE state AS ENUM ('ok', 'bad');
CREATE TABLE meter (at timestamptz PRIMARY KEY, kwh float8, flow real, state state);

SELECT predrel.define(name, '{"source": "meter", "stamp": "at"}' || definition::jsonb) FROM (VALUES
    ('same', '{"processes": {"on": {"holds": "state = ''ok''"}}}'),
    ('total', '{"processes": {"kwh": {"value": "kwh"}, "on": {"formula": "kwh > 0", "measures": {
        "used": "increase(kwh)", "again": "increase(kwh)", "peak": "max(kwh)", "held": "time_max(kwh)"}}}}'),
    ('typed', '{"processes": {"s": {"value": "state"}, "f": {"value": "flow"}, "bad": "s = ''bad'' AND f > 0"}}'),
    ('levels', '{"processes": {"high": {"holds": "kwh > 103"}, "low": {"holds": "kwh < 101"}}}'),
    ('forgotten', '{"pattern": "bad",
                    "processes": {"bad": {"holds": "state = ''bad''"}, "on": {"holds": "kwh > 0"}}}')
) v(name, definition);
SELECT predrel.maintain(name) FROM predrel.spec;

INSERT INTO meter VALUES (to_timestamp(0), 100, 0.1, 'ok'), (to_timestamp(10), 102, 0.1, 'bad');
INSERT INTO meter VALUES (to_timestamp(20), 104, 0.1, 'ok');
INSERT INTO meter VALUES (to_timestamp(30), 107, 0.1, 'ok');
