"""Role graphs that a walk could drown in."""

from affidavit.drivers.postgres.access.graph import MAX_ROUTES, Graph, Link, Role


def graph_of(pairs):
    groups = {}
    for member, group in pairs:
        groups.setdefault(member, {})[group] = Link(inherit=True, set=True)
    return Graph(18, {name: Role() for pair in pairs for name in pair}, groups)


def test_routes_that_double_at_each_level_are_cut_and_nobody_is_lost():
    graph = graph_of([(f"{one}{at}", f"{other}{at + 1}") for at in range(60) for one in "ab" for other in "ab"])
    routes = graph.routes("a60", graph.everyone)
    assert routes.keys() == graph.everyone - {"b60"}
    assert [len(routes[name]) for name in ("a59", "a58", "a56", "a0")] == [1, 2, 8, MAX_ROUTES + 1]


def test_a_cycle_in_pushed_evidence_ends():
    graph = graph_of([("a", "b"), ("b", "c"), ("c", "a")])
    assert [route.roles for route in graph.routes("c", graph.everyone)["a"]] == [("a", "b", "c")]
    assert graph.heirs(["a"]) == graph.above("a").everyone == {"a", "b", "c"}
