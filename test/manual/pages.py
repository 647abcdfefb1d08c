"""The pages of the manual, and the examples in them."""
import functools
import re

from support.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(sql|python|perl)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


@functools.cache
def example_with(text):
    """The code of the only example that has this text."""
    found = [example[2] for page in PAGES for example in EXAMPLE.finditer(page.read_text()) if text in example[2]]
    assert len(found) == 1, f"{len(found)} examples have {text}"
    return found[0]


def expand_macros(query, since="2024-03-01T10:00:00Z", until="2024-03-01T12:00:00Z"):
    """As Grafana's PostgreSQL data source does: the bounds are literals without a type, in RFC 3339."""
    macros = {"timeFrom": f"'{since}'", "timeTo": f"'{until}'", "timeFilter": f"{{}} BETWEEN '{since}' AND '{until}'"}
    query = query.replace("${unit:sqlstring}", "'kiln','press'")
    return re.sub(r"\$__(\w+)\(([^)]*)\)", lambda call: macros[call[1]].format(call[2]), query)
