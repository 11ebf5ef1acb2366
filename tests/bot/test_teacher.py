from dataclasses import replace

from memewarden.bot.scheduler import Scheduler
from memewarden.bot.teacher import Teacher
from memewarden.moderation.learning import Learnt, Report
from memewarden.store.feedback import Feedback
from memewarden.workers.queue import heads_key
from tests.fakes.fixtures import fake_worker
from tests.fakes.judge import assessment, picture
from tests.fakes.posts import FLAGS, open_case, set_up
from tests.fakes.waiting import eventually


async def test_stale_features_are_computed_again_from_the_copy(store, queue, redis_url):
    store = replace(store, feedback=replace(store.feedback, may_train=True))
    home, case_id, feedback = set_up(store), open_case(store, b"original"), store.feedback
    [ticket] = store.backlog.admit(1)
    store.backlog.finish(ticket, assessment(0.7), evidence=picture(0.6), features=b"stale")
    store.cases.settle()
    store.reviews.rule(case_id, "mod", hate=True)
    feedback.request(home)
    request = feedback.next_request()
    [specimen] = feedback.course(request).specimens
    feedback.finish(request, Learnt(stale=[specimen.ruling]))

    async with fake_worker(redis_url):
        await eventually(lambda: (Scheduler(store, queue).step(), store.versions.history())[1])
    assert b'"hate": 0.6' in feedback.course(request).specimens[0].features


async def test_shared_heads_are_put_back_when_redis_loses_them(store, queue):
    home = set_up(store, policy=FLAGS + b"learning: {share: true}")
    store.feedback.finish_pool(store.feedback.pool(), "m", Report(), b"heads")
    for _ in range(2):
        shared = Teacher(store, queue).edition(home.id).shared
        assert queue.connection.get(heads_key(shared.digest)) == b"heads"
        queue.connection.flushall()


async def test_training_that_cannot_be_prepared_fails_once(store, queue, monkeypatch):
    store.feedback.request(set_up(store))
    monkeypatch.setattr(Feedback, "course", lambda *_: 1 / 0)
    Scheduler(store, queue).step()
    assert not store.feedback.next_request()
    assert "failed" in store.versions.history()[0].report.objection
