"""Rows come from the heap's pages or through the executor, and solutions go up through the plan node or a function."""
import random


def through_the_executor(sql, table):
    """A policy that hides nothing."""
    sql(f"""ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY everything ON {table} USING (true)""")


def take_random_route(sql, seed, table="log"):
    """For a table that was just made."""
    chooser = random.Random(f"route {seed}")
    sql(f"SET predrel.enable_plan_nodes = {chooser.random() < 0.6}")
    if chooser.random() < 0.4:
        through_the_executor(sql, table)


def detect_node(sql, query, *parameters):
    """What EXPLAIN ANALYZE says of the query's first node of ours, or None."""
    plans = [sql.value(f"EXPLAIN (ANALYZE, FORMAT json) {query}", *parameters)[0]["Plan"]]
    for plan in plans:
        if plan.get("Custom Plan Provider") == "predrel detect":
            return plan
        plans += plan.get("Plans", [])
    return None
