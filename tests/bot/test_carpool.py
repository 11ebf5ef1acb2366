import asyncio

from memewarden.bot.carpool import Carpool


async def test_calls_that_come_together_run_together_and_a_bad_one_fails_alone():
    batches = []

    def invert(numbers):
        batches.append(list(numbers))
        return [1 / number for number in numbers]

    carpool = Carpool(invert)
    assert await asyncio.gather(*map(carpool, (1, 2, 4))) == [1, 0.5, 0.25]
    assert batches == [[1, 2, 4]]
    good, bad = await asyncio.gather(carpool(2), carpool(0), return_exceptions=True)
    assert good == 0.5 and isinstance(bad, ZeroDivisionError)
