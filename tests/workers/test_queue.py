import io
import json
import traceback
import zlib

import pytest
from PIL import Image

from memewarden.errors import QueueUnavailable
from memewarden.moderation.policy import Action, parse_policy
from memewarden.workers.queue import NoResult, Result
from memewarden.workers.wire import connect
from tests.fakes.fixtures import fake_worker
from tests.fakes.judge import assessment, picture
from tests.fakes.posts import FLAGS, REMOVES
from tests.fakes.waiting import eventually


async def run(queue, job_id, image, policy=FLAGS):
    queue.submit(job_id, image, parse_policy(policy))
    await eventually(lambda: queue.check(job_id, Result) != NoResult.WAITING)
    return queue.check(job_id, Result)


async def test_a_worker_applies_the_policy_that_each_job_carries(queue, redis_url):
    async with fake_worker(redis_url):
        mild = await run(queue, "a", picture(0.95, text="words"), FLAGS)
        harsh = await run(queue, "b", picture(0.95), REMOVES)
    assert (mild.outcome, mild.model_version) == (assessment(0.95, "words"), "fake-1")
    assert Image.open(io.BytesIO(mild.evidence)).format == "JPEG"
    assert mild.decision.actions == (Action.FLAG,)
    assert Action.REMOVE in harsh.decision.actions


async def test_a_worker_outlives_a_failed_job_and_nothing_of_either_job_stays(queue, redis_url):
    async with fake_worker(redis_url):
        pids = queue.worker_pids()
        assert await run(queue, "job-a", picture(fault="raise")) == NoResult.FAILED
        assert (await run(queue, "job-b", picture(0.2))).outcome.hate == 0.2
        assert queue.worker_pids() == pids
    queue.forget("job-a")
    queue.forget("job-b")
    assert queue.check("job-a", Result) == NoResult.MISSING
    assert queue.connection.keys("*job-*") == []


async def test_a_job_is_json_and_expires_with_its_image(queue):
    queue.submit("job-a", b"image", parse_policy(FLAGS))
    [job_key] = queue.connection.keys("rq:job:*")
    assert json.loads(zlib.decompress(queue.connection.hget(job_key, "data")))[0] == "judge"
    assert [queue.connection.ttl(key) > 0 for key in queue.connection.keys("*job-a")] == [True] * 3


async def test_a_redis_that_saves_to_disk_is_found_out(queue):
    assert queue.is_persistent() is False
    queue.connection.config_set("save", "3600 1")
    assert queue.is_persistent()


async def test_a_server_that_is_not_up_can_be_waited_for_but_a_wrong_password_is_an_error(
    queue, redis_url, tmp_path
):
    connect(f"unix://{tmp_path}/none.sock", must_answer=False).close()
    queue.connection.config_set("requirepass", "hunter2")
    with pytest.raises(QueueUnavailable, match="password"):
        connect(redis_url.replace("://", "://:wrong@"), must_answer=False)


@pytest.mark.parametrize(
    "url", ["unix://:hunter2@{folder}/none.sock", "redis://:hunter2/x@localhost", "hunter2"]
)
def test_an_unusable_url_is_explained_without_its_password(url, tmp_path):
    with pytest.raises(QueueUnavailable, match="MEMEWARDEN_REDIS_URL") as caught:
        connect(url.format(folder=tmp_path))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))
