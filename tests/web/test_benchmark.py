import re
from itertools import product

from sqlalchemy import event

from benchmarks import console
from memewarden.store.docket import View


async def test_the_benchmark_opens_every_page_that_it_names():
    seconds = await console.measure(console.FEW, rounds=1)
    assert len(seconds) == 20 and min(map(min, seconds.values())) > 0


def test_each_view_is_listed_and_counted_from_its_own_index(store, home):
    plans = []

    @event.listens_for(store.docket.sessions.kw["bind"], "before_cursor_execute")
    def explain(connection, cursor, statement, values, *_):
        if "FROM cases" in statement:
            plans.append(str(cursor.execute(f"EXPLAIN QUERY PLAN {statement}", values).fetchall()))

    for view, scope in product(View, (None, home.id)):
        store.docket.cases(view, scope, limit=9), store.docket.count(view, scope, limit=9)
    assert len(plans) == 20
    for plan in plans:
        assert re.search(r"_created_at_id \(.*(resolution|appeal)=", plan) and "TEMP" not in plan
