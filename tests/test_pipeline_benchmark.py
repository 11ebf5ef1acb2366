from benchmarks import pipeline


async def test_the_benchmark_moves_posts_through_a_stocked_store():
    figures = await pipeline.measure(stored_cases=300, posts=60)
    assert figures.keys() == {"posts_per_second", "bot_cpu_ms_per_post", "repost_ms"}
    assert all(figure > 0 for figure in figures.values())
