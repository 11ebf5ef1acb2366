from benchmarks import console


async def test_the_benchmark_opens_every_page_that_it_names():
    seconds = await console.measure(console.FEW, rounds=1)
    assert len(seconds) == 20 and min(map(min, seconds.values())) > 0
