from benchmarks import console


async def test_the_benchmark_opens_every_page_that_it_names():
    medians = await console.measure(console.FEW, rounds=1)
    assert len(medians) == 20 and min(map(min, medians.values())) > 0
