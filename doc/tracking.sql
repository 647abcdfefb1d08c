-- Which of two objects passed a point first? A simulation with drifting clocks: see clocks.md.
-- True times are seconds since all clocks were set.
SELECT setseed(0.5) AS seeded \gset

-- Each object has its own line of 2,000 devices, 50 m apart. Messages go through relays to the sink, node 0.
CREATE TABLE node AS
SELECT node, (1 + floor(random() * 9)) * 1e-7 * CASE WHEN random() < 0.5 THEN -1 ELSE 1 END AS drift
FROM generate_series(0, 4100) node;

CREATE FUNCTION clock(drift float8, true_time float8) RETURNS timestamptz LANGUAGE sql
RETURN timestamptz '2024-03-01 00:00+00' + true_time * (1 + drift) * interval '1 s';

-- Object 0 keeps to 50 m/s. Object 1 is ahead of it, draws level near 1,000 s, falls behind, and meets it at 100 km.
CREATE TABLE passing AS
SELECT 100 + 2 * point - object AS message, point, object,
       point - object * (40 + 8 * sin(point / 37.0)) * sin(pi() * (point - 0.5) / 1000) ^ 3 / 10 AS true_time
FROM generate_series(1, 2000) point, generate_series(0, 1) object;

-- A message waits up to 50 ms at each node, and is in the air for 20 to 100 µs. Its acknowledgement takes as long.
CREATE TABLE hop AS
WITH route AS MATERIALIZED (SELECT *, 2 + floor(random() * 4)::int AS hops FROM passing),
draw AS MATERIALIZED (
    SELECT message, true_time, number, CASE WHEN number = hops THEN 0 ELSE 1 + floor(random() * 100)::int END
        AS receiver,
           random() * 0.05 AS wait, 20e-6 + random() * 80e-6 AS delay, 20e-6 + random() * 80e-6 AS delay_back
    FROM route, generate_series(1, hops) number
), timed AS (
    SELECT *, lag(receiver, 1, message) OVER so_far AS sender, true_time + sum(wait + delay) OVER so_far AS arrival
    FROM draw WINDOW so_far AS (PARTITION BY message ORDER BY number)
)
SELECT message, number, clock(s.drift, arrival - delay) AS sent, clock(r.drift, arrival) AS received,
       (delay + delay_back) * (1 + s.drift) * interval '1 s' AS rtt
FROM timed JOIN node s ON s.node = sender JOIN node r ON r.node = receiver;

-- From here on, only what the devices could know is used: their own clocks, and the bound on drift.
CREATE TABLE sighting AS
WITH RECURSIVE carried AS (
    SELECT message, 0 AS hops, clock(drift, true_time) AS raw, clock(drift, true_time)::intervalts AS stamp
    FROM passing JOIN node ON node = message
    UNION ALL
    SELECT message, number, raw, predrel.transfer(stamp, sent, received, rtt, 1e-6, 1e-6)
    FROM carried JOIN hop USING (message) WHERE number = hops + 1
)
SELECT DISTINCT ON (message) point, object, true_time, raw, stamp
FROM carried JOIN passing USING (message) ORDER BY message, hops DESC;

CREATE VIEW ordering AS
SELECT point, a.true_time - b.true_time AS true_lead, extract(epoch FROM a.raw - b.raw) AS raw_lead,
       extract(epoch FROM predrel.start_earliest(a.stamp) - predrel.start_latest(b.stamp)) AS least_lead,
       extract(epoch FROM predrel.start_latest(a.stamp) - predrel.start_earliest(b.stamp)) AS greatest_lead,
       CASE WHEN a.raw = b.raw THEN 'undecided' WHEN (a.raw < b.raw) = (a.true_time < b.true_time) THEN 'right'
           ELSE 'wrong' END AS by_raw,
       CASE WHEN NOT (a.stamp <<< b.stamp OR a.stamp >>> b.stamp) THEN 'undecided'
            WHEN (a.stamp <<< b.stamp) = (a.true_time < b.true_time) THEN 'right' ELSE 'wrong' END AS by_interval
FROM sighting a JOIN sighting b USING (point) WHERE a.object = 0 AND b.object = 1;

CREATE VIEW score AS
SELECT stamps, count(*) FILTER (WHERE outcome = 'right') AS "right", count(*) FILTER (WHERE outcome = 'wrong') AS wrong,
       count(*) FILTER (WHERE outcome = 'undecided') AS undecided
FROM ordering, LATERAL (VALUES ('raw clocks', by_raw), ('interval timestamps', by_interval)) v(stamps, outcome)
GROUP BY stamps ORDER BY stamps DESC;

-- From 960 s to 1,040 s: 10 pixels a second, and 30 a millisecond.
CREATE VIEW plot AS
SELECT concat_ws(E'\n',
    '<svg xmlns="http://www.w3.org/2000/svg" width="900" height="430" font-family="sans-serif" font-size="13">',
    '<rect width="900" height="430" fill="#fff"/><text x="70" y="22" font-weight="bold">How much earlier the irregular object passed each point</text>',
    (SELECT string_agg(format('<path d="M70 %s h800" stroke="%s"/><text x="62" y="%s" text-anchor="end">%s ms</text>',
                              200 - 30 * ms, CASE ms WHEN 0 THEN '#333' ELSE '#e4e4e4' END, 204 - 30 * ms, ms), E'\n')
     FROM generate_series(-4, 4, 2) ms),
    (SELECT string_agg(format('<text x="%s" y="374" text-anchor="middle">%s s</text>', 70 + 10 * (s - 960), s), E'\n')
     FROM generate_series(960, 1040, 20) s),
    string_agg(format('<path d="M%1$s %2$s V%3$s" stroke-width="5" stroke="%4$s"/><circle cx="%1$s" cy="%5$s" r="3" fill="%6$s"/>',
                      70 + 10 * (point - 960), round(200 - 30e3 * least_lead), round(200 - 30e3 * greatest_lead),
                      CASE by_interval WHEN 'right' THEN '#5b8fc7' WHEN 'undecided' THEN '#ccc' ELSE '#b3261e' END,
                      round(200 - 30e3 * raw_lead), CASE by_raw WHEN 'wrong' THEN '#d62718' ELSE '#333' END), E'\n'
                          ORDER BY point),
    format('<polyline fill="none" stroke="#2e7d5b" points="%s"/>',
           string_agg(format('%s,%s', 70 + 10 * (point - 960), round(200 - 30e3 * true_lead::numeric, 1)), ' '
               ORDER BY point)),
    '<text x="70" y="410" xml:space="preserve"><tspan fill="#2e7d5b">— truth      </tspan><tspan fill="#333">● raw clocks, right      </tspan>'
    '<tspan fill="#d62718">● raw clocks, wrong      </tspan><tspan fill="#5b8fc7">▮ interval timestamps, right      </tspan>'
    '<tspan fill="#999">▮ undecided</tspan></text></svg>') AS svg
FROM ordering WHERE point BETWEEN 960 AND 1040 AND abs(true_lead) < 0.0042;
