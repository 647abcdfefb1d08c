// A client for test_drivers.py. It reports once it listens, and again at each NOTIFY, as a line of JSON.
const events = require("node:events");
const { Client } = require("pg");

// JSON would hide whether a time came as a Date or as a string.
function markDates(name, value) {
    return this[name] instanceof Date ? { seconds: this[name].getTime() / 1000 } : value;
}

async function report(client, payload) {
    const episodes = await client.query("SELECT * FROM predrel.episodes($1, since => $2)", ["s", new Date(0)]);
    await client.query("BEGIN");
    const changes = await client.query("SELECT * FROM predrel.take_changes($1)", ["s"]);
    await client.query("COMMIT");
    console.log(JSON.stringify({ payload, episodes: episodes.rows, changes: changes.rows }, markDates));
}

async function main(count) {
    const client = new Client({ statement_timeout: 60000 });
    await client.connect();
    const notifications = events.on(client, "notification");
    await client.query("LISTEN s");
    await report(client, null);
    for await (const [{ payload }] of notifications) {
        await report(client, payload);
        if (--count === 0) {
            break;
        }
    }
    await client.end();
}

main(Number(process.argv[2]));
